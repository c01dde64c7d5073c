"""Records as syslog messages, and the connections that carry them."""

import errno
import fcntl
import json
import os
import re
import socket
import struct
import termios
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from anrad.agent.config import Config
from anrad.agent.delivery.records import Record
from anrad.model_format.errors import AnradError

if TYPE_CHECKING:
    import ssl

_FACILITY = 3  # daemon
_LEVELS = {"critical": 2, "error": 3, "warning": 4, "info": 6}
_PORTS = {"udp": 514, "tcp": 514, "tls": 6514}
_MOST_BYTES = 8000  # rsyslog cuts messages at 8 KiB by default
_TIMEOUT_SECONDS = 10


class Address(NamedTuple):
    scheme: str
    host: str  # or the path of a local socket
    port: int

    @classmethod
    def of(cls, url: str) -> "Address":
        try:
            parts = urlsplit("unix:///dev/log" if url in ("local", "journal") else url)
            if parts.scheme == "unix" and parts.path:
                return cls("unix", parts.netloc + parts.path, 0)
            if parts.hostname and parts.hostname.encode("idna") and not parts.username:
                return cls(parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme])
        except (ValueError, KeyError):
            pass
        raise AnradError(f"{url}: give local, unix:///PATH, or udp://, tcp:// or tls://HOST[:PORT]")


def local_message(line: bytes) -> bytes:
    """The older form of RFC 3164, which local sockets expect, with the record in words."""
    record = json.loads(line)
    now = time.localtime()
    moment = f"{time.strftime('%b', now)} {now.tm_mday:2} {time.strftime('%H:%M:%S', now)}"
    text = f"#{record['event']['sequence']} {record['message']}"
    return f"<{_priority(record)}>{moment} anrad[{os.getpid()}]: {text}".encode()[:_MOST_BYTES]


def network_message(line: bytes) -> bytes:
    """RFC 5424, with the whole record as JSON, which is plain ASCII on one line."""
    record = json.loads(line)
    event = record["event"]
    host = re.sub(r"[^!-~]", "_", record["host"]["hostname"])[:255] or "-"
    sequence = (event["sequence"] - 1) % (2**31 - 1) + 1  # the range of section 7.3.1
    header = (
        f"<{_priority(record)}>1 {record['@timestamp']} {host} anrad {os.getpid()} "
        f'{event["action"]} [meta sequenceId="{sequence}"] '
    ).encode()
    if len(header) + len(line) > _MOST_BYTES:
        record.get("process", {}).pop("args", None)
        for name in "timeline", "examples", "reasons":
            record["anrad"].pop(name, None)
        line = json.dumps(record, separators=(",", ":")).encode()
    if len(header) + len(line) > _MOST_BYTES:
        brief = {name: event[name] for name in ("kind", "action", "id", "sequence")}
        line = json.dumps({"message": record["message"][:600], "event": brief}).encode()
    return header + line.rstrip(b"\n")


def _priority(record: Record) -> int:
    return 8 * _FACILITY + _LEVELS[record["log"]["level"]]


class Connection:
    """One collector. Every method but `close` raises OSError when it is out of reach."""

    def __init__(self, url: str, config: Config) -> None:
        self._address = Address.of(url)
        self._socket: socket.socket | None = None
        self._tls = _tls_context(config) if self._address.scheme == "tls" else None

    @property
    def is_open(self) -> bool:
        return self._socket is not None

    @property
    def can_lose_what_it_took(self) -> bool:
        return self._address.scheme in ("tcp", "tls")

    def open(self) -> None:
        scheme, host, port = self._address
        if scheme == "unix":
            try:
                self._connect(socket.AF_UNIX, socket.SOCK_DGRAM, host)
            except OSError as error:
                if error.errno != errno.EPROTOTYPE:
                    raise
                self._connect(socket.AF_UNIX, socket.SOCK_STREAM, host)
        elif scheme == "udp":
            family, kind, _, _, place = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
            self._connect(family, kind, place)
        else:
            self._socket = channel = socket.create_connection((host, port), _TIMEOUT_SECONDS)
            # A host that vanishes is noticed within a minute, not after the kernel's fifteen.
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 60_000)
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if self._tls:
                self._socket = self._tls.wrap_socket(channel, server_hostname=host)

    def send(self, line: bytes) -> None:
        channel = self._channel()
        if self._address.scheme == "unix":
            channel.sendall(local_message(line) + b"\n" * (channel.type == socket.SOCK_STREAM))
        elif self._address.scheme == "udp":
            channel.send(network_message(line))
        else:
            message = network_message(line)
            channel.sendall(b"%d %b" % (len(message), message))  # RFC 6587's octet counting

    def has_taken_all(self) -> bool:
        """Say whether the collector's host has acknowledged everything. Syslog has no more."""
        channel = self._channel()
        if code := channel.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(code, os.strerror(code))
        if channel.type == socket.SOCK_DGRAM:
            return True
        channel.settimeout(0.001)
        try:
            if not channel.recv(1024):
                raise ClosedError(errno.EPIPE, "the collector closed the connection")
        except TimeoutError as error:
            if error.errno:  # the kernel's, and not that of the wait just now
                raise
        finally:
            channel.settimeout(_TIMEOUT_SECONDS)
        return not struct.unpack("i", fcntl.ioctl(channel, termios.TIOCOUTQ, bytes(4)))[0]

    def close(self) -> None:
        if self._socket:
            with suppress(AttributeError, OSError, ValueError):  # TLS says close_notify first
                self._socket.settimeout(0)
                self._socket.unwrap()  # type: ignore[attr-defined]
            self._socket.close()
            self._socket = None

    def _connect(self, family: int, kind: int, place: str | tuple[object, ...]) -> None:
        self.close()
        self._socket = socket.socket(family, kind)
        self._socket.settimeout(_TIMEOUT_SECONDS)
        self._socket.connect(place)

    def _channel(self) -> socket.socket:
        if self._socket is None:
            raise OSError(errno.ENOTCONN, "not connected")
        return self._socket


class ClosedError(OSError):
    """The collector closed in good order, so it had read all that it had acknowledged."""


def _tls_context(config: Config) -> "ssl.SSLContext":
    import ssl

    try:
        context = ssl.create_default_context(cafile=config.syslog_ca or None)
    except OSError as error:
        raise AnradError(f"{config.syslog_ca}: cannot read its certificates: {error}") from error
    if config.syslog_cert:
        try:
            context.load_cert_chain(config.syslog_cert, config.syslog_key or None, password="")
        except OSError as error:
            raise AnradError(
                f"{config.syslog_cert}: cannot use it with its key: {error}"
            ) from error
    return context

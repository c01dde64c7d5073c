"""Live input from programs that connect to the agent, and from gpsd."""

import os
import select
import socket
import threading
from itertools import count
from pathlib import Path
from typing import Any

from anrad.feeds.live.transport import (
    CONNECT_SECONDS,
    PATIENCE_SECONDS,
    RowSink,
    StoppedError,
    Transport,
    arrivals,
)
from anrad.feeds.source import Source
from anrad.model_format.errors import AnradError

MOST_CONNECTIONS = 64
_LOOPBACK = "127.0.0.1", "::1"
_WATCH = b'?WATCH={"enable":true,"json":true};\n'
_KEEP_ALIVE_SECONDS = 60


class Listener(Transport):
    """Each connection is read like a file of its own."""

    def __init__(self, label: str, address: str | tuple[str, int]) -> None:
        super().__init__(label)
        self._address = address
        self._server: socket.socket | None = None
        self._senders: set[str] = set()

    def open(self) -> None:
        try:
            if isinstance(self._address, str):
                self._server = _unix_server(self._address)
            else:
                family = socket.AF_INET6 if ":" in self._address[0] else socket.AF_INET
                self._server = socket.create_server(self._address, family=family)
        except OSError as error:
            raise AnradError(f"{self.label}: cannot listen: {error.strerror or error}") from error

    def close(self) -> None:
        if self._server:
            self._server.close()
            if isinstance(self._address, str):
                Path(self._address).unlink(missing_ok=True)

    def serve(self, sink: RowSink) -> None:
        readers: list[threading.Thread] = []
        while self._server:
            is_stopping = sink.stopping.is_set()
            if not select.select([self._server], [], [], PATIENCE_SECONDS * (not is_stopping))[0]:
                if is_stopping:
                    break
                continue
            connection, peer = self._server.accept()
            readers = [reader for reader in readers if reader.is_alive()]
            if len(readers) >= MOST_CONNECTIONS:
                connection.close()
                sink.fail(self.label, f"a connection past {MOST_CONNECTIONS} was refused")
                continue
            self._senders.add(sender := self._name_of(peer))
            given = connection, sender, sink
            readers.append(threading.Thread(target=self._read, args=given, daemon=True))
            readers[-1].start()
        for reader in readers:
            reader.join()

    def _name_of(self, peer: Any) -> str:
        """A sender that comes back gets its name again, and none shares one."""
        host = peer[0] if isinstance(peer, tuple) and peer[0] not in _LOOPBACK else ""
        names = (f"{host or self.label} #{number}" if number > 1 else host for number in count(1))
        return next(name for name in names if name not in self._senders)

    def _read(self, connection: socket.socket, sender: str, sink: RowSink) -> None:
        with connection:
            try:
                _keep_alive(connection)
                source = Source(self.label, arrivals(connection.fileno(), sink.stopping))
                source.sender = sender
                sink.read_source(self.label, source)
            except StoppedError:
                pass
            except Exception as error:  # a decoder's own errors must be told too
                sink.fail(self.label, f"{error}; the connection was closed")
            finally:
                self._senders.remove(sender)


def _unix_server(path: str) -> socket.socket:
    with socket.socket(socket.AF_UNIX) as probe:
        if Path(path).is_socket() and probe.connect_ex(path):  # left by an agent that was killed
            os.unlink(path)
    server = socket.socket(socket.AF_UNIX)
    try:
        server.bind(path)
        os.chmod(path, 0o660)  # before it listens, so that nobody slips in
        server.listen()
    except OSError:
        server.close()
        raise
    return server


def _keep_alive(connection: socket.socket) -> None:
    """A peer that has lost its power never closes."""
    if connection.family != socket.AF_UNIX:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEP_ALIVE_SECONDS)


class Gpsd(Transport):
    def __init__(self, label: str, address: tuple[str, int]) -> None:
        super().__init__(label)
        self._address = address

    def serve(self, sink: RowSink) -> None:
        with socket.create_connection(self._address, CONNECT_SECONDS) as connection:
            _keep_alive(connection)
            connection.sendall(_WATCH)
            sink.read_source(
                self.label, Source(self.label, arrivals(connection.fileno(), sink.stopping)), "gpsd"
            )
        raise AnradError("gpsd closed the connection")

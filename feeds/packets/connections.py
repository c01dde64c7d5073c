"""Follows connections across frames, to tell each packet's client, server and service."""

from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from anrad.feeds.packets.headers import FIN, PROTOCOLS, RST, TCP, Headers
from anrad.feeds.packets.tally import Tally, key_of
from anrad.model_format.arrays import F64, I64, U64, Bool

SPAN_SECONDS = 600.0
_FIRST_PASSING_PORT = 32768
_PLAIN_HEADERS = 40, 60  # bytes of TCP over IPv4, and over IPv6
# Services that give a shell or a desktop.
_LOGINS = {
    22: "ssh",
    23: "telnet",
    512: "rexec",
    513: "rlogin",
    514: "rsh",
    3389: "RDP",
    5900: "VNC",
    5985: "WinRM",
    5986: "WinRM",
}


class Flows(NamedTuple):
    """For each packet, its connection as far as it has come."""

    client: I64  # among the addresses
    server: I64
    client_id: I64  # the same in every batch and model
    server_id: I64
    port: I64  # the server's, with the protocol above its 16 bits
    asks: Bool  # it comes from the client
    tries: Bool  # it asks for a service that has not answered yet
    answers: Bool  # it is the server's first consent
    is_answered: Bool
    ends: Bool  # it closes a connection that was seen from its start
    served: I64  # bytes of data from the server


class Connections:
    def __init__(self) -> None:
        self._packets, self._callers, self._progress = Tally(1), Tally(1), Tally(5)

    def follow(self, headers: Headers) -> Flows:
        _, addresses, source, destination, protocol, own_port, their_port, flags, *_ = headers
        ids = np.array(list(map(_id_of, addresses)))
        own, their = key_of(ids[source], own_port), key_of(ids[destination], their_port)
        is_tcp, opens, accepts = protocol == TCP, headers.opens, headers.accepts
        # Only TCP says when a connection starts.
        spans = spans_of(headers.time, SPAN_SECONDS) * ~is_tcp
        keys = key_of(np.minimum(own, their), np.maximum(own, their), protocol, spans)

        is_first = self._packets.add(keys, np.ones(len(keys)), restarts=opens)[0] == 1
        seems_reply = accepts | (~headers.knocks & (own_port < their_port))
        side = own < their
        (caller,) = self._callers.add(keys, is_first & (side ^ seems_reply), restarts=opens)
        asks = side == caller

        consents = ~asks & (flags & RST == 0)
        closes = flags & (FIN | RST) > 0
        plain = np.array([_PLAIN_HEADERS[":" in address] for address in addresses])[source]
        amounts = opens, asks, consents, closes, (headers.size - plain).clip(0) * ~asks
        totals = self._progress.add(keys, *amounts, restarts=opens)
        opened, asked, consented, closed, served = totals
        is_answered = (asked > 0) & (consented > 0)
        client, server = np.where(asks, [source, destination], [destination, source])
        return Flows(
            client,
            server,
            ids[client],
            ids[server],
            protocol << 16 | np.where(asks, their_port, own_port),
            asks,
            tries=asks & ~is_answered & (headers.knocks | ~is_tcp),
            answers=is_answered & consents & (consented == 1) & (accepts | ~is_tcp),
            is_answered=is_answered,
            ends=closes & (closed == 1) & (opened > 0) & is_answered,
            served=served,
        )


def spans_of(time: F64, seconds: float) -> U64:
    """Tell the spans of the clock apart, whatever the times are."""
    return np.asarray(np.floor(time / seconds)).view(np.uint64)


def services_of(ports: I64) -> I64:
    """The ports that systems hand out in passing are all one service."""
    return np.where(ports & _FIRST_PASSING_PORT, ports & ~(_FIRST_PASSING_PORT - 1), ports)


def are_logins(ports: I64) -> Bool:
    return np.isin(ports, [TCP << 16 | port for port in _LOGINS])


def name_of(service: int) -> str:
    number, port = divmod(service, 1 << 16)
    protocol = PROTOCOLS.get(number, f"protocol {number}")
    if number == TCP and port in _LOGINS:
        return f"{_LOGINS[port]} (tcp {port})"
    if port == _FIRST_PASSING_PORT:
        return f"a high {protocol} port"
    return f"{protocol} {port}" if port else protocol


@lru_cache(4096)
def _id_of(address: str) -> int:
    """A LAN meets more addresses than a vocabulary holds. A double holds these 48 bits."""
    return int.from_bytes(blake2b(address.encode(), digest_size=6).digest())

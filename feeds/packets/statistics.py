"""The network's features: what one frame's own packets show. Stored models name them."""

import numpy as np

from anrad.feeds.packets.headers import FIN, ICMP, ICMP6, PROTOCOLS, PSH, RST, UDP, Headers, named
from anrad.model_format.arrays import F64, I64, Array
from anrad.model_format.frames import Column, Labels
from anrad.model_format.model import Feature

_FIRST_HIGH_PORT = 1024
_SERVICES = {0: "none", _FIRST_HIGH_PORT: "a high port"}
_COUNTS = (
    *("packets to server", "packets to client", "bytes to server", "bytes to client"),
    *("largest packet", "lowest hop limit", "connections opened", "connections accepted"),
    *("connections closed", "resets", "pushes", "udp packets", "icmp packets", "fragments"),
    *("ports tried", "client ports", "server's clients", "client's servers"),
)
FEATURES = (
    *(Feature(name, False) for name in ("protocol", "service")),
    Feature("silence before", True, unit="s"),
    *(Feature(name, True) for name in _COUNTS),
)


def highest(frame: I64, values: Array) -> F64:
    found = np.full(frame.max() + 1, np.nan)
    np.fmax.at(found, frame, values.astype(float))
    return found


def statistics(headers: Headers, frame: I64, slices: I64) -> dict[str, Column]:
    """Each packet has a `frame`, and a slice of the clock."""
    _, _, source, destination, protocol, own_port, their_port, flags, size, hops, _ = headers
    opens, accepts = headers.opens, headers.accepts
    # The server is the one that a frame's first packet calls, or else the one with the lower port.
    first = np.unique(frame, return_index=True)[1]
    is_reply = (accepts | (~opens & (own_port < their_port)))[first]
    client = np.where(is_reply, destination[first], source[first])
    server = np.where(is_reply, source[first], destination[first])
    asks = source == client[frame]

    def total(weights: Array) -> F64:
        return np.asarray(np.bincount(frame, weights, len(first)), float)

    def distinct(ports: Array, where: Array) -> F64:
        frames = np.unique((frame << 16 | ports & 0xFFFF)[where]) >> 16
        return np.bincount(frames, minlength=len(first)).astype(float)

    def sharing(address: I64) -> F64:
        keys = slices[first] << 32 | address
        _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return np.asarray(counts[groups], float)

    tries = headers.knocks | ((protocol == UDP) & asks)
    counts = [
        *(total(amounts) for amounts in (asks, ~asks, size * asks, size * ~asks)),
        *(highest(frame, size), -highest(frame, -hops), total(opens), total(accepts)),
        *(total(flags & flag > 0) for flag in (FIN, RST, PSH)),
        *(total(protocol == UDP), total(np.isin(protocol, [ICMP, ICMP6]))),
        total(headers.is_fragment),
        *(
            distinct(their_port, tries),
            distinct(np.where(asks, own_port, their_port), own_port > 0),
        ),
        *(sharing(server), sharing(client)),
    ]
    service = np.where(is_reply, own_port[first], their_port[first]).clip(max=_FIRST_HIGH_PORT)
    return {
        **dict(zip(_COUNTS, counts, strict=True)),
        "protocol": named(protocol[first], lambda number: PROTOCOLS.get(number, str(number))),
        "service": named(service, lambda port: _SERVICES.get(port, str(port))),
        "all": Labels(np.zeros(len(first), np.int32), ["all"]),
    }

"""The fields of IPv4, IPv6, TCP and UDP headers."""

from functools import partial
from socket import AF_INET, AF_INET6, inet_ntop
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from anrad.feeds.packets.headers import SCHEMA, TCP, UDP
from anrad.feeds.packets.octets import Octets
from anrad.model_format.arrays import F64, I64, Array, Bool

_SCTP = 132
_FRAGMENT, _AUTHENTICATION = 44, 51
_EXTENSIONS = 0, 43, _FRAGMENT, _AUTHENTICATION, 60
_MOST_EXTENSIONS = 8


class _Network(NamedTuple):
    is_sound: Bool
    protocol: I64
    size: I64  # from the header, so that a short snap length changes nothing
    hops: I64
    is_fragment: Bool
    is_later_fragment: Bool
    payload: I64


def headers_at(octets: Octets, start: I64, end: I64, time: F64, is_ipv6: Bool) -> tuple[Any, Bool]:
    """Give a table of `SCHEMA`, and which of its rows come from whole headers."""
    ip = _ipv4(octets, start)
    if is_ipv6.any():
        for field, values in zip(ip, _ipv6(octets, start[is_ipv6]), strict=True):
            field[is_ipv6] = values
    # A size of 0 is that of a packet that the network card has yet to cut up.
    room = np.where(ip.size > 0, start + ip.size, end) - ip.payload
    needed = np.select([ip.protocol == TCP, np.isin(ip.protocol, [UDP, _SCTP])], [14, 4], 0)
    needed[ip.is_later_fragment | (room < needed)] = 0
    ports = [octets.numbers(ip.payload + field, 2) * (needed > 0) for field in (0, 2)]
    flags = octets.numbers(ip.payload + 13) * (needed > 13)
    ends = _addresses(octets, start, is_ipv6)
    numbers = ip.protocol, *ports, flags, ip.size, ip.hops, ip.is_fragment.astype(np.int64)
    table = pa.table([time, *ends, *numbers], schema=SCHEMA)
    return table, ip.is_sound & (ip.payload + needed <= end)


def _ipv4(octets: Octets, start: I64) -> _Network:
    first, fragment = octets.numbers(start), octets.numbers(start + 6, 2)
    return _Network(
        (first >= 0x45) & (first <= 0x4F),
        octets.numbers(start + 9),
        octets.numbers(start + 2, 2),
        octets.numbers(start + 8),
        fragment & 0x3FFF > 0,
        fragment & 0x1FFF > 0,
        start + 4 * (first & 15),
    )


def _ipv6(octets: Octets, start: I64) -> _Network:
    protocol, payload = octets.numbers(start + 6), start + 40
    is_fragment, is_later = np.zeros((2, len(start)), bool)
    for _ in range(_MOST_EXTENSIONS):
        if not (goes_on := np.isin(protocol, _EXTENSIONS) & ~is_later).any():
            break
        length, is_here = octets.numbers(payload + 1), goes_on & (protocol == _FRAGMENT)
        is_fragment |= is_here
        is_later |= is_here & (octets.numbers(payload + 2, 2) >> 3 > 0)
        step = np.where(protocol == _AUTHENTICATION, 4 * length, 8 * length * ~is_here) + 8
        protocol = np.where(goes_on, octets.numbers(payload), protocol)
        payload += step * goes_on
    size, hops = 40 + octets.numbers(start + 4, 2), octets.numbers(start + 7)
    is_sound = octets.numbers(start) >> 4 == 6
    return _Network(is_sound, protocol, size, hops, is_fragment, is_later, payload)


def _addresses(octets: Octets, start: I64, is_ipv6: Bool) -> list[Any]:
    """Give the sources and the destinations. Each address is spelled once."""
    names: list[str] = []
    codes: Array = np.zeros((2, len(start)), np.int32)
    for here, family, field, size in (~is_ipv6, AF_INET, 12, 4), (is_ipv6, AF_INET6, 8, 16):
        places = start[here] + field
        packed = octets.fields(np.append(places, places + size), f"V{size}")
        buffers = [None, pa.py_buffer(packed.tobytes())]
        coded = pa.Array.from_buffers(pa.binary(size), len(packed), buffers).dictionary_encode()
        codes[:, here] = coded.indices.to_numpy().reshape(2, -1) + len(names)
        names += map(partial(inet_ntop, family), coded.dictionary.to_pylist())
    return list(map(pa.array(names, pa.string()).take, codes))

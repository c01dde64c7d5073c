"""Captures in pcap and pcapng. Only the headers of IPv4 and IPv6 packets are kept."""

import socket
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import dpkt

from anrad.feeds.job import Job
from anrad.feeds.packets.headers import SCHEMA
from anrad.feeds.row_group import RowGroup, row_groups_of_records
from anrad.feeds.source import Source
from anrad.model_format.errors import InputError
from anrad.model_format.model import PACKETS

_LARGEST_RECORD = 16 << 20
_BROKEN = (dpkt.Error, ValueError, IndexError, AttributeError, struct.error, RecursionError)


def _raw(data: bytes) -> Any:
    return (dpkt.ip6.IP6 if data[0] >> 4 == 6 else dpkt.ip.IP)(data)


# By the link types of tcpdump.org.
_DECODERS: dict[int, Callable[[bytes], Any]] = {
    1: lambda data: dpkt.ethernet.Ethernet(data).data,
    113: lambda data: dpkt.sll.SLL(data).data,
    276: lambda data: dpkt.sll2.SLL2(data).data,
    **dict.fromkeys([0, 108], lambda data: _raw(data[4:])),
    **dict.fromkeys([12, 101, 228, 229], _raw),
}


class _Bytes:
    """What dpkt reads from. It knows when more would have to be waited for."""

    def __init__(self, source: Source) -> None:
        self._source, self._data, self._at = source, b"", 0
        self.is_cut = False

    @property
    def is_drained(self) -> bool:
        return self._at == len(self._data)

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LARGEST_RECORD:
            raise ValueError(f"a record of {size:,} bytes")
        while len(self._data) - self._at < size and (more := self._source.some()):
            self._data, self._at = self._data[self._at :] + more, 0
        data = self._data[self._at : self._at + size]
        self._at += len(data)
        self.is_cut |= 0 < len(data) < size
        return data


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        yield from row_groups_of_records(source, PACKETS, SCHEMA, _records(source, job))


def _records(source: Source, job: Job) -> Iterator[tuple[Any, ...] | None]:
    file, row = _Bytes(source), 0
    try:
        reader = (dpkt.pcapng if source.head.startswith(b"\n\r\r\n") else dpkt.pcap).Reader(file)
        if not (decode := _DECODERS.get(reader.datalink() & 0xFFFF)):
            raise InputError(f"{source.path}: link type {reader.datalink()} is not supported")
        for row, (time, data) in enumerate(reader, 1):
            try:
                if not file.is_cut and (header := _header(decode(data))):
                    yield row, float(time), *header
            except _BROKEN:
                job.pass_over(source, f"packet {row}: it cannot be decoded")
            if file.is_drained:
                yield None
    except _BROKEN as error:
        if not (file.is_cut and row):
            raise InputError(f"{source.path}: damaged after packet {row}: {error!r}") from error
    if file.is_cut:
        job.pass_over(source, "the last packet, which is cut short")


def _header(packet: Any) -> tuple[Any, ...] | None:
    """Sizes come from the header, so that a short snap length changes nothing."""
    if isinstance(packet, dpkt.ip.IP):
        size, hops, is_fragment = packet.len, packet.ttl, bool(packet.mf or packet.offset)
    elif isinstance(packet, dpkt.ip6.IP6):
        size, hops, is_fragment = 40 + packet.plen, packet.hlim, 44 in packet.extension_hdrs
    else:
        return None
    inner = packet.data
    ports = getattr(inner, "sport", 0), getattr(inner, "dport", 0)
    flags = inner.flags & 0xFF if isinstance(inner, dpkt.tcp.TCP) else 0
    ends = _address(packet.src), _address(packet.dst)
    return *ends, getattr(packet, "p", 0), *ports, flags, size, hops, int(is_fragment)


@lru_cache(4096)
def _address(packed: bytes) -> str:
    return socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed)

"""Captures in pcap and pcapng. Only the headers of IPv4 and IPv6 packets are kept."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from anrad.feeds.job import Job
from anrad.feeds.packets import containers
from anrad.feeds.packets.containers import DamageError, Packets, Pcap, Pcapng
from anrad.feeds.packets.ip import headers_at
from anrad.feeds.packets.links import CUT, IPV4, IPV6, LINKS, NOT_IP, unwrapped, why_unread
from anrad.feeds.packets.octets import Octets
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import Source
from anrad.model_format.arrays import I64
from anrad.model_format.errors import InputError
from anrad.model_format.model import PACKETS

_ROWS = 1 << 15  # a block of large packets has too few to be worth a batch


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        gathered: list[tuple[Any, I64]] = []
        count = 0
        for table, rows in _headers(source, job):
            gathered.append((table, rows))
            count += len(rows)
            if count >= (1 if source.is_live else _ROWS):
                yield _row_group(source, gathered)
                gathered, count = [], 0
        if count:
            yield _row_group(source, gathered)


def _row_group(source: Source, gathered: list[tuple[Any, I64]]) -> RowGroup:
    tables, rows = zip(*gathered, strict=True)
    return row_group_of(source, PACKETS, pa.concat_tables(tables), np.concatenate(rows))


def _headers(source: Source, job: Job) -> Iterator[tuple[Any, I64]]:
    container, rest, done = _container(source), b"", 0
    try:
        while data := source.some():
            octets, at, before = Octets(rest + data), 0, -1
            while at > before:
                before, (packets, at) = at, container.take(octets, at)
                if packets:
                    yield _decoded(octets, packets, done, source, job)
                    done += len(packets.start)
            rest = octets.data[at:]
    except DamageError as error:
        raise InputError(f"{source.path}: damaged after packet {done}: {error}") from error
    if rest:
        job.pass_over(source, f"packet {done + 1}: it is the last, and is cut short")


def _container(source: Source) -> Pcap | Pcapng:
    if source.head.startswith(containers.SECTION_MAGIC):
        return Pcapng()
    if not containers.is_pcap(header := source.read(Pcap.HEADER_BYTES)):
        raise InputError(f"{source.path}: does not start with the header of pcap or pcapng")
    if (pcap := Pcap(header)).link not in LINKS:
        raise InputError(f"{source.path}: link type {pcap.link} is not supported")
    return pcap


def _decoded(
    octets: Octets, packets: Packets, done: int, source: Source, job: Job
) -> tuple[Any, I64]:
    kinds, places = unwrapped(octets, packets)
    ip = np.flatnonzero(np.isin(kinds, [IPV4, IPV6]) & ~np.isnan(packets.time))
    table, is_whole = headers_at(
        octets, places[ip], packets.end[ip], packets.time[ip], kinds[ip] == IPV6
    )
    kinds[ip] = np.where(is_whole, NOT_IP, CUT)
    if len(bad := np.flatnonzero(kinds != NOT_IP)):
        if packets.link[bad[0]] == containers.NO_INTERFACE:
            why = "its interface is not described"
        elif np.isnan(packets.time[bad[0]]):
            why = "a simple packet block has no time, and no packet before it has one"
        else:
            why = why_unread(int(kinds[bad[0]]))
        job.pass_over(source, f"packet {done + bad[0] + 1}: {why}", len(bad))
    return table if is_whole.all() else table.filter(is_whole), done + ip[is_whole] + 1

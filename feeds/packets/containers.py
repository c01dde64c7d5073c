"""Where the packets lie in pcap and pcapng, with the time and link type of each."""

import struct
from typing import NamedTuple

import numpy as np

from anrad.feeds.packets.octets import Octets
from anrad.model_format.arrays import F64, I64

SECTION_MAGIC = b"\n\r\r\n"
_LARGEST_RECORD = 16 << 20
_MOST_INTERFACES = 4096
# The ticks of a second, and the size of a record's header. The last is Kuznetzov's form.
_PCAP_MAGICS = {0xA1B2C3D4: (1e6, 16), 0xA1B23C4D: (1e9, 16), 0xA1B2CD34: (1e6, 24)}
_ORDERS = {b"\x1a+<M": ">", b"M<+\x1a": "<"}
_SECTION, _INTERFACE, _OBSOLETE, _SIMPLE, _ENHANCED = 0x0A0D0D0A, 1, 2, 3, 6
_TSRESOL, _TSOFFSET = 9, 14
NO_INTERFACE = -1  # in place of a link type


class DamageError(Exception):
    """The next record cannot be found."""


class Packets(NamedTuple):
    start: I64
    end: I64
    time: F64  # NaN if it has none
    link: I64


class Pcap:
    HEADER_BYTES = 24

    def __init__(self, header: bytes) -> None:
        self._order = ">" if header.startswith(b"\xa1") else "<"
        magic, link = struct.unpack(f"{self._order}I16xI", header)
        self._ticks, self._front = _PCAP_MAGICS[magic]
        self.link = link & 0xFFFF  # the rest tells of a frame check sequence

    def take(self, octets: Octets, at: int) -> tuple[Packets | None, int]:
        """Give some whole packets from `at` on, and the place to go on from."""
        data, front, order = octets.data, self._front, self._order
        found: list[int] = []
        size_at, whole = struct.Struct(f"{order}8xI").unpack_from, len(data)
        while at + front <= whole:
            (size,) = size_at(data, at)
            if size > _LARGEST_RECORD and not found:
                raise DamageError(f"a record of {size:,} bytes")
            if size > _LARGEST_RECORD or at + front + size > whole:
                break
            found.append(at)
            at += front + size
        if not found:
            return None, at
        places = np.array(found)
        seconds, ticks = (octets.numbers(places + field, 4, order) for field in (0, 4))
        time, links = seconds + ticks / self._ticks, np.full(len(found), self.link)
        return Packets(places + front, np.append(places[1:], at), time, links), at


class Pcapng:
    def __init__(self) -> None:
        self._order, self._time = "<", np.nan
        self._interfaces: list[tuple[int, int, int]] = []  # link type, ticks a second, offset

    def take(self, octets: Octets, at: int) -> tuple[Packets | None, int]:
        """As `Pcap.take`. It stops at a block that changes how packets are read."""
        data, whole = octets.data, len(octets.data)
        found: list[int] = []
        if data.startswith(SECTION_MAGIC, at):
            self._order = _ORDERS.get(data[at + 8 : at + 12], self._order)
        first, front_at = at, struct.Struct(f"{self._order}II").unpack_from
        while at + 12 <= whole:
            kind, size = front_at(data, at)
            if kind in (_SECTION, _INTERFACE) and at > first:
                break
            is_sound, end = 12 <= size <= _LARGEST_RECORD, at + size
            if is_sound and end > whole:
                break
            if not is_sound or front_at(data, end - 8)[1] != size:
                if found:
                    break
                raise DamageError(f"a block of {size:,} bytes does not end as it starts")
            if kind in (_ENHANCED, _SIMPLE, _OBSOLETE):
                found.append(at)
            elif kind == _SECTION:
                self._interfaces = []
            elif kind == _INTERFACE:
                self._describe(data[at + 8 : end - 4])
            at = end
        return self._packets(octets, np.array(found)) if found else None, at

    def _describe(self, body: bytes) -> None:
        if len(self._interfaces) == _MOST_INTERFACES:
            raise DamageError(f"more than {_MOST_INTERFACES:,} interfaces in a section")
        order, at, ticks, offset = self._order, 8, 10**6, 0
        try:
            (link,) = struct.unpack_from(f"{order}H6x", body)
            while at < len(body) and body[at : at + 2] != b"\0\0":
                option, size = struct.unpack_from(f"{order}HH", body, at)
                if option == _TSRESOL:
                    (power,) = struct.unpack_from("B", body, at + 4)
                    ticks = (2 if power & 0x80 else 10) ** (power & 0x7F)
                elif option == _TSOFFSET:
                    (offset,) = struct.unpack_from(f"{order}q", body, at + 4)
                at += 4 + size + -size % 4
        except struct.error as error:
            raise DamageError("an interface's description is cut short") from error
        if ticks >> 63:
            raise DamageError(f"an interface's clock has {ticks:.0e} ticks a second")
        self._interfaces.append((link, ticks, offset))

    def _packets(self, octets: Octets, places: I64) -> Packets:
        kind, size, third, high, low, captured = (
            octets.numbers(places + field, 4, self._order) for field in range(0, 24, 4)
        )
        is_simple = kind == _SIMPLE
        interface = np.select(
            [is_simple, kind == _OBSOLETE], [0, octets.numbers(places + 8, 2, self._order)], third
        )
        known = np.array([*self._interfaces, (NO_INTERFACE, 1, 0)])
        link, ticks, offset = known[np.minimum(interface, len(known) - 1)].T
        seconds, part = np.divmod((high << 32 | low).view(np.uint64), ticks.astype(np.uint64))
        times = np.append(self._time, seconds.astype(float) + offset + part / ticks)
        # A simple block has no time, so it takes that of the packet before it.
        has_time = ~is_simple & (link != NO_INTERFACE)
        time = times[np.maximum.accumulate(np.arange(1, len(times)) * has_time)]
        self._time = time[-1]
        start = places + np.where(is_simple, 12, 28)
        end = np.minimum(start + np.where(is_simple, third, captured), places + size - 4)
        return Packets(start, end, time, link)


def is_pcap(header: bytes) -> bool:
    orders = int.from_bytes(header[:4], "big"), int.from_bytes(header[:4], "little")
    return len(header) == Pcap.HEADER_BYTES and not _PCAP_MAGICS.keys().isdisjoint(orders)

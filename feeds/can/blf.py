"""Vector's BLF: containers, mostly compressed, which together hold one run of objects."""

import struct
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from anrad.feeds.can.framer import ERROR_FRAME, EXTENDED, SCHEMA
from anrad.feeds.job import Job
from anrad.feeds.packets.octets import Octets
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import BLOCK_BYTES, Source
from anrad.model_format.arrays import I64, Bool
from anrad.model_format.errors import InputError
from anrad.model_format.model import CAN

MAGIC = b"LOGG"
_FILE = struct.Struct("<4xI32x8H")  # the header's size, and the start as Windows' SYSTEMTIME
_OBJECT = struct.Struct("<4s4xII")  # the signature, the size and the type
_SIGNATURE = b"LOBJ"
_CONTAINER, _CONTAINER_BYTES = 10, 16
_STORED, _DEFLATED = 0, 2
_LARGEST_OBJECT = 16 << 20
_MOST_PADDING = 4
_TEN_MICROSECONDS = 1  # the flag of a coarse clock; any other counts nanoseconds


class _Layout(NamedTuple):
    """Where a type of frame has its fields, counted from the end of the object's header."""

    size: int
    id: int  # -1 in an error frame
    length: int
    longest: int
    data: int
    remote: int = 0  # the byte with that flag
    remote_bit: int = 0
    data_end: int = 0  # the byte that says where it is, if the data are of no fixed size


_LAYOUTS = {
    **dict.fromkeys([1, 86], _Layout(16, 4, 3, 8, 8, remote=2, remote_bit=0x80)),  # CAN_MESSAGE
    73: _Layout(32, -1, 10, 8, 24),  # CAN_ERROR_EXT
    100: _Layout(84, 4, 14, 64, 20, remote=2, remote_bit=0x80),  # CAN_FD_MESSAGE
    101: _Layout(40, 4, 2, 255, 40, remote=12, remote_bit=0x10, data_end=35),  # CAN_FD_MESSAGE_64
    104: _Layout(44, -1, 2, 255, 44, data_end=10),  # CAN_FD_ERROR_64
}
_FIELDS = np.array([_LAYOUTS.get(kind, [0] * len(_Layout._fields)) for kind in range(128)]).T


class _DamageError(Exception):
    """The next object cannot be found."""


def read(source: Source, job: Job) -> Iterator[RowGroup]:
    origin, rest, done = _origin(source), b"", 0
    try:
        for block in _blocks(source, job):
            octets = Octets(rest + block)
            places, end = _objects(octets)
            table, is_whole = _frames(octets, places, origin)
            if len(bad := np.flatnonzero(~is_whole)):
                why = "it is too short for its type, or its header is of an unknown version"
                job.pass_over(source, f"after frame {done + bad[0]}: {why}", len(bad))
                table = table.filter(is_whole)
            yield row_group_of(source, CAN, table, np.arange(len(table)) + done + 1)
            rest, done = octets.data[end:], done + len(table)
            if _is_damaged(rest):
                raise _DamageError("no object starts where the last one ends")
    except (_DamageError, zlib.error) as error:
        raise InputError(f"{source.path}: damaged after frame {done}: {error}") from error
    if len(rest) > _MOST_PADDING:
        job.pass_over(source, f"after frame {done}: the last object is cut short")


def _origin(source: Source) -> float:
    if len(header := source.read(_FILE.size)) < _FILE.size:
        raise InputError(f"{source.path}: the header of this BLF is cut short")
    size, year, month, _weekday, day, hour, minute, second, milliseconds = _FILE.unpack(header)
    source.read(min(max(size - _FILE.size, 0), _LARGEST_OBJECT))
    try:
        start = datetime(year, month, day, hour, minute, second, 1000 * milliseconds, UTC)
    except ValueError:
        return 0  # a writer with no calendar leaves zeros
    return start.timestamp()


def _blocks(source: Source, job: Job) -> Iterator[bytes]:
    """One container has too few frames to be worth a batch."""
    block = bytearray()
    for piece in _contents(source, job):
        block += piece
        if source.is_live or len(block) >= BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block)


def _contents(source: Source, job: Job) -> Iterator[bytes]:
    while front := source.read(_OBJECT.size):
        if len(front) == _OBJECT.size:
            signature, size, kind = _OBJECT.unpack(front)
            if signature != _SIGNATURE or not _OBJECT.size <= size <= _LARGEST_OBJECT:
                raise _DamageError("no container starts where the last one ends")
            body = source.read(size - _OBJECT.size)
            source.read(size % 4)
            if kind == _CONTAINER:
                yield from _unpacked(body)
            elif kind in _LAYOUTS:
                yield front + body
            if len(front) + len(body) == size:
                continue
        job.pass_over(source, "the last container is cut short")


def _unpacked(container: bytes) -> Iterator[bytes]:
    method, data = int.from_bytes(container[:2], "little"), container[_CONTAINER_BYTES:]
    if method not in (_STORED, _DEFLATED):
        raise _DamageError(f"compression method {method} is not known")
    if method == _STORED:
        yield data
        return
    inflater = zlib.decompressobj()
    while not inflater.eof and (piece := inflater.decompress(data, BLOCK_BYTES)):
        data = inflater.unconsumed_tail
        yield piece


def _objects(octets: Octets) -> tuple[I64, int]:
    """Find the whole objects that follow each other from the start, and where the last ends."""
    marks = np.flatnonzero(np.frombuffer(octets.data, np.uint8) == _SIGNATURE[0])
    marks = marks[octets.fields(marks, ">u4") == int.from_bytes(_SIGNATURE)]
    sizes = octets.numbers(marks + 8, 4, "<")
    # An empty object before the first starts the chain.
    starts, ends = np.append(0, marks), np.append(0, marks + sizes)
    is_whole = np.append(True, sizes >= _OBJECT.size) & (ends <= len(octets.data))
    following = marks.searchsorted(ends) + 1
    padding = starts.take(following, mode="clip") - ends
    goes_on = is_whole.take(following, mode="clip") & (padding <= _MOST_PADDING)
    goes_on &= following < len(starts)
    # The chain takes every mark, but for a signature among some object's data.
    leaps = np.flatnonzero(~goes_on | (following != np.arange(len(starts)) + 1))
    is_object, first = np.zeros(len(starts), bool), 0
    while True:
        last = leaps[leaps.searchsorted(first)]
        is_object[first : last + 1] = True
        if not goes_on[last]:
            return marks[is_object[1:]], int(ends[last])
        first = following[last]


def _is_damaged(rest: bytes) -> bool:
    """Say whether what follows the whole objects cannot become one, however it goes on."""
    if len(rest) < _MOST_PADDING + _OBJECT.size:
        return False
    start = rest.find(_SIGNATURE, 0, _MOST_PADDING + len(_SIGNATURE))
    return start < 0 or not _OBJECT.size <= _OBJECT.unpack_from(rest, start)[1] <= _LARGEST_OBJECT


def _frames(octets: Octets, places: I64, origin: float) -> tuple[Any, Bool]:
    """Give a table of the objects that are frames, and which of its rows are whole."""
    kinds = octets.numbers(places + 12, 4, "<")
    is_frame = _FIELDS[0].take(kinds, mode="clip") > 0
    places, at = places[is_frame], _Layout._make(_FIELDS.take(kinds[is_frame], axis=1))
    version, size = octets.numbers(places + 6, 2, "<"), octets.numbers(places + 8, 4, "<")
    body = places + np.where(version == 1, 32, 40)
    is_whole = (version >= 1) & (version <= 2) & (body + at.size <= places + size)

    is_coarse = octets.fields(places + 16, "<u4") == _TEN_MICROSECONDS
    time = origin + octets.fields(places + 24, "<u8") / np.where(is_coarse, 1e5, 1e9)
    ids = octets.numbers(body + at.id, 4, "<") & (EXTENDED | (1 << 29) - 1)
    is_remote = octets.numbers(body + at.remote) & at.remote_bit > 0
    length = np.minimum(octets.numbers(body + at.length), at.longest) * ~is_remote
    # Some loggers store fewer bytes than they say a frame had. The rest are zeros.
    end = octets.numbers(body + at.data_end) * (at.data_end > 0)
    stored = places + np.where(end > 0, end, size) - (body + at.data)
    unused_bits = (64 - 8 * np.minimum(length, stored).clip(0, 8)).astype(np.uint64)
    data = octets.fields(body + at.data, ">u8") >> unused_bits << unused_bits
    columns = [time, np.where(at.id < 0, ERROR_FRAME, ids), length.astype(float), data]
    return pa.table(columns, schema=SCHEMA), is_whole

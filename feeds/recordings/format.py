"""The file of a recording: calls, who made them and what they touched, or the rows of a feed.

See docs/recordings.md. The records here are its schema.
"""

import struct
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from anrad.feeds.formats import RECORDING_MAGIC
from anrad.model_format import section
from anrad.model_format.arrays import F64, I64, U8, U16
from anrad.model_format.effects import ACTIONS, Effect
from anrad.model_format.errors import InputError, MalformedError
from anrad.model_format.frames import Sighting
from anrad.model_format.migrations import migrate_chunk

VERSION = 2
PREAMBLE = RECORDING_MAGIC + struct.pack("<I", VERSION)
_CHUNK_HEADER = struct.Struct("<III")  # size, its complement, CRC-32
_MAX_CHUNK_BYTES = 64 << 20


class Opening(NamedTuple):
    stream: int
    name: str
    host: str = ""


class RecordedColumn(NamedTuple):
    name: str
    is_numeric: bool
    names: tuple[str, ...]
    values: F64  # a number, or an index into `names` with -1 for none


class Part(NamedTuple):
    """One batch. The fields from `length` to `gap` have an entry for each run of frames."""

    opened: tuple[Opening, ...]
    sightings: tuple[Sighting, ...]
    ended: tuple[int, ...]
    names: tuple[str, ...]
    contexts: tuple[str, ...]
    calls: U16
    length: I64
    stream: I64
    context: I64
    owner: I64
    first_row: I64
    time: F64
    gap: I64
    columns: tuple[RecordedColumn, ...] = ()  # in place of calls: the frames made of a feed
    effects: tuple[Effect, ...] | None = None


class RecordedRows(NamedTuple):
    subject: str
    stem: str
    is_sparse: bool
    has_decimal_commas: bool
    columns: U8  # an Arrow IPC stream


class Chunk(NamedTuple):
    starts_over: bool  # the recorder has just started, so every earlier stream has ended
    parts: tuple[Part, ...]
    row_groups: tuple[RecordedRows, ...] = ()
    alert: str = ""  # in the first chunk of evidence: its record, as in the log


def pack_chunk(chunk: Chunk, level: int = 6) -> bytes:
    packed = zlib.compress(section.pack(chunk), level)
    return _CHUNK_HEADER.pack(len(packed), len(packed) ^ 0xFFFFFFFF, zlib.crc32(packed)) + packed


class CutShortError(InputError):
    """The recording ends inside a chunk, as it may after a crash. `offset` is the chunk's."""

    def __init__(self, path: str, offset: int) -> None:
        super().__init__(f"{path} is cut short; it was read up to byte {offset:,}")
        self.offset = offset


def packed_chunks(path: str, read: Callable[[int], bytes]) -> Iterator[bytes]:
    """Yield each chunk whose checksum holds."""
    preamble = read(len(PREAMBLE))
    if not preamble.startswith(RECORDING_MAGIC):
        raise InputError(f"{path}: not a recording")
    version = int.from_bytes(preamble[len(RECORDING_MAGIC) :], "little")
    if len(preamble) < len(PREAMBLE) or not 1 <= version <= VERSION:
        raise InputError(
            f"{path}: this anrad reads recording formats 1 to {VERSION}; upgrade anrad"
        )
    offset = len(PREAMBLE)
    while header := read(_CHUNK_HEADER.size):
        size, complement, checksum = _CHUNK_HEADER.unpack(header.ljust(_CHUNK_HEADER.size, b"\0"))
        is_sized = size ^ complement == 0xFFFFFFFF and size <= _MAX_CHUNK_BYTES
        packed = read(size) if is_sized else b""
        if not is_sized or len(packed) < size or zlib.crc32(packed) != checksum:
            # After a power cut the end of a file may be zeros. Anything else beyond is damage.
            if any(more.strip(b"\0") for more in iter(lambda: read(1 << 20), b"")):
                raise InputError(
                    f"{path}: damaged at byte {offset:,}; `truncate -s {offset}` on a copy "
                    "keeps what lies before"
                )
            raise CutShortError(path, offset)
        yield packed
        offset += _CHUNK_HEADER.size + size


def unpack_chunk(packed: bytes) -> Chunk:
    data = section.inflate(packed, _MAX_CHUNK_BYTES, "a chunk")
    chunk = section.unpack(Chunk, data, migrate_chunk)
    for part in chunk.parts:
        runs = part.length, part.stream, part.context, part.owner, part.first_row, part.time
        frames = len(part.columns[0].values if part.columns else part.calls)
        if (
            any(len(column) != len(part.gap) for column in runs)
            or not _within(part.length, 1, frames)
            or part.length.sum() != frames
            or any(len(column.values) != frames for column in part.columns)
            or not all(column.is_numeric or _are_codes(column) for column in part.columns)
            or not _within(part.calls, 0, len(part.names) - 1)
            or not _within(part.context, -bool(part.columns), len(part.contexts) - 1)
            or not _within(part.owner, 0, 2**31 - 1)
            or not _within(part.first_row, 1, 2**62)
            or not all(0 <= sighting.frame <= frames for sighting in part.sightings)
            or not all(_fits(effect, frames) for effect in part.effects or ())
        ):
            raise MalformedError("its runs do not fit its calls")
    return chunk


def _fits(effect: Effect, frames: int) -> bool:
    is_sane = 0 <= effect.error < 1 << 16 and 0 <= effect.pace < 1 << 31
    return is_sane and 0 <= effect.frame < frames and effect.action in ACTIONS


def _are_codes(column: RecordedColumn) -> bool:
    return bool(((column.values >= -1) & (column.values < len(column.names))).all())


def _within(values: I64 | U16, low: int, high: int) -> bool:
    return not len(values) or low <= int(values.min()) <= int(values.max()) <= high

"""Appends batches, or row groups, to a recording."""

import fcntl
import os
import stat
from contextlib import suppress

from anrad.feeds.recordings.format import (
    PREAMBLE,
    Chunk,
    CutShortError,
    Opening,
    Part,
    RecordedRows,
    pack_chunk,
    packed_chunks,
)
from anrad.feeds.recordings.frames import part_bytes, part_of
from anrad.model_format.errors import AnradError, printable
from anrad.model_format.frames import Batch

_CHUNK_WEIGHT = 1 << 18  # in calls
_WEIGHT_OF_A_RECORD = 64


class RecordingWriter:
    """An existing recording is continued. Any other file is left alone."""

    def __init__(self, path: str, limit: int, *, in_haste: bool = False) -> None:
        """In haste, as beside scoring, it compresses less and never waits for the disk."""
        self._path, self._limit, self._in_haste = path, limit, in_haste
        self.is_full = False
        self.alert = ""  # goes into the next chunk
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            self.size = self._take_over()
        except BaseException:
            os.close(self._descriptor)
            raise
        self._open: set[int] = set()
        self._parts: list[Part] = []
        self._row_groups: list[RecordedRows] = []
        self._weight = 0
        self._starts_over = True

    def _take_over(self) -> int:
        if not stat.S_ISREG(os.fstat(self._descriptor).st_mode):
            raise AnradError(f"{self._path}: not a regular file; give the name of a file to write")
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AnradError(f"{self._path}: another agent is recording to it") from None
        if not os.fstat(self._descriptor).st_size:
            os.fchmod(self._descriptor, 0o600)
            return os.write(self._descriptor, PREAMBLE)
        try:
            for _ in packed_chunks(self._path, lambda size: os.read(self._descriptor, size)):
                pass
        except CutShortError as error:
            os.ftruncate(self._descriptor, error.offset)
        os.pwrite(self._descriptor, PREAMBLE, 0)  # an older release must not read what is added
        return os.fstat(self._descriptor).st_size

    def add(self, batch: Batch) -> None:
        part = part_of(batch)
        mentioned = [*part.stream.tolist(), *(sighting.stream for sighting in batch.sightings)]
        opened = [slot for slot in dict.fromkeys(mentioned) if slot not in self._open]
        self._open.update(opened)
        ended = tuple(slot for slot in batch.ended if slot in self._open)
        self._open.difference_update(ended)
        if not mentioned and not ended:
            return
        streams = ((slot, batch.streams[slot]) for slot in opened)
        openings = tuple(Opening(n, s.name, printable(s.host_or_local)) for n, s in streams)
        self._parts.append(part._replace(opened=openings, ended=ended))
        self._weigh(part_bytes(part) // 2 + _WEIGHT_OF_A_RECORD * (len(batch.sightings) + 1))

    def add_row_group(self, row_group: RecordedRows) -> None:
        self._row_groups.append(row_group)
        self._weigh(len(row_group.columns) // 2)

    def _weigh(self, weight: int) -> None:
        self._weight += weight
        if self._weight >= min(_CHUNK_WEIGHT, self._limit // 8):
            self.flush()

    def flush(self) -> None:
        """Write what has been added, unless that would pass the size limit."""
        chunk = Chunk(self._starts_over, tuple(self._parts), tuple(self._row_groups), self.alert)
        self._parts, self._row_groups, self._weight = [], [], 0
        if not (chunk.parts or chunk.row_groups) or self.is_full:
            return
        data, self._starts_over = pack_chunk(chunk, 1 if self._in_haste else 6), False
        self.is_full = self.size + len(data) > self._limit
        if self.is_full:
            return
        try:
            written = 0
            while written < len(data):
                written += os.pwrite(self._descriptor, data[written:], self.size + written)
        except OSError as error:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self.size)
            raise AnradError(
                f"{self._path}: {error.strerror}; what was recorded so far is whole"
            ) from error
        self.size, self.alert = self.size + len(data), ""

    def close(self) -> None:
        try:
            self.flush()
            if not self._in_haste:
                os.fsync(self._descriptor)
        finally:
            os.close(self._descriptor)

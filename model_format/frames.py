"""The frames that a model reads. Feeds make them and the runtime scores them."""

import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F64, I32, I64, Bool
from anrad.model_format.effects import Effect
from anrad.model_format.model import Feature

CALL = "call"  # the one feature of a system-call feed
PLACE = "latitude", "longitude", "x", "y"  # a vehicle has two of these features
TIME_OF_DAY = Feature("time of day", True, unit="h UTC")
IN_IMAGE = " in image "  # joins a program's path to its image's name, so that two images differ
# These stand for the parent of what a runtime starts.
CONTAINER_START, CONTAINER_ENTRY = "the container's runtime", "an exec into the container"
MAX_STREAMS = 1 << 21  # open at once

_INVISIBLE = dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])


class Labels(NamedTuple):
    """A column of names: `names[code]` for each frame, or nothing where the code is -1."""

    codes: I32
    names: Sequence[str]

    def take(self, indexes: I64 | slice) -> "Labels":
        return Labels(self.codes[indexes], self.names)

    def used(self) -> "Labels":
        """Drop the names that no frame has."""
        is_used = np.zeros(len(self.names) + 1, bool)  # the last stands for no name
        is_used[self.codes] = True
        renumbered = is_used.cumsum(dtype=np.int32) - 1
        renumbered[-1] = -1
        names = [self.names[code] for code in np.flatnonzero(is_used[:-1]).tolist()]
        return Labels(renumbered.take(self.codes), names)


Column = F64 | Labels  # an empty numeric cell is NaN


class Stream(NamedTuple):
    file: str
    name: str
    host: str = ""  # on which it was recorded, if its file tells

    @property
    def host_or_local(self) -> str:
        return self.host or os.uname().nodename


class Ancestor(NamedTuple):
    pid: int
    name: str


class Process(NamedTuple):
    """Who makes a stream's calls. What a feed cannot tell is empty, or 0 for a pid."""

    program: str
    parent_program: str  # the program that forked it or, after an exec, the one that it replaced
    pid: int
    parent_pid: int
    user: int | None = None
    unit: str = ""
    container: str = ""
    binary: str = ""  # changes when the program's file does
    name: str = ""  # by which it was started, which may be a link's or a script's
    arguments: tuple[str, ...] = ()  # with secrets masked
    ancestors: tuple[Ancestor, ...] = ()  # its parent first
    container_name: str = ""
    image: str = ""
    pod: str = ""
    upgrade: str = ""  # the package that has replaced its file or a library since training


class Sighting(NamedTuple):
    """From index `frame` of its batch on, a stream belongs to `process`."""

    frame: int
    stream: int
    process: Process
    is_exec: bool


class Unscored(NamedTuple):
    """Rows that gave no frame, because they were late, repeated or bad data."""

    stream: I32
    row: I64


class Batch(NamedTuple):
    """Frames of interleaved streams, by column, in input order."""

    columns: Mapping[str, Column]
    stream: I32  # an index into `streams`, which is reused once the stream has ended
    row: I64  # where the frame stands in its file, from 1
    context: Labels
    owner: I32  # the process of a thread; 0 if unknown
    time: F64  # seconds since 1970; NaN if unknown
    gap: Bool  # frames were lost just before this one
    streams: Sequence[Stream]  # valid until the next batch is asked for
    ended: Sequence[int]  # streams that end after this batch
    sightings: Sequence[Sighting] = ()  # in order
    unscored: Unscored | None = None
    is_offbeat: Bool | None = None  # it came at another rate than the network has learned
    effects: Sequence[Effect] | None = None  # in order; None if the feed cannot see them


def make_batch(
    columns: Mapping[str, Column],
    stream: I32,
    row: I64,
    streams: Sequence[Stream],
    ended: Sequence[int] = (),
    *,
    context: Labels | None = None,
    owner: I32 | None = None,
    time: F64 | None = None,
    gap: Bool | None = None,
) -> Batch:
    """Make a batch, filling in what the feed does not know."""
    size = len(stream)
    return Batch(
        columns,
        stream,
        row,
        Labels(np.zeros(size, np.int32), [""]) if context is None else context,
        np.zeros(size, np.int32) if owner is None else owner,
        np.full(size, np.nan) if time is None else time,
        np.zeros(size, bool) if gap is None else gap,
        streams,
        ended,
    )


def frames_at(batch: Batch, indexes: I64 | slice) -> Batch:
    """Give some frames alone, with nothing about streams or processes."""
    columns: dict[str, Column] = {
        name: column.take(indexes) if isinstance(column, Labels) else column[indexes]
        for name, column in batch.columns.items()
    }
    stream, row, owner = batch.stream[indexes], batch.row[indexes], batch.owner[indexes]
    context, time, gap = batch.context.take(indexes), batch.time[indexes], batch.gap[indexes]
    effects = batch.effects and effects_at(batch.effects, np.arange(len(batch.stream))[indexes])
    return Batch(
        columns, stream, row, context, owner, time, gap, batch.streams, (), effects=effects
    )


def effects_at(effects: Sequence[Effect], frames: I64) -> list[Effect]:
    """Give the effects of some frames, which are in order, numbered as those are."""
    old = np.array([effect.frame for effect in effects], np.int64)
    new = frames.searchsorted(old)
    kept = np.flatnonzero(np.append(frames, [-1])[new] == old).tolist()
    return [effects[index]._replace(frame=int(new[index])) for index in kept]


def pieces_of(batch: Batch, size: int) -> Iterator[tuple[int, Batch]]:
    """Cut a batch up. Give each piece with the index of its first frame."""
    if len(batch.stream) <= size:
        yield 0, batch
        return
    sightings = list(reversed(batch.sightings))
    for start in range(0, len(batch.stream), size):
        span, is_last, told = slice(start, start + size), start + size >= len(batch.stream), []
        while sightings and (is_last or sightings[-1].frame < span.stop):
            told.append(sightings[-1]._replace(frame=sightings.pop().frame - start))
        piece = frames_at(batch, span)._replace(
            sightings=told, ended=batch.ended if is_last else ()
        )
        offbeat = None if batch.is_offbeat is None else batch.is_offbeat[span]
        yield start, piece._replace(is_offbeat=offbeat)


def context_at(batch: Batch, frame: int) -> str:
    code = int(batch.context.codes[frame])
    return batch.context.names[code] if code >= 0 else ""


def is_calls(features: Sequence[Feature]) -> bool:
    return len(features) == 1 and features[0].name == CALL and not features[0].numeric


def is_calls_by_name(features: Sequence[Feature]) -> bool:
    return is_calls(features) and not all(name.isdigit() for name in features[0].vocabulary)


def next_frame_of(batch: Batch, stream: int, start: int) -> int | None:
    """Find a stream's first frame from index `start` on."""
    frames = np.flatnonzero(batch.stream[start:] == stream)
    return start + int(frames[0]) if len(frames) else None


def executable_of(program: str) -> str:
    return program.rpartition(IN_IMAGE)[0] or program


@lru_cache(4096)
def column_key(name: str) -> str:
    """Columns, and the names in them, match whatever their letter case and white space."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name).translate(_INVISIBLE)
    return " ".join(name.split()).casefold()

"""Stretches of the stored frames that can be worked on alone, here or on another machine."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from anrad.compiler.store.folds import Folds
from anrad.model_format.arrays import I32, Array, Bool
from anrad.model_format.model import Series
from anrad.runtime_c.native import Frames
from anrad.runtime_c.steps import Stepper

# Consecutive frames that differ only in their values. A run of no frames ends its stream, or only
# its batch if the stream is -1.
RUN = np.dtype(
    [
        *[(name, np.int32) for name in ("length", "stream", "context", "owner")],
        *[("row", np.int64), ("time", np.float64), ("flags", np.uint8)],
    ]
)


class Shard(NamedTuple):
    start: int  # frames of its context before it
    runs: Iterable[Array]  # piece by piece
    values: Iterable[Array]
    series: Series
    is_kept: Bool  # for each column
    chunk_frames: int

    def chunks(self) -> Iterator[tuple[int, Frames]]:
        """Yield frames, all of context 0, with the index of the first."""
        stepper, start = Stepper([self.series], int(self.is_kept.sum())), self.start
        for runs, values in self._gathered():
            yield start, stepper.step(self._frames(runs, values))
            start += len(values)

    def in_blocks(self, folds: Folds) -> Iterator[Frames]:
        """Yield frames whose context is their block."""
        for _, frames in self.chunks():
            yield frames._replace(context=folds.blocks(frames.time, frames.row))

    def batches(self) -> Iterator[tuple[Frames, I32, list[int]]]:
        """Yield frames as they were read, with their owners and the streams that end after them."""
        for runs, values in zip(self.runs, self.values, strict=True):
            frames = self._frames(runs, values)._replace(context=_each(runs, "context"))
            owners, lengths, streams = _each(runs, "owner"), runs["length"], runs["stream"]
            firsts = np.append([0], lengths.cumsum())
            for first, end in pairwise([0, *(np.flatnonzero(streams < 0) + 1), len(runs)]):
                span, ended = slice(*firsts[[first, end]]), streams[first:end]
                ended = ended[(lengths[first:end] == 0) & (ended >= 0)]
                yield frames.part(span), owners[span], ended.tolist()

    def _gathered(self) -> Iterator[tuple[Array, Array]]:
        pieces, size = [], 0
        for piece in zip(self.runs, self.values, strict=True):
            pieces.append(piece)
            size += len(piece[1])
            if size >= self.chunk_frames:
                yield joined(pieces)
                pieces, size = [], 0
        if size:
            yield joined(pieces)

    def _frames(self, runs: Array, values: Array) -> Frames:
        values = values if self.is_kept.all() else values.compress(self.is_kept, 1)
        stream, time, lengths = _each(runs, "stream"), _each(runs, "time"), runs["length"]
        flags, row = runs["flags"].copy(), runs["row"].copy()
        if (lengths != 1).any():
            firsts, has_frames = lengths.cumsum() - lengths, lengths > 0
            flags, row = np.zeros(len(values), np.uint8), (row - firsts).repeat(lengths)
            flags[firsts[has_frames]] = runs["flags"][has_frames]
            row += np.arange(len(row))
        values = values.astype(np.float64, copy=not values.flags.owndata)  # they may be changed
        return Frames(stream, np.zeros_like(stream), flags, values, row, time)


def joined(pieces: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    if len(pieces) == 1:
        return pieces[0]
    # As bytes, since numpy would copy records field by field.
    raw = np.concatenate([runs.view(np.uint8) for runs, _ in pieces])
    return raw.view(RUN), np.concatenate([values for _, values in pieces])


def _each(runs: Array, field: str) -> Array:
    return runs[field].repeat(runs["length"])

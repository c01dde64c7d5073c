"""Gauges in C: each number's residual, followed through its stream."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, U16
from anrad.model_format.gauges import Gauges
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.native import Frames, grown, pointer, struct_dtype
from anrad.runtime_c.recall import INSTRUCTION_SETS


class Gauged(NamedTuple):
    scores: U16
    levels: F32  # frames by gauges
    excess: F32


class Gauger:
    def __init__(
        self, gauges: Sequence[Gauges], features: int, instructions: str = INSTRUCTION_SETS[-1]
    ) -> None:
        self._count, self._instructions = (
            len(gauges[0].features),
            INSTRUCTION_SETS.index(instructions),
        )
        self._borrowed = [
            {
                name: pointer(field) if isinstance(field, np.ndarray) else field
                for name, field in own._asdict().items()
                if name != "capacity"
            }
            | {"count": self._count}
            for own in gauges
        ]
        self._gauges = ffi.new("anrad_gauges[]", self._borrowed)
        self._gauger = ffi.new("anrad_gauger *", (features, self._gauges))
        self._streams = np.zeros(0, struct_dtype(ffi.typeof("anrad_gauged")))
        self._means = np.zeros((0, 2, self._count), np.float32)

    def follow(self, frames: Frames, scores: U16, changes: F32 | None = None) -> Gauged:
        """`scores` are the network's. `changes`, if given, is filled like the levels."""
        self._reserve(int(frames.stream.max(initial=0)))
        levels = np.empty((len(scores), self._count), np.float32)
        found = Gauged(scores.copy(), levels, np.empty(len(scores), np.float32))
        self.bound(frames.as_struct(), found, changes)()
        return found

    def bound(self, frames: Any, found: Gauged, changes: F32 | None = None) -> Callable[[], None]:
        """Give `follow` on fixed buffers, for streams that it has met."""
        outputs = found.scores, found.levels, changes, found.excess
        pointers = (ffi.NULL if own is None else pointer(own) for own in outputs)
        return partial(lib.anrad_gauge, self._gauger, frames, self._instructions, *pointers)

    def close(self, streams: Sequence[int]) -> F64:
        """Give the mean scores of streams that have ended, and free their places."""
        self._reserve(max(streams, default=0))
        slots = np.asarray(streams, np.intp)
        states, self._streams[slots] = self._streams[slots], 0
        return np.asarray(states["sum"] / np.maximum(states["frames"], 1))

    def _reserve(self, stream: int) -> None:
        if stream >= len(self._streams):
            self._streams, self._means = (
                grown(self._streams, stream + 1),
                grown(self._means, stream + 1),
            )
            self._gauger.streams = ffi.from_buffer("anrad_gauged[]", self._streams)
            self._gauger.means = pointer(self._means)

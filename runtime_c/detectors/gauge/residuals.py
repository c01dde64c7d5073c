"""Gauges in C: each number's residual, followed through its stream."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, U16, Array
from anrad.model_format.detectors.gauge import Gauges
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.alerting.buckets import OVERFLOW, Buckets
from anrad.runtime_c.native import INSTRUCTION_SETS, Frames, grown, pointer, struct_dtype

LEAK = 1 / 3  # as in residuals.c


class Gauged(NamedTuple):
    levels: F32  # frames by gauges
    changes: F32  # empty unless they were asked for
    overflows: Array


class Gauger:
    def __init__(
        self,
        gauges: Sequence[Gauges],
        features: int,
        buckets: Buckets | None = None,
        instructions: str = INSTRUCTION_SETS[-1],
    ) -> None:
        self._count, self._instructions = (
            len(gauges[0].features),
            INSTRUCTION_SETS.index(instructions),
        )
        self._borrowed = [
            {
                name: pointer(field) if isinstance(field, np.ndarray) else field
                for name, field in context._asdict().items()
            }
            | {"count": self._count}
            for context in gauges
        ]
        self._gauges = ffi.new("anrad_gauges[]", self._borrowed)
        self._gauger = ffi.new("anrad_gauger *", (features, self._gauges))
        self._buckets, self._gauger.buckets = buckets, buckets.struct if buckets else ffi.NULL
        self._streams = np.zeros(0, struct_dtype(ffi.typeof("anrad_gauged")))
        self._means = np.zeros((0, 2, self._count), np.float32)

    def follow(self, frames: Frames, scores: U16, with_changes: bool = False) -> Gauged:
        """`scores` come as the network's, and are combined in place."""
        self._reserve(int(frames.stream.max(initial=0)))
        levels = np.empty((len(scores), self._count), np.float32)
        changes = np.empty_like(levels if with_changes else levels[:0])
        advance, found = (
            self.bound(frames.as_struct(), scores, levels, changes if with_changes else None),
            [],
        )
        if self._buckets:
            found = list(self._buckets.fill(advance, len(scores)))
        else:
            advance(0)
        return Gauged(levels, changes, np.concatenate(found) if found else np.zeros(0, OVERFLOW))

    def bound(
        self, frames: Any, scores: U16, levels: F32, changes: F32 | None = None
    ) -> Callable[[int], int]:
        outputs = (
            ffi.NULL if array is None else pointer(array) for array in (scores, levels, changes)
        )
        return partial(lib.anrad_gauge, self._gauger, frames, self._instructions, *outputs)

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
            if self._buckets:
                self._buckets.reserve(stream + 1)

"""Gauges in C: each number, followed through its stream."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, I32, I64, U16, Array
from anrad.model_format.detectors.gauge import MEANS, Gauges
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.alerting.buckets import OVERFLOW, Buckets
from anrad.runtime_c.native import INSTRUCTION_SETS, Frames, grown, pointer, pointers, struct_dtype

LEAK = 1 / 3  # as in charts.h
# The readings that follow those of the charts.
DEVIATIONS = slice(lib.ANRAD_DEVIATIONS, lib.ANRAD_DEVIATIONS + MEANS)
JUMP: int = lib.ANRAD_JUMP
STEP: int = lib.ANRAD_STEP
LEVEL: int = lib.ANRAD_LEVEL
CHANGE: int = lib.ANRAD_CHANGE
_SPARE_LANES = {"limits": np.inf, "empties": 0}  # any other figure is 1


class Gauged(NamedTuple):
    readings: F32  # kept frames by readings by gauges; without buckets, all frames are kept
    places: I32  # of each frame among those, or -1
    lanes: F32  # the readings as C writes them

    @classmethod
    def room(cls, frames: int, gauges: int) -> "Gauged":
        lanes = np.empty((frames, lib.ANRAD_READINGS, _lanes(gauges)), np.float32)
        return cls(lanes[..., :gauges], np.empty(frames, np.int32), lanes)


class Gauger:
    def __init__(
        self,
        gauges: Sequence[Gauges],
        features: int,
        buckets: Buckets | None = None,
        *,
        is_in_blocks: bool = False,
        instructions: str = INSTRUCTION_SETS[-1],
    ) -> None:
        self._count = len(gauges[0].features)
        self._instructions = INSTRUCTION_SETS.index(instructions)
        struct = ffi.typeof("anrad_gauges")
        self._borrowed = [_fields(context, struct, self._count) for context in gauges]
        self._gauges = ffi.new("anrad_gauges[]", self._borrowed)
        self._gauger = ffi.new(
            "anrad_gauger *", (features, self._count, self._gauges, is_in_blocks)
        )
        self._buckets, self._gauger.buckets = buckets, buckets.struct if buckets else ffi.NULL
        self._streams: Array = np.zeros(0, struct_dtype(ffi.typeof("anrad_gauged")))
        self._memories = np.zeros((0, lib.ANRAD_MEMORIES, _lanes(self._count)), np.float32)

    def follow(self, frames: Frames, scores: U16 | None = None) -> tuple[Gauged, Array]:
        """Give the readings and the overflows. The network's `scores` are combined in place."""
        size, found = len(frames.stream), [np.zeros(0, OVERFLOW)]
        self._reserve(int(frames.stream.max(initial=0)))
        gauged = Gauged.room(size, self._count)
        scores = np.zeros(size, np.uint16) if scores is None else scores
        advance = self.bound(frames.as_struct(), scores, gauged)
        if self._buckets:
            found += self._buckets.fill(advance, size)
        else:
            advance(0)
        return gauged, found[-1] if len(found) < 3 else np.concatenate(found)

    def bound(self, frames: Any, scores: U16, gauged: Gauged) -> Callable[[int], int]:
        outputs = pointers([scores, gauged.lanes, gauged.places])
        return partial(lib.anrad_gauge, self._gauger, frames, self._instructions, *outputs)

    def close(self, streams: Sequence[int]) -> F64:
        """Give the mean scores of streams that have ended, and free their places."""
        self._reserve(max(streams, default=0))
        slots = np.asarray(streams, np.intp)
        # Typed steps, since mypy takes minutes over nested calls on a field of a record.
        sums: F64 = self._streams["sum"][slots]
        frames: I64 = self._streams["frames"][slots]
        self._streams[slots] = 0
        return sums / frames.clip(1)

    def _reserve(self, stream: int) -> None:
        if stream >= len(self._streams):
            self._streams = grown(self._streams, stream + 1)
            self._memories = grown(self._memories, stream + 1)
            self._gauger.streams = ffi.from_buffer("anrad_gauged[]", self._streams)
            self._gauger.memories = pointer(self._memories)
            if self._buckets:
                self._buckets.reserve(stream + 1)


def _lanes(gauges: int) -> int:
    return int(gauges + -gauges % lib.ANRAD_LANES)


def _fields(record: Any, struct: Any, count: int, name: str = "") -> Any:
    """Give what a C record needs of one of the model's."""
    if isinstance(record, np.ndarray):
        if name != "rates" and count % lib.ANRAD_LANES:
            rows = record.reshape(-1, count)
            record = np.full((len(rows), _lanes(count)), _SPARE_LANES.get(name, 1), rows.dtype)
            record[:, :count] = rows
        return pointer(record) if len(record) else ffi.NULL
    if not isinstance(record, tuple):
        return record
    return {key: _fields(getattr(record, key), one.type, count, key) for key, one in struct.fields}

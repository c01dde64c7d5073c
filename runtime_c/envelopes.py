"""Envelopes in C: the look-up of what is usual, and the buckets that their scores fill."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anrad.model_format.arrays import F32, F64, U8, U64
from anrad.model_format.envelopes import Envelope
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.native import Frames, grown, pointer, struct_dtype

_CALM_FRAMES = 16


class Lookup:
    def __init__(self, envelope: Envelope) -> None:
        rule, tables = envelope.rule, {"zooms": envelope.zooms, **envelope.cells._asdict()}
        self._borrowed = {name: pointer(array) for name, array in tables.items()}
        shared = "kind", "axes", "target", "slack", "relative_slack", "fewest_samples"
        fields = {name: getattr(rule, name) for name in shared} | {
            "axis_count": len(rule.axes),
            "zoom_count": len(envelope.zooms),
            "cell_count": len(envelope.cells.keys),
        }
        self._envelope = ffi.new("anrad_envelope *", fields | self._borrowed)

    def keys(self, values: F64) -> U64:
        keys = np.empty(len(values), np.uint64)
        lib.anrad_cell_keys(self._envelope, pointer(values), *values.shape[::-1], pointer(keys))
        return keys

    def scores(self, values: F64) -> F32:
        scores = np.empty(len(values), np.float32)
        arguments = self._envelope, pointer(values), *values.shape[::-1]
        lib.anrad_envelope_scores(*arguments, pointer(scores))
        return scores

    def usual(self, row: F64) -> Any:
        return lib.anrad_usual_at(self._envelope, pointer(row))


class Buckets:
    def __init__(self, envelopes: Sequence[Envelope]) -> None:
        self._borrowed = [
            ffi.new("double[]", [getattr(own, name) for own in envelopes])
            for name in ("leak", "capacity")
        ]
        self._buckets = ffi.new("anrad_buckets *", (len(envelopes), _CALM_FRAMES, *self._borrowed))
        self.levels = np.zeros((0, len(envelopes)), struct_dtype(ffi.typeof("anrad_level")))
        self._incidents = np.zeros(0, struct_dtype(ffi.typeof("anrad_incident")))

    def fill(
        self, frames: Frames, scores: F32, weights: F32, raised: U8
    ) -> Iterator[tuple[int, int]]:
        """Yield each frame that raises an alert, and its envelope. See anrad_fill."""
        self._reserve(int(frames.stream.max(initial=0)))
        arrays = pointer(scores), pointer(weights), pointer(raised)
        arguments, index = (self._buckets, frames.as_struct(), *arrays), -1
        while (index := lib.anrad_fill(*arguments, index + 1)) < len(weights):
            yield index, self._buckets.overflowed

    def close(self, streams: Sequence[int]) -> F32:
        """Give how full each stream's buckets have been, and free their places."""
        self._reserve(max(streams, default=0))
        slots = np.asarray(streams, np.intp)
        worst: F32 = self._incidents["worst"][slots]
        self.levels[slots] = self._incidents[slots] = 0
        return worst

    def _reserve(self, stream: int) -> None:
        if stream >= len(self._incidents):
            self.levels = grown(self.levels, stream + 1)
            self._incidents = grown(self._incidents, stream + 1)
            self._buckets.levels = ffi.from_buffer("anrad_level[]", self.levels)
            self._buckets.incidents = ffi.from_buffer("anrad_incident[]", self._incidents)

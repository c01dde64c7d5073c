"""Envelopes in C: the look-up of what is usual in a frame's cell."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from anrad.model_format.arrays import F32, F64, U64, Array
from anrad.model_format.detectors.envelope import Envelope, Section
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.alerting.buckets import Buckets
from anrad.runtime_c.native import Frames, pointer, pointers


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


def weights_of(section: Section, values: F64) -> F32:
    """Say how much evidence each frame is."""
    weights = np.ones(len(values)) if section.weight is None else values[:, section.weight]
    return np.asarray(np.nan_to_num(weights).clip(0, 1), np.float32)


def fill(
    buckets: Buckets, frames: Frames, scores: F32, leaks: F64, weights: F32
) -> Iterator[Array]:
    """`scores` are envelopes by frames."""
    buckets.reserve(int(frames.stream.max(initial=0)) + 1)
    arrays = pointers([scores, leaks, weights])
    advance = partial(lib.anrad_fill_envelopes, buckets.struct, frames.as_struct(), *arrays)
    return buckets.fill(advance, len(weights))

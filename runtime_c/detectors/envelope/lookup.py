"""Envelopes in C: the look-up of what is usual in a frame's cell."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from anrad.model_format.arrays import F32, F64, U64, Array, Bool
from anrad.model_format.detectors.envelope import NOVELTY, Envelope, Rule, Section
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.alerting.buckets import Buckets
from anrad.runtime_c.detectors.envelope.novelty import Groups
from anrad.runtime_c.native import Frames, pointer, pointers


class Lookup:
    def __init__(self, envelope: Envelope) -> None:
        rule, tables = envelope.rule, {"zooms": envelope.zooms, **envelope.cells._asdict()}
        top_bits = max(len(envelope.cells.keys).bit_length(), 1)
        tops = (envelope.cells.keys >> np.uint64(64 - top_bits)).astype(np.intp)
        sizes = np.bincount(tops + 1, minlength=(1 << top_bits) + 1)
        tables["starts"] = sizes.cumsum(dtype=np.uint32)
        self._borrowed = {name: pointer(array) for name, array in tables.items()}
        shared = "kind", "axes", "target", "slack", "relative_slack", "fewest_samples"
        fields = {name: getattr(rule, name) for name in (*shared, "is_alone")} | {
            "axis_count": len(rule.axes),
            "zoom_count": len(envelope.zooms),
            "top_bits": top_bits,
        }
        self._envelope = ffi.new("anrad_envelope *", fields | self._borrowed)
        self.groups = Groups(envelope) if rule.kind == NOVELTY else None

    def keys(self, values: F64) -> U64:
        keys = np.empty(len(values), np.uint64)
        lib.anrad_cell_keys(self._envelope, pointer(values), *values.shape[::-1], pointer(keys))
        return keys

    def scores(self, values: F64) -> F32:
        if self.groups:
            return self.groups.scores(self.keys(values))
        scores = np.empty(len(values), np.float32)
        arguments = self._envelope, pointer(values), *values.shape[::-1]
        lib.anrad_envelope_scores(*arguments, pointer(scores))
        return scores

    def usual(self, row: F64) -> Any:
        return lib.anrad_usual_at(self._envelope, pointer(row))


def triggers(rule: Rule, values: F64) -> Bool:
    return np.ones(len(values), bool) if rule.trigger is None else values[:, rule.trigger] != 0


def evidence_in(rules: Sequence[Rule], values: F64, scores: F32) -> F32:
    """Leave out the scores of frames that are no evidence."""
    scores = scores.copy()
    for row, rule in zip(scores, rules, strict=True):
        row[~triggers(rule, values)] = np.nan
    return scores


def fill(
    buckets: Buckets, frames: Frames, section: Section, values: F64, scores: F32
) -> Iterator[Array]:
    """`scores` are envelopes by frames."""
    buckets.reserve(int(frames.stream.max(initial=0)) + 1)
    rules = [envelope.rule for envelope in section.envelopes]
    weights = np.ones(len(values)) if section.weight is None else values[:, section.weight]
    arrays = [
        evidence_in(rules, values, scores),
        np.array([envelope.leak for envelope in section.envelopes], float),
        np.array([rule.is_alone for rule in rules], np.uint8),
        np.asarray(np.fmin(np.fmax(weights, 0), 1), np.float32),
    ]
    advance = partial(lib.anrad_fill_envelopes, buckets.struct, frames.as_struct())
    return buckets.fill(partial(advance, *pointers(arrays)), len(values))

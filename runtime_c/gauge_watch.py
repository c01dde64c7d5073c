"""The stage that holds a table's numbers against each other and against their known range."""

import math
from collections.abc import Sequence

import numpy as np

from anrad.model_format.arrays import F32, F64, U16
from anrad.model_format.detection import GAUGE
from anrad.model_format.frames import Batch
from anrad.model_format.gauges import Gauges
from anrad.model_format.model import Feature, Model
from anrad.runtime_c.alert import Alert
from anrad.runtime_c.buckets import Buckets
from anrad.runtime_c.gauges import Gauged, Gauger
from anrad.runtime_c.native import Frames
from anrad.runtime_c.reasons import MOST_REASONS, Reason, span

LEAK = 1 / 3
_WORTH_TELLING = 0.5  # of the first reason's excess
_USUAL_SPREADS = 3


class GaugeWatch:
    def __init__(self, model: Model) -> None:
        self._features = model.features
        self._gauges = [network.gauges for network in model.networks if network.gauges]
        self.gauger = Gauger(self._gauges, len(model.features))
        # Every context fills a bucket of capacity 1, at its own pace.
        self._paces = np.array([1 / own.capacity for own in self._gauges], np.float32)
        self.buckets = Buckets([LEAK], [1.0])

    def watch(
        self, batch: Batch, start: int, frames: Frames, scores: U16, others: list[Alert]
    ) -> tuple[U16, list[Alert]]:
        """Take the batch's frames from `start` on, with the network's scores and alerts."""
        found = self.gauger.follow(frames, scores)
        return found.scores, self.alerts(batch, start, frames, found, others)

    def alerts(
        self, batch: Batch, start: int, frames: Frames, found: Gauged, others: list[Alert]
    ) -> list[Alert]:
        def reasons(index: int, overflowed: int | None) -> list[Reason]:
            if overflowed is None and not found.excess[index]:
                return []
            gauges = self._gauges[frames.network[index]]
            return _reasons(gauges, self._features, found.levels[index], frames.values[index])

        evidence = found.excess[None], self._paces[frames.network]
        return self.buckets.alerts(batch, start, frames, *evidence, others, reasons, GAUGE)

    def close(self, streams: Sequence[int]) -> F64:
        return self.gauger.close(streams) + self.buckets.close(streams)


def _reasons(gauges: Gauges, features: Sequence[Feature], levels: F32, row: F64) -> list[Reason]:
    excess = np.abs(levels) / gauges.limits
    order = np.argsort(-excess, kind="stable")[:MOST_REASONS].tolist()
    loud = [own for own in order if excess[own] >= _WORTH_TELLING * excess[order[0]]]
    return [_reason(gauges, features, own, float(levels[own]), row) for own in loud]


def _reason(
    gauges: Gauges, features: Sequence[Feature], own: int, level: float, row: F64
) -> Reason:
    parent = int(gauges.parents[own])
    value, leaned_on = (float(row[gauges.features[index]]) for index in (own, parent))
    name, parent_name = (features[gauges.features[index]].name for index in (own, parent))
    centre, unit = float(gauges.centres[own]), 1 / float(gauges.factors[own])
    condition = ""
    if gauges.slopes[own] and math.isfinite(leaned_on):
        standard = (leaned_on - float(gauges.centres[parent])) * float(gauges.factors[parent])
        centre += float(gauges.slopes[own]) * standard * unit
        condition = f" (with {parent_name} {leaned_on:.10g})"
    reach = _USUAL_SPREADS * unit / float(gauges.level_factors[own])
    is_constant = unit < 1e-200
    expected = (
        f"{centre:.10g}"
        if is_constant or not math.isfinite(centre)
        else span(centre - reach, centre + reach)
    )
    observed = "nothing" if math.isnan(value) else f"{value:.10g}"
    # The level is a running mean, so it may still be high on a row that is back to normal.
    lately = (
        ""
        if not abs(value - centre) <= reach
        else f", after {'higher' if level > 0 else 'lower'} values"
    )
    text = f"{name}{condition}: expected {expected}, saw {observed}{lately}"
    return Reason(
        name, min(abs(level) / float(gauges.limits[own]) / 2, 1.0), expected, observed, text
    )

"""Holds a table's numbers against each other and against their known range."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from anrad.model_format.arrays import F32, F64, U16, Array
from anrad.model_format.detection import LOW, SEVERITIES
from anrad.model_format.detectors.gauge import NAME, SIGNALS, Gauges
from anrad.model_format.frames import Batch
from anrad.runtime_c.alerting.alert import Alert, Evidence, Explanation
from anrad.runtime_c.alerting.buckets import LASTING, Buckets, evidence_of
from anrad.runtime_c.alerting.pace import ROWS
from anrad.runtime_c.alerting.reasons import MOST_REASONS, Reason
from anrad.runtime_c.detectors import DetectorScorer, Setup, Step
from anrad.runtime_c.detectors.gauge.reasons import gauge_reason
from anrad.runtime_c.detectors.gauge.residuals import LEAK, Gauger
from anrad.runtime_c.native import Frames

_WORTH_TELLING = 0.5  # of the first reason's excess
_GRAVE_EXCESSES = 2, 8  # times the limit: medium and high
_NO_SCALE = 4.0  # the excess of an empty cell, or of a constant that has moved


class Scorer(DetectorScorer):
    def __init__(self, setup: Setup) -> None:
        self._features = setup.model.features
        self._gauges: tuple[Gauges, ...] = setup.model.sections[NAME].gauges
        self._names = [self._features[index].name for index in self._gauges[0].features]
        self._buckets = Buckets(
            setup.model.thresholds_of(NAME, SIGNALS), len(self._names) + 1, ROWS
        )
        self._gauger = Gauger(self._gauges, len(self._features), self._buckets)
        self._excesses: dict[int, F64] = {}  # by frame

    def observe(self, batch: Batch, frames: Frames, scores: U16) -> list[Evidence]:
        self._frames = frames
        self._levels, _, overflows = self._gauger.follow(frames, scores)
        return self._evidence(overflows)

    def suspect(self, frame: int) -> str | None:
        excess = self._excess(frame)
        return self._names[excess.argmax()] if excess.max() > 1 else None

    def amend(self, alert: Alert) -> Alert:
        if alert.severity != LOW or not self.suspect(alert.frame):
            return alert
        reasons = self._reasons(alert.frame, int(self._excess(alert.frame).argmax()))
        return alert.led_by(reasons, _causes(reasons), _severity(self._excess(alert.frame).max()))

    def close(self, streams: Sequence[int]) -> F64:
        return self._gauger.close(streams) + self._buckets.close(streams)

    def bind(self, frames: Frames, struct: Any, scores: U16) -> list[Step]:
        self._bound = frames, np.zeros((1, len(self._names)), np.float32)
        return [partial(self._gauger.bound(struct, scores, self._bound[1]), 0)]

    def collect(self, batch: Batch) -> list[Evidence]:
        self._frames, self._levels = self._bound
        return self._evidence(self._buckets.take())

    def _evidence(self, overflows: Array) -> list[Evidence]:
        self._excesses.clear()
        found = []
        for overflow, (frame, gauge, state) in zip(
            overflows, overflows[["frame", "cause", "state"]].tolist(), strict=True
        ):
            is_pooled = gauge == len(self._names)
            if state == LASTING:
                name = "" if is_pooled else self._names[gauge]
                found.append((frame, 0.0, evidence_of(overflow, NAME, name, LOW)))
                continue
            gauge = int(self._excess(frame).argmax()) if is_pooled else gauge
            excess, explain = (
                float(self._excess(frame)[gauge]),
                partial(self._explain, overflow, gauge),
            )
            evidence = evidence_of(overflow, NAME, self._names[gauge], _severity(excess), explain)
            found.append((frame, -excess, evidence))
        return [evidence for *_, evidence in sorted(found, key=lambda entry: entry[:2])]

    def _excess(self, frame: int) -> F64:
        """Give how many times its limit each residual is, in this row or lately. It has no cap."""
        if frame not in self._excesses:
            gauges = self._gauges[self._frames.context[frame]]
            with np.errstate(all="ignore"):
                row = (
                    self._frames.values[frame, gauges.features] - gauges.centres
                ) * gauges.factors
                now = np.abs(row - gauges.slopes * row[gauges.parents]) * gauges.level_factors
                now = np.where(now < 1e100, now / gauges.limits, _NO_SCALE)
            lately: F32 = np.abs(self._levels[frame]) / gauges.limits
            # One wild cell says nothing, so the running level must be outside too.
            self._excesses[frame] = np.where(lately > 1, np.maximum(now, lately), lately)
        return self._excesses[frame]

    def _reasons(self, frame: int, first: int) -> list[Reason]:
        excess, gauges = self._excess(frame), self._gauges[self._frames.context[frame]]
        order = np.argsort(-excess, kind="stable")[:MOST_REASONS].tolist()
        bar = min(_WORTH_TELLING * excess[first], 1)
        loud = [gauge for gauge in order if gauge != first and excess[gauge] >= bar]
        row, levels = self._frames.values[frame], self._levels[frame]
        return [
            gauge_reason(gauges, self._features, gauge, float(levels[gauge]), row)
            for gauge in [first, *loud][:MOST_REASONS]
        ]

    def _explain(self, overflow: Any, gauge: int) -> Explanation:
        reasons = self._reasons(int(overflow["frame"]), gauge)
        return Explanation(reasons, _causes(reasons), *self._buckets.means(overflow, LEAK))


def _causes(reasons: Sequence[Reason]) -> list[str]:
    return [reason.lexicon for reason in reasons]


def _severity(excess: float) -> str:
    return SEVERITIES[bisect_right(_GRAVE_EXCESSES, excess)]

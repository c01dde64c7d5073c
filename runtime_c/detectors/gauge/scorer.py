"""Gives evidence where a table's numbers jump, or leave their control limits."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from anrad.model_format.arrays import F64, U16, Array
from anrad.model_format.detection import LOW, SEVERITIES
from anrad.model_format.detectors.gauge import NAME, SIGNALS, Gauges
from anrad.model_format.frames import Batch
from anrad.runtime_c.alerting.alert import Alert, Evidence, Explanation
from anrad.runtime_c.alerting.buckets import LASTING, Buckets, evidence_of
from anrad.runtime_c.alerting.pace import ROWS
from anrad.runtime_c.alerting.reasons import MOST_REASONS, Reason
from anrad.runtime_c.detectors import DetectorScorer, Setup, Step
from anrad.runtime_c.detectors.gauge.bands import Expectation
from anrad.runtime_c.detectors.gauge.gauger import LEAK, Gauged, Gauger
from anrad.runtime_c.detectors.gauge.reasons import Diagnosis
from anrad.runtime_c.native import Frames

_GRAVE_SIZES = 2, 8  # medium and high
_LOUD_JUMP = 1.5  # times what is seldom passed


class Scorer(DetectorScorer):
    def __init__(self, setup: Setup) -> None:
        model = setup.model
        self._gauges: tuple[Gauges, ...] = model.sections[NAME].gauges
        self._features = [
            [model.feature_in(context, index) for index in gauges.features.tolist()]
            for context, gauges in enumerate(self._gauges)
        ]
        self._names = [feature.name for feature in self._features[0]]
        self._buckets = Buckets(model.thresholds_of(NAME, SIGNALS), len(self._names) + 1, ROWS)
        self._gauger = Gauger(self._gauges, len(model.features), self._buckets)
        self._diagnoses: dict[int, Diagnosis] = {}  # by frame

    def observe(self, batch: Batch, frames: Frames, scores: U16) -> list[Evidence]:
        self._frames = frames
        self._gauged, overflows = self._gauger.follow(frames, scores)
        return self._evidence(overflows)

    def suspect(self, frame: int) -> str | None:
        gauge = self._worst(frame)
        return None if gauge is None else self._names[gauge]

    def amend(self, alert: Alert) -> Alert:
        if alert.severity != LOW or (gauge := self._worst(alert.frame)) is None:
            return alert
        reasons = self._reasons(alert.frame, gauge)
        return alert.led_by(reasons, _causes(reasons), self._severity(alert.frame, gauge))

    def close(self, streams: Sequence[int]) -> F64:
        return self._gauger.close(streams) + self._buckets.close(streams)

    def bind(self, frames: Frames, struct: Any, scores: U16) -> list[Step]:
        self._bound = frames, Gauged.room(1, len(self._names))
        return [partial(self._gauger.bound(struct, scores, self._bound[1]), 0)]

    def collect(self, batch: Batch) -> list[Evidence]:
        self._frames, self._gauged = self._bound
        return self._evidence(self._buckets.take())

    def _evidence(self, overflows: Array) -> list[Evidence]:
        self._diagnoses.clear()
        found = []
        for overflow, (frame, gauge, signal, state) in zip(
            overflows, overflows[["frame", "cause", "signal", "state"]].tolist(), strict=True
        ):
            if state == LASTING:
                found.append((frame, 0.0, evidence_of(overflow, NAME, self._names[gauge], LOW)))
                continue
            gauge = gauge if signal else self._diagnosis(frame).culprit(gauge)
            severity, explain = (
                self._severity(frame, gauge),
                partial(self._explain, overflow, gauge),
            )
            evidence = evidence_of(overflow, NAME, self._names[gauge], severity, explain)
            if signal and self._gauges[overflow["context"]].jumps.stand_alone:
                evidence = evidence._replace(stands_alone=True)
            found.append((frame, -self._diagnosis(frame).sizes[gauge], evidence))
        return [evidence for *_, evidence in sorted(found, key=lambda entry: entry[:2])]

    def _diagnosis(self, frame: int) -> Diagnosis:
        if frame not in self._diagnoses:
            frames, (readings, places, _) = self._frames, self._gauged
            context = frames.context[frame]
            gauges = self._gauges[context]
            values, time = frames.values[frame, gauges.features], frames.time[frame]
            row = Expectation(gauges, values, time, readings[places[frame]])
            self._diagnoses[frame] = Diagnosis(row, self._features[context])
        return self._diagnoses[frame]

    def _worst(self, frame: int) -> int | None:
        """Find the column that is furthest past a control limit, if any is."""
        if frame < 0 or self._gauged.places[frame] < 0:
            return None
        diagnosis = self._diagnosis(frame)
        is_out = diagnosis.excesses > 1
        return int((is_out * (1 + diagnosis.sizes)).argmax()) if is_out.any() else None

    def _severity(self, frame: int, gauge: int) -> str:
        return SEVERITIES[bisect_right(_GRAVE_SIZES, self._diagnosis(frame).sizes[gauge])]

    def _reasons(self, frame: int, first: int) -> list[Reason]:
        """Columns that have just jumped come before those that have long been out."""
        diagnosis = self._diagnosis(frame)
        has_jumped, is_out = diagnosis.jumps > _LOUD_JUMP, diagnosis.excesses > 1
        order = np.lexsort((-diagnosis.sizes, -diagnosis.jumps * has_jumped))
        others = order[(has_jumped | is_out)[order] & (order != first)]
        return list(map(diagnosis.reason, [first, *others[: MOST_REASONS - 1].tolist()]))

    def _explain(self, overflow: Any, gauge: int) -> Explanation:
        reasons = self._reasons(int(overflow["frame"]), gauge)
        leak = 0 if overflow["signal"] else LEAK
        return Explanation(reasons, _causes(reasons), *self._buckets.means(overflow, leak))


def _causes(reasons: Sequence[Reason]) -> list[str]:
    return [reason.lexicon for reason in reasons]

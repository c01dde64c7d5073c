"""Holds frames against a model's envelopes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from anrad.model_format.arrays import F32, U16
from anrad.model_format.detection import SEVERITIES
from anrad.model_format.detectors.envelope import NAME, PRESENCE, Section
from anrad.model_format.frames import Batch, Labels
from anrad.model_format.model import SCORE_ONE
from anrad.runtime_c.alerting.alert import Alert, Evidence, Explanation
from anrad.runtime_c.alerting.buckets import Buckets, evidence_of
from anrad.runtime_c.alerting.pace import ROWS
from anrad.runtime_c.alerting.reasons import MOST_REASONS, Reason
from anrad.runtime_c.detectors import DetectorScorer, Setup
from anrad.runtime_c.detectors.envelope.lookup import Lookup, fill
from anrad.runtime_c.detectors.envelope.reasons import envelope_reason, filled
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.native import Frames


class Scorer(DetectorScorer):
    def __init__(self, setup: Setup) -> None:
        self._section: Section = setup.model.sections[NAME]
        features, envelopes, _ = self._section
        self._encoder, self._lookups = Encoder(features), list(map(Lookup, envelopes))
        self._rules = rules = [envelope.rule for envelope in envelopes]
        self._causes = [
            r.cause or (r.name if r.kind == PRESENCE else features[r.target].name) for r in rules
        ]
        thresholds = setup.model.thresholds_of(NAME, [rule.name for rule in rules])
        self._buckets = Buckets(thresholds, len(rules), ROWS)

    def observe(self, batch: Batch, frames: Frames, scores: U16) -> Iterator[Evidence]:
        self._columns = batch.columns
        self._values = self._encoder.encode(batch.columns, len(scores))
        self._scores = np.stack([lookup.scores(self._values) for lookup in self._lookups])
        highest = np.fmax.reduce(self._scores, initial=0).clip(max=1) * SCORE_ONE
        scores[:] = scores // 2 + highest.astype(np.uint16) // 2
        told = set()  # a cause that is told in one scope needs no other
        for overflows in fill(self._buckets, frames, self._section, self._values, self._scores):
            for overflow in overflows:
                index, explain = overflow["signal"], partial(self._explain, overflow)
                rule, labels = self._rules[index], self._labels(int(overflow["frame"]))
                cause = filled(self._causes[index], labels)
                if rule.scope and (overflow["frame"], cause) in told:
                    continue
                told.add((overflow["frame"], cause))
                evidence = evidence_of(overflow, NAME, cause, rule.severity, explain)
                yield evidence._replace(scope=filled(rule.scope, labels))

    def suspect(self, frame: int) -> str | None:
        causes = (filled(self._causes[n], self._labels(frame)) for n in self._outside(frame))
        return next(causes, None)

    def amend(self, alert: Alert) -> Alert:
        if not (outside := self._outside(alert.frame)):
            return alert
        severity = max((self._rules[index].severity for index in outside), key=SEVERITIES.index)
        return alert.led_by(*self._reasons(alert.frame, outside), severity)

    def close(self, streams: Sequence[int]) -> F32:
        return self._buckets.close(streams)

    def _outside(self, frame: int) -> list[int]:
        return [*np.flatnonzero(self._scores[:, frame] >= 1).tolist()]

    def _labels(self, frame: int) -> dict[str, str]:
        return {
            name: column.names[column.codes[frame]]
            for name, column in self._columns.items()
            if isinstance(column, Labels) and column.codes[frame] >= 0
        }

    def _reasons(self, frame: int, envelopes: Sequence[int]) -> tuple[list[Reason], list[str]]:
        """Tell of each cause once."""
        chosen: dict[str, int] = {}
        labels = self._labels(frame)
        for index in envelopes:
            chosen.setdefault(filled(self._causes[index], labels), index)
        words = self._section.features, self._encoder.names, self._values[frame], labels
        reasons = [
            envelope_reason(
                self._section.envelopes[n], self._lookups[n], float(self._scores[n, frame]), *words
            )
            for n in list(chosen.values())[:MOST_REASONS]
        ]
        return reasons, list(chosen)[:MOST_REASONS]

    def _explain(self, overflow: Any) -> Explanation:
        frame, index = int(overflow["frame"]), int(overflow["signal"])
        reasons, causes = self._reasons(frame, [index, *self._outside(frame)])
        leak = self._section.envelopes[index].leak
        return Explanation(reasons, causes, *self._buckets.means(overflow, leak))

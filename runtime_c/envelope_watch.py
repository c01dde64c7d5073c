"""The stage that holds frames against a model's envelopes."""

from collections.abc import Sequence

import numpy as np

from anrad.model_format.arrays import F32, F64, U16
from anrad.model_format.detection import ENVELOPE
from anrad.model_format.frames import Batch, context_at
from anrad.model_format.model import SCORE_ONE, Atlas
from anrad.runtime_c.alert import Alert, severity
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.envelope_reasons import envelope_reason
from anrad.runtime_c.envelopes import Buckets, Lookup
from anrad.runtime_c.native import Frames
from anrad.runtime_c.reasons import MOST_REASONS, Reason


def weights_of(atlas: Atlas, values: F64) -> F32:
    """Say how much evidence each frame is."""
    weights = np.ones(len(values)) if atlas.weight is None else values[:, atlas.weight]
    return np.asarray(np.nan_to_num(weights).clip(0, 1), np.float32)


class EnvelopeWatch:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._encoder = Encoder(atlas.features)
        self._lookups = list(map(Lookup, atlas.envelopes))
        self._buckets = Buckets(atlas.envelopes)

    def watch(self, batch: Batch, frames: Frames, others: list[Alert]) -> tuple[U16, list[Alert]]:
        """Give each frame's highest score, and the alerts, with those `others` that are news."""
        values = self._encoder.encode(batch.columns, len(batch.stream))
        scores = np.stack([lookup.scores(values) for lookup in self._lookups])
        raised = np.zeros(len(values), np.uint8)
        raised[[other.frame for other in others]] = 1
        overflows = self._buckets.fill(frames, scores, weights_of(self._atlas, values), raised)
        alerts = [self._alert(batch, at, own, values[at], scores[:, at]) for at, own in overflows]
        for other in (own for own in others if raised[own.frame]):
            # Where an envelope agrees, its words are the plainer.
            plain = self._reasons(values[other.frame], scores[:, other.frame], [])
            alerts.append(other._replace(reasons=[*plain, *other.reasons][:MOST_REASONS]))
        highest = np.fmax.reduce(scores, initial=0) * SCORE_ONE
        return highest.astype(np.uint16), sorted(alerts, key=lambda alert: alert.frame)

    def close(self, streams: Sequence[int]) -> F32:
        return self._buckets.close(streams)

    def _alert(self, batch: Batch, frame: int, overflowed: int, row: F64, scores: F32) -> Alert:
        slot, envelopes = int(batch.stream[frame]), self._atlas.envelopes
        envelope, stretch = envelopes[overflowed], self._buckets.levels[slot, overflowed]

        def mean_at(level: float) -> float:
            return min(envelope.leak + level * (1 - envelope.leak) / int(stretch["frames"]), 1.0)

        score, last_row = mean_at(float(stretch["level"])), int(batch.row[frame])
        return Alert(
            frame=frame,
            slot=slot,
            stream=batch.streams[slot],
            context=context_at(batch, frame),
            first_row=int(stretch["first_row"]),
            last_row=last_row,
            worst_row=last_row,
            frames=int(stretch["frames"]),
            first_time=float(stretch["first_time"]),
            last_time=float(batch.time[frame]),
            score=score,
            threshold=mean_at(envelope.capacity),
            typical=0.0,
            severity=severity(float(scores[overflowed]), 0),
            reasons=self._reasons(row, scores, [overflowed]),
            detector=ENVELOPE,
        )

    def _reasons(self, row: F64, scores: F32, first: list[int]) -> list[Reason]:
        """Tell of each target once."""
        envelopes, words = self._atlas.envelopes, (self._atlas.features, self._encoder.names, row)
        chosen: dict[int, int] = {}
        for own in [*first, *np.flatnonzero(scores >= 1).tolist()]:
            chosen.setdefault(envelopes[own].rule.target, own)
        return [
            envelope_reason(envelopes[own], self._lookups[own], float(scores[own]), *words)
            for own in list(chosen.values())[:MOST_REASONS]
        ]

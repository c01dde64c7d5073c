"""The stage that holds frames against a model's envelopes."""

from collections.abc import Sequence

import numpy as np

from anrad.model_format.arrays import F32, F64, U16
from anrad.model_format.detection import ENVELOPE
from anrad.model_format.frames import Batch
from anrad.model_format.model import SCORE_ONE, Atlas
from anrad.runtime_c.alert import Alert
from anrad.runtime_c.buckets import Buckets
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.envelope_reasons import envelope_reason
from anrad.runtime_c.envelopes import Lookup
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
        self._buckets = Buckets(
            [own.leak for own in atlas.envelopes], [own.capacity for own in atlas.envelopes]
        )

    def watch(self, batch: Batch, frames: Frames, others: list[Alert]) -> tuple[U16, list[Alert]]:
        """Give each frame's highest score, and the alerts, with those `others` that are news."""
        values = self._encoder.encode(batch.columns, len(batch.stream))
        scores = np.stack([lookup.scores(values) for lookup in self._lookups])

        def reasons(frame: int, overflowed: int | None) -> list[Reason]:
            first = [] if overflowed is None else [overflowed]
            return self._reasons(values[frame], scores[:, frame], first)

        evidence = scores, weights_of(self._atlas, values)
        alerts = self._buckets.alerts(batch, 0, frames, *evidence, others, reasons, ENVELOPE)
        return (np.fmax.reduce(scores, initial=0) * SCORE_ONE).astype(np.uint16), alerts

    def close(self, streams: Sequence[int]) -> F32:
        return self._buckets.close(streams)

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

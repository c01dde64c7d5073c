"""Scores each frame by its window, and gives evidence where odd frames add up."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from anrad.model_format.arrays import F64, U16, Array
from anrad.model_format.detection import LOW, MEDIUM
from anrad.model_format.detectors.confabulation import GATE, NAME, ROW_SIGNALS, SIGNALS, networks_of
from anrad.model_format.frames import Batch, is_calls
from anrad.model_format.model import FIRST_VALUE, SCORE_ONE, TABLE
from anrad.model_format.system_calls import severity_of
from anrad.runtime_c.alerting.alert import Evidence, Explanation
from anrad.runtime_c.alerting.buckets import LASTING, evidence_of
from anrad.runtime_c.alerting.reasons import Reason
from anrad.runtime_c.detectors import DetectorScorer, Setup, Step
from anrad.runtime_c.detectors.confabulation.decision import (
    PAPER_CAPACITY,
    SINGLE,
    Decider,
)
from anrad.runtime_c.detectors.confabulation.ranks import usual_sightings
from anrad.runtime_c.detectors.confabulation.reasons import Wording
from anrad.runtime_c.detectors.confabulation.windows import Windower, Windows
from anrad.runtime_c.native import Frames


class Scorer(DetectorScorer):
    def __init__(self, setup: Setup) -> None:
        model, self._names, self._recall, *_ = setup
        self._model, self._networks = model, networks_of(model)
        self._windower = Windower(model.features, model.window, [n.edges for n in self._networks])
        thresholds, gates = (
            model.thresholds_of(NAME, SIGNALS if is_calls(model.features) else ROW_SIGNALS),
            [],
        )
        if model.sections[NAME].is_gated:
            levels = model.thresholds_of(NAME, [GATE]).ravel().clip(max=1)
            thresholds[:], gates = PAPER_CAPACITY, [round(SCORE_ONE * n) for n in levels.tolist()]
        self._decider = Decider(
            model,
            self._networks,
            self._names[0],
            thresholds,
            gates,
            leaves_ranges=setup.are_ranges_watched,
        )

    def observe(self, batch: Batch, frames: Frames, scores: U16) -> Iterator[Evidence]:
        windows = self._windower.lay(frames)
        scores[:] = self._recall.score(windows, frames.context)
        if batch.is_offbeat is not None:
            scores[batch.is_offbeat] = 0
        for overflows in self._decider.decide(frames, scores, windows):
            yield from map(self._evidence, overflows)

    def close(self, streams: Sequence[int]) -> F64:
        self._windower.forget(streams)
        return self._decider.close(streams)

    def bind(self, frames: Frames, struct: Any, scores: U16) -> list[Step]:
        windows = Windows.of(np.zeros((1, self._model.window, frames.values.size), np.uint16))
        return [
            self._windower.bound(struct, windows),
            self._recall.bound(windows, frames.context, scores),
            partial(self._decider.bound(struct, scores, windows), 0),
        ]

    def collect(self, batch: Batch) -> Iterator[Evidence]:
        return map(self._evidence, self._decider.buckets.take())

    def introspect(self, frames: Frames, frame: int) -> list[Reason]:
        """Give every lexicon that is tested on one frame."""
        earlier = np.flatnonzero(frames.stream[: frame + 1] == frames.stream[frame])
        recent = Frames._make(a[earlier[-self._model.window :]] if len(a) else a for a in frames)
        laid = self._windower.lay(recent)
        window = laid.copied(len(self._model.features), self._model.window)[-1]
        context = int(frames.context[frame])
        scores, wording = (
            self._recall.introspect(context, window),
            self._wording(context, window, frames.values[frame]),
        )
        return self._reasons(context, window, wording, scores, np.flatnonzero(scores >= 0).tolist())

    def _wording(self, context: int, window: U16, values: F64) -> Wording:
        features = self._model.features
        if self._model.contexts[context].series.counters:
            features = tuple(self._model.feature_in(context, n) for n in range(len(features)))
        is_table = self._model.reading.subject == TABLE
        return Wording(features, self._names, self._networks[context], window, values, is_table)

    def _reasons(
        self, context: int, window: U16, wording: Wording, scores: Array, lexicons: list[int]
    ) -> list[Reason]:
        reference = partial(self._recall.reference, context, window)
        return [wording.reason(index, int(scores[index]), reference(index)) for index in lexicons]

    def _evidence(self, overflow: Any) -> Evidence:
        slot, cause = int(overflow["stream"]), int(overflow["cause"])
        peak = self._decider.peak(slot, int(overflow["bucket"]))
        explain = cache(partial(self._explain, overflow, *peak))
        if is_calls(self._model.features):
            network, calls = self._networks[overflow["context"]], self._names[0]
            name = (
                calls[cause - FIRST_VALUE]
                if 0 <= cause - FIRST_VALUE < len(calls)
                else "a new call"
            )
            is_rare = cause >= len(network.calls) or network.calls[cause] < usual_sightings(network)
            return evidence_of(overflow, NAME, name, severity_of(name, is_rare), explain)
        if cause:
            # Other feeds' names are derived ones, such as a point of the compass.
            severity = MEDIUM if self._model.reading.subject == TABLE else LOW
            name = self._model.features[cause - 1].name
        else:
            named = () if overflow["state"] == LASTING else explain().causes
            name, severity = next(iter(named), ""), LOW
        evidence = evidence_of(overflow, NAME, name, severity, explain)
        return evidence._replace(stands_alone=overflow["signal"] == len(ROW_SIGNALS) - 1)

    def _explain(self, overflow: Any, row: int, window: U16, values: F64) -> Explanation:
        context, bucket, cause = (int(overflow[name]) for name in ("context", "bucket", "cause"))
        network, features = self._networks[context], self._model.features
        scores, wording = (
            self._recall.introspect(context, window),
            self._wording(context, window, values),
        )
        chosen = wording.outstanding(scores)
        about = {n: [part.feature for part in network.lexicons[n].parts] for n in chosen}
        chosen.sort(key=lambda lexicon: cause - 1 not in about[lexicon])
        named = [] if is_calls(features) else [features[f].name for n in chosen for f in about[n]]
        leak = 0 if bucket == SINGLE else self._decider.leaks[context][bucket] / SCORE_ONE
        score, threshold = self._decider.buckets.means(overflow, leak)
        if overflow["state"] == LASTING:
            threshold = self._decider.leaks[context][0] / SCORE_ONE
        reasons = self._reasons(context, window, wording, scores, chosen)
        return Explanation(reasons, named, score, threshold, network.typical / SCORE_ONE, row)

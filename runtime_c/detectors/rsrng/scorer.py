"""Judges each process's mixes. Whole mixes rank streams; recent mixes give evidence."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from anrad.model_format.arrays import F64, U16, Array, squashed
from anrad.model_format.detection import HIGH, LOW, SEVERITIES
from anrad.model_format.detectors.rsrng import NAME, SIGNALS, Mixing
from anrad.model_format.frames import Batch
from anrad.model_format.model import FIRST_VALUE, SCORE_ONE
from anrad.model_format.system_calls import severity_of
from anrad.runtime_c.alerting.alert import Evidence, Explanation, Kind
from anrad.runtime_c.detectors import DetectorScorer, Setup, Step
from anrad.runtime_c.detectors.rsrng.judges import Judges
from anrad.runtime_c.detectors.rsrng.mixes import (
    GLANCE,
    LAST,
    RECENT_CALLS,
    SETTLED,
    WHOLE,
    MixCounter,
    Mixes,
    are_due,
)
from anrad.runtime_c.detectors.rsrng.reasons import column_name, mix_reasons
from anrad.runtime_c.native import Frames, grown

_WEIGHT = 2  # in a stream's score, beside 1 for the network
_LULL_CALLS = 3 * RECENT_CALLS  # from one accused mix to the next, while a cause lasts


class Scorer(DetectorScorer):
    def __init__(self, setup: Setup) -> None:
        self._mixings: tuple[Mixing, ...] = setup.model.sections[NAME].mixings
        self._names, self._scores_frames = setup.names[0], setup.scores_alone
        self._contexts = setup.model.contexts
        self._counter = MixCounter(glances=self._scores_frames)
        self._judges = Judges([judge for mixing in self._mixings for judge in mixing.judges])
        sizes = np.array([len(mixing.judges) for mixing in self._mixings], np.int32)
        self._kinds = sizes.cumsum(dtype=np.int32) - sizes  # each context's judge; shares is next
        self._attacks = np.where(sizes > 2, self._kinds + 2, -1)
        self._attack_weights = np.array([mixing.attack_weight for mixing in self._mixings])
        # By context, judge, and whether the process has settled.
        self._limits = np.minimum.accumulate(
            setup.model.thresholds_of(NAME, SIGNALS).reshape(-1, 2, 2), 2
        )
        self._worst = np.zeros(0)  # for each stream: the worst whole mix that it was part of
        # For each process, its position when it last was accused, and the calls named since.
        self._accused: dict[int, tuple[int, dict[str, str]]] = {}

    @property
    def may_be_late(self) -> bool:  # type: ignore[override]
        return bool(self._counter.open_streams)

    def observe(self, batch: Batch, frames: Frames, scores: U16) -> Iterator[Evidence]:
        start, self._worst = self._counter.frames, grown(self._worst, len(batch.streams))
        for mixes in self._counter.count(frames, batch.owner):
            yield from self._judge(mixes, start, scores)
        for mixes in self._counter.end(batch.ended):
            yield from self._judge(mixes, start, scores)

    def close(self, streams: Sequence[int]) -> F64:
        slots = np.asarray(streams, np.intp)
        worst, self._worst[slots] = self._worst[slots], 0
        return _WEIGHT * worst

    def bind(self, frames: Frames, struct: Any, scores: U16) -> list[Step]:
        self._bound = scores
        return [self._counter.bound(struct, np.zeros(1, np.int32))]

    def collect(self, batch: Batch) -> Iterator[Evidence]:
        return self._judge(self._counter.due(), self._counter.frames - 1, self._bound)

    def _judge(self, mixes: Mixes, start: int, frame_scores: U16) -> Iterator[Evidence]:
        about, width = mixes.about, FIRST_VALUE + len(self._names)
        context, flags = about["context"], about["flags"]
        is_whole = flags & WHOLE > 0
        novelty = self._judges.score(mixes.counts, self._kinds[context] + ~is_whole, width)
        likeness = self._judges.score(mixes.counts, self._attacks[context], width)
        both = novelty + self._attack_weights[context] * np.maximum(likeness, 0)
        np.maximum.at(self._worst, about["stream"], both * is_whole)
        if self._scores_frames:
            is_frame = flags & (GLANCE | WHOLE) == GLANCE
            frame_scores[about["frame"][is_frame] - start] = squashed(both[is_frame]) * SCORE_ONE
        scores = np.column_stack([novelty, likeness])
        limits = self._limits[context, :, np.sign(flags & SETTLED)]
        is_over = (scores > limits) & are_due(about)[:, None]
        for index in np.flatnonzero(is_over.any(axis=1)).tolist():
            is_attack = bool(is_over[index, 1])
            measure = float(scores[index, +is_attack]), float(limits[index, +is_attack])
            yield self._evidence(about[index], mixes.counts[index], start, is_attack, *measure)
        for process in about["process"][flags & LAST > 0].tolist() if self._accused else ():
            self._accused.pop(process, None)

    def _evidence(
        self, mix: Array, counts: U16, start: int, is_attack: bool, score: float, threshold: float
    ) -> Evidence:
        mixing, process, position = (
            self._mixings[mix["context"]],
            int(mix["process"]),
            int(mix["position"]),
        )
        accuser = mixing.attacks if is_attack and mixing.attacks else mixing.shares
        reasons = mix_reasons(counts, mixing, accuser, self._names)
        causes = [column_name(symbol, self._names) for symbol in reasons] or ["the mix of calls"]
        severities = [
            severity_of(name, s >= len(mixing.calls) or not mixing.calls[s])
            for s, name in zip(reasons, causes, strict=False)
        ]
        before, leaders = self._accused.get(process, (-2 * _LULL_CALLS, {}))
        is_lasting, last_row = position - before <= _LULL_CALLS, int(mix["last_row"])
        if not (is_lasting and causes[0] in leaders):  # calls that rose together take turns to lead
            leaders = dict.fromkeys(causes, causes[0]) | (leaders if is_lasting else {})
        self._accused[process] = position, leaders
        return Evidence(
            NAME,
            leaders[causes[0]],
            HIGH if is_attack else max(severities, key=SEVERITIES.index, default=LOW),
            frame=int(mix["frame"]) - start,
            slot=int(mix["stream"]),
            frames=int(mix["calls"]),
            first_row=min(int(mix["first_row"]), last_row),  # threads may count their own rows
            last_row=last_row,
            first_time=float(mix["first_time"]),
            last_time=float(mix["last_time"]),
            explain=partial(Explanation, list(reasons.values()), causes, score, threshold),
            kind=Kind.KNOWN_ATTACK if is_attack else Kind.ANOMALY,
            is_lasting=is_lasting,
            context=self._contexts[mix["context"]].name,
        )

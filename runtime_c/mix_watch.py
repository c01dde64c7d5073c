"""The second detector's stage: each process's mixes to alerts, and to its streams' scores."""

from collections.abc import Iterator, Sequence

import numpy as np

from anrad.model_format.arrays import F32, F64, U16, Array
from anrad.model_format.detection import Detection
from anrad.model_format.frames import Batch, context_at
from anrad.model_format.mixing import Alarm, Mixing
from anrad.model_format.model import FIRST_VALUE, SCORE_ONE, Model
from anrad.runtime_c.alert import Alert, Kind, severity
from anrad.runtime_c.judges import Judges
from anrad.runtime_c.mix_incidents import Mark, MixIncidents
from anrad.runtime_c.mix_reasons import mix_reasons
from anrad.runtime_c.mixes import FEWEST_CALLS, GLANCE, LAST, SETTLED, WHOLE, MixCounter, Mixes
from anrad.runtime_c.native import Frames, grown


def squashed(evidence: Array) -> F64:
    """Bring evidence of any size between 0 and 1."""
    return np.asarray(evidence / (1 + evidence), np.float64)


class MixWatch:
    """Whole mixes rank streams; recent mixes raise alerts."""

    def __init__(self, model: Model, names: Sequence[str], *, scores_frames: bool) -> None:
        """`names` are the calls of the symbols, and grow with the input."""
        self._contexts = [network.context for network in model.networks]
        self._mixings = [network.mixing for network in model.networks if network.mixing]
        self._names = names
        self.counter = MixCounter(glances=scores_frames)
        self._judges = Judges([judge for mixing in self._mixings for judge in mixing.judges])
        sizes = np.array([len(mixing.judges) for mixing in self._mixings], np.int32)
        self._kinds = sizes.cumsum(dtype=np.int32) - sizes  # each network's judge; shares is next
        self._attacks = np.where(sizes > 2, self._kinds + 2, -1)
        self._attack_weights = np.array([mixing.attack_weight for mixing in self._mixings])
        self._limits = np.array(
            [[_limits(own.shares), _limits(own.attacks)] for own in self._mixings]
        )
        self._incidents = MixIncidents()
        self._evidence = np.zeros(0)  # for each stream: the worst whole mix that it was part of
        self._start = 0
        self.frame_scores: U16 = np.zeros(0, np.uint16)  # of the last batch, if they are wanted
        self._scores_frames = scores_frames

    @property
    def has_open_streams(self) -> bool:
        return bool(self.counter.open_streams)

    def watch(self, batch: Batch, frames: Frames, others: Sequence[Alert]) -> Iterator[Alert]:
        """Yield the mixes' alerts and, in order among them, those `others` that are news."""
        counter, owner, done = self.counter, batch.owner, 0
        self._start = counter.frames
        self._evidence = grown(self._evidence, len(batch.streams))
        if self._scores_frames:
            self.frame_scores = np.zeros(len(owner), np.uint16)
        for other in others:
            for mixes in counter.count(frames, owner, done, other.frame + 1):
                yield from self._judge(batch, mixes)
            done = other.frame + 1
            process, position = counter.process_of(other.slot)
            is_news = self._incidents.note_other(process, Mark(position, other.last_time))
            if is_news or other.kind is Kind.NEW_LAUNCH:
                yield other
        for mixes in counter.count(frames, owner, done, len(owner)):
            yield from self._judge(batch, mixes)
        for mixes in counter.end(batch.ended):
            yield from self._judge(batch, mixes)

    def judge_due(self, batch: Batch) -> Iterator[Alert]:
        """Go on from a batch that the counter has been given directly."""
        self._start = self.counter.frames - len(batch.stream)
        return self._judge(batch, self.counter.due())

    def close(self, streams: Sequence[int]) -> F64:
        """Give the evidence against streams that have ended."""
        slots = np.asarray(streams, np.intp)
        evidence, self._evidence[slots] = self._evidence[slots], 0
        return evidence

    def _judge(self, batch: Batch, mixes: Mixes) -> Iterator[Alert]:
        about, width = mixes.about, FIRST_VALUE + len(self._names)
        network, flags = about["network"], about["flags"]
        is_whole = flags & WHOLE > 0
        novelty = self._judges.score(mixes.counts, self._kinds[network] + ~is_whole, width)
        likeness = self._judges.score(mixes.counts, self._attacks[network], width)
        evidence = novelty + self._attack_weights[network] * np.maximum(likeness, 0)
        np.maximum.at(self._evidence, about["stream"], evidence * is_whole)
        if self._scores_frames:
            own = flags & (GLANCE | WHOLE) == GLANCE
            frame = about["frame"][own] - self._start
            self.frame_scores[frame] = squashed(evidence[own]) * SCORE_ONE

        scores = np.column_stack([novelty, likeness])
        limits = self._limits[network, :, np.sign(flags & SETTLED)]
        is_due = (flags & (WHOLE | GLANCE) == 0) & (about["calls"] >= FEWEST_CALLS)
        is_over = (scores > limits) & is_due[:, None]
        for index in np.flatnonzero(is_over.any(axis=1)).tolist():
            accusers = np.flatnonzero(is_over[index]).tolist()
            mix = about[index]
            now = Mark(int(mix["position"]), float(mix["last_time"]))
            if self._incidents.accuse(int(mix["process"]), accusers, now):
                verdict = scores[index], limits[index], accusers[-1]
                yield self._alert(batch, mix, mixes.counts[index], *verdict)
        if self._incidents:
            for process in about["process"][flags & LAST > 0].tolist():
                self._incidents.forget(process)

    def _alert(
        self, batch: Batch, mix: Array, counts: U16, scores: F32, limits: F64, accuser: int
    ) -> Alert:
        mixing: Mixing = self._mixings[int(mix["network"])]
        alarm = mixing.attacks if accuser and mixing.attacks else mixing.shares
        score, last_row = float(scores[accuser]), int(mix["last_row"])
        frame = int(mix["frame"]) - self._start
        return Alert(
            frame=frame,
            slot=int(mix["stream"]),
            stream=batch.streams[int(mix["stream"])],
            context=context_at(batch, frame) if frame >= 0 else self._contexts[mix["network"]],
            first_row=min(int(mix["first_row"]), last_row),  # threads may count their own rows
            last_row=last_row,
            worst_row=last_row,
            frames=int(mix["calls"]),
            first_time=float(mix["first_time"]),
            last_time=float(mix["last_time"]),
            score=score,
            threshold=float(limits[accuser]),
            typical=alarm.typical,
            severity=severity(score, alarm.typical),
            reasons=mix_reasons(counts, mixing, alarm.judge, self._names),
            kind=Kind.KNOWN_ATTACK if accuser else Kind.ANOMALY,
            detector=Detection.RSRNG,
        )


def _limits(alarm: Alarm | None) -> tuple[float, float]:
    return (alarm.unsettled, alarm.settled) if alarm else (np.inf, np.inf)

"""Gives evidence of effects that a program's profile lacks, and of a burst of known ones."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from posixpath import dirname
from typing import Any

from anrad.model_format.arrays import U16
from anrad.model_format.detection import LOW
from anrad.model_format.detectors.effects import NAME
from anrad.model_format.effects import ACTIONS, RUN, Effect
from anrad.model_format.frames import Batch, context_at
from anrad.model_format.system_calls import CALLS_WITH_EFFECTS, FILE_CALLS
from anrad.runtime_c.alerting.alert import Alert, Evidence, Explanation, Kind, Moment
from anrad.runtime_c.alerting.pace import LASTING_SECONDS
from anrad.runtime_c.alerting.reasons import Reason
from anrad.runtime_c.detectors import DetectorScorer, Setup, Step
from anrad.runtime_c.detectors.effects.judge import Finding, Judge
from anrad.runtime_c.native import Frames

_BEFORE, _AFTER = 8, 4  # effects in a timeline
_NEAR_SECONDS = 1.0


class Scorer(DetectorScorer):
    def __init__(self, setup: Setup) -> None:
        self._judge = Judge(setup.model, setup.policy)
        self._earlier: dict[int, deque[Moment]] = {}  # by stream
        self._latest: list[tuple[int, Moment]] = []  # of the batch in hand, each with its stream
        self._faint: dict[tuple[str, str], tuple[float, float]] = {}  # since when, and until when

    def observe(self, batch: Batch, frames: Frames, scores: U16) -> Iterator[Evidence]:
        self._put_away()
        for effect in _without_searches(batch):
            frame = effect.frame
            slot, time = int(batch.stream[frame]), float(batch.time[frame])
            if not (judged := self._judge.sensitivity.judged(effect)):
                continue
            self._latest.append((slot, Moment(time, effect)))
            program, host = context_at(batch, frame), batch.streams[slot].host_or_local
            for finding in self._judge.findings(program, effect, judged, host):
                evidence = Evidence.at(batch, frame, NAME, finding.cause, finding.severity)
                yield evidence._replace(
                    explain=partial(self._explain, program, slot, effect, finding),
                    kind=finding.kind,
                    access=(finding.access, finding.path, finding.matters),
                    words=partial(self._words, effect, finding),
                )

    def weigh(self, batch: Batch, evidence: Evidence) -> Evidence | None:
        """Calls in an odd order that touch nothing new must be rare ones, or go on for a while."""
        program = context_at(batch, evidence.frame) if evidence.frame >= 0 else evidence.context
        if evidence.kind is not Kind.ANOMALY or not self._judge.knows(program):
            return evidence
        if evidence.cause in CALLS_WITH_EFFECTS:
            return None
        if evidence.severity != LOW and evidence.cause not in FILE_CALLS:
            return evidence
        now, key = evidence.last_time, (program, evidence.cause)
        first, last = self._faint.get(key, (now, now))
        first = first if abs(now - last) <= 2 * LASTING_SECONDS else now
        self._faint[key] = first, now
        return None if now - first < LASTING_SECONDS else evidence._replace(severity=LOW)

    def amend(self, alert: Alert) -> Alert:
        """An odd order of calls says little until it is known what they touched."""
        before, after = self._around(alert.slot, alert.frame)
        timeline, start = (*before, *after), alert.first_time - _NEAR_SECONDS
        near = [effect.words() for time, effect in (*before[-2:], *after[:1]) if not time < start]
        if alert.kind is Kind.NEW_LAUNCH or not near:
            return alert._replace(timeline=timeline)
        text = f"around then it {', '.join(near)}"
        return alert._replace(
            timeline=timeline, reasons=[*alert.reasons, Reason(NAME, 0.0, "", near[-1], text)]
        )

    def close(self, streams: Sequence[int]) -> None:
        self._put_away()
        for slot in streams if self._earlier else ():
            self._earlier.pop(slot, None)

    def bind(self, frames: Frames, struct: Any, scores: U16) -> list[Step]:
        return []

    def _put_away(self) -> None:
        for slot, moment in self._latest:
            if slot not in self._earlier:
                self._earlier[slot] = deque(maxlen=_BEFORE)
            self._earlier[slot].append(moment)
        self._latest = []

    def _around(self, slot: int, frame: int) -> tuple[list[Moment], list[Moment]]:
        own = [moment for stream, moment in self._latest if stream == slot]
        now = sum(moment.effect.frame <= frame for moment in own)
        return [*self._earlier.get(slot, ()), *own[:now]][-_BEFORE:], own[now : now + _AFTER]

    def _words(self, effect: Effect, finding: Finding) -> str:
        if finding.kind is not Kind.BURST:
            return effect.words()
        like = [m.effect for _, m in self._latest if m.effect.action == effect.action]
        folder = Counter(dirname(other.object) for other in like).most_common(1)[0][0]
        example = next(other for other in like if dirname(other.object) == folder).object
        past = ACTIONS[effect.action].past
        return f"{past} {effect.pace:,} files within a second, such as {example}"

    def _explain(self, program: str, slot: int, effect: Effect, finding: Finding) -> Explanation:
        if finding.kind is Kind.BURST:
            limit = self._judge.most_files(program, finding.access)
            instead = f"the limit from training is {limit:,.0f}"
        else:
            instead = self._judge.instead(program, finding)
        text = f"{self._words(effect, finding)}; {instead}"
        return Explanation(
            [Reason(NAME, 1.0, instead, effect.object, text)],
            threshold=0.5,
            effect=effect,
            timeline=tuple(chain(*self._around(slot, effect.frame))),
        )


def _without_searches(batch: Batch) -> list[Effect]:
    """A search of PATH fails several times. Only its last try counts."""
    effects = batch.effects or ()
    keys = {
        index: (int(batch.stream[effect.frame]), effect.object.rpartition("/")[2])
        for index, effect in enumerate(effects)
        if effect.action == RUN
    }
    lasts = {key: index for index, key in keys.items()}
    return [
        effect
        for index, effect in enumerate(effects)
        if not effect.error or index not in keys or lasts[keys[index]] == index
    ]

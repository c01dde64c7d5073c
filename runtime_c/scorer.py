"""Batches in; scores, explained alerts and finished streams out: a loop over the detectors."""

import math
from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F64, I32, I64, U16, squashed
from anrad.model_format.detection import LOW, Detection
from anrad.model_format.detectors import DETECTORS, gauge
from anrad.model_format.errors import InputError
from anrad.model_format.frames import (
    MAX_STREAMS,
    PLACE,
    Batch,
    Labels,
    Process,
    context_at,
    pieces_of,
)
from anrad.model_format.model import TABLE, Model
from anrad.model_format.objects import Policy
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.alerting.alert import DEEDS, Alert, Evidence, Joined
from anrad.runtime_c.alerting.grace import Grace
from anrad.runtime_c.alerting.pace import pace_of
from anrad.runtime_c.alerting.processes import Processes
from anrad.runtime_c.alerting.reasons import Reason
from anrad.runtime_c.alerting.tracker import Incident, Tracker
from anrad.runtime_c.detectors import Setup, scorer_of
from anrad.runtime_c.detectors.confabulation import scorer as confabulation
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.native import Frames, grown, pointer
from anrad.runtime_c.steps import Stepper

_PIECE_SYMBOLS = 1 << 20  # bounds what a detector holds, however large a batch is
_MOST_STRANGERS_NAMED = 20
_LEADING_ROWS = 128
_NO_POLICY = Policy()
_CHOSEN = {
    Detection.COMBINED: DETECTORS,
    Detection.CONFABULATION: ("confabulation", "lineage"),
    Detection.RSRNG: ("rsrng",),
}


class Totals(NamedTuple):
    frames: I64
    scores: F64
    alerts: I64  # with repeats


class Scored(NamedTuple):
    scores: U16  # for each frame, out of SCORE_ONE
    alerts: list[Alert]  # with repeats
    joined: list[Joined]
    ended: Totals  # for each of the batch's ended streams
    frames: Frames  # as the detectors read them; their `fullness` is 1 at an alert, if asked for


class Scorer:
    """Scores a feed's batches in order. How the frames are cut into batches changes nothing."""

    def __init__(
        self,
        model: Model,
        *,
        detection: Detection = Detection.COMBINED,
        scores_frames: bool = True,
        shows_fullness: bool = False,
        recall: Recall | None = None,
        warn: Callable[[str], None] = lambda _message: None,
        policy: Policy = _NO_POLICY,
    ) -> None:
        """Without `scores_frames`, the caller does not read the frames' scores."""
        self.model, self._shows_fullness, self._warn = model, shows_fullness, warn
        self.recall, self._encoder = recall or Recall(model), Encoder(model.features)
        self._stepper = Stepper([context.series for context in model.contexts], len(model.features))
        chosen = [name for name in _CHOSEN[detection] if name in model.sections]
        if not chosen:
            raise InputError(f"only a model of system calls has the {detection} detector")
        for name in model.sections.keys() - DETECTORS:
            warn(
                f"the model's detector {name} is left out, since this anrad lacks it; upgrade anrad"
            )
        scores_alone = scores_frames and len(chosen) == 1
        self._setup = Setup(
            model, self._encoder.names, self.recall, scores_alone, policy, gauge.NAME in chosen
        )
        self._detectors = {name: scorer_of(name, self._setup) for name in chosen}
        self._context_of = {context.name: index for index, context in enumerate(model.contexts)}
        self._strangers: set[str] = set()
        self._frame_counts, self._alert_counts = np.zeros((2, 0), np.int64)
        self._pace, self._processes = pace_of(model), Processes()
        self._grace = Grace(model.progress.stage)
        self.forget_incidents()

    @property
    def may_alert_late(self) -> bool:
        """Say whether a frame that has been scored may yet turn out to raise an alert."""
        return any(detector.may_be_late for detector in self._detectors.values())

    def forget_incidents(self) -> None:
        self.tracker = Tracker(self._pace)
        self.now = 0.0  # the last frame's time. With no clock, frames stand in for it.

    def take_over(self, other: "Scorer") -> None:
        """Go on with another scorer's feed. Windows start afresh; processes and incidents stay."""
        self._processes, self.tracker, self.now = other._processes, other.tracker, other.now
        self._grace.starts = other._grace.starts

    def score(self, batch: Batch) -> Scored:
        frames = self._stepper.step(self._frames(batch))
        self._frame_counts = grown(self._frame_counts, len(batch.streams))
        self._alert_counts = grown(self._alert_counts, len(batch.streams))
        scores = np.zeros(len(batch.stream), np.uint16)
        alerts: list[Alert] = []
        size = max(1, _PIECE_SYMBOLS // (self.model.window * len(self.model.features)))
        for start, piece in pieces_of(batch, size):
            span = slice(start, start + size)
            part = frames if piece is batch else frames.part(span)
            found = [
                evidence
                for detector in self._detectors.values()
                for evidence in detector.observe(piece, part, scores[span])
            ]
            positions = np.empty(len(part.stream) if found else 0, np.int64)
            counts = pointer(self._frame_counts), pointer(positions) if len(positions) else ffi.NULL
            lib.anrad_count_frames(pointer(part.stream), len(part.stream), *counts)
            raised = self._track(piece, found, positions)
            alerts += (alert._replace(frame=start + alert.frame) for alert in raised)
            self._processes.finish(piece)
            last = float(piece.time[-1]) if len(piece.time) else math.nan
            self.now = (
                last
                if math.isfinite(last)
                else self.now + self._pace.frame_seconds * len(piece.time)
            )
        joined, self.tracker.joined = self.tracker.joined, []
        return Scored(scores, alerts, joined, self._close(batch.ended), frames)

    def introspect(self, batch: Batch, frame: int) -> list[Reason]:
        """Give every lexicon that is tested on one frame of a batch that holds whole streams."""
        if not 0 <= frame < len(batch.stream):
            raise InputError(f"there is no frame {frame} among these {len(batch.stream)}")
        frames = self._stepper.step(self._frames(batch))
        self._stepper.forget(range(len(batch.streams)))
        return confabulation.Scorer(self._setup).introspect(frames, frame)

    def _track(self, batch: Batch, found: Sequence[Evidence], positions: I64) -> list[Alert]:
        alerts = []
        self._grace.follow(batch)
        weighed = (self._weighed(batch, evidence) for evidence in _in_turn(found))
        for evidence in map(self._blamed, filter(None, weighed)):
            process = evidence.process or self._processes.at(batch, evidence.slot, evidence.frame)
            if self._grace.excuses(evidence, process):
                continue
            is_framed = evidence.frame >= 0 and not evidence.process
            context = context_at(batch, evidence.frame) if is_framed else evidence.context
            scope = self._scope(batch, evidence, context, process)
            position = (
                positions[evidence.frame]
                if evidence.frame >= 0
                else self._frame_counts[evidence.slot]
            )
            time = self.now + self._pace.frame_seconds * (evidence.frame + 1)
            interval = self.model.contexts[self._context_of.get(context, 0)].series.interval
            placed = self._pace.placed(evidence, int(position), time, interval)
            if incident := self.tracker.add(placed, scope, process):
                alerts.append(self._alert(batch, evidence, incident, context, process))
                self.tracker.tell(incident, alerts[-1], scope, placed.last_time)
                self._alert_counts[evidence.slot] += 1
        return alerts

    def _weighed(self, batch: Batch, evidence: Evidence | None) -> Evidence | None:
        for detector in self._detectors.values() if batch.effects is not None else ():
            evidence = evidence and detector.weigh(batch, evidence)
        return evidence

    def _blamed(self, evidence: Evidence) -> Evidence:
        """Faint evidence is put down to what another detector sees plainly in that frame."""
        if evidence.severity != LOW or evidence.is_lasting:
            return evidence
        others = (part for name, part in self._detectors.items() if name != evidence.detector)
        suspects = filter(None, (detector.suspect(evidence.frame) for detector in others))
        suspect = next(suspects, None)
        return evidence._replace(cause=suspect, stands_alone=False) if suspect else evidence

    def _scope(
        self, batch: Batch, evidence: Evidence, context: str, process: Process | None
    ) -> Hashable:
        """A program's streams are all one thing. Any other stream is a thing of its own."""
        if not self._pace.is_calls:
            return evidence.scope or batch.streams[evidence.slot].name
        return (context, process.unit, process.container, process.user) if process else context

    def _alert(
        self,
        batch: Batch,
        evidence: Evidence,
        incident: Incident,
        context: str,
        process: Process | None,
    ) -> Alert:
        reasons, causes, *measure, worst_row, effect, timeline = evidence.explain()
        subject = self.model.reading.subject
        columns = [(name, batch.columns.get(name)) for name in PLACE if subject != TABLE]
        alert = Alert._make(
            [
                *(evidence.frame, evidence.slot, batch.streams[evidence.slot], context),
                *sorted([evidence.first_row, evidence.last_row]),  # a file may be newest first
                worst_row or evidence.last_row,
                *(evidence.frames, evidence.first_time, evidence.last_time, *measure),
                *(
                    evidence.severity,
                    list(reasons),
                    tuple(dict.fromkeys([evidence.cause, *causes])),
                ),
                *(process, evidence.kind, evidence.detector, subject),
                tuple(
                    (n, float(c[evidence.frame])) for n, c in columns if isinstance(c, np.ndarray)
                ),
                *(incident.number, incident.count > 1, effect, timeline),
            ]
        )
        for name, detector in self._detectors.items():
            alert = alert if name == evidence.detector else detector.amend(alert)
        return alert

    def _close(self, streams: Sequence[int]) -> Totals:
        if not streams:
            return Totals(self._frame_counts[:0], np.zeros(0), self._alert_counts[:0])
        self.tracker.end(streams)
        self._stepper.forget(streams)
        slots = np.asarray(streams, np.intp)
        frames, alerts = self._frame_counts[slots], self._alert_counts[slots]
        self._frame_counts[slots] = self._alert_counts[slots] = 0
        closed = {name: detector.close(streams) for name, detector in self._detectors.items()}
        parts = {name: part for name, part in closed.items() if part is not None}
        total = np.sum(list(parts.values()), axis=0)
        # The network's mean is a score by itself. However long a stream is, an incident counts.
        return Totals(
            frames, total if [*parts] == [DETECTORS[0]] else squashed(total + (alerts > 0)), alerts
        )

    def _frames(self, batch: Batch) -> Frames:
        size = len(batch.stream)
        if size and not 0 <= batch.stream.min() <= batch.stream.max() < min(
            MAX_STREAMS, len(batch.streams)
        ):
            raise InputError(f"more than {MAX_STREAMS:,} streams are open at once")
        frames = Frames.of(
            batch, self._contexts(batch.context), self._encoder.encode(batch.columns, size)
        )
        return (
            frames._replace(fullness=np.zeros(size, np.float32)) if self._shows_fullness else frames
        )

    def _contexts(self, context: Labels) -> I32:
        table = [self._context_of.get(name, 0) for name in context.names]
        # Other feeds have small contexts that the general network serves, and tell of new ones.
        if self.model.reading.subject == TABLE and (
            len(self._context_of) > 1 or "" not in self._context_of
        ):
            self._mention_strangers(context)
        if not any(table):
            return np.zeros(len(context.codes), np.int32)
        return np.array([*table, 0], np.int32)[context.codes]

    def _mention_strangers(self, context: Labels) -> None:
        for code, name in enumerate(context.names):
            known = not name or name in self._context_of or name in self._strangers
            if not known and len(self._strangers) < _MOST_STRANGERS_NAMED and code in context.codes:
                self._strangers.add(name)
                self._warn(f"context {name} is new; the general network scores it")


def _in_turn(found: Sequence[Evidence]) -> list[Evidence]:
    """An effect or a launch goes ahead of the odd calls that led up to it, since it says more."""
    turns: list[tuple[float, Evidence]] = []
    next_deeds: dict[int, Evidence] = {}
    for evidence in reversed(sorted(found, key=lambda e: (e.frame, e.kind in DEEDS))):  # noqa: C413
        if evidence.kind in DEEDS:
            next_deeds[evidence.slot] = evidence
        deed = next_deeds.get(evidence.slot, evidence)
        waits = deed is not evidence and deed.last_row - evidence.last_row <= _LEADING_ROWS
        turns.append((deed.frame + 0.5 if waits else evidence.frame, evidence))
    turns.reverse()  # ties keep the detectors' order
    return [evidence for _, evidence in sorted(turns, key=itemgetter(0))]

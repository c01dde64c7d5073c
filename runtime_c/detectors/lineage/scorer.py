"""Notices programs that are started by a parent that never did so, and files that have changed."""

import shlex
from collections.abc import Iterator
from functools import partial
from typing import Any

from anrad.model_format.arrays import U16
from anrad.model_format.detection import HIGH, MEDIUM
from anrad.model_format.detectors.lineage import NAME, SIGNALS, KnownFiles, Launch, Section
from anrad.model_format.effects import shortened
from anrad.model_format.frames import Batch, Process, next_frame_of
from anrad.runtime_c.alerting.alert import Alert, Evidence, Explanation, Kind
from anrad.runtime_c.alerting.reasons import Reason
from anrad.runtime_c.detectors import DetectorScorer, Setup, Step
from anrad.runtime_c.native import Frames

_MOST_TOLD = 4096


class Scorer(DetectorScorer):
    def __init__(self, setup: Setup) -> None:
        section: Section = setup.model.sections[NAME]
        self._launches = set(section.launches)
        self._has_changed = KnownFiles(section.binaries).has_changed
        self._thresholds = setup.model.thresholds_of(NAME, SIGNALS).tolist()
        self._contexts = {context.name: n for n, context in enumerate(setup.model.contexts)}
        self._awaited: dict[int, Process] = {}  # new launches whose first frame has yet to come
        self._told: set[tuple[str, str]] = set()  # changed files
        self._unheard: list[
            tuple[int, int, Process]
        ] = []  # and those whose first frame has yet to come

    def observe(self, batch: Batch, frames: Frames, scores: U16) -> Iterator[Evidence]:
        starts = [(0, slot, process) for slot, process in self._awaited.items()]
        starts += [s[:3] for s in batch.sightings if s.is_exec and self._is_new(s.process)]
        yield from self._changed_files(batch)
        self._awaited = {}
        for start, slot, process in starts:
            # The exec's own frame, since the new program may never make a call.
            is_here = start > 0 and batch.stream[start - 1] == slot
            if (frame := start - 1 if is_here else next_frame_of(batch, slot, start)) is not None:
                cause = f"{process.parent_program} started {process.program}"
                yield Evidence.at(batch, frame, NAME, cause, HIGH)._replace(
                    explain=partial(self._explain, cause, process),
                    kind=Kind.NEW_LAUNCH,
                    context=process.program,
                    words=partial(_words, process),
                    process=process,
                )
            elif slot not in batch.ended:
                self._awaited[slot] = process

    def amend(self, alert: Alert) -> Alert:
        """Say if the program's file is one that training never saw."""
        process = alert.process
        if alert.kind is not Kind.ANOMALY or not (process and process.program):
            return alert
        if process.program not in self._contexts:
            return alert._replace(kind=Kind.UNKNOWN_PROGRAM)
        return alert._replace(kind=Kind.CHANGED_BINARY) if self._has_changed(process) else alert

    def bind(self, frames: Frames, struct: Any, scores: U16) -> list[Step]:
        return []

    def _changed_files(self, batch: Batch) -> Iterator[Evidence]:
        """Tell of each file once, with the first call that it makes."""
        waiting, self._unheard = self._unheard, []
        firsts = [
            (next_frame_of(batch, slot, start), slot, process)
            for start, slot, process in waiting + [s[:3] for s in batch.sightings]
            if (process.program, process.binary) not in self._told and self._has_changed(process)
        ]
        for frame, slot, process in sorted(firsts, key=lambda first: first[0] or 0):
            if (file := (process.program, process.binary)) in self._told:
                continue
            if frame is None:
                self._unheard += [(0, slot, process)] * (slot not in batch.ended)
            elif self._thresholds[self._contexts.get(process.program, 0)][1] < 1:
                self._told = {file, *self._told} if len(self._told) < _MOST_TOLD else {file}
                text = f"its file has been replaced since training; it is now {process.binary}"
                reason = Reason(NAME, 1.0, "", process.binary, text)
                evidence = Evidence.at(batch, frame, NAME, f"new file {process.binary}", MEDIUM)
                yield evidence._replace(
                    explain=partial(Explanation, [reason], threshold=0.5), kind=Kind.CHANGED_BINARY
                )

    def _threshold(self, process: Process) -> float:
        return float(self._thresholds[self._contexts.get(process.parent_program, 0)][0])

    def _is_new(self, process: Process) -> bool:
        launch = Launch(process.parent_program, process.program)
        return bool(launch.parent) and launch not in self._launches and self._threshold(process) < 1

    def _explain(self, cause: str, process: Process) -> Explanation:
        text = f"{cause}, which it never did in training"
        text += f"; its command line: {_command_line(process)}" * bool(process.arguments)
        reason = Reason(NAME, 1.0, "", process.program, text)
        return Explanation([reason], threshold=self._threshold(process))


def _command_line(process: Process) -> str:
    return shortened(shlex.join(process.arguments))


def _words(process: Process) -> str:
    return f"started {process.program}" + f" ({_command_line(process)})" * bool(process.arguments)

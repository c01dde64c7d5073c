"""Notices programs that are started by a parent that never did so, and files that have changed."""

import shlex
from collections.abc import Iterator
from functools import partial
from typing import Any

from anrad.model_format.arrays import U16
from anrad.model_format.detection import HIGH
from anrad.model_format.detectors.lineage import NAME, SIGNALS, Launch, Section
from anrad.model_format.effects import shortened
from anrad.model_format.frames import Batch, Process, next_frame_of
from anrad.runtime_c.alerting.alert import Alert, Evidence, Explanation, Kind
from anrad.runtime_c.alerting.reasons import Reason
from anrad.runtime_c.detectors import DetectorScorer, Setup, Step
from anrad.runtime_c.native import Frames


class Scorer(DetectorScorer):
    def __init__(self, setup: Setup) -> None:
        section: Section = setup.model.sections[NAME]
        self._launches = set(section.launches)
        self._binaries: dict[str, set[str]] = {}
        for program, fingerprint in section.binaries:
            self._binaries.setdefault(program, set()).add(fingerprint)
        self._thresholds = setup.model.thresholds_of(NAME, SIGNALS).ravel().tolist()
        self._contexts = {context.name: n for n, context in enumerate(setup.model.contexts)}
        self._awaited: dict[int, Process] = {}  # new launches whose first frame has yet to come

    def observe(self, batch: Batch, frames: Frames, scores: U16) -> Iterator[Evidence]:
        starts = [(0, slot, process) for slot, process in self._awaited.items()]
        starts += [s[:3] for s in batch.sightings if s.is_exec and self._is_new(s.process)]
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
        known = self._binaries.get(process.program)
        has_changed = known and process.binary and process.binary not in known
        return alert._replace(kind=Kind.CHANGED_BINARY) if has_changed else alert

    def bind(self, frames: Frames, struct: Any, scores: U16) -> list[Step]:
        return []

    def _threshold(self, process: Process) -> float:
        return float(self._thresholds[self._contexts.get(process.parent_program, 0)])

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

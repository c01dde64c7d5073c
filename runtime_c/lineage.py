"""Follows whose each stream is, and notices programs started by a parent that never did so."""

from collections.abc import Iterator
from typing import NamedTuple

from anrad.model_format.frames import Batch, Process, next_frame_of
from anrad.model_format.model import Launch, Model
from anrad.runtime_c.alert import Kind

_MOST_STRANGE_PROGRAMS = 4096
_STARTING_FRAMES = 256


class Surprise(NamedTuple):
    frame: int  # the new program's first
    process: Process


class LineageWatch:
    def __init__(self, model: Model) -> None:
        self._processes: dict[int, Process] = {}
        self._awaited: dict[int, Process] = {}  # surprises whose first frame has yet to come
        self._launch_rows: dict[int, int] = {}  # of the streams whose launch has alerted
        self.use(model)

    def use(self, model: Model) -> None:
        """Judge by another model from now on."""
        lineage = model.lineage
        self._launches = None if lineage is None else set(lineage.launches)
        self._binaries: dict[str, set[str]] = {}
        for binary in lineage.binaries if lineage else ():
            self._binaries.setdefault(binary.program, set()).add(binary.fingerprint)
        self._trained = {network.context for network in model.networks}
        self._strange_programs: set[str] = set()  # that have alerted, and have no network

    @property
    def knows_processes(self) -> bool:
        return bool(self._processes)

    def surprises(self, batch: Batch) -> Iterator[Surprise]:
        """Take in a batch. `process_at` then holds for it, until `finish`."""
        starts = [(0, slot, process) for slot, process in self._awaited.items()]
        starts += [
            (sighting.frame, sighting.stream, sighting.process)
            for sighting in batch.sightings
            if sighting.is_exec and self._is_new(sighting.process)
        ]
        self._awaited = {}
        for start, slot, process in starts:
            if (frame := next_frame_of(batch, slot, start)) is not None:
                yield Surprise(frame, process)
            elif slot not in batch.ended:
                self._awaited[slot] = process

    def note_alert(self, process: Process, stream: int, row: int) -> None:
        self._launch_rows[stream] = row
        has_room = len(self._strange_programs) < _MOST_STRANGE_PROGRAMS
        if process.program not in self._trained and has_room:
            self._strange_programs.add(process.program)

    def is_told(self, process: Process, stream: int, first_row: int) -> bool:
        """Say whether strange calls are just how a program starts, or its threads and children
        do, when its launch has alerted already."""
        is_strange = process.program in self._strange_programs
        launched = self._launch_rows.get(stream, 0 if is_strange else None)
        return launched is not None and first_row - launched < _STARTING_FRAMES

    def process_at(self, batch: Batch, slot: int, frame: int) -> Process | None:
        for sighting in reversed(batch.sightings):
            if sighting.stream == slot and sighting.frame <= frame:
                return sighting.process
        return self._processes.get(slot)

    def kind_of_anomaly(self, process: Process) -> Kind:
        """Say whether the program's file is one that training never saw."""
        if self._launches is not None and process.program and process.program not in self._trained:
            return Kind.UNKNOWN_PROGRAM
        known = self._binaries.get(process.program)
        has_changed = known and process.binary and process.binary not in known
        return Kind.CHANGED_BINARY if has_changed else Kind.ANOMALY

    def finish(self, batch: Batch) -> None:
        self._processes.update((own.stream, own.process) for own in batch.sightings)
        for slot in batch.ended if self._processes else ():
            self._processes.pop(slot, None)
            self._launch_rows.pop(slot, None)

    def _is_new(self, process: Process) -> bool:
        launch = Launch(process.parent_program, process.program)
        return self._launches is not None and bool(launch.parent) and launch not in self._launches

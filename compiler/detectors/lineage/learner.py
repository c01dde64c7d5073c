"""Learns which program starts which, and from what files."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set

import numpy as np

from anrad.compiler.calibration.held_out import Signal
from anrad.compiler.detectors import DetectorLearner, Task
from anrad.compiler.detectors.lineage.fleet import without_odd
from anrad.compiler.hosts import joined
from anrad.compiler.settings import Settings
from anrad.model_format.detectors.lineage import NAME, SIGNALS, Binary, Launch, Section, State
from anrad.model_format.frames import Batch, is_calls
from anrad.model_format.model import Feature
from anrad.runtime_c.alerting.buckets import OVERFLOW
from anrad.runtime_c.native import Frames

_FILES_A_PROGRAM = 8  # enough for a fleet that is half-way through an upgrade
_SIGNALS = [Signal(name, floor=0.5, is_switch=True) for name in SIGNALS]


class Learner(DetectorLearner):
    def __init__(self, section: Section | None) -> None:
        super().__init__(section)
        self._binaries: dict[Binary, str] = {}  # each with the host that had it
        self._launches: dict[Launch, str] = {}
        self._spans: dict[Launch, list[tuple[float, int]]] = {}  # the first and last time and row
        self._latest = 0.0, 0

    @staticmethod
    def serves(features: Sequence[Feature], settings: Settings) -> bool:
        return is_calls(features)

    def add(self, batch: Batch, frames: Frames, is_attack: bool) -> None:
        for frame, slot, process, is_exec in () if is_attack else batch.sightings:
            binary, host = Binary(process.program, process.binary), batch.streams[slot].host
            self._binaries[binary] = joined(self._binaries.get(binary, host), host)
            if len(frames.row):
                time = float(frames.time[frame := min(frame, len(frames.row) - 1)])
                self._latest = 0.0 if math.isnan(time) else time, int(frames.row[frame])
            if is_exec and process.parent_program:
                launch = Launch(process.parent_program, process.program)
                self._launches[launch] = joined(self._launches.get(launch, host), host)
                span = self._spans.setdefault(launch, [])
                span[:] = min([*span, self._latest]), max([*span, self._latest])

    def learn(self, task: Task) -> tuple[Section, State] | None:
        if not (self.section or self._binaries):
            return None  # the input did not tell of programs
        old, is_unattended = self.section or Section((), ()), task.plans[0].episode.is_unattended
        new = Section((), ())
        if not is_unattended:
            new = without_odd(self._launches, self._binaries, old, task.hosts)
        self._survey(
            task, [] if task.plans[0].episode.is_accepted else {*new.launches} - {*old.launches}
        )
        before = (
            {context.name for context in task.earlier.model.contexts} if task.earlier else set()
        )
        return _merged(old, new, before - {"", *(plan.name for plan in task.plans)}), State()

    def _survey(self, task: Task, launches: Iterable[Launch]) -> None:
        """A launch that only one block has would have alerted there."""
        contexts, found = {plan.name: n for n, plan in enumerate(task.plans)}, defaultdict(list)
        for cause, launch in enumerate(sorted(launches)):
            times, rows = map(np.array, zip(*self._spans[launch], strict=True))
            first, last = task.plans[0].frames.folds.blocks(times, rows)
            if first == last:
                found[contexts.get(launch.parent, 0)].append((rows[0], times[0], first, cause))
        for context in range(len(task.plans)):
            peaks = np.zeros(len(found[context]), OVERFLOW)
            peaks[["first_row", "first_time", "context", "cause"]] = found[context] or 0
            peaks[["last_row", "last_time"]] = peaks[["first_row", "first_time"]]
            peaks["level"] = peaks["frames"] = 1
            survey = task.held_out.survey(NAME, context, _SIGNALS)
            survey.is_counted = True
            survey.add(peaks)


def _merged(old: Section, new: Section, gone: Set[str]) -> Section:
    """Forget the programs that are `gone`, and each program's oldest files."""
    launches = {pair for pair in (*old.launches, *new.launches) if gone.isdisjoint(pair)}
    latest, kept = set(new.binaries), {binary.program: 0 for binary in old.binaries}
    binaries = [*new.binaries]
    for binary in old.binaries:  # the newest stand first
        kept[binary.program] += binary not in latest
        if binary not in latest and kept[binary.program] < _FILES_A_PROGRAM:
            binaries.append(binary)
    return Section(tuple(sorted(launches)), tuple(b for b in binaries if b.program not in gone))

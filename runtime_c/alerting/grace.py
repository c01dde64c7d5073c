"""Holds back what a model cannot be sure of: while it learns, and after a package's upgrade."""

import math

from anrad.model_format.detection import HIGH
from anrad.model_format.effects import PACED, READ
from anrad.model_format.frames import CONTAINER_START, Batch, Process
from anrad.model_format.model import LEARNING, PARTIAL
from anrad.model_format.objects import matcher
from anrad.model_format.patterns import SCRIPT_KINDS, name_of
from anrad.runtime_c.alerting.alert import Evidence, Kind

START_SECONDS = 5.0
_is_manager = matcher(["{,/usr}/lib/systemd/systemd{,-executor}", CONTAINER_START])
_is_routine = matcher(["/var/log/**", "/run/**"])  # as a log's rotation touches
_is_pid_file = matcher(["/run/**.pid{,.*}"])


def is_managed(process: Process) -> bool:
    """Say whether it was started to start, reload, stop or upgrade the service."""
    return bool(_is_manager(process.parent_program)) or _takes_over(process)


def _takes_over(process: Process) -> bool:
    return bool(process.upgrade) and process.program == process.parent_program


class Starts:
    """Gives each managed process its time. A container's comes before any call, which has one."""

    def __init__(self) -> None:
        self._waiting: list[tuple[int, int]] = []

    def among(self, batch: Batch) -> dict[int, float]:
        found = [
            (s.frame, s.process.pid) for s in batch.sightings if s.is_exec and is_managed(s.process)
        ]
        found, last = self._waiting + found, len(batch.time) - 1
        self._waiting = [(0, pid) for _, pid in found] if last < 0 else []
        return (
            {} if last < 0 else {pid: float(batch.time[min(frame, last)]) for frame, pid in found}
        )


class Grace:
    def __init__(self, stage: str) -> None:
        self._stage, self._is_whole = stage, stage not in (LEARNING, PARTIAL)
        self.starts, self._finder = [-math.inf], Starts()

    def follow(self, batch: Batch) -> None:
        if not self._is_whole:
            self.starts = self.starts[-1:] + sorted(self._finder.among(batch).values())

    def excuses(self, evidence: Evidence, process: Process | None) -> bool:
        if process and process.upgrade and _comes_with_an_upgrade(evidence, process):
            return True
        if self._is_whole:
            return False
        # The manager's own process works for a moment before its exec.
        is_starting = any(-1 < evidence.last_time - t < START_SECONDS for t in self.starts)
        is_starting |= bool(process and _is_manager(process.program))
        access, path, matters = evidence.access
        if matters:  # a server reads its keys as root, and then gives that up
            return is_starting and access == READ and bool(process and process.user == 0)
        if self._stage == LEARNING or evidence.kind is Kind.ANOMALY:
            return True
        is_script = name_of(path.rpartition("/")[2]).kind in SCRIPT_KINDS
        is_routine = access in PACED and not is_script and bool(_is_routine(path))
        return is_routine or (is_starting and evidence.kind is not Kind.CHANGED_BINARY)


def _comes_with_an_upgrade(evidence: Evidence, process: Process) -> bool:
    """New code orders its calls anew, and a server may hand over to its new self."""
    if evidence.kind is Kind.ANOMALY:
        return evidence.severity != HIGH
    if evidence.kind is Kind.NEW_LAUNCH and evidence.process:
        return _takes_over(process)
    return evidence.kind is Kind.CHANGED_BINARY or bool(_is_pid_file(evidence.access[1]))

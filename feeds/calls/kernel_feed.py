"""System calls, live, from the eBPF probe."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress

import psutil

from anrad.feeds.calls.cgroups import Cgroups
from anrad.feeds.calls.kernel_probe import Probe
from anrad.feeds.calls.kernel_records import RecordReader
from anrad.feeds.live.targets import Losses, Target
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Batch

_MOST_DRAINS = 40  # more than the ring holds, so that a flood cannot hold up the caller for ever


class KernelFeed:
    name = "eBPF"

    def __init__(self, targets: Sequence[Target]) -> None:
        self._targets = dict(enumerate(targets, 1))
        self._reader = RecordReader()
        self._roots: dict[int, psutil.Process] = {}
        self._settled_records = 0
        self._final_losses: Losses | None = None
        self._cgroups: Cgroups | None = None
        self._probe = Probe()
        self.sees_io_uring = bool(self._probe.globals.sees_io_uring)
        self.child: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        commands = {
            number: target.command for number, target in self._targets.items() if target.command
        }
        # The agent's mark keeps it from tracing itself, and passes to the command that it starts.
        self._probe.watch_process(os.getpid(), next(iter(commands), 0), dormant=True)
        patterns = {
            number: target.pattern for number, target in self._targets.items() if target.pattern
        }
        self._cgroups = Cgroups(self._probe, patterns) if patterns else None
        for number, target in self._targets.items():
            if target.pid:
                self._watch_family(target.pid, number)
        for command in commands.values():
            self.child = subprocess.Popen(command, close_fds=False)

    def _watch_family(self, pid: int, number: int) -> None:
        try:
            self._roots[number] = psutil.Process(pid)
            self._probe.watch_process(pid, number)
            descendants = self._roots[number].children(recursive=True)
        except (psutil.Error, OSError) as error:
            raise AnradError(f"pid {pid}: no such process; give a process's pid") from error
        for descendant in descendants:
            with suppress(ProcessLookupError):
                self._probe.watch_process(descendant.pid, number)

    def fileno(self) -> int:
        return self._probe.fileno()

    def read(self, *, sweep: bool) -> Iterator[Batch]:
        if sweep:
            self._probe.sweep()
        lost_records = self.losses().records
        vanished = self._reader.vanished() if sweep and lost_records > self._settled_records else []
        for _ in range(_MOST_DRAINS):
            records, is_full = self._probe.drain()
            if records:
                yield self._reader.batch(records)
            if not is_full:
                break
        if sweep:
            self._settled_records = lost_records
        if vanished:  # only now, since their last records may have been in the ring
            yield self._reader.end(vanished)

    def finish(self) -> Iterator[Batch]:
        yield from self.read(sweep=False)  # makes room for the sweep
        yield from self.read(sweep=True)
        yield self._reader.end(None)

    def close(self) -> None:
        self._probe.count_misses()
        self._final_losses = self.losses()
        self._probe.close()

    def is_over(self) -> bool:
        if self.child:
            return self.child.poll() is not None
        return not self._cgroups and not any(self.matching().values())

    def losses(self) -> Losses:
        if self._final_losses is not None:
            return self._final_losses
        counts, probe = self._probe.globals, self._probe
        calls, records = counts.lost_calls + probe.missed_calls, counts.lost_records
        return Losses(calls, records + probe.missed_records, counts.lost_effects)

    def matching(self) -> dict[str, bool]:
        found = {number for number, threads in self._reader.threads_by_target.items() if threads}
        found |= {number for number, root in self._roots.items() if number in found or _runs(root)}
        found |= {number for number, target in self._targets.items() if target.command}
        if self._cgroups and self._final_losses is None:
            self._cgroups.refresh()
            if len(found) < len(self._targets):
                found |= self._cgroups.populated_targets()
        return {target.label: number in found for number, target in self._targets.items()}


def _runs(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False

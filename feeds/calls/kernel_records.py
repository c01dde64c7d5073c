"""The probe's records to batches. Python runs once for each effect, or up to 128 calls."""

import math
import os
import struct
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anrad.feeds._probe import ffi, lib
from anrad.feeds.calls.containers import MONITOR, is_runtime, placed
from anrad.feeds.calls.effect_filter import EffectFilter
from anrad.feeds.calls.effect_rules import text_of
from anrad.feeds.calls.kernel_events import Event
from anrad.feeds.calls.names import CallNames, rules_by_code
from anrad.feeds.calls.runs import batch_of_runs
from anrad.feeds.streams import StreamTable
from anrad.model_format.effects import Effect
from anrad.model_format.frames import (
    CONTAINER_ENTRY,
    CONTAINER_START,
    Ancestor,
    Batch,
    Process,
    Sighting,
)

_HEADER = struct.Struct("BBHIQQQ")  # struct probe_header
_CALLS_AT = _HEADER.size
_EXIT, _EFFECT, _CALL_LIST = lib.PROBE_EXIT, lib.PROBE_EFFECT, lib.PROBE_CALL_LIST
_MOST_CALLS_OF_A_RUNTIME = 50_000


@dataclass(slots=True)
class _Thread:
    slot: int
    tid: int
    target: int
    process: Process
    identified_at: int = -1
    calls: int = 0  # that have been passed on, or lost
    spared: float = 0  # so many first calls are a container runtime's, and are not passed on


class RecordReader:
    def __init__(self) -> None:
        self._table = StreamTable()
        self._names, self._rules, self._filter = CallNames(), rules_by_code(), EffectFilter()
        self._threads: dict[int, _Thread] = {}
        self._clock_offset = _clock_offset()
        self.threads_by_target: Counter[int] = Counter()

    def batch(self, records: memoryview) -> Batch:
        # The kernel's clock does not jump; the offset to the wall clock is taken afresh.
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + self._clock_offset
        runs, pieces, sightings = [], [], []
        effects: list[Effect] = []
        contexts: dict[str, int] = {}
        at, frames, end = 0, 0, len(records)
        while at < end:
            kind, count, size, uid, serial, nanoseconds, first = _HEADER.unpack_from(records, at)
            event = Event.at(records, at) if kind >= _EFFECT else None
            thread, last = self._threads.get(serial), first + count
            if thread and last < thread.spared:
                thread.calls = max(thread.calls, last)
            elif thread and count and last > thread.calls:
                process, done = thread.process, thread.calls
                if uid != process.user or thread.spared:
                    thread.spared = 0
                    thread.process = process = process._replace(user=uid)
                    sightings.append(Sighting(frames, thread.slot, process, False))
                new = last - done if first < done else count  # a sweep has brought the others
                calls, start = (event.texts[_CALL_LIST], 0) if event else (records, at + _CALLS_AT)
                pieces.append(calls[start + 2 * (count - new) : start + 2 * count])
                context = contexts.setdefault(process.program, len(contexts))
                moment, row = booted + nanoseconds / 1e9, last - new + 1
                runs.append((new, thread.slot, context, process.pid, row, moment, first > done))
                thread.calls = last
                frames += new
                if event:
                    effects += self._effects(event, process, nanoseconds / 1e9, frames - 1)
            if event and kind > _EFFECT:
                known = self._identify(kind, serial, event, uid, first + count)
                if known and not known.spared:
                    is_exec = kind == lib.PROBE_EXEC
                    sightings.append(Sighting(frames, known.slot, known.process, is_exec))
            elif thread and kind == _EXIT:
                self._end(serial)
            at += size
        labels = self._names.labels(np.frombuffer(b"".join(pieces), np.uint16))
        ended = self._table.take_ended()
        batch = batch_of_runs(runs, labels, list(contexts), sightings, self._table.streams, ended)
        return batch._replace(effects=effects)

    def vanished(self) -> list[int]:
        """List the threads that no longer exist. After a loss, their last record may be missing."""
        return [serial for serial, thread in self._threads.items() if not _exists(thread.tid)]

    def end(self, serials: list[int] | None) -> Batch:
        """End some threads, or all."""
        for serial in list(self._threads) if serials is None else serials:
            if serial in self._threads:
                self._end(serial)
        return self.batch(memoryview(b""))

    def _end(self, serial: int) -> None:
        thread = self._threads.pop(serial)
        self._table.close(thread.slot)
        self.threads_by_target[thread.target] -= 1

    def _effects(self, event: Event, process: Process, moment: float, frame: int) -> list[Effect]:
        code = int.from_bytes(event.texts[_CALL_LIST][-2:], "little")
        actor = process.program, process.unit, process.container, process.user
        found = event.touches(*self._rules[code])
        return self._filter.passed(found, actor, moment, frame, event.error)

    def _identify(
        self, kind: int, serial: int, event: Event, uid: int, calls: int
    ) -> _Thread | None:
        thread = self._threads.get(serial)
        if thread and (kind != lib.PROBE_EXEC or thread.identified_at == calls):
            return None  # both the thread and a sweep sent it
        identity = event.identity()
        parent = self._threads.get(identity.parent_thread)
        process = event.process(uid, is_forked=bool(parent) and kind != lib.PROBE_EXEC)
        before, cgroup = thread or parent, text_of(ffi.string(identity.own_cgroup))
        spared = _spared_calls(process, cgroup, before, kind)
        if not spared and (kind == lib.PROBE_EXEC or not parent):
            process = placed(process, cgroup, before.process if before else None)
        if kind == lib.PROBE_EXEC and before:
            name = event.path(lib.PROBE_FOLDER).rpartition("/")[2]  # the kernel's is cut short
            name = name if name.startswith(process.name) else process.name
            starter = CONTAINER_START if identity.inner_tid == 1 else CONTAINER_ENTRY
            starter = starter if before.spared else before.process.program
            process = process._replace(parent_program=starter, name=name)
        elif parent:
            process = _forked(parent.process, process)
        if thread is None:
            slot = self._table.open("", str(identity.tid))
            thread = self._threads[serial] = _Thread(slot, identity.tid, identity.target, process)
            self.threads_by_target[identity.target] += 1
        thread.process, thread.tid, thread.spared = process, identity.tid, spared
        thread.identified_at = calls if kind == lib.PROBE_EXEC else -1
        return thread


def _spared_calls(process: Process, cgroup: str, before: _Thread | None, kind: int) -> float:
    """Only what came from outside can be the runtime, so no name hides a watched process."""
    if before and kind != lib.PROBE_EXEC:
        return before.spared
    if (before and not before.spared) or not is_runtime(process, cgroup):
        return 0
    return math.inf if MONITOR in cgroup else _MOST_CALLS_OF_A_RUNTIME


def _clock_offset() -> float:
    """A time namespace shifts the agent's boot clock, and not the kernel's."""
    with suppress(OSError, IndexError):
        words = Path("/proc/self/timens_offsets").read_text().split("boottime")[1].split()
        return int(words[0]) + int(words[1]) / 1e9
    return 0.0


def _exists(tid: int) -> bool:
    try:
        os.getpriority(os.PRIO_PROCESS, tid)  # which takes any thread's id, and needs no right
    except ProcessLookupError:
        return False
    return True


def _forked(parent: Process, child: Process) -> Process:
    """A child keeps the name that its program had, even if the file has moved since."""
    if parent.pid == child.pid:
        return parent._replace(user=child.user)
    return parent._replace(
        parent_program=parent.program,
        pid=child.pid,
        parent_pid=child.parent_pid,
        user=child.user,
        unit="" if parent.container else child.unit,
        container=parent.container or child.container,
        ancestors=(Ancestor(parent.pid, parent.name), *parent.ancestors)[: lib.PROBE_ANCESTORS - 1],
    )

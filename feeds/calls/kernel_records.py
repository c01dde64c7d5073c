"""The probe's records to batches. Python runs once for each record of up to 128 calls."""

import os
import re
import struct
import time
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from anrad.feeds._probe import ffi, lib
from anrad.feeds.calls.names import CallNames
from anrad.feeds.calls.runs import Run, batch_of_runs
from anrad.feeds.streams import StreamTable
from anrad.model_format.frames import Batch, Process, Sighting

_HEADER = struct.Struct("HHIQQQ")  # struct probe_header
_CALLS_BYTES: int = ffi.sizeof("struct probe_calls")
_IDENTITY_BYTES: int = ffi.sizeof("struct probe_identity")
_CONTAINER = re.compile(r"(?:.*[-:])?([0-9a-f]{64})(?:\.scope)?")


@dataclass(slots=True)
class _Thread:
    slot: int
    tid: int
    target: int
    process: Process
    identified_at: int = -1
    calls: int = 0  # that have been passed on, or lost


class RecordReader:
    def __init__(self) -> None:
        self._table = StreamTable()
        self._names = CallNames()
        self._threads: dict[int, _Thread] = {}
        self.threads_by_target: Counter[int] = Counter()

    def batch(self, records: memoryview) -> Batch:
        # The kernel's clock does not jump; the offset to the wall clock is taken afresh.
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        runs, pieces, sightings = [], [], []
        contexts: dict[str, int] = {}
        at = frames = 0
        while at < len(records):
            kind, count, uid, serial, nanoseconds, first = _HEADER.unpack_from(records, at)
            if kind > lib.PROBE_EXIT:
                identity = ffi.from_buffer("struct probe_identity *", records[at:])
                if known := self._identify(kind, serial, identity):
                    sightings.append(
                        Sighting(frames, known.slot, known.process, kind == lib.PROBE_EXEC)
                    )
                at += _IDENTITY_BYTES
                continue
            thread = self._threads.get(serial)
            if thread and first + count > thread.calls:
                if uid != thread.process.user:
                    thread.process = thread.process._replace(user=uid)
                    sightings.append(Sighting(frames, thread.slot, thread.process, False))
                skip = max(thread.calls - first, 0)  # a sweep has brought these already
                calls = at + _HEADER.size
                pieces.append(records[calls + 2 * skip : calls + 2 * count])
                context = contexts.setdefault(thread.process.program, len(contexts))
                moment, gap = booted + nanoseconds / 1e9, first > thread.calls
                owner, row = thread.process.pid, first + skip + 1
                runs.append(Run(count - skip, thread.slot, context, owner, row, moment, gap))
                thread.calls = first + count
                frames += count - skip
            if thread and kind == lib.PROBE_EXIT:
                self._end(serial)
            at += _CALLS_BYTES
        labels = self._names.labels(np.frombuffer(b"".join(pieces), np.uint16))
        ended = self._table.take_ended()
        return batch_of_runs(runs, labels, list(contexts), sightings, self._table.streams, ended)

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

    def _identify(self, kind: int, serial: int, identity: Any) -> _Thread | None:
        thread = self._threads.get(serial)
        if thread and (kind != lib.PROBE_EXEC or thread.identified_at == identity.header.first):
            return None  # both the thread and a sweep sent it
        parent = self._threads.get(identity.parent_thread)
        program = _path(identity.path)
        binary = f"{identity.file_size}:{identity.file_time}"
        parent_program = _path(identity.parent_path)
        if kind == lib.PROBE_EXEC and (before := thread or parent):
            parent_program = before.process.program
        elif parent:
            # A child keeps the name that its program had, even if the file has moved since.
            program, binary = parent.process.program, parent.process.binary
            is_thread = parent.process.pid == identity.pid
            parent_program = parent.process.parent_program if is_thread else program
        unit, container = _unit_and_container(ffi.string(identity.cgroup))
        pids = identity.pid, identity.parent_pid
        process = Process(
            program, parent_program, *pids, identity.header.uid, unit, container, binary
        )
        if thread is None:
            slot = self._table.open("", str(identity.tid))
            thread = self._threads[serial] = _Thread(slot, identity.tid, identity.target, process)
            self.threads_by_target[identity.target] += 1
        thread.process, thread.tid = process, identity.tid
        thread.identified_at = identity.header.first if kind == lib.PROBE_EXEC else -1
        return thread


def _exists(tid: int) -> bool:
    try:
        os.getpriority(os.PRIO_PROCESS, tid)  # which takes any thread's id, and needs no right
    except ProcessLookupError:
        return False
    return True


def _path(path: Any) -> str:
    return _joined(ffi.unpack(path.text, path.bytes), path.is_whole) if path.bytes else ""


@lru_cache(1024)
def _joined(parts: bytes, is_whole: bool) -> str:
    names = [part for part in reversed(parts.split(b"\0")) if part]
    return ("/" if is_whole else ".../") + b"/".join(names).decode(errors="backslashreplace")


@lru_cache(256)
def _unit_and_container(cgroup: bytes) -> tuple[str, str]:
    name = cgroup.decode(errors="backslashreplace")
    match = _CONTAINER.fullmatch(name)
    return ("", match[1]) if match else (name, "")

"""The thin layer over the eBPF probe."""

import ctypes
import errno
import os
import re
import select
import time
from contextlib import suppress
from itertools import count, takewhile
from operator import sub
from pathlib import Path

from anrad.feeds._probe import ffi, lib
from anrad.feeds.calls.effect_filter import REPEAT_SECONDS
from anrad.feeds.calls.names import code_of, rules_by_code
from anrad.model_format.errors import AnradError

_EVENT_BYTES: int = ffi.sizeof("struct probe_event")  # at most
_DRAIN_BYTES = _EVENT_BYTES + (1 << 16)  # about 29,000 calls, which keeps a batch's arrays small
CASTS = True, False  # the builds of the probe, fastest first
_OLDEST_KERNELS = {"x86_64": (5, 15), "aarch64": (5, 18)}
_BTF = "/sys/kernel/btf/vmlinux"


class ProbeError(AnradError):
    """The kernel will not run the probe here. The message says how to mend that."""


class Probe:
    """Traces nothing until it is told what to watch."""

    missed_calls = missed_records = 0

    def __init__(self) -> None:
        size, opened = ffi.new("size_t *"), ffi.new("probe **")
        self._copies = copies_needed()
        for has_casts in CASTS:
            code = lib.probe_object(has_casts, size)
            error = lib.probe_open(code, size[0], self._copies, opened)
            if not error:
                break
        _check(error)
        self._probe = opened[0]
        self.globals = lib.probe_globals(self._probe)
        # By edge: a busy ring is never empty, and would be read in ever smaller batches.
        self._wakeups = select.epoll()
        self._wakeups.register(lib.probe_descriptor(self._probe), select.EPOLLIN | select.EPOLLET)
        self._buffer = ffi.new("char[]", _DRAIN_BYTES)
        self._epoch_began = time.monotonic()
        try:
            self.globals.exec_number = code_of("execve")
            self.globals.sigreturn_number = code_of("rt_sigreturn")
            for code, (_, rule) in rules_by_code().items():
                numbers = [*rule.numbers, -1, -1, -1][:3]
                how = getattr(lib, f"PROBE_{rule.how.name}")
                self.globals.rules[code] = how, *rule.place, *rule.source, numbers
            _check(lib.probe_attach(self._probe))
        except AnradError:
            self.close()
            raise
        self._misses, self._doubts = self._read_misses(), 0
        release_free_memory()  # libbpf has just parsed all the kernel's types

    def close(self) -> None:
        self._wakeups.close()
        lib.probe_close(self._probe)

    def fileno(self) -> int:
        return self._wakeups.fileno()

    def watch_process(self, pid: int, target: int, *, dormant: bool = False) -> None:
        """Watch a process's threads and future children; if `dormant`, only after an exec."""
        thread = ffi.new("struct probe_thread *", {"target": target, "dormant": dormant})
        result = lib.probe_watch_process(self._probe, pid, thread)
        if -result in (errno.ENOENT, errno.ESRCH, errno.EINVAL):  # gone, or only a thread
            raise ProcessLookupError
        _check(result)

    def watch_cgroup(self, inode: int, target: int, patterns: int, name: str) -> None:
        text = os.fsencode(name)[: lib.PROBE_NAME - 1]
        cgroup = ffi.new("struct probe_cgroup *", (target, patterns, text))
        _check(lib.probe_watch_cgroup(self._probe, inode, cgroup))

    def sweep(self) -> None:
        """Have the kernel send the calls that threads are still holding."""
        if time.monotonic() - self._epoch_began >= REPEAT_SECONDS:
            self._epoch_began = time.monotonic()
            self.globals.epoch += 1
            self.count_misses()
        if self.globals.active:
            self.globals.active = 0
            _check(lib.probe_sweep(self._probe))

    def count_misses(self) -> None:
        """Count as lost, at most, what every copy of a program has skipped since the last look."""
        misses, doubts = self._read_misses(), self.globals.doubts
        *others, calls = (
            min(map(sub, now, before)) for now, before in zip(misses, self._misses, strict=True)
        )
        # Each copy is often skipped while another runs.
        if self._copies == 1 or doubts != self._doubts:
            self.missed_calls += calls
            self.missed_records += sum(others)
        self._misses, self._doubts = misses, doubts

    def _read_misses(self) -> list[list[int]]:
        def skipped(copy: int, program: int) -> int:
            with suppress(OSError, IndexError):
                if descriptor := lib.probe_program(self._probe, copy, program):
                    facts = Path(f"/proc/self/fdinfo/{descriptor}").read_text()
                    return int(facts.split("recursion_misses:")[1].split()[0])
            return 0

        programs = takewhile(lambda n: lib.probe_program(self._probe, 0, n) >= 0, count())
        return [[skipped(copy, n) for copy in range(self._copies)] for n in programs]

    def drain(self) -> tuple[memoryview, bool]:
        """Give records, valid until the next call, and whether more may be waiting."""
        self._wakeups.poll(0)
        size = _check(lib.probe_drain(self._probe, self._buffer, _DRAIN_BYTES))
        is_full = _DRAIN_BYTES - size < _EVENT_BYTES
        return memoryview(ffi.buffer(self._buffer, size)), is_full


def _release() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def copies_needed() -> int:
    """See copies.h."""
    is_preemptible = "PREEMPT" in os.uname().version and _release() >= (7, 2)
    with suppress(OSError):
        is_preemptible &= not re.search(
            "preempt=(none|voluntary)", Path("/proc/cmdline").read_text()
        )
    return int(lib.PROBE_COPIES) if is_preemptible else 1


def release_free_memory() -> None:
    """glibc keeps freed memory in the middle of its heap until it is asked. Others have no call."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _check(result: int) -> int:
    if result >= 0:
        return result
    if result == -errno.ELIBACC:
        raise ProbeError("libbpf.so.1 is missing; install the package libbpf1 or libbpf")
    if result == -errno.EPERM:
        raise ProbeError("BPF is not permitted; run as root, or with CAP_BPF and CAP_PERFMON")
    if _release() < (oldest := _OLDEST_KERNELS.get(os.uname().machine, (0, 0))):
        raise ProbeError(
            f"tracing needs Linux {oldest[0]}.{oldest[1]} or later, not {os.uname().release}"
        )
    if not os.path.exists(_BTF):
        raise ProbeError(f"{_BTF} is missing; use a kernel built with CONFIG_DEBUG_INFO_BTF")
    said = " ".join(ffi.string(lib.probe_message()).decode(errors="replace").split())
    raise ProbeError(f"the kernel refused the probe: {said or os.strerror(-result)}")

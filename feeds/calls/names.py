"""The probe's call numbers to names, so that models do not depend on an architecture."""

import os
from importlib import import_module

import numpy as np

from anrad.feeds._probe import lib
from anrad.feeds.calls.effect_rules import RULES, URING_RULES, CallRule
from anrad.model_format.arrays import U16
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Labels

# Each machine's own table, and that of the 32-bit programs that it runs.
_TABLES = {"x86_64": ("x86_64", "i386"), "aarch64": ("arm64", "arm")}

# io_uring's operations by number, each under the name of the call that does the same.
_OPERATIONS = (
    *("", "readv", "writev", "fsync", "read", "write", "poll", "poll", "sync_file_range"),
    *("sendmsg", "recvmsg", "nanosleep", "nanosleep", "accept4", "", "nanosleep", "connect"),
    *("fallocate", "openat", "close", "", "statx", "read", "write", "fadvise64", "madvise"),
    *("sendto", "recvfrom", "openat2", "epoll_ctl", "splice", "", "", "tee", "shutdown"),
    *("renameat", "unlinkat", "mkdirat", "symlinkat", "linkat", "", "fsetxattr", "setxattr"),
    *("fgetxattr", "getxattr", "socket", "ioctl", "sendto", "sendmsg", "read", "waitid", "futex"),
    *("futex", "futex_waitv", "", "ftruncate", "bind", "listen", "recvfrom", "epoll_wait"),
    *("readv", "writev", "pipe2"),
)


def _numbers(compat: bool) -> dict[str, int]:
    machine = os.uname().machine
    if machine not in _TABLES:
        raise AnradError(f"tracing works on {' and '.join(_TABLES)}, and this is {machine}")
    table = _TABLES[machine][compat]
    return dict(getattr(import_module(f"system_calls.tables.{table}"), f"syscalls_{table}"))


def code_of(call: str) -> int:
    return _numbers(compat=False)[call]


def names_by_code() -> dict[int, str]:
    names = {
        number + compat * lib.PROBE_COMPAT: name
        for compat in (False, True)
        for name, number in _numbers(compat).items()
        if number < lib.PROBE_NUMBERS
    }
    return names | {code: name for code, name in enumerate(_OPERATIONS, lib.PROBE_URING) if name}


def rules_by_code() -> dict[int, tuple[str, CallRule]]:
    return {
        code: (name, (RULES if code < lib.PROBE_URING else URING_RULES)[name])
        for code, name in names_by_code().items()
        if name in RULES
    }


class CallNames:
    """Numbers the names as they turn up, so that a batch's list of names stays short."""

    def __init__(self) -> None:
        self._codes = np.full(lib.PROBE_CODES, -1, np.int32)
        self._names: list[str] = []

    def labels(self, calls: U16) -> Labels:
        codes = self._codes.take(calls)
        if codes.min(initial=0) < 0:
            known = names_by_code()
            for call in np.flatnonzero(np.bincount(calls[codes < 0])).tolist():
                prefix = "syscall" if call < lib.PROBE_URING else "io_uring"  # as strace has it
                name = known.get(call, f"{prefix}_{call % lib.PROBE_NUMBERS:#x}")
                if name not in self._names:
                    self._names.append(name)
                self._codes[call] = self._names.index(name)
            codes = self._codes.take(calls)
        return Labels(codes, self._names)

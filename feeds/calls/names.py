"""The probe's call numbers to names, so that models do not depend on an architecture."""

import os
from importlib import import_module

import numpy as np

from anrad.feeds._probe import lib
from anrad.model_format.arrays import U16
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Labels

# Each machine's own table, and that of the 32-bit programs that it runs.
_TABLES = {"x86_64": ("x86_64", "i386"), "aarch64": ("arm64", "arm")}


def _numbers(compat: bool) -> dict[str, int]:
    machine = os.uname().machine
    if machine not in _TABLES:
        raise AnradError(f"tracing works on {' and '.join(_TABLES)}, and this is {machine}")
    table = _TABLES[machine][compat]
    return dict(getattr(import_module(f"system_calls.tables.{table}"), f"syscalls_{table}"))


def exec_number() -> int:
    return _numbers(compat=False)["execve"]


class CallNames:
    """Numbers the names as they turn up, so that a batch's list of names stays short."""

    def __init__(self) -> None:
        self._codes = np.full(lib.PROBE_COMPAT + lib.PROBE_NUMBERS, -1, np.int32)
        self._names: list[str] = []

    def labels(self, calls: U16) -> Labels:
        codes = self._codes.take(calls)
        if codes.min(initial=0) < 0:
            tables = [{n: name for name, n in _numbers(compat).items()} for compat in (False, True)]
            for call in np.flatnonzero(np.bincount(calls[codes < 0])).tolist():
                compat, number = divmod(call, lib.PROBE_COMPAT)
                name = tables[compat].get(number, f"syscall_{number:#x}")  # as strace has it
                if name not in self._names:
                    self._names.append(name)
                self._codes[call] = self._names.index(name)
            codes = self._codes.take(calls)
        return Labels(codes, self._names)

"""The alert log on disk: private, appended to in whole lines, and rotated by size."""

import fcntl
import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from anrad.model_format.errors import AnradError

_TAIL_BYTES = 1 << 18


def parsed(line: bytes) -> dict[str, Any] | None:
    """Give None for a line that is torn or not ours."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        record: dict[str, Any] = json.loads(line)
        is_ours = record["event"]["module"] == "anrad" and type(record["event"]["sequence"]) is int
        if is_ours and line.endswith(b"\n"):
            return record
    return None


def sequence_of(line: bytes) -> int:
    record = parsed(line)
    return record["event"]["sequence"] if record else 0


def is_muted(line: bytes) -> bool:
    return bool((record := parsed(line)) and record.get("anrad", {}).get("muted"))


def headline(record: dict[str, Any]) -> str:
    return f"#{record['event']['sequence']} {record['@timestamp'][:19]}Z {record['message']}"


def log_files(path: str) -> list[str]:
    """List the log and its rotated parts, newest first."""
    files = [path] if os.path.isfile(path) else []
    for number in range(1, 1001):
        if not os.path.isfile(f"{path}.{number}"):
            break
        files.append(f"{path}.{number}")
    return files


def latest_records(path: str) -> Iterator[dict[str, Any]]:
    """Yield the records at the end of each part, newest first."""
    for name in log_files(path):
        with open(name, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
            yield from filter(None, map(parsed, reversed(file.readlines())))


def lines_after(path: str, sequence: int) -> Iterator[bytes]:
    """Yield the lines with a higher sequence number, oldest first, through a rotation meanwhile."""
    files = []
    try:
        for name in log_files(path):
            files.append(open(name, "rb"))  # noqa: SIM115
            if 0 < sequence_of(files[-1].readline()) <= sequence + 1:
                break
        for file in reversed(files):
            file.seek(0)
            yield from (line for line in file if sequence_of(line) > sequence)
    finally:
        for file in files:
            file.close()


class AlertLog:
    def __init__(self, path: str, most_bytes: int, files: int) -> None:
        self.path, self._most_bytes, self._files = path, most_bytes, files
        self._descriptor = self._open()
        if os.pread(self._descriptor, 1, 0) not in (b"", b"{", b"\0", b"\n"):
            os.close(self._descriptor)
            raise AnradError(f"{path}: this is not an alert log; write alerts somewhere else")
        self._is_synced = True

    def append(self, line: bytes) -> None:
        """Write the whole line or, raising OSError, none of it."""
        opened = os.fstat(self._descriptor)
        if not _is_at(self.path, opened):  # someone else has rotated or removed it
            opened = self._reopen()
        if opened.st_size and opened.st_size + len(line) > self._most_bytes:
            self._rotate()
            opened = self._reopen()
        if opened.st_size and os.pread(self._descriptor, 1, opened.st_size - 1) != b"\n":
            line = b"\n" + line  # a crash tore the last line
        try:
            while line:
                line = line[os.write(self._descriptor, line) :]
        except OSError:
            os.ftruncate(self._descriptor, opened.st_size)
            raise
        self._is_synced = False

    def sync(self) -> None:
        if not self._is_synced:
            self._is_synced = True
            os.fdatasync(self._descriptor)

    def close(self) -> None:
        with suppress(OSError):
            self.sync()
        os.close(self._descriptor)

    def _open(self) -> int:
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            os.close(descriptor)
            raise OSError(error.errno, "another agent is writing this log", self.path) from None
        opened = os.fstat(descriptor)
        if not opened.st_size and opened.st_mode & stat.S_IRWXO:
            with suppress(PermissionError):
                os.fchmod(descriptor, 0o600)
        return descriptor

    def _reopen(self) -> os.stat_result:
        descriptor = self._open()
        self.close()
        self._descriptor = descriptor
        return os.fstat(descriptor)

    def _rotate(self) -> None:
        names = [self.path, *(f"{self.path}.{number}" for number in range(1, self._files))]
        for newer, older in zip(names[-2::-1], names[:0:-1], strict=True):
            with suppress(FileNotFoundError):
                os.replace(newer, older)


def _is_at(path: str, opened: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(path), opened)
    except FileNotFoundError:
        return False

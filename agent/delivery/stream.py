"""Standard output, a pipe or a device in place of the log."""

import errno
import os
import select
import sys

from anrad.model_format.errors import is_writable


class Stream:
    """Unless it `may_wait`, a reader that has stalled is like a full disk, and holds nothing up."""

    def __init__(self, path: str, may_wait: bool) -> None:
        self._file = open(path, "ab") if path else sys.stdout.buffer  # noqa: SIM115
        self._may_wait, self._rest = may_wait, b""

    def append(self, line: bytes) -> None:
        if self._may_wait:
            self._file.write(line)
            self._file.flush()
            return
        self.sync()
        self._rest = line
        self._write(patience=0.1)

    def sync(self) -> None:
        self._write(patience=0.0)
        if self._rest:
            raise BlockingIOError(errno.EAGAIN, "its reader has stalled")

    def close(self) -> None:
        pass

    def _write(self, patience: float) -> None:
        # Not O_NONBLOCK, which a traced command that shares the descriptor would get too.
        while self._rest and is_writable(self._file, patience):
            self._rest = self._rest[os.write(self._file.fileno(), self._rest[: select.PIPE_BUF]) :]

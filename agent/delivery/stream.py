"""Standard output, a pipe or a device in place of the log."""

import errno
import sys

from anrad.model_format.errors import write_what_fits

_PATIENCE_SECONDS = 0.02


class Stream:
    """Unless it `may_wait`, a reader that has stalled is like a full disk, and holds nothing up."""

    def __init__(self, path: str, may_wait: bool) -> None:
        self._file = open(path, "ab") if path else sys.stdout.buffer  # noqa: SIM115
        self._is_own = bool(path)
        self._may_wait, self._line, self._rest = may_wait, b"", b""

    def append(self, line: bytes) -> None:
        """A line that was cut short goes on when it is given again."""
        if self._may_wait:
            self._file.write(line)
            self._file.flush()
            return
        if line != self._line:
            is_torn = self._rest not in (b"", self._line)
            self._line, self._rest = line, b"\n" * is_torn + line
        self._rest = write_what_fits(self._file, self._rest, _PATIENCE_SECONDS)
        if self._rest:
            raise BlockingIOError(errno.EAGAIN, "its reader has stalled")

    def sync(self) -> None:
        pass

    def close(self) -> None:
        if self._is_own:
            self._file.close()

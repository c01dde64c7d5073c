"""The last sequence number, in a file of fixed size that a full disk or a moved log spares."""

import os
import re
from contextlib import suppress

_LINE = re.compile(rb"(\d{20}) (open|shut)\n")


class SequenceFile:
    def __init__(self, path: str) -> None:
        self._descriptor = -1
        self.last, self.was_closed = 0, False
        with suppress(OSError):  # the log's own numbers then have to do
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            if match := _LINE.fullmatch(os.pread(self._descriptor, 64, 0)):
                self.last, self.was_closed = int(match[1]), match[2] == b"shut"

    def keep(self, sequence: int, state: bytes = b"open") -> None:
        with suppress(OSError):
            os.pwrite(self._descriptor, b"%020d %b\n" % (sequence, state), 0)

    def close(self, sequence: int) -> None:
        self.keep(sequence, b"shut")
        with suppress(OSError):
            os.close(self._descriptor)

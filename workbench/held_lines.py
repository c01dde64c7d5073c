"""Holds back the lines of frames while one of them may yet raise an alert.

A process is judged when it ends, and the input may tell of that long after its last call.
"""

import tempfile
from collections.abc import Iterable
from typing import TextIO


class HeldLines:
    def __init__(self, output: TextIO) -> None:
        self._output = output
        self._file = tempfile.SpooledTemporaryFile(1 << 24)  # noqa: SIM115
        self._blocks: list[tuple[int, int]] = []  # bytes and lines
        self._lines = 0
        self._marked: list[int] = []

    def mark(self, lines: Iterable[int]) -> None:
        """End these held lines in 1. They count back from the last, which is -1."""
        self._marked += (self._lines + line for line in lines)

    def add(self, text: str, lines: int, hold: bool) -> None:
        if hold:
            self._blocks.append((self._file.write(text.encode()), lines))
            self._lines += lines
        else:
            self._release()
            self._output.write(text)

    def close(self) -> None:
        with self._file:
            self._release()

    def _release(self) -> None:
        blocks, marked, first = self._blocks, sorted(self._marked, reverse=True), 0
        self._blocks, self._marked, self._lines = [], [], 0
        self._file.seek(0)
        for size, count in blocks:
            text = self._file.read(size).decode()
            if marked and marked[-1] < first + count:
                lines = text.split("\n")
                while marked and marked[-1] < first + count:
                    line = marked.pop() - first
                    lines[line] = lines[line][:-1] + "1"
                text = "\n".join(lines)
            self._output.write(text)
            first += count
        self._file.seek(0)

"""Progress on standard error: one line that is rewritten on a terminal, a few lines in a log."""

import sys
import time

from anrad.model_format.errors import tell

_CLEAR_LINE = "\r\x1b[K"


class Progress:
    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._interval = 0.1 if self._on_terminal else 5.0
        self._due = 0.0
        self._stages: set[str] = set()

    def step(self, message: str) -> None:
        """Show a message if it is the first of its stage, or if it is time for another."""
        stage = message.partition(":")[0]
        if stage in self._stages and time.monotonic() < self._due:
            return
        self._stages.add(stage)
        self._due = time.monotonic() + self._interval
        if self._on_terminal:
            print(_CLEAR_LINE + message, end="", file=sys.stderr, flush=True)
        else:
            tell(message)

    def clear(self) -> None:
        if self._on_terminal:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def say(self, message: str) -> None:
        self.clear()
        tell(message)

"""Numbers a feed's open streams, reusing the numbers so that memory follows the open ones."""

import time
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from anrad.model_format.arrays import I32
from anrad.model_format.errors import InputError
from anrad.model_format.frames import MAX_STREAMS, Stream

_ACTIVE_SECONDS = 600.0


class StreamTable:
    def __init__(self) -> None:
        self.streams: list[Stream] = []
        self._free: list[int] = []
        self._ended: list[int] = []

    def open(self, file: str, name: str) -> int:
        if self._free:
            slot = self._free.pop()
            self.streams[slot] = Stream(file, name)
            return slot
        if len(self.streams) == MAX_STREAMS:
            raise InputError(f"{file}: more than {MAX_STREAMS:,} streams at once; split the input")
        self.streams.append(Stream(file, name))
        return len(self.streams) - 1

    def close(self, slot: int) -> None:
        self._ended.append(slot)

    def take_ended(self) -> list[int]:
        """Hand the closed streams to the batch being made. Their numbers are free after it."""
        ended, self._ended = self._ended, []
        self._free += reversed(ended)
        return ended


class NamedStreams:
    """The streams of one file that names them on each row and never says that one has ended."""

    def __init__(self, table: StreamTable, file: str) -> None:
        self._table, self._file = table, file
        self._slots: dict[str, int] = {}
        self._seen = np.zeros(0)  # each slot's monotonic time; infinite if it is not ours
        self._now = 0.0
        self.opened: list[int] = []  # by the last call of `slots`

    def slots(self, names: Sequence[str]) -> I32:
        slots = np.fromiter(map(self._slots.get, names, repeat(-1)), np.int32, len(names))
        new = [names[index] for index in np.flatnonzero(slots < 0).tolist()]
        opened = {name: self._table.open(self._file, name) for name in dict.fromkeys(new)}
        self._slots |= opened
        self.opened, slots[slots < 0] = list(opened.values()), [opened[name] for name in new]
        if (missing := len(self._table.streams) - len(self._seen)) > 0:
            self._seen = np.append(self._seen, np.full(missing + len(self._seen), np.inf))
        self._seen[slots] = self._now = time.monotonic()
        return slots

    def shrink(self, most: int) -> list[str]:
        """End the longest silent streams, but none of the latest call. Name those still active."""
        excess = len(self._slots) - most
        oldest = self._seen.argpartition(excess - 1)[:excess].tolist() if excess > 0 else []
        active = []
        for slot in (stream for stream in oldest if self._seen[stream] < self._now):
            name = self._table.streams[slot].name
            active += [name] * bool(self._seen[slot] > self._now - _ACTIVE_SECONDS)
            self._table.close(self._slots.pop(name))
            self._seen[slot] = np.inf
        return active

    def close(self) -> None:
        for slot in self._slots.values():
            self._table.close(slot)

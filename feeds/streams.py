"""Numbers a feed's open streams, reusing the numbers so that memory follows the open ones."""

from anrad.model_format.errors import InputError
from anrad.model_format.frames import MAX_STREAMS, Stream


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

    def slot(self, name: str) -> int:
        if name not in self._slots:
            self._slots[name] = self._table.open(self._file, name)
        return self._slots[name]

    def close(self) -> None:
        for slot in self._slots.values():
            self._table.close(slot)

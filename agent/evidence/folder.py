"""A private folder of recordings, whose oldest go when it outgrows its size."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from anrad.feeds.recordings.writer import RecordingWriter

_BLOCK_BYTES = 4096
_NO_LIMIT = 1 << 62


def recordings_in(folder: str) -> list[Path]:
    """List the recordings, whose names are numbers, oldest first."""
    if not os.path.isdir(folder):
        return []
    named = (Path(folder, name) for name in os.listdir(folder) if name.endswith(".rec"))
    numbered = [path for path in named if all(map(str.isdecimal, path.stem.split(".")))]
    return sorted(numbered, key=lambda path: list(map(int, path.stem.split("."))))


class RecordingFolder:
    def __init__(self, folder: str, size: int) -> None:
        self._folder, self._size = folder, size
        self._open: dict[RecordingWriter, Path] = {}
        self._closed: deque[tuple[Path, int]] = deque()
        self._used = 0
        for path in recordings_in(folder):
            self._note(path)

    def start(self, name: str) -> RecordingWriter:
        os.makedirs(self._folder, 0o700, exist_ok=True)
        path = Path(self._folder, f"{name}.rec")
        if path.exists():  # the log has been removed, and its ids have started again
            self._closed = deque(entry for entry in self._closed if entry[0] != path)
            self._used = sum(size for _, size in self._closed)
            path.unlink()
        writer = RecordingWriter(str(path), _NO_LIMIT, in_haste=True)
        self._open[writer] = path
        return writer

    def finish(self, writer: RecordingWriter) -> None:
        try:
            writer.close()
        finally:
            self._note(self._open.pop(writer))
            while self._used > self._size and len(self._closed) > 1:
                path, size = self._closed.popleft()
                self._used -= size
                path.unlink(missing_ok=True)

    def _note(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            self._closed.append((path, max(path.stat().st_size, _BLOCK_BYTES)))
            self._used += self._closed[-1][1]

"""The rolling recording: every frame that the agent scores, in files that each stand alone."""

import time

from anrad.agent.evidence.folder import RecordingFolder, recordings_in
from anrad.feeds.recordings.writer import RecordingWriter
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Batch, Sighting

_FILES = 16
_FLUSH_SECONDS = 2.0
_RETRY_SECONDS = 60.0


def recent_folder(log: str) -> str:
    return f"{log}.recent"


class Recent:
    def __init__(self, log: str, size: int) -> None:
        self._file_size = size // _FILES
        self._files = RecordingFolder(recent_folder(log), size - self._file_size)
        earlier = recordings_in(recent_folder(log))
        self._number = int(earlier[-1].name.partition(".")[0]) if earlier else 0
        self._writer: RecordingWriter | None = None
        self._processes: dict[int, Sighting] = {}  # of the open streams, to tell each new file
        self._flush_due = self._retry_due = 0.0

    def take(self, batch: Batch) -> None:
        known = [] if self._writer else list(self._processes.values())
        for sighting in batch.sightings:
            self._processes[sighting.stream] = sighting._replace(frame=0, is_exec=False)
        for slot in batch.ended if self._processes else ():
            self._processes.pop(slot, None)
        if time.monotonic() >= self._retry_due:
            self._write(batch._replace(sightings=[*known, *batch.sightings]))

    def tick(self) -> None:
        if self._writer and time.monotonic() >= self._flush_due:
            self._flush_due = time.monotonic() + _FLUSH_SECONDS
            self._write(None)

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            self._files.finish(writer)

    def _write(self, batch: Batch | None) -> None:
        try:
            if not self._writer:
                self._number += 1
                self._writer = self._files.start(f"{self._number:08}")
            self._writer.flush() if batch is None else self._writer.add(batch)
        except (AnradError, OSError):
            self._retry_due = time.monotonic() + _RETRY_SECONDS
            self.close()  # a chunk is missing, so the file cannot go on
            raise
        if self._writer.size >= self._file_size:
            self.close()

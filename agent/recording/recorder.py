"""Writes what a live feed sees into a recording."""

import time
from abc import ABC, abstractmethod
from typing import Any

from anrad.agent.config import Config
from anrad.feeds.live.targets import LiveFeed
from anrad.feeds.recordings.writer import RecordingWriter
from anrad.model_format.errors import AnradError, tell

_FLUSH_SECONDS = 2.0  # the most that a crash can lose


class Recorder[Piece](ABC):
    noun: str  # of one frame

    def __init__(self, config: Config) -> None:
        self._path = config.recording
        self._writer = RecordingWriter(config.recording, config.recording_size)
        self._frames, self._flushed = 0, time.monotonic()

    def start(self, feed: LiveFeed[Any]) -> None:
        self._feed = feed
        tell(f"recording {', '.join(feed.matching())} into {self._path}, with {feed.name}")

    @abstractmethod
    def take(self, piece: Piece, /) -> None: ...

    def tick(self) -> bool:
        if time.monotonic() - self._flushed >= _FLUSH_SECONDS:
            self._flushed = time.monotonic()
            self._writer.flush()
            self._feed.matching()  # which also looks for cgroups again
        return not self._writer.is_full

    def reload(self) -> None:  # noqa: B027
        """A recorder has nothing to reload, and goes on when its terminal hangs up."""

    def stop(self) -> None:
        self._writer.close()
        tell(f"recorded {self.status()}")
        if self._writer.is_full:
            tell(f"{self._path} has reached its size limit, so recording has stopped")
        elif not self._frames:
            raise AnradError(f"no {self.noun} was recorded; check that the target has work to do")

    def status(self) -> str:
        lost = self._feed.losses().calls + self._feed.losses().effects
        notes = f"{self._writer.size / 1e6:.2f} MB" + (f", {lost:,} lost" if lost else "")
        return f"{self._frames:,} {self.noun}s ({notes})"

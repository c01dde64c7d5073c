"""anrad-agent record on a live feed of rows."""

import time

from anrad.agent.config import Config
from anrad.agent.feed_health import FeedHealth
from anrad.agent.recorder import FLUSH_SECONDS
from anrad.feeds.recorded_sheets import recorded
from anrad.feeds.recording_writer import RecordingWriter
from anrad.feeds.sheet import Sheet
from anrad.feeds.sheet_feed import SheetFeed
from anrad.model_format.errors import AnradError, tell


class FeedRecorder:
    def __init__(self, config: Config, feed: SheetFeed) -> None:
        self._path, self._feed = config.recording, feed
        self._writer = RecordingWriter(config.recording, config.recording_size)
        self._health = FeedHealth(feed, config.silence, lambda record: tell(record["message"]))
        self._rows = 0
        self._flushed = time.monotonic()

    def start(self, _feed: object) -> None:
        tell(f"recording {self._feed.label} into {self._path}")

    def take(self, sheet: Sheet) -> None:
        self._rows += len(sheet.rows)
        self._health.hear()
        self._writer.add_sheet(recorded(sheet))

    def tick(self) -> bool:
        if time.monotonic() - self._flushed >= FLUSH_SECONDS:
            self._flushed = time.monotonic()
            self._writer.flush()
        self._health.check()
        return not self._writer.is_full

    def reload(self) -> None:
        """A recorder has nothing to reload, and goes on when its terminal hangs up."""

    def stop(self) -> None:
        self._writer.close()
        self._health.check(is_last=True)
        tell(f"recorded {self.status()}")
        if self._writer.is_full:
            tell(f"{self._path} has reached its size limit, so recording has stopped")
        elif not self._rows:
            raise AnradError("no row was recorded; check that the feed has something to give")

    def status(self) -> str:
        lost = self._feed.losses().calls
        notes = f"{self._writer.size / 1e6:.2f} MB" + (f", {lost:,} rows lost" if lost else "")
        return f"{self._rows:,} rows ({notes})"

"""anrad-agent record: writes what a live feed sees, and says how much of it is still new."""

import time

from anrad.agent.aliases import Aliases
from anrad.agent.config import Config
from anrad.agent.novelty import Novelty
from anrad.agent.thinning import Thinner
from anrad.feeds.recording_writer import RecordingWriter
from anrad.feeds.targets import LiveFeed
from anrad.model_format.errors import AnradError, tell
from anrad.model_format.frames import Batch

FLUSH_SECONDS = 2.0  # the most that a crash can lose
_FIRST_REPORT_SECONDS = 5.0
_LONGEST_REPORT_SECONDS = 3600.0


class Recorder:
    def __init__(self, config: Config) -> None:
        path, limit = config.recording, config.recording_size
        self._path, self._aliases = path, Aliases(config.aliases)
        self._writer = RecordingWriter(path, limit)
        self._novelty = Novelty()
        self._thinner = Thinner(self._novelty, limit, self._writer.size)
        self._calls = self._patterns_reported = 0
        self._started = self._flushed = self._reported = self._last_new = time.monotonic()
        self._report_after = _FIRST_REPORT_SECONDS

    def start(self, feed: LiveFeed[Batch]) -> None:
        self._feed = feed
        tell(f"recording {', '.join(feed.matching())} into {self._path}, with {feed.name}")
        self._mention_missing_targets()

    def take(self, batch: Batch) -> None:
        batch = self._aliases.apply(batch)
        self._calls += len(batch.stream)
        known = self._novelty.patterns
        batch = self._thinner.thin(batch, self._novelty.judge(batch))
        if self._novelty.patterns > known:
            self._last_new = time.monotonic()
        self._writer.add(batch)
        self._thinner.note_size(self._writer.size)

    def tick(self) -> bool:
        now = time.monotonic()
        if now - self._flushed >= FLUSH_SECONDS:
            self._flushed = now
            self._writer.flush()
            self._feed.matching()  # which also looks for cgroups again
        if now - self._reported >= self._report_after:
            new = self._novelty.patterns - self._patterns_reported
            tell(f"{self.status()}; {new:,} new in the last {_span(now - self._reported)}")
            self._mention_missing_targets()
            self._reported, self._patterns_reported = now, self._novelty.patterns
            self._report_after = min(1.5 * self._report_after, _LONGEST_REPORT_SECONDS)
        return not self._writer.is_full

    def reload(self) -> None:
        """A recorder has nothing to reload, and goes on when its terminal hangs up."""

    def stop(self) -> None:
        self._writer.close()
        tell(f"recorded {self.status()}")
        if self._writer.is_full:
            tell(f"{self._path} has reached its size limit, so recording has stopped")
        elif not self._calls:
            raise AnradError("no call was recorded; check that the target runs and has work to do")

    def status(self) -> str:
        now, lost = time.monotonic(), self._feed.losses().calls
        notes = [f"{self._writer.size / 1e6:.2f} MB"]
        notes += ["common work thinned out"] * self._thinner.is_thinning
        notes += [f"{lost:,} calls lost"] * bool(lost)
        return (
            f"{self._calls:,} calls in {_span(now - self._started)} ({', '.join(notes)}); "
            f"{self._novelty.patterns:,} patterns, the latest {_span(now - self._last_new)} ago"
        )

    def _mention_missing_targets(self) -> None:
        for label, matches in self._feed.matching().items():
            if not matches:
                tell(f"warning: {label} matches no process; waiting for it")


def _span(seconds: float) -> str:
    for unit, size in ("d", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"

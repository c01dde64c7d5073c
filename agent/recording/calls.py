"""Records system calls, and says how much of what it sees is still new."""

import time

from anrad.agent.aliases import Aliases
from anrad.agent.config import Config
from anrad.agent.recording.novelty import Novelty
from anrad.agent.recording.recorder import Recorder
from anrad.agent.recording.thinning import Thinner
from anrad.feeds.live.targets import LiveFeed
from anrad.model_format.backoff import Backoff
from anrad.model_format.errors import tell
from anrad.model_format.frames import Batch

_FIRST_REPORT_SECONDS, _LONGEST_REPORT_SECONDS = 5.0, 3600.0


class CallRecorder(Recorder[Batch]):
    noun = "call"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._aliases, self._novelty = Aliases(config.aliases), Novelty()
        self._thinner = Thinner(self._novelty, config.recording_size, self._writer.size)
        self._started = self._last_new = time.monotonic()
        self._backoff = Backoff(_FIRST_REPORT_SECONDS, _LONGEST_REPORT_SECONDS)
        self._pause, self._patterns_reported = self._backoff.lengthen(self._started), 0

    def start(self, feed: LiveFeed[Batch]) -> None:
        super().start(feed)
        self._mention_missing_targets()

    def take(self, batch: Batch) -> None:
        batch = self._aliases.apply(batch)
        self._frames += len(batch.stream)
        known = self._novelty.patterns
        batch = self._thinner.thin(batch, self._novelty.judge(batch))
        if self._novelty.patterns > known:
            self._last_new = time.monotonic()
        self._writer.add(batch)
        self._thinner.note_size(self._writer.size)

    def tick(self) -> bool:
        if self._backoff.is_due(now := time.monotonic()):
            new = self._novelty.patterns - self._patterns_reported
            tell(f"{self.status()}; {new:,} new in the last {_span(self._pause)}")
            self._mention_missing_targets()
            self._pause, self._patterns_reported = (
                self._backoff.lengthen(now),
                self._novelty.patterns,
            )
        return super().tick()

    def status(self) -> str:
        now, thinned = time.monotonic(), ", common work thinned out" * self._thinner.is_thinning
        return (
            f"{super().status()} in {_span(now - self._started)}{thinned}; "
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

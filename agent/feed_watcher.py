"""anrad-agent run on a live feed of rows."""

import time
from collections.abc import Iterable

from anrad.agent.config import Config
from anrad.agent.service.feed_health import SILENCE_SECONDS, FeedHealth
from anrad.agent.service.health import Health
from anrad.agent.watcher import Watcher
from anrad.feeds.framing import Framer
from anrad.feeds.live.row_feed import RowFeed
from anrad.feeds.row_group import RowGroup
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch
from anrad.runtime_c.scorer import Scorer

_HELD_SECONDS = 1.0  # the longest that a frame waits for more of its packets
_INTERVALS_OF_SILENCE = 5


class FeedWatcher(Watcher[RowGroup]):
    frames_are = "frames"

    def __init__(self, config: Config, feed: RowFeed) -> None:
        super().__init__(config)
        self._rows = feed
        self._feed_health = FeedHealth(feed, config.silence, self._journal.say)
        self._arrived, self._origin = 0.0, ""
        feed.job.most_streams = config.max_streams
        self._follow_model()

    def take(self, row_group: RowGroup) -> None:
        self._arrived, self._origin = time.monotonic(), row_group.origin
        try:
            self._score(self._framer.add(row_group))
        except InputError as error:
            if self._rows.is_finite:
                raise
            self._rows.fail(self._rows.label, str(error))

    def tick(self) -> bool:
        if time.monotonic() - self._arrived > _HELD_SECONDS:
            self._score(self._framer.flush())
        self._feed_health.check()
        return super().tick()

    def stop(self) -> None:
        self._score(self._framer.end())
        self._feed_health.check(is_last=True)
        super().stop()

    def _score(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            if len(batch.stream):
                self._feed_health.hear(self._origin)
            self._alerting.take(batch)

    def _swap(self, scorer: Scorer, digest: str) -> None:
        self._score(self._framer.end())
        super()._swap(scorer, digest)
        self._follow_model()

    def _follow_model(self) -> None:
        model = self._alerting.model
        self._rows.job.follow(model)
        self._framer = Framer(self._rows.job)
        if (fleet := model.reading.fleet) and not self._config.silence:
            self._feed_health.silence = max(_INTERVALS_OF_SILENCE * fleet.interval, SILENCE_SECONDS)

    def _look_at_targets(self) -> None:
        self._targets = dict(self._feed_health.is_up)

    def _health(self) -> Health:
        totals = dict(self._rows.job.troubles.totals)
        return super()._health()._replace(troubles={cause.name: n for cause, n in totals.items()})

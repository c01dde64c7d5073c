"""Notices about a live feed of rows: its troubles, and its silence."""

import time
from collections.abc import Callable

from anrad.agent.delivery.records import Record, notice, trouble_record
from anrad.feeds.live.row_feed import RowFeed
from anrad.feeds.troubles import Cause
from anrad.model_format.backoff import Backoff

SILENCE_SECONDS = 300.0
_FIRST_PAUSE, _LONGEST_PAUSE = 10.0, 3600.0


class FeedHealth:
    """Tells of each trouble at once, and less and less often while it lasts."""

    def __init__(self, feed: RowFeed, silence: float, say: Callable[[Record], None]) -> None:
        self._feed, self._say = feed, say
        self.silence = silence or SILENCE_SECONDS
        self.is_silent = False
        self._heard = time.monotonic()
        self._backoffs: dict[Cause, Backoff] = {}

    def hear(self) -> None:
        self._heard, label = time.monotonic(), self._feed.label
        if self.is_silent:
            self.is_silent = False
            self._say(notice("feed-restored", f"{label} is heard again", target=label))

    def check(self, *, is_last: bool = False) -> None:
        now, troubles, label = time.monotonic(), self._feed.job.troubles, self._feed.label
        for cause in troubles.causes():
            backoff = self._backoffs.setdefault(cause, Backoff(_FIRST_PAUSE, _LONGEST_PAUSE))
            if is_last or backoff.is_due(now):
                self._say(trouble_record(troubles.take(cause)))
                if backoff.has_lapsed(now):
                    backoff.reset()
                backoff.lengthen(now)
        if not self.is_silent and now - self._heard > self.silence:
            self.is_silent = True
            message = f"{label} has given nothing new for {self.silence:g} s, so nothing is watched"
            self._say(notice("feed-silent", message, "warning", target=label))

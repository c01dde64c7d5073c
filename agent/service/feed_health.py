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
        self._heard = dict.fromkeys(feed.matching(), time.monotonic())
        self.is_up = dict.fromkeys(self._heard, True)
        self._backoffs: dict[Cause, Backoff] = {}

    def hear(self, label: str) -> None:
        self._heard[label] = time.monotonic()
        if not self.is_up[label]:
            self.is_up[label] = True
            self._say(notice("feed-restored", f"{label} is heard again", target=label))

    def check(self, *, is_last: bool = False) -> None:
        now, troubles = time.monotonic(), self._feed.job.troubles
        for cause in troubles.causes():
            backoff = self._backoffs.setdefault(cause, Backoff(_FIRST_PAUSE, _LONGEST_PAUSE))
            if is_last or backoff.is_due(now):
                self._say(trouble_record(troubles.take(cause)))
                if backoff.has_lapsed(now):
                    backoff.reset()
                backoff.lengthen(now)
        for label, heard in self._heard.items():
            if self.is_up[label] and now - heard > self.silence:
                self.is_up[label] = False
                message = (
                    f"{label} has given nothing new for {self.silence:g} s, so it is not watched"
                )
                self._say(notice("feed-silent", message, "warning", target=label))

"""Notices about a live feed of rows: its troubles, and its silence."""

import time
from collections.abc import Callable

from anrad.agent.records import Record, notice, trouble_record
from anrad.feeds.sheet_feed import SheetFeed
from anrad.feeds.troubles import Cause

SILENCE_SECONDS = 300.0
_FIRST_PAUSE, _LONGEST_PAUSE = 10.0, 3600.0


class FeedHealth:
    """Tells of each trouble at once, and less and less often while it lasts."""

    def __init__(self, feed: SheetFeed, silence: float, say: Callable[[Record], None]) -> None:
        self._feed, self._say = feed, say
        self.silence = silence or SILENCE_SECONDS
        self.is_silent = False
        self._heard = time.monotonic()
        self._told: dict[Cause, tuple[float, float]] = {}  # when, and the pause until the next

    def hear(self) -> None:
        self._heard, label = time.monotonic(), self._feed.label
        if self.is_silent:
            self.is_silent = False
            self._say(notice("feed-restored", f"{label} is heard again", target=label))

    def check(self, *, is_last: bool = False) -> None:
        now, troubles, label = time.monotonic(), self._feed.job.troubles, self._feed.label
        for cause in troubles.causes():
            told, pause = self._told.get(cause, (now, 0.0))
            if is_last or now >= told + pause:
                self._say(trouble_record(troubles.take(cause)))
                lasts = now < told + 2 * pause
                self._told[cause] = now, min(2 * pause, _LONGEST_PAUSE) if lasts else _FIRST_PAUSE
        if not self.is_silent and now - self._heard > self.silence:
            self.is_silent = True
            message = f"{label} has given nothing new for {self.silence:g} s, so nothing is watched"
            self._say(notice("feed-silent", message, "warning", target=label))

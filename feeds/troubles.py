"""What is wrong with a feed, counted by cause and told apart from alerts."""

import threading
from typing import NamedTuple


class Cause(NamedTuple):
    action: str  # of the agent's record
    name: str
    words: str


BAD_LINE = Cause("bad-data", "bad-line", "lines or records that cannot be read")
NO_COLUMN = Cause("bad-data", "missing-column", "rows that lack a field, which counts as empty")
NO_POSITION = Cause("bad-data", "no-position", "reports with no time or position, or at 0,0")
GPS_JUMP = Cause("bad-data", "gps-jump", "positions that jump further than a vehicle can go")
FROZEN_CLOCK = Cause("bad-data", "frozen-clock", "reports that move while their clock stands still")
LATE = Cause("bad-data", "late", "reports older than their vehicle's last")
NEW_ROUTES = Cause(
    "feed-changed", "new-routes", "reports on new routes, whose paths are not judged"
)
TIMETABLE = Cause(
    "feed-changed",
    "timetable",
    "reports under another timetable than in training; new routes' paths are not judged, "
    "so compile again",
)
REPORT_RATE = Cause("feed-changed", "report-rate", "reports at another rate than in training")
FEED_FAILED = Cause("feed-failed", "feed-failed", "failures of the feed, which is tried again")
STREAMS_DROPPED = Cause(
    "streams-dropped", "too-many-streams", "active streams forgotten for lack of room"
)


class Trouble(NamedTuple):
    cause: Cause
    count_so_far: int
    example: str

    @property
    def message(self) -> str:
        return f"{self.cause.words}: {self.count_so_far:,}, such as {self.example}"


class Troubles:
    """Any thread may note one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._untold: dict[Cause, Trouble] = {}
        self.totals: dict[Cause, int] = {}

    def note(self, cause: Cause, count: int, example: str) -> None:
        with self._lock:
            _, before, first = self._untold.get(cause, (cause, 0, example[:300]))
            self._untold[cause] = Trouble(cause, before + count, first)
            self.totals[cause] = self.totals.get(cause, 0) + count

    def causes(self) -> list[Cause]:
        with self._lock:
            return list(self._untold)

    def take(self, cause: Cause) -> Trouble:
        with self._lock:
            return self._untold.pop(cause)

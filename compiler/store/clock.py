"""How much time the training data covers."""

import math
from collections import Counter

import numpy as np

from anrad.model_format.arrays import F64, I64, Array, firsts

# A longer silence is a pause in the recording, and shows nothing about false alarms.
_PAUSE_SECONDS = 3600.0


class Clock:
    """Measures the time covered, whatever the order of files that cover the same hours."""

    def __init__(self) -> None:
        self.frames = 0
        self._spans: dict[int, tuple[float, float]] = {}  # first and last time in each hour

    def add(self, time: F64, lengths: Array | int = 1) -> None:
        """Each time is that of a run of frames."""
        is_known = np.abs(time) < 1e15
        self.frames += int(np.sum(is_known * lengths))
        known = np.sort(time[is_known & firsts(time)])
        hours: I64 = (known // _PAUSE_SECONDS).astype(np.int64)
        for places in np.split(np.arange(len(known)), np.flatnonzero(np.diff(hours)) + 1):
            if len(places):
                first, last = self._spans.get(int(hours[places[0]]), (math.inf, -math.inf))
                span = min(first, float(known[places[0]])), max(last, float(known[places[-1]]))
                self._spans[int(hours[places[0]])] = span

    def hours_seen_on(self, days: int) -> int:
        """Count the hours of the day that have frames on at least so many days."""
        return sum(seen >= days for seen in Counter(hour % 24 for hour in self._spans).values())

    @property
    def seconds(self) -> float | None:
        if not self._spans:
            return None
        first, last = np.array(sorted(self._spans.values())).T
        silences = first[1:] - last[:-1]
        pause = max(_PAUSE_SECONDS, 2 * float(np.median(silences)) if len(silences) > 10 else 0)
        return float((last - first).sum() + silences[silences <= pause].sum()) or None

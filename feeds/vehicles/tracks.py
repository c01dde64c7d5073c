"""Follows each vehicle from report to report, and sets aside those that cannot be true."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anrad.feeds.subject import Recent
from anrad.feeds.troubles import FROZEN_CLOCK, GPS_JUMP, LATE, Cause
from anrad.model_format.arrays import F64, I32, I64, Array, Bool, firsts

_TOP_SPEED = 120.0  # metres a second
_GPS_NOISE = 25.0  # metres
_INTERVALS_TO_VANISH = 5
_FEWEST_SECONDS_TO_VANISH = 30.0
_STANDING = 1.0  # metres a second, under which a heading is noise

# The columns of a fix.
TIME, X, Y, SCALE, COURSE, SPEED, HEADING = range(7)


class Motion(NamedTuple):
    """Of the reports that were accepted, in input order."""

    indexes: I64
    is_start: Bool  # nothing is known of what came just before
    seconds: F64  # since the last report
    speed: F64
    heading: F64
    acceleration: F64


class Tracks:
    def __init__(self, recent: Callable[[int], Recent], interval: float) -> None:
        self._silence = max(_INTERVALS_TO_VANISH * interval, _FEWEST_SECONDS_TO_VANISH)
        self._reported, self._timely, self._timely_before, self._accepted = map(recent, [7] * 4)
        self._latest, self._speeds = recent(1), recent(1)

    def follow(
        self, slots: I32, fixes: F64, indexes: I64, note: Callable[[Cause, I64], None]
    ) -> Motion:
        """Look at the fixes with these indexes, and `note` the indexes of bad ones."""
        indexes = indexes[slots[indexes].argsort(kind="stable")]
        for frame_filter in self._sift_by_time, self._sift_by_place:
            is_good, flaws = frame_filter(slots[indexes], fixes[indexes])
            for cause, has_flaw in flaws.items():
                note(cause, np.sort(indexes[has_flaw]))
            indexes = indexes[is_good]
        motion = self._motion(slots[indexes], fixes[indexes])
        order = indexes.argsort()
        return Motion(indexes[order], *(field[order] for field in motion))

    def _sift_by_time(self, slots: I32, now: F64) -> tuple[Bool, dict[Cause, Bool]]:
        """A long step back is no late report: a clock was set, or the file is sorted by trip."""
        last, time = self._reported.before(slots, now), now[:, TIME]
        back = last[:, TIME] - time
        restarts = (back > self._silence) | ((back > 0) & (now[:, COURSE] != last[:, COURSE]))
        is_first = firsts(slots)
        carried = np.where(is_first & ~restarts, self._latest.get(slots)[:, 0], np.nan)
        latest = _running_highest(np.fmax(time, carried), is_first | restarts)
        self._latest.keep(slots, latest[:, None])
        earlier = np.where(is_first | restarts, carried, np.roll(latest, 1))
        is_frozen = (time == earlier) & (back == 0) & (distances(now, last) > 0)
        return ~(time <= earlier), {LATE: time < earlier, FROZEN_CLOCK: is_frozen}

    def _sift_by_place(self, slots: I32, now: F64) -> tuple[Bool, dict[Cause, Bool]]:
        """The report after a jump is far from it, but near the one before."""
        last = self._timely.before(slots, now)
        before = self._timely_before.before(slots, last)
        jumps = _is_too_far(now, last) & (_is_too_far(now, before) | np.isnan(before[:, TIME]))
        return ~jumps, {GPS_JUMP: jumps}

    def _motion(self, slots: I32, now: F64) -> tuple[Array, ...]:
        last = self._accepted.before(slots, now)
        seconds = now[:, TIME] - last[:, TIME]
        goes_on = (seconds > 0) & (seconds <= self._silence) & ~_is_too_far(now, last)
        goes_on &= now[:, COURSE] == last[:, COURSE]
        seconds = np.where(goes_on, seconds, np.nan)
        implied = distances(now, last) / seconds
        speed = np.where(now[:, SPEED] >= 0, now[:, SPEED], implied)
        travelled = np.degrees(np.arctan2(now[:, X] - last[:, X], now[:, Y] - last[:, Y]))
        heading = np.where(implied >= _STANDING, travelled, np.nan)
        is_told = (np.abs(now[:, HEADING]) <= 360) & ~(speed < _STANDING)
        heading = np.where(is_told, now[:, HEADING], heading) % 360
        acceleration = (speed - self._speeds.before(slots, speed[:, None])[:, 0]) / seconds
        return ~goes_on, seconds, speed, heading, acceleration


def distances(now: F64, last: F64) -> F64:
    return np.asarray(np.hypot(now[:, X] - last[:, X], now[:, Y] - last[:, Y]) * now[:, SCALE])


def _is_too_far(now: F64, last: F64) -> Bool:
    return distances(now, last) > _TOP_SPEED * np.abs(now[:, TIME] - last[:, TIME]) + _GPS_NOISE


def _running_highest(values: F64, restarts: Bool) -> F64:
    # Complex numbers are ordered by their real part first, which here numbers the runs.
    return np.asarray(np.maximum.accumulate(restarts.cumsum() + 1j * values).imag)

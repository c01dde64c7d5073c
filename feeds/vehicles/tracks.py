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

# Fixes have a row for each of these, and a column for each report.
TIME, X, Y, COURSE, SCALE, SPEED, HEADING = range(7)
_REMEMBERED = SCALE  # the rows before this one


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
        self._reported, self._timely, self._timely_before, self._accepted = map(
            recent, [_REMEMBERED] * 4
        )
        self._latest, self._speeds = recent(1), recent(1)

    def follow(
        self, slots: I32, fixes: F64, indexes: I64, note: Callable[[Cause, I64], None]
    ) -> Motion:
        """Look at the fixes with these indexes, and `note` the indexes of bad ones."""
        size, indexes = len(slots), indexes[by_slot(slots[indexes])]
        slots, fixes = slots[indexes], fixes.take(indexes, axis=1)
        for frame_filter in self._sift_by_time, self._sift_by_place:
            is_good, flaws = frame_filter(slots, fixes)
            for cause, has_flaw in flaws.items():
                note(cause, np.sort(indexes[has_flaw]))
            if not is_good.all():
                indexes, slots, fixes = indexes[is_good], slots[is_good], fixes.compress(is_good, 1)
        places = np.full(size, -1)
        places[indexes] = np.arange(len(indexes))
        order = places[places >= 0]
        return Motion(indexes[order], *(field[order] for field in self._motion(slots, fixes)))

    def _sift_by_time(self, slots: I32, now: F64) -> tuple[Bool, dict[Cause, Bool]]:
        """A long step back is no late report: a clock was set, or the file is sorted by trip."""
        last, time = _before(self._reported, slots, now), now[TIME]
        back = last[TIME] - time
        restarts = (back > self._silence) | ((back > 0) & (now[COURSE] != last[COURSE]))
        is_first, carried = firsts(slots), np.full(len(slots), np.nan)
        goes_on = np.flatnonzero(is_first & ~restarts)
        carried[goes_on] = self._latest.get(slots[is_first])[~restarts[is_first], 0]
        latest = _running_highest(np.fmax(time, carried), is_first | restarts)
        self._latest.keep(slots, latest[:, None])
        earlier = np.where(is_first | restarts, carried, np.roll(latest, 1))
        has_moved = (np.abs(now[X] - last[X]) > 0) | (np.abs(now[Y] - last[Y]) > 0)
        is_frozen = (time == earlier) & (back == 0) & has_moved
        return ~(time <= earlier), {LATE: time < earlier, FROZEN_CLOCK: is_frozen}

    def _sift_by_place(self, slots: I32, now: F64) -> tuple[Bool, dict[Cause, Bool]]:
        """The report after a jump is far from it, but near the one before."""
        last = _before(self._timely, slots, now)
        before = _before(self._timely_before, slots, last)
        jumps = _is_too_far(_distances(now, last), now[TIME] - last[TIME])
        now, before = now[:, jumps], before[:, jumps]
        seconds = now[TIME] - before[TIME]
        jumps[jumps.copy()] = _is_too_far(_distances(now, before), seconds) | np.isnan(seconds)
        return ~jumps, {GPS_JUMP: jumps}

    def _motion(self, slots: I32, now: F64) -> tuple[Array, ...]:
        last = _before(self._accepted, slots, now)
        seconds, metres = now[TIME] - last[TIME], _distances(now, last)
        goes_on = (seconds > 0) & (seconds <= self._silence) & ~_is_too_far(metres, seconds)
        goes_on &= now[COURSE] == last[COURSE]
        seconds = np.where(goes_on, seconds, np.nan)
        implied = metres / seconds
        speed = np.where(now[SPEED] >= 0, now[SPEED], implied)
        is_told = (np.abs(now[HEADING]) <= 360) & ~(speed < _STANDING)
        heading = np.where(is_told, now[HEADING], np.nan)
        is_derived = ~is_told & (implied >= _STANDING)
        east, north = ((now[axis] - last[axis])[is_derived] for axis in (X, Y))
        heading[is_derived] = np.degrees(np.arctan2(east, north))
        acceleration = (speed - self._speeds.before(slots, speed[:, None])[:, 0]) / seconds
        return ~goes_on, seconds, speed, on_compass(heading), acceleration


def by_slot(slots: Array) -> I64:
    """Give the stable order. numpy sorts by radix only what has at most 16 bits."""
    return slots.astype(np.min_scalar_type(int(slots.max(initial=0)))).argsort(kind="stable")


def on_compass(degrees: F64) -> F64:
    """Bring angles from -360 to 360 into one turn. `%` takes many times as long."""
    return np.asarray(degrees - 360 * np.floor(degrees / 360))


def _before(recent: Recent, slots: I32, fixes: F64) -> F64:
    return recent.before(slots, fixes[:_REMEMBERED].T).T


def _distances(now: F64, last: F64) -> F64:
    east, north = now[X] - last[X], now[Y] - last[Y]
    return np.asarray(np.sqrt(east * east + north * north) * now[SCALE])


def _is_too_far(metres: F64, seconds: F64) -> Bool:
    return np.asarray(metres > _TOP_SPEED * np.abs(seconds) + _GPS_NOISE)


def _running_highest(values: F64, restarts: Bool) -> F64:
    # Complex numbers are ordered by their real part first, which here numbers the runs.
    return np.asarray(np.maximum.accumulate(restarts.cumsum() + 1j * values).imag)

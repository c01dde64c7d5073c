"""What training finds out about a fleet's reports, and noticing that it no longer holds."""

import math
import re

import numpy as np

from anrad.feeds.troubles import NEW_ROUTES, REPORT_RATE, TIMETABLE, Troubles
from anrad.feeds.vehicles.columns import KNOT
from anrad.feeds.vehicles.reports import Reports
from anrad.model_format.arrays import F64, Bool
from anrad.model_format.frames import Labels
from anrad.model_format.model import Fleet

_EARTH = 6_371_000.0
_FARTHEST_LATITUDE = 89.0
_FARTHEST = 1e9  # metres
_LATEST = 1e11  # seconds
SPEED_UNITS = {"m/s": 1.0, "knots": KNOT, "mph": 0.44704, "km/h": 1 / 3.6}
_UNIT_WORDS = {
    "km/h": r"km.?h|kph",
    "mph": "mph",
    "knots": r"knot|\bkts?\b|^sog$",
    "m/s": r"m/s|mps",
}
_REPORTS_TO_JUDGE_BY = 500
_ANOTHER_RATE = 1.5
_ANOTHER_TIMETABLE = 0.1  # of the reports are on new routes


def has_position(reports: Reports, in_degrees: bool) -> Bool:
    east, north = np.abs(reports.east), np.abs(reports.north)
    is_timed = np.abs(reports.time) < _LATEST
    if not in_degrees:
        return is_timed & (east < _FARTHEST) & (north < _FARTHEST)
    return is_timed & (east <= 180) & (north <= _FARTHEST_LATITUDE) & (east > 0) & (north > 0)


def on_map(reports: Reports, in_degrees: bool, latitude: float) -> tuple[F64, F64, F64]:
    """Give x, y, and the metres in a unit there. Mercator's map keeps angles true everywhere."""
    if not in_degrees:
        return reports.east, reports.north, np.ones(len(reports.east))
    radius = _EARTH * math.cos(math.radians(latitude))
    north = np.radians(reports.north.clip(-_FARTHEST_LATITUDE, _FARTHEST_LATITUDE))
    x, y = radius * np.radians(reports.east), radius * np.arcsinh(np.tan(north))
    return x, y, _EARTH * np.cos(north) / radius


def survey(reports: Reports, in_degrees: bool, speed_column: str | None) -> Fleet | None:
    """Give None if no vehicle reports twice. Only a table's `speed_column` has an unknown unit."""
    good = np.flatnonzero(has_position(reports, in_degrees))
    vehicles = reports.vehicle.codes
    good = good[np.lexsort((reports.time[good], vehicles[good]))]
    seconds = np.diff(reports.time[good])
    is_step = (np.diff(vehicles[good]) == 0) & (seconds > 0)
    if not is_step.any():
        return None
    interval = max(float(f"{np.median(seconds[is_step]):.4g}"), 1e-3)
    latitude = float(np.median(reports.north[good]).round(1)) if in_degrees else 0.0
    x, y, scale = (axis[good] for axis in on_map(reports, in_degrees, latitude))
    told = reports.speed[good][1:]
    implied = np.hypot(np.diff(x), np.diff(y)) * scale[1:] / np.where(is_step, seconds, np.nan)
    is_fair = (seconds <= 2 * interval) & (implied < 100) & (told >= 0) & (told < 1000)
    ratio = float(implied[is_fair].sum() / told[is_fair].sum()) if told[is_fair].any() else 1.0
    return Fleet(interval, 1.0 if speed_column is None else _unit(speed_column, ratio), latitude)


def _unit(column: str, ratio: float) -> float:
    """Go by the column's name, or else by how far the vehicles got."""
    for unit, words in _UNIT_WORDS.items():
        if re.search(words, column.casefold()):
            return SPEED_UNITS[unit]
    return min(SPEED_UNITS.values(), key=lambda unit: abs(math.log(max(ratio, 1e-3) / unit)))


def is_offbeat(seconds: F64, interval: float) -> Bool:
    return (seconds * _ANOTHER_RATE <= interval) | (seconds >= interval * _ANOTHER_RATE)


class FleetChanges:
    """Holds each stretch of reports against training."""

    def __init__(self, interval: float, courses: frozenset[str], troubles: Troubles) -> None:
        self._interval, self._courses, self._troubles = interval, courses, troubles
        self._seconds: list[F64] = []
        self._reports = self._strangers = 0
        self._example = ""

    def add(self, seconds: F64, courses: Labels) -> None:
        is_new = np.array([name not in self._courses for name in courses.names] + [False])
        if (strangers := courses.codes[is_new[courses.codes]]).size:
            self._example = self._described(courses.names[strangers[0]])
        self._seconds.append(seconds[seconds > 0])
        self._reports, self._strangers = (
            self._reports + len(seconds),
            self._strangers + len(strangers),
        )
        if self._reports >= _REPORTS_TO_JUDGE_BY:
            self.judge()

    def _described(self, course: str) -> str:
        """A feed may name directions by number, where the training data had head signs."""
        route = course.partition(" / ")[0]
        known = sorted(course for course in self._courses if course.partition(" / ")[0] == route)
        return f"those of {course}" + (f", where training had {known[0]}" if known else "")

    def judge(self) -> None:
        seconds = np.concatenate([np.zeros(0), *self._seconds])
        usual = float(np.median(seconds)) if len(seconds) >= 20 else self._interval
        if is_offbeat(np.array(usual), self._interval):
            example = f"one every {usual:.3g} s, where training had {self._interval:.3g} s"
            self._troubles.note(REPORT_RATE, len(seconds), example)
        if self._strangers:
            is_widespread = self._strangers >= _ANOTHER_TIMETABLE * self._reports
            self._troubles.note(
                TIMETABLE if is_widespread else NEW_ROUTES, self._strangers, self._example
            )
        self._seconds, self._reports, self._strangers = [], 0, 0

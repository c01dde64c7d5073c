"""Dates and times as people write them, to seconds since 1970."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.tables.cells import Cells, bools, floats, matches, share_of_numbers, to_numbers
from anrad.model_format.arrays import F64, Bool

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<a>\d{{1,4}}|{_MONTH})(?:st|nd|rd|th)?"
    rf"(?P<mark>[-/. ]+)(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/., ]+(?P<c>\d{{1,4}})"
)
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\pZ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_TIME = rf"^(?:{_DATE})?(?:(?:^|[t_]|,? +){_CLOCK})?$"
_VERSION = r"^\d\d?\.\d\d?\.\d\d?$"
_YEAR_5138 = 1e11  # in seconds; a larger clock counts thousandths, or less
_AMBIGUOUS = "may have its day or its month first; give --dates day-first or --dates month-first"


def looks_like_times(cells: Cells) -> bool:
    if cells.is_plainly_numbers:
        return False
    text = pc.utf8_lower(cells.sample)
    return bool((matches(text, _TIME) & ~matches(text, _VERSION)).mean() > 0.9)


class Calendar:
    """Reads one file's clock. Which of day and month comes first is what the file shows, or else
    what the model or the user says."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._day_first = job.reading.day_first

    def seconds(self, cells: Cells) -> F64:
        """A time with no offset is UTC, and one with no date is on the first day of 1970."""
        for zone in None, "UTC":
            if _may_be_stamps(cells.values) and (stamps := _stamps(cells.values, zone)) is not None:
                return stamps
        if not _may_be_stamps(cells.values) or _are_numbers(cells):
            return _counted(cells)
        parts = pc.extract_regex(pc.utf8_lower(cells.filled), _TIME)
        fields = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
        seconds = 86400 * self._days(cells, fields) + _time_of_day(fields)
        is_bad = np.isnan(seconds) & bools(cells.filled.is_valid(), False)
        cells.refuse(is_bad, "is not a time like 2027-01-31 23:59:00; mend it")
        return np.asarray(seconds)

    def _days(self, cells: Cells, fields: dict[str, Any]) -> F64:
        a, b, c = (_numbers(fields[name]) for name in "abc")
        year_first = matches(fields["a"], r"^\d{4}")
        named_first, named_second = (matches(fields[name], "^[a-z]") for name in "ab")
        is_open = ~(year_first | named_first | named_second | np.isnan(a))
        day_first = named_second | (is_open & self._order(cells, fields, is_open, a, b))
        day_first &= ~year_first
        year = np.where(year_first, a, np.where(c < 69, c + 2000, np.where(c < 100, c + 1900, c)))
        month = np.where(year_first | day_first, b, a)
        day = np.where(year_first, c, np.where(day_first, a, b))
        months = np.nan_to_num(12 * (year - 1970) + month - 1).astype("datetime64[M]")
        starts = months, months + np.timedelta64(1, "M")
        first, following = (start.astype("datetime64[D]").astype(int) for start in starts)
        exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        return np.where(exists, first + day - 1, np.where(matches(fields["a"], "^$"), 0, np.nan))

    def _order(self, cells: Cells, fields: dict[str, Any], is_open: Bool, a: F64, b: F64) -> bool:
        for_day = (is_open & ((a > 12) | matches(fields["mark"], r"\."))).sum()
        for_month = (is_open & (b > 12)).sum()
        if for_day or for_month:
            self._day_first = bool(for_day > for_month)
            if self._job.features is None:
                self._job.reading = self._job.reading._replace(day_first=self._day_first)
        elif self._day_first is None:
            cells.refuse(is_open & (a != b), _AMBIGUOUS)
        return bool(self._day_first)


def _are_numbers(cells: Cells) -> bool:
    return share_of_numbers(cells) > 0.5 and not looks_like_times(cells)


def _may_be_stamps(values: Any) -> bool:
    """Say whether Arrow may read the column as times. It would take any integer for one."""
    return not pa.types.is_integer(values.type) and not pa.types.is_floating(values.type)


def _stamps(values: Any, zone: str | None) -> F64 | None:
    try:
        values[:16].cast(pa.timestamp("ns", zone))  # Arrow is slow to fail on a whole column
        return floats(values.cast(pa.timestamp("ns", zone)).cast(pa.int64())) / 1e9
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _counted(cells: Cells) -> F64:
    seconds = to_numbers(cells)
    for _ in range(3):
        seconds = np.where(seconds > _YEAR_5138, seconds / 1000, seconds)
    return seconds


def _time_of_day(fields: dict[str, Any]) -> F64:
    names = "hour", "minute", "second", "zone_hour", "zone_minute"
    hour, minute, second, *zone = (np.nan_to_num(_numbers(fields[name])) for name in names)
    hour = np.where(
        matches(fields["half"], "m"), hour % 12 + 12 * matches(fields["half"], "p"), hour
    )
    offset = np.where(matches(fields["sign"], "-"), -60, 60) * (60 * zone[0] + zone[1])
    exists = (hour <= 24) & (minute < 60) & (second < 61)
    return np.asarray(np.where(exists, 3600 * hour + 60 * minute + second - offset, np.nan))


def _numbers(text: Any) -> F64:
    """Read digits, or a month's name."""
    months = floats(pc.index_in(pc.utf8_slice_codeunits(text, 0, 3), pa.array(_MONTHS))) + 1
    digits = pc.if_else(matches(text, r"^\d"), pc.replace_substring(text, ",", "."), None)
    return np.fmin(months, floats(digits))

"""Dates and times as people write them, to seconds since 1970."""

__lazy_modules__ = ["pyarrow.compute"]  # slow to import, and plain numbers do not need it

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.tables.cells import Cells, bools, floats, labels_of, matches, to_numbers, unit_of
from anrad.model_format.arrays import F64, Bool
from anrad.model_format.model import TABLE

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<a>\d{{1,4}}|{_MONTH})(?:st|nd|rd|th)?"
    rf"(?P<mark>[-/. ]+)(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/., ]+(?P<c>\d{{1,4}})"
)
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\pZ?(?P<half>[ap]m\b)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
    r"(?: ?[\[(]?(?P<zone>[a-z][a-z_/ +-]+)[\])]?)?"
)
_TIME = rf"^\[?(?:{_DATE})?(?:(?:^|[t_:]|,? +(?:@ |at |- )?){_CLOCK})?\]?$"
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
# Other forms, and how `_TIME` has them. With no year, it is 1970.
_RESPELLINGS = {
    rf"{_COMPACT}[t _-]?(\d\d)(\d\d)(\d\d)(?:[.,]?(\d+))?": r"\1-\2-\3 \4:\5:\6.\70",
    rf"{_COMPACT}[t _-]?(\d\d):?(\d\d)(\D|$)": r"\1-\2-\3 \4:\5\6",
    rf"{_COMPACT}$": r"\1-\2-\3",
    r"^([a-z]{3} [a-z]{3} +\d\d?) (\d\d:.*) (\d{4})$": r"\1 \3 \2",  # as `date` prints it
    rf"^(\d\d[-/.]\d\d|{_MONTH} +\d\d?) (\d\d:\d\d)": r"\1 1970 \2",  # dstat and syslog
}
_COMPACT_DIGITS = 8, 12, 14, 17  # a count from 1970 has 10, 13, 16 or 19
_SERIAL_DAYS, _SERIAL_1970 = (29_221, 73_051), 25_569  # a spreadsheet's, from 1980 to 2100
_ROWS_LOOKED_AT = 100
_YEAR_1980 = 315_532_800
_VERSION = r"^\d\d?\.\d\d?\.\d\d?$"
_YEAR_5138 = 1e11  # in seconds; a larger clock counts thousandths, or less
_AMBIGUOUS = "may have its day or its month first; give --dates day-first or --dates month-first"


def looks_like_times(cells: Cells) -> bool:
    if cells.is_plainly_numbers:
        return False
    text = pc.utf8_lower(cells.sample)
    is_time = matches(_respelled(text), _TIME) & ~matches(text, _VERSION)
    return bool(is_time.mean() > 0.9)


def are_compact_dates(numbers: F64) -> bool:
    """Say whether they are like 20260320140000."""
    units = (10 ** (digits - 8) for digits in _COMPACT_DIGITS)
    days = (numbers // unit for unit in units if 1980e4 < numbers.max(initial=0) / unit < 2100e4)
    return any(
        np.all((day > 1980e4) & (day < 2100e4) & (day % 1e4 > 100) & (day % 1e4 < 1232))
        and np.all((day % 100 >= 1) & (day % 100 <= 31))
        for day in days
    )


def are_serial_dates(numbers: F64, column: str) -> bool:
    """Seconds may have the same size, but they come in round steps."""
    steps = np.abs(np.diff(numbers))
    step = float(np.median(steps[steps > 0])) if steps.any() else 0.0
    is_fraction = step < 1 and not math.isclose(step, float(f"{step:.1g}"), rel_tol=1e-3)
    return _is_serial_range(numbers) and (is_fraction or "dat" in column.lower())


def _is_serial_range(numbers: F64) -> bool:
    return bool(np.all((numbers >= _SERIAL_DAYS[0]) & (numbers < _SERIAL_DAYS[1])))


def has_no_date(cells: Cells) -> bool:
    return bool(matches(cells.text[:_ROWS_LOOKED_AT], r"^\d\d?:").any())


def _respelled(text: Any) -> Any:
    if matches(text, "|".join(_RESPELLINGS)).any():
        for pattern, spelling in _RESPELLINGS.items():
            text = pc.replace_substring_regex(text, pattern, spelling)
    return text


class Calendar:
    """Reads one file's clock. Which of day and month comes first is what the file shows, or else
    what the model or the user says."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._day_first = job.reading.day_first
        self._zones: set[str] = set()

    def seconds(self, cells: Cells, date: str | None = None) -> F64:
        """A time with no offset is UTC, and one with no date is on the first day of 1970."""
        page, job = cells.page, self._job
        if date and has_no_date(cells):
            page.require([date])
            both = pc.binary_join_element_wise(page[date].names, cells.text, " ")
            cells = Cells(page, cells.column, pc.utf8_trim_whitespace(both))
        seconds = self._seconds(cells)
        if job.features is None:
            job.reading = job.reading._replace(has_dates=bool((seconds > _YEAR_1980).any()))
        return seconds

    def _seconds(self, cells: Cells) -> F64:
        for zone in None, "UTC":
            if _may_be_stamps(cells.values) and (stamps := _stamps(cells.values, zone)) is not None:
                return stamps
        if _may_be_stamps(cells.values) and not _are_numbers(cells):
            return self._written(cells, cells.filled)
        numbers, is_new = to_numbers(cells), self._job.features is None
        known = numbers[np.isfinite(numbers)]
        is_table = cells.page.row_group.subject == TABLE  # other formats' clocks are seconds
        if len(known) and is_table and (is_new or self._job.reading.has_dates):
            if are_compact_dates(known):
                whole = pa.array(np.nan_to_num(numbers, posinf=0, neginf=0).astype(np.int64))
                digits = pc.if_else(np.isfinite(numbers), whole.cast(pa.string()), None)
                return self._written(
                    cells, cells.filled if _may_be_stamps(cells.values) else digits
                )
            if are_serial_dates(known, cells.column) if is_new else _is_serial_range(known):
                return np.asarray((86400 * (numbers - _SERIAL_1970)).round(3))
        for _ in range(3):
            numbers = np.where(numbers > _YEAR_5138, numbers / 1000, numbers)
        return numbers

    def _written(self, cells: Cells, text: Any) -> F64:
        parts = pc.extract_regex(_respelled(pc.utf8_lower(text)), _TIME)
        fields = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
        seconds = 86400 * self._days(cells, fields) + _time_of_day(fields)
        zones = labels_of(
            pc.if_else(matches(fields["sign"], "."), "", fields["zone"].fill_null(""))
        )
        for code, zone in enumerate(zones.names):
            among = zones.codes == code
            seconds[among] -= self._offsets(cells, zone, seconds[among])
        is_bad = np.isnan(seconds) & bools(text.is_valid(), False)
        cells.refuse(is_bad, "is not a time like 2027-01-31 23:59:00; mend it")
        return np.asarray(seconds)

    def _offsets(self, cells: Cells, zone: str, local: F64) -> F64:
        from anrad.feeds.tables.zones import abbreviations, offsets  # late, since it reads files

        found = offsets(zone, local)
        if len(abbreviations().get(zone, ())) > 1 and zone not in self._zones:
            self._zones.add(zone)
            self._job.warn(
                f"column {cells.column!r}: {zone.upper()} has several meanings, and is taken as "
                f"UTC{found[0] / 3600:+g}; for another, write the offset"
            )
        return found

    def _days(self, cells: Cells, fields: dict[str, Any]) -> F64:
        a, b, c = (_numbers(fields[name]) for name in "abc")
        year_first = matches(fields["a"], r"^\d{4}")
        named_first, named_second = (matches(fields[name], "^[a-z]") for name in "ab")
        is_open = ~(year_first | named_first | named_second | np.isnan(a))
        day_first = named_second | (is_open & self._order(cells, fields, is_open, a, b))
        day_first &= ~year_first
        century: F64 = np.select([c < 69, c < 100], [2000.0, 1900.0], 0.0)
        year = np.where(year_first, a, c + century)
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
    return unit_of(cells) == "" and not looks_like_times(cells)


def _may_be_stamps(values: Any) -> bool:
    """Say whether Arrow may read the column as times. It would take any integer for one."""
    return not pa.types.is_integer(values.type) and not pa.types.is_floating(values.type)


def _stamps(values: Any, zone: str | None) -> F64 | None:
    try:
        values[:16].cast(pa.timestamp("ns", zone))  # Arrow is slow to fail on a whole column
        return floats(values.cast(pa.timestamp("ns", zone)).cast(pa.int64())) / 1e9
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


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

"""Chooses a table's clock among its columns of times."""

import re

import numpy as np

from anrad.feeds.job import Job
from anrad.feeds.tables.cells import Cells, Page, to_numbers
from anrad.feeds.tables.times import Calendar, are_compact_dates, are_serial_dates, has_no_date
from anrad.model_format.arrays import F64
from anrad.model_format.errors import InputError

CLOCK = re.compile(
    r"(?i)(.*[\W_])?(timestamp|epoch|date[\W_]?time|zeitstempel)([\W_].*)?"
    r"|_?(unix[\W_]?)?time|ts|date|datum|zeit"
)
_DURATION = re.compile(r"(?i)dur|dauer|elapsed|up[\W_]?time|run[\W_]?time")
_SINCE_1970 = 1e9  # 2001; a smaller number may count anything
_FAR_FINER = 2  # times as many different values, that a later column needs to be the clock


def holds_numbered_times(cells: Cells) -> bool:
    if not CLOCK.fullmatch(cells.column.strip()):
        return False
    values = to_numbers(cells)
    if not len(values := values[np.isfinite(values)]):
        return False
    is_epoch = bool(values.min() > _SINCE_1970)
    return is_epoch or are_compact_dates(values) or are_serial_dates(values, cells.column)


def settle_clock(page: Page, columns: list[Cells], job: Job, calendar: Calendar) -> F64 | None:
    """Take the first clock, unless a later one is far finer. Give its seconds."""
    given, clocks = job.reading.time, {}
    if given:
        clocks[page[given].column] = calendar.seconds(page[given])
    for cells in columns:
        try:
            clocks[cells.column] = calendar.seconds(cells)
        except InputError as error:
            job.warn(f"column {cells.column!r} is left out: it is a clock, but {error}")
    if not clocks:
        return None
    dates = [name for name, seconds in clocks.items() if not (np.nan_to_num(seconds) % 86400).any()]
    hours = [name for name in clocks if has_no_date(page[name]) and not _DURATION.search(name)]
    dates = [name for name in dates if name not in hours]
    sizes = {name: len(np.unique(seconds)) for name, seconds in clocks.items()}
    time = next(name for name in sizes if given or _FAR_FINER * sizes[name] > max(sizes.values()))
    date = dates[0] if dates and hours and time in (dates[0], hours[0]) else None
    time = hours[0] if date else time
    job.reading = job.reading._replace(time=time, date=date)
    for name in clocks:
        if name not in (time, date):
            job.warn(f"column {name!r} is left out: it is a second clock")
    if date:
        job.warn(f"columns {date!r} and {time!r} are taken as the clock")
    elif not given:
        job.warn(f"column {time!r} is taken as the clock")
    return calendar.seconds(page[time], date)

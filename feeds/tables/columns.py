"""Settles what each column of a table means. That happens once, and the model keeps it."""

import re

import numpy as np

from anrad.feeds.job import Job
from anrad.feeds.tables.cells import Cells, Page, to_labels, to_numbers, unit_of
from anrad.feeds.tables.clocks import CLOCK, holds_numbered_times, settle_clock
from anrad.feeds.tables.layout import NAMELESS
from anrad.feeds.tables.tags import find_tags
from anrad.feeds.tables.times import Calendar, looks_like_times
from anrad.model_format.arrays import I32, I64
from anrad.model_format.errors import InputError
from anrad.model_format.frames import column_key
from anrad.model_format.model import MAX_FEATURES, MAX_VALUES, Feature
from anrad.model_format.order import time_order

_ROWS_TO_JUDGE_BY = 20
_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid))|.*[a-z]I[dD]|(?i:serial.*)")
_COUNT = re.compile(r"(?i)(row|line|record|sample|seq(uence)?)[\W_]?(no|nr|num|number)?\.?|index|#")
_CALENDAR = re.compile(r"(?i)year|month|week|day")


def settle(page: Page, job: Job, calendar: Calendar) -> None:
    """Set the job's features, and its clock if it has none, from a table's first rows."""
    _, stream, time, context, *_ = job.reading
    if "dlc" in page and not job.reading.format and any(_ID.fullmatch(c.column) for c in page):
        raise InputError(
            f"{page.row_group.file}: CAN frames in a layout that anrad lacks; save them as ASC or "
            "BLF, or give --format csv to learn them as a table"
        )
    taken = {column_key(name) for name in [stream, time, context, *job.hints.ignore] if name}
    categorical, kept = (
        set(map(column_key, hinted)) for hinted in (job.hints.categorical, job.hints.keep)
    )
    candidates, clocks = [], []
    for cells in page:
        key = column_key(cells.column)
        if key in taken:
            continue
        unit = None if key in categorical else unit_of(cells)
        feature = Feature(cells.column, unit is not None, unit=unit or "")
        if key in categorical | kept:
            candidates.append(feature)
        elif key.startswith(NAMELESS):  # an index, or a separator at the end of each row
            if to_labels(cells).names:
                job.warn(f"{cells.column} is left out; name it in the header to keep it")
        elif looks_like_times(cells) or (unit == "" and holds_numbered_times(cells)):
            clocks.append(cells)
        else:
            candidates.append(feature)
    seconds = settle_clock(page, clocks, job, calendar)
    if seconds is not None and not stream and not context:
        open_to_doubt = [
            one for one in candidates if column_key(one.name) not in categorical | kept
        ]
        _take_tags(find_tags(page, open_to_doubt, seconds), job)
    streams, features = page.stream_names(stream, job.reading.tags).codes, []
    order = None if seconds is None else time_order(streams, seconds)
    order = np.arange(len(streams)) if order is None else order
    order = order[streams[order].argsort(kind="stable")]
    for feature in (one for one in candidates if one.name not in job.reading.tags):
        cells, is_given = page[feature.name], column_key(feature.name) in categorical | kept
        if not is_given and (flaw := _flaw(cells, feature, streams, order)):
            job.warn(f"column {cells.column!r} is left out: {flaw} (--keep keeps it)")
        else:
            features.append(feature)
    if not features:
        raise InputError(f"{page.row_group.file}: no column is left to learn from")
    if len(features) > MAX_FEATURES:
        raise InputError(f"{page.row_group.file}: more than {MAX_FEATURES} columns; --ignore some")
    job.features = features


def _take_tags(tags: list[str], job: Job) -> None:
    if tags:
        job.reading = job.reading._replace(tags=tuple(tags))
        job.warn(
            f"each {' and '.join(map(repr, tags))} is a series of its own "
            "(--categorical makes it a feature)"
        )


def _flaw(cells: Cells, feature: Feature, streams: I32, order: I64) -> str | None:
    name = cells.column.strip()
    if _ID.fullmatch(name):
        return "it is named like an id; if it names a machine or the like, give it as --stream"
    if not feature.numeric:
        labels = to_labels(cells)
        filled, distinct = np.count_nonzero(labels.codes >= 0), len(labels.names)
        is_id = distinct > MAX_VALUES or (distinct >= _ROWS_TO_JUDGE_BY and distinct > 0.8 * filled)
        return "nearly every row has a new value, like an id" if is_id else None
    values, owners = to_numbers(cells, feature.unit)[order], streams[order]
    is_known = np.isfinite(values)
    steps = np.diff(values[is_known] / 2)[np.diff(owners[is_known]) == 0]  # halved, not to overflow
    moves = np.count_nonzero(steps)
    falls = np.count_nonzero(steps < 0)
    one_way = max(moves - falls, falls)
    # A clock or a count may start afresh, or jitter; a measurement called "time" goes both ways.
    is_named = any(pattern.fullmatch(name) for pattern in (_COUNT, CLOCK, _CALENDAR))
    # What only rises is a counter, and is judged by its rate.
    if (is_named and one_way >= 0.8 * moves) or falls == moves >= _ROWS_TO_JUDGE_BY - 1:
        return "it runs one way, like a clock, so later rows would alarm for ever"
    rises = steps[steps > 0]
    if len(rises) > 0.99 * len(steps) and np.ptp(rises) < 1e-9:
        return "it counts the rows" if moves >= _ROWS_TO_JUDGE_BY else None
    return None

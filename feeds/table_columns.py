"""Settles what each column of a table means. That happens once, and the model keeps it."""

from collections.abc import Mapping

import numpy as np

from anrad.feeds.job import Job
from anrad.feeds.table_cells import (
    Cells,
    looks_like_times,
    share_of_numbers,
    to_labels,
    to_numbers,
    to_seconds,
)
from anrad.feeds.table_layout import NAMELESS
from anrad.model_format.errors import InputError
from anrad.model_format.frames import column_key
from anrad.model_format.model import MAX_FEATURES, MAX_VALUES, Feature

_ROWS_TO_JUDGE_BY = 20


def settle(columns: Mapping[str, Cells], job: Job, file: str) -> None:
    """Set the job's features, and its clock if it has none, from a table's first rows by key."""
    roles = [name for name in (job.reading.stream, job.reading.time, job.reading.context) if name]
    taken = {column_key(name) for name in [*roles, *job.hints.ignore]}
    categorical = {column_key(name) for name in job.hints.categorical}
    features = []
    for key, cells in columns.items():
        if key in taken:
            continue
        if key in categorical:
            features.append(Feature(cells.column, numeric=False))
        elif key.startswith(NAMELESS):  # an index, or a separator at the end of each row
            if to_labels(cells).names:
                job.warn(f"{cells.column} is left out; name it in the header to keep it")
        elif looks_like_times(cells):
            _take_clock(cells, job)
        else:
            numeric = share_of_numbers(cells) > 0.5
            if flaw := (_flaw_of_numbers if numeric else _flaw_of_names)(cells):
                job.warn(f"column {cells.column!r} is left out: {flaw}")
            else:
                features.append(Feature(cells.column, numeric))
    if not features:
        raise InputError(f"{file}: no column is left to learn from")
    if len(features) > MAX_FEATURES:
        raise InputError(f"{file}: more than {MAX_FEATURES} columns; --ignore some")
    job.features = features


def _take_clock(cells: Cells, job: Job) -> None:
    if job.reading.time is not None:
        job.warn(f"column {cells.column!r} is left out: it is a second clock")
        return
    try:
        to_seconds(cells)
    except InputError:
        job.warn(f"column {cells.column!r} is left out: it is a clock, but not in ISO 8601")
    else:
        job.reading = job.reading._replace(time=cells.column)
        job.warn(f"column {cells.column!r} is taken as the clock")


def _flaw_of_numbers(cells: Cells) -> str | None:
    values = to_numbers(cells)
    steps = np.diff(values[np.isfinite(values)])
    if (steps >= 0).all() and np.count_nonzero(steps) >= _ROWS_TO_JUDGE_BY - 1:
        return "it only rises, like a clock or a counter, so later rows would alarm for ever"
    return None


def _flaw_of_names(cells: Cells) -> str | None:
    labels = to_labels(cells)
    filled, distinct = np.count_nonzero(labels.codes >= 0), len(labels.names)
    if distinct > MAX_VALUES or (distinct >= _ROWS_TO_JUDGE_BY and distinct > 0.8 * filled):
        return "nearly every row has a new value, like an id (--categorical keeps it)"
    return None

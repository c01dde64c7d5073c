"""Finds the columns that say which series a row belongs to, as the tag of `time,tag,value` does."""

import re
from collections.abc import Sequence

import numpy as np

from anrad.feeds.tables.cells import Page, to_labels
from anrad.model_format.arrays import F64, I64
from anrad.model_format.model import Feature

_TAG = re.compile(
    r"(?i)_*((tag|metric|series|sensor|signal|point|channel|variable|parameter|measure(ment)?|field"
    r"|item|entity|counter)[\W_]?(name|id|key|path)?|name|key)_*"
)
_FEWEST_ROWS = 10  # of a series, on average
_SHARED, _STRAY = 0.05, 0.1  # shares of the rows whose times come again: at first, and left over


def find_tags(page: Page, columns: Sequence[Feature], seconds: F64) -> list[str]:
    """They are named so beside a lone number, or they tell apart the rows that share a time."""
    codes = {
        column.name: to_labels(page[column.name]).codes + 1
        for column in columns
        if not column.numeric or _TAG.fullmatch(column.name.strip())
    }
    numbers = sum(column.numeric and column.name not in codes for column in columns)
    if not numbers:
        return []
    named = [name for name in codes if numbers == 1 and _TAG.fullmatch(name.strip())]
    moments = np.unique(seconds, return_inverse=True)[1]

    def series(names: Sequence[str]) -> I64:
        keys = np.zeros(len(seconds), np.int64)
        for name in names:
            keys = np.unique(keys * (len(seconds) + 1) + codes[name], return_inverse=True)[1]
        return keys

    def repeats(names: Sequence[str]) -> float:
        return 1 - len(np.unique(series(names) * len(seconds) + moments)) / len(seconds)

    def is_fair(names: Sequence[str]) -> bool:
        return bool(series(names).max() + 1 <= max(len(seconds) / _FEWEST_ROWS, 1))

    # A number is a tag only by its name.
    numeric = {column.name for column in columns if column.numeric}
    tags = [name for name in named if is_fair([name])]
    others = [name for name in codes if name not in numeric and name not in tags]
    found, at_first = list(tags), repeats(tags)
    while at_first >= _SHARED and repeats(found) > _STRAY * at_first:
        if not (others := [name for name in others if is_fair([*found, name])]):
            return tags
        found.append(min(others, key=lambda name: repeats([*found, name])))
        others.remove(found[-1])
    return [column.name for column in columns if column.name in found]

"""The checks that validation is written in. Each raises MalformedError."""

from collections.abc import Sequence

import numpy as np

from anrad.model_format.arrays import Array
from anrad.model_format.errors import MalformedError


def require(holds: bool | np.bool_, rule: str) -> None:
    if not holds:
        raise MalformedError(rule)


def within(what: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise MalformedError(f"{what} is {value}, outside {low} to {high}")


def all_within(what: str, values: Array, high: int) -> None:
    if len(values):
        within(what, int(values.min()), 0, high)
        within(what, int(values.max()), 0, high)


def distinct(what: str, names: Sequence[str]) -> None:
    require(len(set(names)) == len(names), f"{what} stands twice")


def rises(values: Array) -> bool:
    return bool((values[1:] > values[:-1]).all())


def in_range(values: Array | float, least: float = 0, most: float = 1e15) -> bool:
    return bool(np.all((values >= least) & (values <= most)))


def require_fit(holds: bool) -> None:
    require(holds, "the training section does not fit the model")

"""A table's column of text to numbers, names or times."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.model_format.arrays import F64, I64
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Labels

# Spellings of a missing number. In a column of names they are names: NA is also a region.
_MISSING = (
    r"(?i)^(|-+|\?|\.|\x{2013}|\x{2014}|na|n/a|n\.a\.|nan|null|none|nil|missing|\\N"
    r"|#[a-z/0]+[!?]?)$"
)
_LIKE_A_NUMBER = r"^[^\pL\d]{0,3}\d[\d.,'\pZ]*([eE][-+]?\d+)?[^\pL\d]{0,2}$"
_SEVERAL_DOTS = r"^\d+(\.\d+){2,}$"  # an address or a version
_LIKE_A_TIME = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|\pL{3,9})[-/.]\d{2,4}|\d\d?:\d\d(:\d\d\S*)?"
    r"|(\pL{3,9},? )?(\d\d? \pL{3,9}|\pL{3,9} \d\d?),? \d{4})([T ,].*)?$"
)
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_YEAR_5138 = 1e11  # in seconds; a larger clock counts thousandths, or less


class Cells(NamedTuple):
    """Trimmed text, with what an error needs to point at one cell."""

    text: Any
    file: str
    column: str
    rows: I64
    separator: str

    def error(self, index: int, trouble: str) -> InputError:
        value = self.text[index].as_py()[:60]
        place = f"{self.file}: data row {self.rows[index]}, column {self.column!r}"
        return InputError(f"{place}: {value!r} {trouble}")


def to_labels(cells: Cells) -> Labels:
    encoded = pc.dictionary_encode(pc.if_else(pc.equal(cells.text, ""), None, cells.text))
    return Labels(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())


def to_numbers(cells: Cells) -> F64:
    try:
        return _floats(cells.text)
    except pa.ArrowInvalid:
        text = pc.replace_substring(_without_missing(cells.text), "\N{MINUS SIGN}", "-")
    has_comma = pc.match_substring(text, ",")
    if pc.any(has_comma).as_py() and not pc.any(pc.match_substring(text, ".")).as_py():
        could_be_thousands = pc.match_substring_regex(text.filter(has_comma), _THOUSANDS)
        if cells.separator != ";" and pc.all(could_be_thousands).as_py():
            trouble = "may have a decimal comma or a thousands mark; save it with neither"
            raise cells.error(pc.index(has_comma, True).as_py(), trouble)
        text = pc.replace_substring(text, ",", ".")
    trouble = "is not a plain number; mend the cell, or compile with --categorical or --ignore"
    return _converted(cells, text, _floats, trouble)


def to_seconds(cells: Cells) -> F64:
    """Read ISO 8601, as UTC where it has no offset, or a count from 1970."""
    if share_of_numbers(cells) > 0.5:
        seconds = to_numbers(cells)
        for _ in range(3):
            seconds = np.where(seconds > _YEAR_5138, seconds / 1000, seconds)
        return seconds
    text = _without_missing(cells.text)
    zoned = pc.any(pc.match_substring_regex(text, r":\d\d.*(Z|[-+]\d\d:?(\d\d)?)$")).as_py()
    kind = pa.timestamp("ns", "UTC" if zoned else None)

    def seconds_of(some: Any) -> F64:
        return _floats(some.cast(kind).cast(pa.int64()).cast(pa.float64(), safe=False)) / 1e9

    return _converted(cells, text, seconds_of, "is not a time like 2027-01-31 23:59:00; mend it")


def share_of_numbers(cells: Cells) -> float:
    """Say how many of the filled cells are, or are meant as, numbers; all, if none is filled."""
    text = _without_missing(cells.text).drop_null()
    if not len(text):
        return 1.0
    return _share(text, _LIKE_A_NUMBER) - _share(text, _SEVERAL_DOTS)


def looks_like_times(cells: Cells) -> bool:
    text = _without_missing(cells.text).drop_null()
    is_version = _share(text, r"^\d\d?\.\d\d?\.\d\d?$") > 0.5
    return _share(text, _LIKE_A_TIME) > 0.9 and not is_version


def _share(text: Any, pattern: str) -> float:
    return (pc.sum(pc.match_substring_regex(text, pattern)).as_py() or 0) / max(len(text), 1)


def _without_missing(text: Any) -> Any:
    return pc.if_else(pc.match_substring_regex(text, _MISSING), None, text)


def _floats(values: Any) -> F64:
    return np.asarray(values.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _converted(cells: Cells, text: Any, convert: Callable[[Any], F64], trouble: str) -> F64:
    """Convert a column, or find its first bad cell by halving: Arrow does not say where it is."""
    try:
        return convert(text)
    except pa.ArrowInvalid:
        good, bad = 0, len(text)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            convert(text[good:middle])
            good = middle
        except pa.ArrowInvalid:
            bad = middle
    raise cells.error(good, trouble)

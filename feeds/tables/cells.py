"""A row group's columns to numbers or names."""

__lazy_modules__ = ["pyarrow.compute"]  # slow to import, and plain numbers do not need it

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.row_group import RowGroup
from anrad.feeds.tables.units import common_unit, factor
from anrad.feeds.troubles import BAD_LINE, NO_COLUMN, Troubles
from anrad.model_format.arrays import F64, Bool
from anrad.model_format.errors import InputError, some
from anrad.model_format.frames import Labels, column_key

# Spellings of a missing number. In a column of names they are names: NA is also a region.
_MISSING = (
    r"(?i)^(|-+|\?|\.|\x{2013}|\x{2014}|na|n/a|n\.a\.|nan|null|none|nil|missing|\\N|<na>|nat"
    r"|#[a-z/0]+[!?]?)$"
)
_LIKE_A_NUMBER = r"^[^\pL\d]{0,3}\d[\d.,'\x{2019}\pZ]*([eE][-+]?\d+)?[^\pL\d]{0,2}$"
_PARTS = (
    r"^(?P<sign>[-+\x{2212}]?)(?P<currency>\p{Sc}?)\pZ?"
    r"(?P<number>-?\.?\d(?:[\d.,'\x{2019}\pZ]*\d)?(?:[eE][-+]?\d+)?)\pZ*"
    r"(?P<unit>(?:[\pL%\x{2030}\p{Sc}\x{b0}\x{2103}\x{2109}/][^\d,;]{0,15}(?:[23](?:/\pL+)?)?)?)$"
)
_MAY_HAVE_A_UNIT = r"[^-+\d.,]"
_MEASURED = r"\d[.,]\d|\d\pZ|[%\p{Sc}\x{b0}]"
_MOST_CODES = 12
_ADDRESS_OR_VERSION = r"^\d+(\.\d+){2,}$"
_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(%s\d{3})+(%s\d*)?$"  # with a thousands mark, and a decimal mark
_SPACES = r"['\x{2019}\pZ]"
_NUMPY_CONVERTS = pa.float64(), pa.int64()
_LONGEST_STREAM_NAME = 256
_SAMPLE_CELLS = 1000
_GOLDEN = 0.6180339887  # steps of this share never lock on to a period in the rows


class Cells:
    """One column, with what an error needs to point at one cell."""

    def __init__(self, page: "Page", column: str, values: Any) -> None:
        self.page, self.column, self.values = page, column, values

    @cached_property
    def text(self) -> Any:
        return self.values.cast(pa.string()).fill_null("")

    @cached_property
    def names(self) -> Any:
        """The text, with 7.0 as 7: a column of codes turns into floats once it has a hole."""
        if not pc.any(pc.ends_with(self.text, ".0")).as_py():
            return self.text
        return pc.replace_substring_regex(self.text, r"^(-?\d+)\.0$", r"\1")

    @cached_property
    def filled(self) -> Any:
        """The text, with null for each spelling of a missing value."""
        return _with_nulls(self.text)

    @cached_property
    def sample(self) -> Any:
        """Enough filled cells, from all over the column, to tell what it holds."""
        if len(self.values) > _SAMPLE_CELLS:
            places = np.arange(_SAMPLE_CELLS) * _GOLDEN % 1 * len(self.values)
            text = self.values.take(places.astype(int)).cast(pa.string())
            if len(some := _with_nulls(text).drop_null()) > _SAMPLE_CELLS // 2:
                return some
        return self.filled.drop_null()

    @cached_property
    def is_plainly_numbers(self) -> bool:
        """A short cut past the patterns, each of which takes a millisecond to compile."""
        try:
            return bool(np.isfinite(floats(self.sample)).all())
        except pa.ArrowInvalid:
            return False

    def refuse(self, is_bad: Bool, trouble: str) -> None:
        """Raise for the first bad cell or, in a lenient group, mark the rows."""
        page, row_group = self.page, self.page.row_group
        if not (is_news := is_bad & ~page.is_bad).any():
            return
        index = int(is_news.argmax())
        place = f"{row_group.file}: data row {row_group.rows[index]}, column {self.column!r}"
        message = f"{place}: {self.text[index].as_py()[:60]!r} {trouble}"
        if not row_group.is_lenient:
            raise InputError(message)
        page.troubles.note(BAD_LINE, int(is_news.sum()), message)
        page.is_bad |= is_news


class Page:
    """A row group's columns by name, whatever the letter case."""

    def __init__(self, row_group: RowGroup, troubles: Troubles) -> None:
        self.row_group, self.troubles = row_group, troubles
        self.is_bad = np.zeros(len(row_group.rows), bool)
        self._keys = _keys_of(tuple(row_group.columns))
        self._cells = {
            self._keys[name]: Cells(self, name, column)
            for name, column in row_group.columns.items()
        }

    def __iter__(self) -> Iterator[Cells]:
        return iter(list(self._cells.values()))

    def __contains__(self, name: str) -> bool:
        return name in self._keys or column_key(name) in self._cells

    def __getitem__(self, name: str) -> Cells:
        return self._cells[self._keys.get(name) or column_key(name)]

    def require(self, names: Iterable[str]) -> None:
        row_group, wanted = self.row_group, list(names)
        if not (missing := [name for name in wanted if name not in self]):
            return
        if row_group.is_sparse and (
            row_group.is_lenient or row_group.rows[0] > 1 or len(row_group.rows) < 10
        ):
            self.troubles.note(
                NO_COLUMN, len(row_group.rows), f"{missing[0]!r} in {row_group.file}"
            )
            empty = pa.nulls(len(row_group.rows), pa.string())
            self._cells |= {column_key(name): Cells(self, name, empty) for name in missing}
            return
        line = f"line {row_group.header_line}: " if row_group.header_line else ""
        raise InputError(
            f"{row_group.file}: {line}no column called {_quoted(missing)}; "
            f"the header has {_quoted(list(row_group.columns))}"
        )

    def stream_names(self, column: str | None, tags: Sequence[str] = ()) -> Labels:
        columns = [column] if column else tags
        if not columns:
            return Labels(np.zeros(len(self.is_bad), np.int32), [self.row_group.stem])
        text = self[columns[0]].names
        if len(columns) > 1:
            text = pc.utf8_trim(
                pc.binary_join_element_wise(*(self[c].names for c in columns), " "), " "
            )
        if (pc.max(pc.binary_length(text)).as_py() or 0) > _LONGEST_STREAM_NAME:
            text = pc.utf8_slice_codeunits(text, 0, _LONGEST_STREAM_NAME)
        names = labels_of(text)
        self[columns[0]].refuse(names.codes < 0, "names no stream; fill the cell or remove the row")
        return names


@lru_cache(1)
def _keys_of(names: tuple[str, ...]) -> dict[str, str]:
    return {name: column_key(name) for name in names}


def _with_nulls(text: Any) -> Any:
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.match_substring_regex(text, _MISSING), None, text)


def _quoted(names: list[str]) -> str:
    return some([repr(name[:40]) for name in names], 8)


def to_labels(cells: Cells) -> Labels:
    return labels_of(cells.names)


def labels_of(text: Any) -> Labels:
    if pc.min(pc.binary_length(text)).as_py() == 0:
        text = pc.if_else(pc.equal(text, ""), None, text)
    encoded = pc.dictionary_encode(text)
    return Labels(
        encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_numpy(False).tolist()
    )


def to_numbers(cells: Cells, unit: str = "") -> F64:
    if not cells.page.row_group.has_decimal_commas:
        try:
            return floats(cells.values) * ((unit and factor("", unit)) or 1)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass
    text, units = _without_units(cells.filled)
    factors = np.array([*(factor(name, unit) or np.nan for name in units.names), 1])[units.codes]
    wanted = f"in {unit} like the rest" if unit else "a plain number"
    trouble = f"is not {wanted}; mend the cell, or compile with --categorical or --ignore"
    text = _with_decimal_points(cells, text)
    is_number = pc.match_substring_regex(text, _NUMBER)
    cells.refuse(~bools(is_number, True) | np.isnan(factors), trouble)
    with np.errstate(over="ignore"):
        return np.asarray(floats(pc.if_else(is_number, text, None)) * factors)


def _without_units(text: Any) -> tuple[Any, Labels]:
    """Give the cells less their units, and those. A bare number's is empty."""
    units = pa.repeat("", len(text))
    if matches(text, _MAY_HAVE_A_UNIT).any():
        parts = pc.extract_regex(text, _PARTS)
        has_unit, (sign, currency, number, unit) = parts.is_valid(), parts.flatten()
        text = pc.if_else(has_unit, pc.binary_join_element_wise(sign, number, ""), text)
        units = pc.if_else(has_unit, pc.binary_join_element_wise(currency, unit, ""), "")
    encoded = pc.dictionary_encode(pc.if_else(text.is_valid(), units, None))
    return text, Labels(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())


def unit_of(cells: Cells) -> str | None:
    """Give the unit of a column of numbers, or ""; None for a column of names."""
    if cells.is_plainly_numbers:
        return ""
    text, units = _without_units(cells.sample)
    if (matches(text, _LIKE_A_NUMBER) & ~matches(text, _ADDRESS_OR_VERSION)).mean() <= 0.5:
        return None
    counts = Counter(dict(zip(units.names, np.bincount(units.codes).tolist(), strict=True)))
    # 4G and 5G, or 1st and 2nd, are names.
    is_measured = len(text.unique()) > _MOST_CODES or matches(cells.sample, _MEASURED).any()
    return common_unit(counts) if is_measured or 2 * counts[""] > len(text) else None


def _with_decimal_points(cells: Cells, text: Any) -> Any:
    """Take thousands marks off, where some cell shows which mark is which."""
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    if not pc.any(pc.match_substring_regex(text, rf"\d(,|{_SPACES}\d|\.\d\d\d)")).as_py():
        return text
    text = _without(text, _GROUPED % (_SPACES, "[.,]"), _SPACES)
    commas_group, points_group = _GROUPED % (",", r"\."), _GROUPED % (r"\.", ",")
    is_number = matches(text, _LIKE_A_NUMBER)
    has_comma, has_point = matches(text, ",") & is_number, matches(text, r"\.") & is_number
    for_commas = (has_comma & ~matches(text, commas_group)).sum()
    for_points = (has_point & ~matches(text, points_group)).sum()
    if for_commas > for_points or (not for_points and cells.page.row_group.has_decimal_commas):
        return pc.replace_substring(_without(text, points_group, r"\."), ",", ".")
    if not for_points and not matches(text, ",.*,").any():
        cells.refuse(
            has_comma, "may have a decimal comma or a thousands mark; save it with neither"
        )
    return _without(text, commas_group, ",")


def _without(text: Any, where: str, mark: str) -> Any:
    is_marked = pc.match_substring_regex(text, where)
    return pc.if_else(is_marked, pc.replace_substring_regex(text, mark, ""), text)


def matches(text: Any, pattern: str) -> Bool:
    return bools(pc.match_substring_regex(text, pattern), False)


def bools(values: Any, null: bool) -> Bool:
    return np.asarray(values.fill_null(null).to_numpy(zero_copy_only=False))


def floats(values: Any) -> F64:
    if values.type not in _NUMPY_CONVERTS:
        values = values.cast(pa.float64(), safe=False)
    return np.asarray(values.to_numpy(zero_copy_only=False), np.float64)

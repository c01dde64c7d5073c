"""Finds a table's separator and header from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice, pairwise
from typing import NamedTuple

from anrad.model_format.errors import InputError
from anrad.model_format.frames import column_key

NAMELESS = "nameless column "  # and its place
ANNOTATIONS = "#group", "#datatype", "#default"  # start InfluxDB's rows about the columns
SADF_NOTICE = re.compile(r";-1;[^;]*;(LINUX-RESTART|COM )")
NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")

_SEPARATORS = "\t;|,"  # the comma loses a tie, since it may be a decimal mark
_ROWS_LOOKED_AT = 100
_DIGIT = re.compile(r"\d")
_MOMENT = re.compile(r"\d:\d\d:\d\d|\d{4}-\d\d-\d\d")
_SPACED_NUMBERS = re.compile(r"(\S+\s+)*[-+]?[\d.]+\s+[-+]?[\d.]+")


class Layout(NamedTuple):
    separator: str
    names: list[str]
    header_bytes: int  # up to the first row of data
    header_lines: int
    header: list[str]  # as it is written, and may be again where files were joined


class _Row(NamedTuple):
    cells: list[str]
    end: int  # in characters
    line: int


def find_layout(file: str, head: bytes, expected: Collection[str]) -> Layout:
    """`expected` holds the keys of columns that the header is known to have."""
    # Bytes that are not UTF-8 are reported with their row, if they are in a column that matters.
    text = head.decode(errors="surrogateescape")
    candidates = {separator: _rows(text, separator) for separator in _SEPARATORS}
    separator = max(candidates, key=lambda separator: _regularity(candidates[separator]))
    rows = candidates[separator]
    if not rows:
        raise InputError(f"{file}: no header was found; the first row should name the columns")
    rows = [row for row in rows if not _is_about_the_file(row.cells)] or rows
    place = _header(rows, expected)
    header, below = rows[place], rows[place + 1 :]
    written = [cell.strip() for cell in header.cells]
    names = _with_groups(written, rows[place - 1].cells if place else [])
    names[0] = names[0].removeprefix("# ")
    _check_names(f"{file}: line {header.line}", names, below)
    names = [name or f"{NAMELESS}{place}" for place, name in enumerate(names, 1)]
    last = below[0] if _gives_units(below) else header
    size = len(text[: last.end].encode(errors="surrogateescape"))
    return Layout(separator, names, size, last.line, written)


def _is_about_the_file(cells: list[str]) -> bool:
    return cells[0] in ANNOTATIONS or bool(SADF_NOTICE.search(";".join(cells[:4])))


def _gives_units(rows: list[_Row]) -> bool:
    """Say whether the first row has words over every column of numbers, as "m/s" over speeds."""
    if len(rows) < 3:
        return False
    columns = zip(*(row.cells for row in rows[:3]), strict=False)
    tops = [top.strip() for top, *rest in columns if all(map(NUMBER.fullmatch, rest))]
    words = {top.casefold() for top in tops} - {"", "-", "na", "n/a", "nan", "null", "none"}
    has_dashes = {cell.strip() for cell in rows[0].cells} <= {"", "-"}
    # A lone word may be a bad cell, but then the rest of its row is like the next.
    rest = zip(rows[0].cells, rows[1].cells, strict=False)
    stands_apart = len(tops) > 1 or not any(
        (top.strip() and top == under) or (top.strip() not in tops and _DIGIT.search(top))
        for top, under in rest
    )
    return stands_apart and (bool(words) or has_dashes) and not any(map(NUMBER.fullmatch, tops))


def _with_groups(names: list[str], above: list[str]) -> list[str]:
    """Tell apart the names that come twice by the heading over them, as `swap` over `used`."""
    counts = Counter(map(column_key, names))
    if len(counts) == len(names):
        return list(names)
    groups = [next(filter(str.strip, above[n::-1]), "").strip() for n in range(len(names))]
    return [
        f"{group} {name}".strip() if name and counts[column_key(name)] > 1 else name
        for name, group in zip(names, groups, strict=False)
    ]


def _rows(text: str, separator: str) -> list[_Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(iter(lines.readline, ""), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in islice(reader, _ROWS_LOOKED_AT):
            if any(cell.strip() for cell in cells):
                rows.append(_Row(cells, lines.tell(), reader.line_num))  # noqa: PERF401
    except csv.Error:
        pass  # under the wrong separator a quote may never close; judge by the rows so far
    return rows


def _width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _regularity(rows: list[_Row]) -> float:
    """Count the rows of the usual width. One column is the last resort."""
    width = _width(rows)
    usual = [row for row in rows if len(row.cells) == width]
    if width < 2:
        return 0.5 * width
    is_decimal_mark = len(rows[0].cells) == 1 and all(
        any(map(NUMBER.fullmatch, row.cells[1:])) for row in usual
    )
    return 0 if is_decimal_mark else len(usual)


def _header(rows: list[_Row], expected: Collection[str]) -> int:
    matches = []
    for row in rows if expected else ():
        matches.append(sum(column_key(cell) in expected for cell in row.cells))
        if matches[-1] >= len(expected):
            break
    if any(matches):
        return matches.index(max(matches))
    # A title has fewer cells than the table, or is padded to its width with empty ones.
    width = _width(rows)
    fullest = max(_filled(row) for row in rows if len(row.cells) == width)
    fewest_filled = min(fullest, max(2, fullest // 2 + 1))
    # A wide header that is one cell short is still the header; its rows are then refused.
    fewest_cells = width - 1 if width > 3 else width
    full = [
        n
        for n, r in enumerate(rows)
        if _filled(r) >= fewest_filled and len(r.cells) >= fewest_cells
    ]
    # Not "Host:,web1,User:,ops", which tells of the file.
    place = next((n for n in full if not rows[n].cells[0].rstrip().endswith(":")), full[0])
    return place + _heads_groups(rows[place : place + 3])


def _heads_groups(rows: list[_Row]) -> bool:
    """Say whether the first row has a heading for each run of the second one's names."""
    if len(rows) < 3 or any(map(NUMBER.fullmatch, rows[1].cells)):
        return False
    groups, names, cells = ([cell.strip() for cell in row.cells] for row in rows)
    spans = (
        name and before and group in ("", before)
        for (before, group), name in zip(pairwise(groups), names[1:], strict=False)
    )
    return any(spans) and any(map(NUMBER.fullmatch, cells)) and not _MOMENT.search(names[0])


def _filled(row: _Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _check_names(place: str, names: list[str], below: list[_Row]) -> None:
    if any("\udc80" <= character <= "\udcff" for character in "".join(names)):
        raise InputError(f"{place}: the header is not UTF-8; save the file as UTF-8")
    numbers = [name for name in names if NUMBER.fullmatch(name)]
    counts_up = numbers == [str(index) for index in range(len(numbers))]  # as pandas names them
    if 2 * len(numbers) >= len(names) and not (counts_up and len(numbers) > 1):
        raise InputError(f"{place}: this looks like data; add a header that names the columns")
    firsts = [row.cells[0].strip() for row in below[:3]] or [""]
    if _MOMENT.search(names[0]) and all(map(_MOMENT.search, firsts)):
        raise InputError(f"{place}: this looks like a log or data; a table needs a header")
    if len(names) == 1 and " " in names[0] and all(map(_SPACED_NUMBERS.fullmatch, firsts)):
        raise InputError(f"{place}: the columns are set apart by spaces; save them with commas")
    keys = Counter(column_key(name) for name in names if name)
    if twice := [key for key, count in keys.items() if count > 1]:
        raise InputError(f"{place}: two columns are called {twice[0]!r}; rename one")

"""CSV and its relatives, split into cells by Arrow."""

__lazy_modules__ = ["pyarrow.compute"]  # slow to import, and plain numbers do not need it

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, whole
from anrad.feeds.source import Block, Source, line_feeds
from anrad.feeds.tables.layout import ANNOTATIONS, NUMBER, SADF_NOTICE, Layout, find_layout
from anrad.model_format.errors import InputError
from anrad.model_format.frames import column_key
from anrad.model_format.model import TABLE

_BLOCK_BYTES = 2 << 20
_COLUMNS_A_BLOCK, _LARGEST_SCALE = 120, 4
_HEAD_BYTES = 1 << 20
_MAX_ROW_BYTES = 16 << 20
_LAST = b"\n\n"  # ends the last block, the only one that was not cut at a row's end
_AROUND_A_CELL = b' \t\v\f"'  # quotes may hold line ends
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|average|mean):?")
_INFLUX = {"result", "table", "_start", "_stop"}  # tell of the query, beside `_time`
_DECIMAL_COMMA = re.compile(rb"(?:^|[;\n])[-+ ]*[\d.]+,\d+ *[;\r\n]")


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        layout = (
            _live_layout(source, job)
            if source.is_live
            else _layout(source, source.peek(_HEAD_BYTES), job)
        )
        source.read(layout.header_bytes)
        rows, has_commas = 0, False
        texts = _whole_lines(source, job, layout) if source.is_live else _whole_rows(source, layout)
        parser = _Parser(source, job, layout)
        for block, columns in source.parsed(parser.columns, _numbered(texts, source, layout)):
            if layout.separator == ";" and b"," in block.text:
                has_commas = has_commas or bool(_DECIMAL_COMMA.search(block.text))
            if not source.is_live and _ends_in_total(columns[0]):
                job.warn(f"{source.path}: the row that starts {columns[0][-1]} is left out")
                columns = [column[:-1] for column in columns]
            numbers = np.arange(rows, rows + len(columns[0])) + 1
            rows += len(numbers)
            named = dict(zip(layout.names, columns, strict=True))
            if job.features is None and "_time" in named:
                unneeded = _INFLUX.difference(job.needed_columns())
                named = {name: cells for name, cells in named.items() if name not in unneeded}
            row_group = RowGroup(TABLE, source.path, source.stem, numbers, named, source.is_live)
            yield row_group._replace(has_decimal_commas=has_commas, header_line=layout.header_lines)
        if not rows and not source.is_live:
            job.warn(f"{source.path} has a header and no rows")


def _layout(source: Source, head: bytes, job: Job) -> Layout:
    return find_layout(source.path, head, set(map(column_key, job.needed_columns())))


def _live_layout(source: Source, job: Job) -> Layout:
    """After a rotation or a reconnection, a writer may not repeat its header."""
    head, last = source.head[: source.head.rfind(b"\n") + 1 or None], job.last_layout
    if last:
        words = {
            column_key(word) for word in re.split(r'[,;|\t\r\n"]', head.decode(errors="replace"))
        }
        if words.isdisjoint(map(column_key, last.names)):
            return last._replace(header_bytes=0, header_lines=0)
    job.last_layout = _layout(source, head, job)
    return job.last_layout


def _numbered(texts: Iterable[bytes], source: Source, layout: Layout) -> Iterator[Block]:
    lines = layout.header_lines
    for text in texts:
        yield Block(source.path, text, lines)
        lines += line_feeds(text)


def _ends_in_total(first: Any) -> bool:
    is_total = len(first) > 1 and _is_text(first) and _TOTAL.fullmatch(first[-1].as_py())
    return bool(is_total and not pc.any(pc.equal(first[:-1], first[-1])).as_py())


def _whole_lines(source: Source, job: Job, layout: Layout) -> Iterator[bytes]:
    """In a live feed a row is one line, so that a stray quote cannot swallow those after it."""
    lines = _LINES.replace(b",", layout.separator.encode())

    def are_rows(text: bytes) -> bool:
        is_closed = b'"' not in text or re.fullmatch(lines, text)
        return bool(is_closed) and _first_bad_byte(text) is None

    for block in source.blocks(scale=_scale(layout)):
        if are_rows(block.text):
            yield block.text
            continue
        given = block.text.splitlines(keepends=True)
        rows = list(filter(are_rows, given))
        job.pass_over(source, "an open quote, or text that is not UTF-8", len(given) - len(rows))
        yield b"".join([*rows, b"\n"])


def _scale(layout: Layout) -> int:
    """Each column of each block has a fixed cost, so a wide table has larger blocks."""
    return min(max(len(layout.names) // _COLUMNS_A_BLOCK, 1), _LARGEST_SCALE)


def _whole_rows(source: Source, layout: Layout) -> Iterator[bytes]:
    """Cut at line ends outside quotes. Arrow's own streaming reads ahead without a small bound."""
    rest, size = b"", _BLOCK_BYTES  # the other stages wait for the first block
    while len(data := source.read(size)) == size:
        rest, size = rest + data, _BLOCK_BYTES * _scale(layout)
        cut = _last_row_end(rest, layout)
        if cut:
            yield rest[:cut]
            rest = rest[cut:]
        elif len(rest) > _MAX_ROW_BYTES:
            raise InputError(
                f"{source.path}: a row is longer than {_MAX_ROW_BYTES >> 20} MiB; "
                "look for a quote that is never closed"
            )
    yield rest + data + _LAST


# A quote opens a cell only at the cell's start; elsewhere it is a character, as in 5" nails.
_ROWS = rb'(?:(?:(?<![^,\r\n])"(?:[^"]++|"")*+"|[^"\r\n]++|(?<=[^,\r\n])")*+[\r\n])*+'
_LINES = _ROWS.replace(b'[^"]', rb'[^"\r\n]')


def _last_row_end(text: bytes, layout: Layout) -> int:
    if b'"' not in text:
        return max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
    match = re.match(_ROWS.replace(b",", layout.separator.encode()), text)
    return match.end() if match else 0


class _Parser:
    """Splits blocks into columns, on any thread."""

    def __init__(self, source: Source, job: Job, layout: Layout) -> None:
        self._source, self._job, self._layout = source, job, layout
        # With semicolons a point may group thousands, and a header of numbers would pass for a row.
        self._is_plain = layout.separator != ";" and not any(map(NUMBER.fullmatch, layout.header))

    def columns(self, block: Block) -> list[Any]:
        """Trim the cells. Drop blank rows, annotations, and the header where files were joined."""
        text, header = block.text, self._layout.header
        if text.endswith(_LAST) and (end := _last_row_end(text, self._layout)) < len(text):
            raise _refusal(block, end, "a quote is never closed; mend the row")
        if (bad := _first_bad_byte(text)) is not None:
            raise _refusal(block, bad, "not UTF-8; save the file as UTF-8")
        columns = list(map(whole, self._table(block).columns))
        if not text.isascii() or any(mark in text for mark in _AROUND_A_CELL):
            columns = [pc.utf8_trim_whitespace(one) if _is_text(one) else one for one in columns]
        if b"#" in text and _is_text(columns[0]):
            is_data = pc.invert(pc.is_in(columns[0], pa.array(ANNOTATIONS)))
            columns = [column.filter(is_data) for column in columns]
        columns = _without(columns, [""] * len(header))
        return _without(columns, header) if all(map(_is_text, columns)) else columns

    def _table(self, block: Block) -> Any:
        """Arrow converts the model's numbers, until a cell has a unit or the like."""
        job, names = self._job, self._layout.names
        if self._is_plain and job.features and job.reading.subject == TABLE:
            numbers = {feature.name for feature in job.features if feature.numeric}
            numbers.difference_update([job.reading.stream, job.reading.context, job.reading.time])
            types = [pa.float64() if name in numbers else pa.string() for name in names]
            with suppress(InputError):
                return self._split(block, types)
            self._is_plain = False
        return self._split(block, [pa.string()] * len(names))

    def _split(self, block: Block, types: list[Any]) -> Any:
        source, (separator, names, *_) = self._source, self._layout
        ragged = []

        def on_ragged(row: Any) -> str:
            is_remark = row.text.partition(" ")[0] == "#" or SADF_NOTICE.search(row.text)
            if is_remark or not row.text.replace(separator, "").strip():
                return "skip"
            ragged.append((row.text, f"{row.actual_columns} cells under {len(names)} columns"))
            return "skip" if source.is_live else "error"

        try:
            table = csv.read_csv(
                pa.BufferReader(block.text),
                csv.ReadOptions(
                    use_threads=False, block_size=len(block.text) + 1, column_names=names
                ),
                csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
                ),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict(zip(names, types, strict=True)),
                    null_values=[""],
                ),
            )
        except pa.ArrowInvalid as error:
            if source.is_live or not ragged:
                raise InputError(f"{source.path}: cannot be read as a table: {error}") from error
            row, cells = ragged[0]
            at = (b"\n" + block.text).replace(b"\r", b"\n").find(f"\n{row}\n".encode())
            raise _refusal(block, max(at, 0), f"{cells}; mend or remove the row") from error
        if ragged:
            self._job.pass_over(source, ragged[0][1], len(ragged))
        return table


def _refusal(block: Block, offset: int, trouble: str) -> InputError:
    line = block.lines_before + block.text.count(b"\n", 0, offset) + 1
    return InputError(f"{block.file}: line {line}: {trouble}")


def _is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type))


def _without(columns: list[Any], row: list[str]) -> list[Any]:
    """Drop the rows that equal one. A column of numbers is held against an empty cell."""
    first = columns[0]
    if not (pc.any(pc.equal(first, row[0])).as_py() if _is_text(first) else first.null_count):
        return columns
    differences = (
        pc.not_equal(column, cell) if _is_text(column) else column.is_valid()
        for column, cell in zip(columns, row, strict=True)
    )
    differs = reduce(pc.or_, differences)
    return [column.filter(differs) for column in columns]


def _first_bad_byte(text: bytes) -> int | None:
    try:
        if not text.isascii():
            text.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None

"""CSV and its relatives, split into cells by Arrow."""

import re
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, whole
from anrad.feeds.source import Block, Source, line_feeds
from anrad.feeds.tables.layout import ANNOTATIONS, SADF_NOTICE, Layout, find_layout
from anrad.feeds.workers import parsed_ahead
from anrad.model_format.errors import InputError
from anrad.model_format.frames import column_key
from anrad.model_format.model import TABLE

_BLOCK_BYTES = 2 << 20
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
        parse = partial(_columns, source, job, layout)
        for block, columns in parsed_ahead(parse, _numbered(texts, source, layout), source.is_live):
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


def _columns(source: Source, job: Job, layout: Layout, block: Block) -> list[Any]:
    """Trim the cells. Drop blank rows, annotations, and the header where files were joined."""
    table = _parse(block.text, source, job, layout, block.lines_before)
    columns = list(map(whole, table.columns))
    if not block.text.isascii() or any(mark in block.text for mark in _AROUND_A_CELL):
        columns = list(map(pc.utf8_trim_whitespace, columns))
    if b"#" in block.text:
        is_data = pc.invert(pc.is_in(columns[0], pa.array(ANNOTATIONS)))
        columns = [column.filter(is_data) for column in columns]
    for unwanted in [""] * len(columns), layout.header:
        if pc.any(pc.equal(columns[0], unwanted[0])).as_py():
            differs = reduce(pc.or_, map(pc.not_equal, columns, unwanted))
            columns = [column.filter(differs) for column in columns]
    return columns


def _ends_in_total(first: Any) -> bool:
    is_total = len(first) > 1 and _TOTAL.fullmatch(first[-1].as_py())
    return bool(is_total and not pc.any(pc.equal(first[:-1], first[-1])).as_py())


def _whole_lines(source: Source, job: Job, layout: Layout) -> Iterator[bytes]:
    """In a live feed a row is one line, so that a stray quote cannot swallow those after it."""

    def is_row(line: bytes) -> bool:
        return _last_row_end(line, layout) == len(line) and _first_bad_byte(line) is None

    for block in source.blocks():
        if block.text.isascii() and b'"' not in block.text:
            yield block.text
            continue
        lines = block.text.splitlines(keepends=True)
        rows = list(filter(is_row, lines))
        if len(rows) < len(lines):
            job.pass_over(
                source, "an open quote, or text that is not UTF-8", len(lines) - len(rows)
            )
        yield b"".join([*rows, b"\n"])


def _whole_rows(source: Source, layout: Layout) -> Iterator[bytes]:
    """Cut at line ends outside quotes. Arrow's own streaming reads ahead without a small bound."""
    rest = b""
    while len(data := source.read(_BLOCK_BYTES)) == _BLOCK_BYTES:
        rest += data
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


def _last_row_end(text: bytes, layout: Layout) -> int:
    if b'"' not in text:
        return max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
    match = re.match(_ROWS.replace(b",", layout.separator.encode()), text)
    return match.end() if match else 0


def _parse(block: bytes, source: Source, job: Job, layout: Layout, lines_before: int) -> Any:
    file = source.path

    def refusal(offset: int, trouble: str) -> InputError:
        line = lines_before + block.count(b"\n", 0, offset) + 1
        return InputError(f"{file}: line {line}: {trouble}")

    if block.endswith(_LAST) and (end := _last_row_end(block, layout)) < len(block):
        raise refusal(end, "a quote is never closed; mend the row")
    if not block.isascii() and (bad := _first_bad_byte(block)) is not None:
        raise refusal(bad, "not UTF-8; save the file as UTF-8")
    ragged = []

    def on_ragged(row: Any) -> str:
        is_remark = row.text.partition(" ")[0] == "#" or SADF_NOTICE.search(row.text)
        if is_remark or not row.text.replace(layout.separator, "").strip():
            return "skip"
        if source.is_live:
            job.pass_over(source, f"{row.actual_columns} cells under {len(layout.names)} columns")
            return "skip"
        ragged.append(row)
        return "error"

    try:
        return csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=layout.names
            ),
            csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(layout.names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        row = ragged[0] if ragged else None
        if row is None:
            raise InputError(f"{file}: cannot be read as a table: {error}") from error
        at = (b"\n" + block).replace(b"\r", b"\n").find(f"\n{row.text}\n".encode())
        cells = f"{row.actual_columns} cells under {len(layout.names)} columns"
        raise refusal(max(at, 0), f"{cells}; mend or remove the row") from error


def _first_bad_byte(block: bytes) -> int | None:
    try:
        block.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None

"""CSV and its relatives, split into cells by Arrow."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from anrad.feeds.job import Job
from anrad.feeds.source import Source
from anrad.feeds.streams import NamedStreams
from anrad.feeds.table_cells import Cells, to_labels, to_numbers, to_seconds
from anrad.feeds.table_columns import settle
from anrad.feeds.table_layout import Layout, find_layout
from anrad.model_format.arrays import I32
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch, column_key, make_batch

_BLOCK_BYTES = 2 << 20
_HEAD_BYTES = 1 << 20
_MAX_ROW_BYTES = 16 << 20


def read(sources: Iterable[Source], job: Job) -> Iterator[Batch]:
    for source in sources:
        needed = _needed_columns(job)
        layout = find_layout(source.path, source.peek(_HEAD_BYTES), needed)
        _check_present(source.path, layout, needed)
        source.read(layout.header_bytes)
        streams, rows = NamedStreams(job.table, source.path), 0
        for columns in _blocks_of_columns(source, layout):
            numbers = np.arange(rows + 1, rows + len(columns[0]) + 1)
            rows += len(numbers)
            cells = {
                column_key(name): Cells(text, source.path, name, numbers, layout.separator)
                for name, text in zip(layout.names, columns, strict=True)
            }
            if job.features is None:
                settle(cells, job, source.path)
            yield _batch(cells, _slots(cells, streams, source.stem, job), job)
        if not rows:
            job.warn(f"{source.path} has a header and no rows")
        streams.close()
        yield job.closing_batch()


def _needed_columns(job: Job) -> dict[str, str]:
    if job.features is None:
        features = [*job.hints.ignore, *job.hints.categorical]
    else:
        features = [feature.name for feature in job.features]
    names = [job.reading.stream, job.reading.time, job.reading.context, *features]
    return {column_key(name): name for name in names if name}


def _check_present(file: str, layout: Layout, needed: Mapping[str, str]) -> None:
    present = set(map(column_key, layout.names))
    if missing := [name for key, name in needed.items() if key not in present]:
        raise InputError(
            f"{file}: line {layout.header_lines}: no column called {_some(missing)}; "
            f"the header has {_some(layout.names)}"
        )


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(repr(name[:40]) for name in names[:8]) + more


def _blocks_of_columns(source: Source, layout: Layout) -> Iterator[list[Any]]:
    """Yield trimmed columns of text, without the rows that are blank."""
    lines = layout.header_lines
    for block in _whole_rows(source):
        table = _parse(block, source.path, layout, lines)
        lines += block.count(b"\n")
        columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
        if pc.min(pc.binary_length(columns[0])).as_py() == 0:
            filled = reduce(pc.or_, (pc.not_equal(column, "") for column in columns))
            columns = [column.filter(filled) for column in columns]
        if len(columns[0]):
            yield columns


def _whole_rows(source: Source) -> Iterator[bytes]:
    """Cut at line ends outside quotes. Arrow's own streaming reads ahead without a small bound."""
    rest = b""
    while len(data := source.read(_BLOCK_BYTES)) == _BLOCK_BYTES:
        rest += data
        cut = _last_row_end(rest)
        if cut:
            yield rest[:cut]
            rest = rest[cut:]
        elif len(rest) > _MAX_ROW_BYTES:
            raise InputError(
                f"{source.path}: a row is longer than {_MAX_ROW_BYTES >> 20} MiB; "
                "look for a quote that is never closed"
            )
    yield rest + data + b"\n"


# A quote opens a cell only at the cell's start; elsewhere it is a character, as in 5" nails.
_ROWS = re.compile(
    rb'(?:(?:(?<![^,;|\t\r\n])"(?:[^"]++|"")*+"|[^"\r\n]++|(?<=[^,;|\t\r\n])")*+[\r\n])*+'
)


def _last_row_end(text: bytes) -> int:
    if b'"' not in text:
        return max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
    match = _ROWS.match(text)
    return match.end() if match else 0


def _parse(block: bytes, file: str, layout: Layout, lines_before: int) -> Any:
    if _last_row_end(block) < len(block):
        line = lines_before + block.count(b"\n", 0, _last_row_end(block)) + 1
        raise InputError(f"{file}: line {line}: a quote is never closed; mend the row")
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(layout.separator, "").strip():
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
        if ragged:
            at = (b"\n" + block).replace(b"\r", b"\n").find(f"\n{ragged[0].text}\n".encode())
            trouble = f"{ragged[0].actual_columns} cells under {len(layout.names)} columns"
            mend = "mend or remove the row"
        else:
            at, trouble, mend = _first_bad_byte(block), "not UTF-8", "save the file as UTF-8"
        line = lines_before + block.count(b"\n", 0, max(at, 0)) + 1
        raise InputError(f"{file}: line {line}: {trouble}; {mend}") from error


def _first_bad_byte(block: bytes) -> int:
    try:
        block.decode()
    except UnicodeDecodeError as error:
        return error.start
    return 0


def _slots(cells: Mapping[str, Cells], streams: NamedStreams, default: str, job: Job) -> I32:
    if job.reading.stream is None:
        return np.full(len(next(iter(cells.values())).rows), streams.slot(default), np.int32)
    own = cells[column_key(job.reading.stream)]
    labels = to_labels(own)
    if (nameless := labels.codes < 0).any():
        raise own.error(int(nameless.argmax()), "names no stream; fill the cell or remove the row")
    return np.array([streams.slot(name) for name in labels.names], np.int32)[labels.codes]


def _batch(cells: Mapping[str, Cells], stream: I32, job: Job) -> Batch:
    columns = {
        feature.name: (to_numbers if feature.numeric else to_labels)(
            cells[column_key(feature.name)]
        )
        for feature in job.features or ()
    }
    context, time = job.reading.context, job.reading.time
    return make_batch(
        columns,
        stream,
        next(iter(cells.values())).rows,
        job.table.streams,
        context=to_labels(cells[column_key(context)]) if context else None,
        time=to_seconds(cells[column_key(time)]) if time else None,
    )

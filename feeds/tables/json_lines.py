"""One JSON object a line. Nested fields are columns such as `position.latitude`."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import json

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, plain_columns, row_group_of
from anrad.feeds.source import Block, Source, line_feeds
from anrad.model_format.arrays import I64
from anrad.model_format.model import TABLE

_DEEPEST = 64  # brackets; Arrow's parser recurses
_BAD_LINE = f"not one JSON object of up to 1 MB and {_DEEPEST} levels; write one on each line"


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        parse = partial(_objects, is_lenient=source.is_live)
        for _, found in source.parsed(parse, source.blocks()):
            if bad := found.bad_lines:
                job.refuse(source, f"line {bad[0]}: {_BAD_LINE}", len(bad))
            if len(found.rows):
                yield row_group_of(source, TABLE, found.table, found.rows)._replace(is_sparse=True)


class Objects(NamedTuple):
    table: Any
    rows: I64
    bad_lines: list[int]


def _objects(block: Block, is_lenient: bool) -> Objects:
    text = block.text.rstrip()
    rows = np.arange(line_feeds(text) + 1) + block.lines_before + 1
    if (table := _table(text, len(rows), None)) is not None:
        return Objects(table, rows, [])
    # Not blank, and no comment.
    return objects_among(block, lambda line: line.lstrip()[:1] not in b"#/", None, is_lenient)


def objects_among(
    block: Block, is_wanted: Callable[[bytes], bool], schema: Any, is_lenient: bool = True
) -> Objects:
    """Parse some of a block's lines; with a `schema`, only its fields."""
    lines = block.text.split(b"\n")
    places = np.flatnonzero(list(map(is_wanted, lines)))
    rows, tables, bad = places + block.lines_before + 1, [], []
    for first, table in _parsed([lines[place] for place in places.tolist()], 0, schema):
        if table is not None:
            tables.append(table)
        elif is_lenient:
            bad.append(first)
        else:
            return Objects(None, rows[:0], [int(rows[first])])
    return Objects(_joined(tables) if tables else None, np.delete(rows, bad), rows[bad].tolist())


def _parsed(lines: list[bytes], first: int, schema: Any) -> Iterator[tuple[int, Any]]:
    """Halve what Arrow refuses, down to the bad lines: it does not say where they are."""
    text = b"\n".join(lines)
    if b"}" not in text:
        yield from zip(range(first, first + len(lines)), repeat(None))
    elif (table := _table(text, len(lines), schema)) is not None or len(lines) == 1:
        yield first, table
    else:
        middle = len(lines) // 2
        yield from _parsed(lines[:middle], first, schema)
        yield from _parsed(lines[middle:], first + middle, schema)


def _table(text: bytes, lines: int, schema: Any) -> Any:
    if b"}" not in text or _depth(text) > _DEEPEST:
        return None
    if (b"N" in text and b"NaN" in text) or (b"I" in text and b"Infinity" in text):
        text = re.sub(rb'(" ?: *)-?(?:NaN|Infinity)\b', rb"\1null", text)  # as Python writes them
    fields = json.ParseOptions(schema, unexpected_field_behavior="ignore" if schema else "infer")
    try:
        table = json.read_json(
            pa.BufferReader(text), json.ReadOptions(False, len(text) + 1), fields
        )
        table.validate(full=True)
        is_whole = table.num_rows == lines and all(table.column_names)
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    return table if is_whole and table.num_columns else None


def _depth(text: bytes) -> int:
    unescaped = re.sub(rb"\\.", b"", text) if b"\\" in text else text
    marks = np.frombuffer(unescaped, np.uint8)
    curly = marks | 0x20  # square brackets too
    places = np.flatnonzero((curly == ord("{")) | (curly == ord("}")))
    steps = np.where(curly[places] == ord("{"), 1, -1)
    is_quote = (marks == ord('"')).view(np.uint8)
    has_odd_quotes = np.bitwise_xor.reduceat(is_quote, np.append(0, places))[:-1]
    is_outside = np.bitwise_xor.accumulate(has_odd_quotes) == 0
    return int(steps[is_outside].cumsum().max(initial=0))


def _joined(tables: list[Any]) -> Any:
    """Pieces may differ in a field's type, as 7 and "n/a" do. As text they are alike."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    texts = [
        pa.table({name: column.cast(pa.string()) for name, column in plain_columns(table).items()})
        for table in tables
    ]
    return pa.concat_tables(texts, promote_options="default")

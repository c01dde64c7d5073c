"""One JSON object a line. Nested fields are columns such as `position.latitude`."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json

from anrad.feeds.job import Job
from anrad.feeds.sheet import Sheet, plain_columns, sheet_of
from anrad.feeds.source import Source
from anrad.model_format.model import TABLE

_DEEPEST = 64  # brackets; Arrow's parser recurses


def read(sources: Iterable[Source], job: Job) -> Iterator[Sheet]:
    for source in sources:
        for block in source.blocks():
            lines = block.text.split(b"\n")
            # Not blank, and no comment.
            places = np.flatnonzero([line.lstrip()[:1] not in b"#/" for line in lines])
            lines, rows = (
                [lines[place] for place in places.tolist()],
                places + block.lines_before + 1,
            )
            tables, good = [], np.ones(len(lines), bool)
            for first, table in _parsed(lines, 0) if lines else ():
                if table is None:
                    job.refuse(
                        source, f"line {rows[first]}: not one JSON object; write one on each line"
                    )
                    good[first] = False
                else:
                    tables.append(table)
            if tables:
                yield sheet_of(source, TABLE, _joined(tables), rows[good])._replace(is_sparse=True)


def _parsed(lines: list[bytes], first: int) -> Iterator[tuple[int, Any]]:
    """Halve what Arrow refuses, down to the bad lines: it does not say where they are."""
    if (table := _table(lines)) is not None or len(lines) == 1:
        yield first, table
    else:
        middle = len(lines) // 2
        yield from _parsed(lines[:middle], first)
        yield from _parsed(lines[middle:], first + middle)


def _table(lines: list[bytes]) -> Any:
    text = b"\n".join(lines)
    if max(map(len, lines)) > 4 * _DEEPEST and _depth(text) > _DEEPEST:
        return None
    if b"NaN" in text or b"Infinity" in text:  # no JSON, but what Python writes
        text = re.sub(rb'(": ?)-?(?:NaN|Infinity)\b', rb"\1null", text)
    try:
        table = json.read_json(pa.BufferReader(text), json.ReadOptions(False, len(text) + 1))
        table.validate(full=True)
        is_whole = table.num_rows == len(lines) and all(table.column_names)
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    return table if is_whole and table.num_columns else None


def _depth(text: bytes) -> int:
    marks = np.frombuffer(text, np.uint8) | 0x20  # which turns square brackets into curly ones
    return int(((marks == ord("{")).astype(np.int8) - (marks == ord("}"))).cumsum().max())


def _joined(tables: list[Any]) -> Any:
    """Pieces may differ in a field's type, as 7 and "n/a" do. As text they are alike."""
    if len(tables) == 1:
        return tables[0]
    texts = [
        pa.table({name: own.cast(pa.string()) for name, own in plain_columns(table).items()})
        for table in tables
    ]
    return pa.concat_tables(texts, promote_options="default")

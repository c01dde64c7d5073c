"""JSON that is not an object a line: an array of objects, or a reply from Prometheus."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import Block, Source
from anrad.feeds.tables.json_lines import objects_among
from anrad.model_format.errors import InputError
from anrad.model_format.model import MAX_FEATURES, TABLE

_ROWS = 1 << 15
_MOST_CELLS = 100_000_000
_NEXT = re.compile(r"(?:(?:#|//|```)[^\n]*+|\s)*+(.)")  # past comments
_FLAT = r'[^"{}]*+(?:"[^"\\]*+(?:\\.[^"\\]*+)*+"[^"{}]*+)*+'
_OBJECT = reduce(lambda inner, _: rf"\{{{_FLAT}(?:{inner}{_FLAT})*+\}}", range(4), "(?!)")
_ITEM = re.compile(rf"\s*+({_OBJECT})\s*+(?:,|(\]))")


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        try:
            documents = list(_documents(source.rest().decode()))
            if documents and isinstance(documents[0], dict) and _is_prometheus(documents[0]):
                yield _series(documents, source, job)
            else:
                yield from _objects(documents, source, job)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source.path}: not whole JSON in UTF-8: {error}") from error


def _documents(text: str) -> Iterator[Any]:
    """Files may have been joined, and jq prints one value after another."""
    decoder, end = json.JSONDecoder(), 0
    while start := _NEXT.match(text, end):
        document, end = _items(text, start.start(1)) or decoder.raw_decode(text, start.start(1))
        yield document


def _items(text: str, start: int) -> tuple[list[bytes], int] | None:
    """Cut an array of shallow objects into lines. Arrow parses them, so Python need not."""
    lines, end = [], start + 1
    while text[start] == "[" and (item := _ITEM.match(text, end)):
        lines.append(item[1].encode().replace(b"\n", b" "))
        end = item.end()
        if item[2]:
            return lines, end
    return None


def _objects(documents: list[Any], source: Source, job: Job) -> Iterator[RowGroup]:
    rows = [row for document in documents for row in _rows_of(document)]
    lines = (row if isinstance(row, bytes) else json.dumps(row).encode() for row in rows)
    blocks = (
        Block(source.path, b"\n".join(islice(lines, _ROWS)), start)
        for start in range(0, len(rows), _ROWS)
    )
    for _, found in source.parsed(partial(objects_among, is_wanted=bool, schema=None), blocks):
        if bad := found.bad_lines:
            job.refuse(source, f"item {bad[0]}: not an object with fields in valid JSON", len(bad))
        if len(found.rows):
            yield row_group_of(source, TABLE, found.table, found.rows)._replace(is_sparse=True)


def _rows_of(document: Any) -> list[Any]:
    """An API may wrap its array, as in {"count": 2, "items": [...]}."""
    values = document.values() if isinstance(document, dict) else [document]
    lists = (one for one in values if isinstance(one, list) and one)
    arrays = [one for one in lists if isinstance(one[0], dict | bytes)]
    return max(arrays, key=len, default=[document])


def _is_prometheus(reply: dict[str, Any]) -> bool:
    data = reply.get("data")
    return "errorType" in reply or (isinstance(data, dict) and "resultType" in data)


def _series(replies: list[Any], source: Source, job: Job) -> RowGroup:
    """Each series is a column, named as PromQL writes it, and each time is a row."""
    samples: dict[str, list[Any]] = {}
    try:
        for reply in replies:
            if "errorType" in reply:
                raise InputError(f"{source.path}: Prometheus refused: {reply.get('error')!r:.200}")
            for series in reply["data"]["result"]:
                points = series["values"] if "values" in series else [series["value"]]
                samples.setdefault(_name(series["metric"]), []).extend(points)
        arrays = {name: np.array(pairs, float).reshape(-1, 2) for name, pairs in samples.items()}
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise InputError(f"{source.path}: not a reply of plain series: {error!r:.200}") from error
    times = np.unique(np.concatenate([[], *(array[:, 0] for array in arrays.values())]))
    if len(arrays) > MAX_FEATURES or len(arrays) * len(times) > _MOST_CELLS:
        raise InputError(f"{source.path}: {len(arrays):,} series are too many; narrow the query")
    needed = job.needed_columns() if arrays.keys() & job.needed_columns() else []
    # A series that has stopped is left out of a reply. That is news, and no mistake.
    columns = {name: np.full(len(times), np.nan) for name in [*needed, *arrays]}
    for name, array in arrays.items():
        columns[name][times.searchsorted(array[:, 0])] = array[:, 1]
    table = pa.table(columns | {"timestamp": times})
    return row_group_of(source, TABLE, table, np.arange(len(times)) + 1)


def _name(metric: dict[str, str]) -> str:
    labels = (f"{key}={json.dumps(metric[key])}" for key in sorted(metric) if key != "__name__")
    return f"{metric.get('__name__', '')}{{{','.join(labels)}}}".removesuffix("{}") or "value"

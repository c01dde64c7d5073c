"""Rows as a reader finds them, before their meaning is settled or their streams are followed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from anrad.feeds.source import Source
from anrad.model_format.arrays import I64

_ROWS = 1 << 15


class RowGroup(NamedTuple):
    """Unless the subject is a table, the columns are those of its `SCHEMA`."""

    subject: str
    file: str
    stem: str  # names the stream of rows that name none
    rows: I64
    columns: Mapping[str, Any]  # Arrow arrays
    is_lenient: bool = False  # a bad row is counted and passed over, not refused
    is_sparse: bool = False  # a column with no value in these rows is not there
    has_decimal_commas: bool = False
    header_line: int = 0
    origin: str = ""  # the label of the live feed that it came from


def row_group_of(source: Source, subject: str, table: Any, rows: Iterable[int] | I64) -> RowGroup:
    numbers = np.asarray(rows, np.int64)
    return RowGroup(
        subject, source.path, source.stem, numbers, plain_columns(table), source.is_live
    )


def plain_columns(table: Any) -> dict[str, Any]:
    """Make nested fields columns of their own, and leave out lists and bytes."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return {
        name: whole(column)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if not pa.types.is_nested(column.type) and "binary" not in str(column.type)
    }


def whole(column: Any) -> Any:
    """Give a chunked array as one, without a copy if it is one already."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def row_groups_of_records(
    source: Source, subject: str, schema: Any, records: Iterable[tuple[Any, ...] | None]
) -> Iterator[RowGroup]:
    """Gather records of a row number and the schema's fields. None says that no more are ready."""

    def row_group(gathered: list[tuple[Any, ...]]) -> RowGroup:
        rows, *fields = zip(*gathered, strict=True)
        arrays = [pa.array(cells, field.type) for cells, field in zip(fields, schema, strict=True)]
        table = pa.table(arrays, schema=schema)
        return row_group_of(source, subject, table, rows)._replace(is_lenient=True)

    gathered: list[tuple[Any, ...]] = []
    for record in records:
        if record is not None:
            gathered.append(record)
        if gathered and (record is None or len(gathered) == _ROWS):
            yield row_group(gathered)
            gathered = []
    if gathered:
        yield row_group(gathered)


class Numbering:
    """Makes the row groups of many sources one file."""

    def __init__(self, file: str) -> None:
        self._file, self.rows = file, 0

    def of(self, row_group: RowGroup) -> RowGroup:
        first, self.rows = self.rows + 1, self.rows + len(row_group.rows)
        return row_group._replace(file=self._file, rows=np.arange(first, self.rows + 1))

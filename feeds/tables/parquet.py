"""Parquet files."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import Source
from anrad.model_format.errors import InputError
from anrad.model_format.model import TABLE

_CELLS = 1 << 19


def read(sources: Iterable[Source], _job: Job) -> Iterator[RowGroup]:
    for source in sources:
        rows = 0
        try:
            # Its index is at the end, so what cannot seek is read whole.
            file = parquet.ParquetFile(source.seekable_path or pa.BufferReader(source.rest()))
            size = max(_CELLS // max(len(file.schema), 1), 1024)
            for batch in file.iter_batches(size, use_threads=False):
                numbers, rows = np.arange(rows, rows + len(batch)) + 1, rows + len(batch)
                yield row_group_of(source, TABLE, pa.table(batch), numbers)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"{source.path}: not a whole Parquet file: {error}") from error

"""The logs of `candump -l` and `candump -L`."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.can.framer import ERROR_FRAME, EXTENDED, SCHEMA
from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import Block, Source
from anrad.feeds.tables.cells import bools, floats
from anrad.feeds.workers import parsed_ahead
from anrad.model_format.arrays import Array
from anrad.model_format.model import CAN

_LINE = (
    r"^\s*\((?P<time>\d{1,12}(?:\.\d+)?)\)\s+\S+\s+(?P<id>[[:xdigit:]]{3}|[[:xdigit:]]{8})"
    r"#(?:[Rr]\d?|(?:#[[:xdigit:]])?(?P<data>(?:[[:xdigit:]]{2}){0,64}))(?:_\w)?(?: [RT])?\s*$"
)


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        for _, (table, rows, bad) in parsed_ahead(_frames, source.blocks(), source.is_live):
            if len(bad):
                job.pass_over(source, f"line {bad[0]}: not a frame of candump -L", len(bad))
            yield row_group_of(source, CAN, table, rows)


def _frames(block: Block) -> tuple[Any, Array, Array]:
    """Give the frames, their line numbers, and those of the bad lines."""
    lines = pc.split_pattern(pa.array([block.text.decode(errors="replace")]), "\n").values
    parts = pc.extract_regex(lines, _LINE)
    is_good = bools(parts.is_valid(), False)
    rows = np.arange(len(lines)) + block.lines_before + 1
    is_blank = pc.match_substring_regex(lines.filter(~is_good), r"^\s*(#|$)")
    time, identifier, data = parts.filter(is_good).flatten()
    ids = _from_hex(pc.ascii_lpad(identifier, 8, "0"), ">u4").astype(np.int64)
    ids[floats(pc.binary_length(identifier)) > 3] |= EXTENDED
    ids[ids & ERROR_FRAME > 0] = ERROR_FRAME
    first = pc.ascii_rpad(pc.utf8_slice_codeunits(data, 0, 16), 16, "0")
    length = floats(pc.binary_length(data)) / 2
    table = pa.table([floats(time), ids, length, _from_hex(first, ">u8")], schema=SCHEMA)
    return table, rows[is_good], rows[~is_good][~bools(is_blank, True)]


def _from_hex(text: Any, kind: str) -> Array:
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(text)], text), "")[0].as_py()
    return np.frombuffer(bytes.fromhex(whole), kind).astype(kind[1:])

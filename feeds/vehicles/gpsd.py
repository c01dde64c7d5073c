"""gpsd's JSON reports, as it sends them or as `gpspipe -w` saves them. A device is a vehicle."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import Block, Source
from anrad.feeds.tables.cells import bools, floats, matches
from anrad.feeds.vehicles.columns import schema
from anrad.feeds.vehicles.nmea import Receiver
from anrad.feeds.vehicles.splitter import OBJECT, RECORD, Records, json_splitter, pass_over
from anrad.model_format.arrays import I64
from anrad.model_format.model import VEHICLES

_SCHEMA = schema("latitude", "longitude")
_NUMBERS = "speed", "track", "lat", "lon"
# A sentence that a TPV report repeats, a comment, or nothing.
_HARMLESS = r"^\s*([^{]*[$!][A-Z]{4}|#|$)"
_SENDS_REPORTS = re.compile(rb'"TPV"|"json":true')


class _Piece(NamedTuple):
    table: Any
    lines: I64
    bad_lines: I64


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        receiver, has_reports = Receiver(source, job), False
        parse = partial(_pieces, source)
        for block, pieces in source.parsed(parse, source.blocks()):
            has_reports = has_reports or bool(_SENDS_REPORTS.search(block.text))
            if not has_reports and b"$" in block.text:  # `gpspipe -r`, whose banner came alone
                yield from receiver.fixes([block], one_by_one=True)
                continue
            for table, lines, bad_lines in pieces:
                pass_over(job, source, "line", {"not a report of gpsd": bad_lines})
                yield row_group_of(source, VEHICLES, table, lines)._replace(is_lenient=True)


def _pieces(source: Source, block: Block) -> list[_Piece]:
    pieces, line = [], block.lines_before + 1
    for records in json_splitter("class", "device", "time", *_NUMBERS).records(block.text):
        lines = line + np.arange(len(records.cells[RECORD]))
        pieces.append(_piece(source, records, lines))
        line += len(lines)
    return pieces


def _piece(source: Source, records: Records, lines: I64) -> _Piece:
    is_bad = ~records.has(OBJECT)
    is_report = ~is_bad & bools(pc.equal(records.binary("class"), b"TPV"), True)
    is_bad &= records.sizes(RECORD) > 0
    if is_bad.any():
        is_bad[is_bad.copy()] = ~matches(records.take(is_bad).binary(RECORD), _HARMLESS)
    reports = records.take(is_report)
    time, has_flaw = reports.values("time", pa.timestamp("us", "UTC"), pa.timestamp("us"))
    device = reports.names("device", _unescaped, b"\\")
    if source.sender:
        device = pc.binary_join_element_wise(source.sender, device, " ")
    columns = [device.fill_null(source.stem), floats(time.cast(pa.int64())) / 1e6]
    for name in _NUMBERS:
        numbers, is_no_number = reports.values(name, pa.float64())
        columns.append(numbers)
        has_flaw |= is_no_number
    is_bad[is_report] = has_flaw
    table = pa.table(columns, schema=_SCHEMA)
    table = table.filter(~has_flaw) if has_flaw.any() else table
    return _Piece(table, lines[is_report & ~is_bad], lines[is_bad])


def _unescaped(name: str) -> str:
    try:
        return str(json.loads(f'"{name}"'))
    except ValueError:
        return name

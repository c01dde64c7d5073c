"""SUMO's floating-car data, as `sumo --fcd-output` writes it."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import BLOCK_BYTES, MAX_LINE_BYTES, Source
from anrad.feeds.tables.cells import floats
from anrad.feeds.vehicles.columns import schema
from anrad.feeds.vehicles.splitter import (
    ELEMENT,
    RECORD,
    Records,
    cast_or_null,
    pass_over,
    xml_splitter,
)
from anrad.feeds.workers import parsed_ahead
from anrad.model_format.arrays import F64, I64
from anrad.model_format.errors import InputError
from anrad.model_format.model import VEHICLES

_IN_DEGREES = re.compile(rb'<fcd-output\.geo value="(?i:true|1|yes|on)"')
_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_ELEMENTS = b"vehicle", b"timestep", b"fcd-export", b"person", b"container", b"param"
_VEHICLE, _TIMESTEP = range(2)
_NUMBERS = "speed", "angle", "x", "y"
_SECONDS = np.array([1, 60, 3600, 86400, np.nan])


class _Piece(NamedTuple):
    lines: I64
    times: F64  # of each timestep
    steps: I64  # how many of those stand before each vehicle
    vehicle: Any
    others: list[Any]
    bad: dict[str, I64]


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        place = ("longitude", "latitude") if _IN_DEGREES.search(source.head) else ("x", "y")
        fields, times = schema(*place, "type"), np.array([np.nan])
        parse = partial(_piece, source, _encoding(source))
        for _, piece in parsed_ahead(parse, _elements(source), source.is_live):
            pass_over(job, source, "line", piece.bad)
            times = np.append(times[-1], piece.times)
            table = pa.table([piece.vehicle, times[piece.steps], *piece.others], schema=fields)
            yield row_group_of(source, VEHICLES, table, piece.lines)._replace(is_lenient=True)


def _encoding(source: Source) -> str:
    declared = _ENCODING.match(source.head)
    try:
        b"\xff".decode(
            encoding := declared[1].decode() if declared else "utf-8", "backslashreplace"
        )
    except (LookupError, UnicodeError) as error:
        raise _not_whole(source, 1, "its encoding is not known; save it as UTF-8") from error
    return encoding


def _elements(source: Source) -> Iterator[tuple[Records, I64]]:
    """Give elements and their lines."""
    splitter, rest, line = xml_splitter("id", "type", "time", *_NUMBERS), b"", 1
    state, longest = splitter.state, BLOCK_BYTES if source.is_live else MAX_LINE_BYTES
    while data := source.some():
        text = rest + data
        line_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        for records in splitter.records(text):
            yield records, line + line_ends.searchsorted(records.starts(RECORD))
        rest, line = text[state.at :], line + int(line_ends.searchsorted(state.at))
        if state.is_broken or len(rest) > longest:
            raise _not_whole(source, line, f"the XML is broken at {_start_of(rest)}")
    if rest or state.depth or not state.has_root:
        raise _not_whole(source, line, "the XML is cut short")


def _piece(source: Source, encoding: str, elements: tuple[Records, I64]) -> _Piece:
    records, lines = elements
    kinds = pc.index_in(records.binary(ELEMENT), pa.array(_ELEMENTS)).fill_null(-1).to_numpy()
    is_step, is_vehicle, bad = kinds == _TIMESTEP, kinds == _VEHICLE, {}
    if (is_unknown := kinds < 0).any():
        first = records.take(is_unknown).binary(RECORD)[0].as_py()
        bad[f"{_start_of(first)} is not known in floating-car data"] = lines[is_unknown]
    times = _seconds(records.take(is_step))
    if not (is_time := np.isfinite(times)).all():
        raise _not_whole(source, lines[is_step][is_time.argmin()], "a timestep has no valid time")
    records, lines, steps = (
        records.take(is_vehicle),
        lines[is_vehicle],
        is_step.cumsum()[is_vehicle],
    )
    flaws = {f"a vehicle with no {name!r}": ~records.has(name) for name in ("x", "y", "id")}
    columns, is_good = [], np.ones(len(lines), bool)
    for name in _NUMBERS:
        numbers, flaws[f"a vehicle's {name!r} is no number"] = records.values(name, pa.float64())
        columns.append(numbers)
    for why, has_flaw in flaws.items():
        bad[why] = lines[has_flaw & is_good]
        is_good &= ~has_flaw
    columns += [records.names(name, _unescaped, b"&", encoding) for name in ("type", "id")]
    *others, vehicle = columns if is_good.all() else [column.filter(is_good) for column in columns]
    return _Piece(lines[is_good], times, steps[is_good], vehicle, others, bad)


def _seconds(steps: Records) -> F64:
    """With --human-readable-time it is days, hours, minutes and seconds."""
    parts = pc.split_pattern(steps.binary("time").fill_null(b""), ":")
    ends, owners = parts.offsets.to_numpy()[1:], parts.value_parent_indices().to_numpy()
    units = _SECONDS.take(ends[owners] - np.arange(len(owners)) - 1, mode="clip")
    numbers = floats(cast_or_null(parts.flatten(), [pa.float64()]))
    with np.errstate(over="ignore"):
        return np.asarray(np.bincount(owners, numbers * units, len(ends)), float)


def _unescaped(name: str) -> str:
    from html import unescape  # late, for its large table

    return unescape(name)


def _start_of(text: bytes) -> str:
    return repr(text[:40].splitlines()[0].decode(errors="replace"))


def _not_whole(source: Source, line: int, why: str) -> InputError:
    return InputError(f"{source.path}: line {line}: not whole floating-car data: {why}")

"""A receiver's NMEA 0183 sentences. Fixes come from RMC or, if it sends none, from GGA."""

import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import pynmea2

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_groups_of_records
from anrad.feeds.source import Source
from anrad.feeds.vehicles.columns import KNOT, schema
from anrad.model_format.model import VEHICLES

_FIXES_WITHOUT_RMC = 3


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    fields = schema("latitude", "longitude")
    for source in sources:
        yield from row_groups_of_records(source, VEHICLES, fields, _records(source, job))


def _records(source: Source, job: Job) -> Iterator[tuple[Any, ...] | None]:
    has_rmc, ggas = b"RMC," in source.head, 0
    for block in source.blocks():
        for row, line in enumerate(block.text.split(b"\n"), block.lines_before + 1):
            start = line.find(b"$")  # a logger may put its own clock in front
            kind = line[start + 3 : start + 7] if start >= 0 else b""
            has_rmc, ggas = has_rmc or kind == b"RMC,", ggas + (kind == b"GGA,")
            waits = source.is_live and ggas < _FIXES_WITHOUT_RMC
            if line[start + 1 : start + 2] == b"P" or line.startswith(b"#"):
                continue
            if kind == b"RMC," or (kind == b"GGA," and not has_rmc and not waits):
                try:
                    yield row, source.stem, *_fix(pynmea2.parse(line[start:].decode().strip()))
                except (ValueError, TypeError, AttributeError, LookupError):
                    job.pass_over(source, f"line {row}: a broken sentence")
        yield None


def _fix(fix: Any) -> tuple[float, ...]:
    # Not `is_valid` for RMC: it heeds a navigation status that most receivers leave at "V".
    is_gga = isinstance(fix, pynmea2.GGA)
    if not (fix.is_valid if is_gga else fix.status == "A") or not fix.lat or not fix.lon:
        return (math.nan,) * 5
    clock = fix.timestamp
    time = 3600 * clock.hour + 60 * clock.minute + clock.second + clock.microsecond / 1e6
    if is_gga:
        return time, math.nan, math.nan, fix.latitude, fix.longitude
    time += _midnight(fix.data[fix.name_to_idx["datestamp"]])
    speed, course = (
        math.nan if value is None else value for value in (fix.spd_over_grnd, fix.true_course)
    )
    return time, speed * KNOT, float(course), fix.latitude, fix.longitude


@lru_cache(16)
def _midnight(date: str) -> float:
    """Cached, since a date takes as long to parse as all the rest."""
    return datetime.strptime(date, "%d%m%y").replace(tzinfo=UTC).timestamp()

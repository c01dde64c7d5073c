"""Vehicle positions in GTFS-realtime. The files of one run are snapshots of one feed."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.row_group import Numbering, RowGroup, row_group_of
from anrad.feeds.source import Source
from anrad.feeds.tables.cells import bools
from anrad.feeds.vehicles.columns import schema
from anrad.feeds.vehicles.splitter import (
    BYTES,
    FLOAT,
    VARINT,
    Message,
    Records,
    pass_over,
    protobuf_splitter,
)
from anrad.model_format.arrays import I64
from anrad.model_format.errors import InputError
from anrad.model_format.model import VEHICLES

_SCHEMA = schema("latitude", "longitude", "route", "direction")
# The numbers are those of gtfs-realtime.proto.
_HEADER, _ENTITY = 1, 2
_HEADER_FIELDS: Message = {3: ("time", VARINT)}
_TRIP: Message = {
    1: ("trip_id", BYTES),
    2: ("start_time", BYTES),
    5: ("route_id", BYTES),
    6: ("direction_id", VARINT),
}
_POSITION: Message = {
    1: ("latitude", FLOAT),
    2: ("longitude", FLOAT),
    3: ("bearing", FLOAT),
    5: ("speed", FLOAT),
}
_VEHICLE: Message = {1: ("id", BYTES), 2: ("label", BYTES), 3: ("license_plate", BYTES)}
_REPORT: Message = {
    1: ("trip", _TRIP),
    2: ("position", _POSITION),
    5: ("time", VARINT),
    8: ("vehicle", _VEHICLE),
}
_ENTITY_FIELDS: Message = {
    1: ("entity_id", BYTES),
    2: ("is_deleted", VARINT),
    4: ("report", _REPORT),
    # A trip update, an alert, a shape, a stop or a detour is no position, and nothing is lost.
    **dict.fromkeys([3, 5, 6, 7, 8], ("other", BYTES)),
}


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    snapshots, numbering = _Snapshots(job), None
    for source in sources:
        folder = os.path.dirname(source.path) if len(job.files) > 1 else ""
        numbering = numbering or Numbering(folder or source.path)
        for table in snapshots.tables(source):
            row_group = row_group_of(source, VEHICLES, table, np.zeros(len(table), np.int64))
            yield numbering.of(row_group._replace(is_lenient=True))


class _Snapshots:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._headers = protobuf_splitter(_HEADER, _HEADER_FIELDS)
        self._entities = protobuf_splitter(_ENTITY, _ENTITY_FIELDS)

    def tables(self, source: Source) -> Iterator[Any]:
        text, time, count, has_reports = source.rest(), 0.0, 0, False
        for headers in self._headers.records(text):
            time = np.append(time, headers.numbers("time")[headers.has("time")])[-1]
        self._check(source)
        empty, nameless = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for entities in self._entities.records(text):
            self._check(source)
            is_report = entities.has("report")
            numbers, count = count + 1 + np.arange(len(is_report)), count + len(is_report)
            has_reports |= bool(is_report.any())
            empty.append(numbers[~(is_report | entities.has("other") | entities.has("is_deleted"))])
            is_report &= ~(entities.numbers("is_deleted") > 0)
            table = _table(entities.take(is_report), time)
            is_named = bools(table["vehicle"].chunk(0).is_valid(), False)
            nameless.append(numbers[is_report][~is_named])
            yield table if is_named.all() else table.filter(is_named)
        self._check(source)
        causes: dict[str, I64] = {
            "it holds nothing that is known": np.concatenate(empty),
            "it names no vehicle, trip or entity": np.concatenate(nameless),
        }
        if has_reports:
            pass_over(self._job, source, "entity", causes)
        elif count:
            self._job.pass_over(source, "entity 1: this feed has no vehicle positions", count)

    def _check(self, source: Source) -> None:
        if self._headers.state.is_broken or self._entities.state.is_broken:
            raise InputError(f"{source.path}: not a whole GTFS-realtime message")


def _table(reports: Records, header_time: float) -> Any:
    time = reports.numbers("time")
    motion = [pa.array(reports.numbers(name), from_pandas=True) for name in ("speed", "bearing")]
    place = [np.where(reports.has(n), reports.numbers(n), 0) for n in ("latitude", "longitude")]
    columns = _vehicles(reports), np.where(time > 0, time, header_time), *motion, *place
    course = reports.names("route_id").fill_null(""), _directions(reports)
    return pa.table([*columns, *course], schema=_SCHEMA)


def _directions(reports: Records) -> Any:
    numbers = pa.array(reports.numbers("direction_id"), from_pandas=True)
    return numbers.cast(pa.uint32(), safe=False).cast(pa.string())


def _vehicles(reports: Records) -> Any:
    """Give the first name that each has, or null."""
    names = None
    for field in "id", "label", "license_plate", "trip", "entity_id":
        text = _runs(reports) if field == "trip" else reports.names(field)
        text = pc.if_else(pc.equal(text, ""), None, text) if _has_blank(text) else text
        names = text if names is None else pc.coalesce(names, text)
        if not names.null_count:
            break
    return names


def _has_blank(text: Any) -> bool:
    return bool(pc.min(pc.binary_length(text)).as_py() == 0)


def _runs(reports: Records) -> Any:
    """An entity's id may be new in each snapshot, or only its place there; a trip's is kept."""
    trip, route, start = (
        reports.names(f).fill_null("") for f in ("trip_id", "route_id", "start_time")
    )
    by_id = pc.utf8_trim_whitespace(pc.binary_join_element_wise(trip, start, " "))
    # The other way in which the format names a trip.
    way = pc.binary_join_element_wise(route, _directions(reports).fill_null("0"), "/")
    has_route = (reports.sizes("route_id") > 0) & (reports.sizes("start_time") > 0)
    by_route = pc.if_else(has_route, pc.binary_join_element_wise(way, start, " "), None)
    return pc.if_else(reports.sizes("trip_id") > 0, by_id, by_route)

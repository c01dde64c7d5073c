"""Vehicle positions in GTFS-realtime. The files of one run are snapshots of one feed."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from google.transit.gtfs_realtime_pb2 import FeedMessage

from anrad.feeds.job import Job
from anrad.feeds.row_group import Numbering, RowGroup, row_groups_of_records
from anrad.feeds.source import Source
from anrad.feeds.vehicles.columns import schema
from anrad.model_format.errors import InputError
from anrad.model_format.model import VEHICLES


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    fields, numbering = schema("latitude", "longitude", "route", "direction"), None
    for source in sources:
        folder = os.path.dirname(source.path) if len(job.files) > 1 else ""
        numbering = numbering or Numbering(folder or source.path)
        yield from map(
            numbering.of, row_groups_of_records(source, VEHICLES, fields, _records(source))
        )


def _records(source: Source) -> Iterator[tuple[Any, ...]]:
    try:
        feed = FeedMessage.FromString(source.rest())
    except DecodeError as error:
        raise InputError(f"{source.path}: not a whole GTFS-realtime message") from error
    for entity in feed.entity:
        if entity.HasField("vehicle"):
            report = entity.vehicle
            position, trip, vehicle = report.position, report.trip, report.vehicle
            yield (
                0,
                _text(
                    vehicle.id or vehicle.label or vehicle.license_plate or _run(trip) or entity.id
                ),
                float(report.timestamp or feed.header.timestamp),
                position.speed if position.HasField("speed") else None,
                position.bearing if position.HasField("bearing") else None,
                position.latitude,
                position.longitude,
                _text(trip.route_id),
                str(trip.direction_id) if trip.HasField("direction_id") else None,
            )


def _run(trip: Any) -> str:
    """An entity's id may be new in each snapshot, or only its place there; a trip's is kept."""
    return f"{_text(trip.trip_id)} {_text(trip.start_time)}".strip() if trip.trip_id else ""


def _text(field: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="backslashreplace")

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
            numbering.of, row_groups_of_records(source, VEHICLES, fields, _records(source, job))
        )


def _records(source: Source, job: Job) -> Iterator[tuple[Any, ...]]:
    try:
        feed = FeedMessage.FromString(source.rest())
    except DecodeError as error:
        raise InputError(f"{source.path}: not a whole GTFS-realtime message") from error
    if feed.entity and not any(entity.HasField("vehicle") for entity in feed.entity):
        job.pass_over(source, "entity 1: this feed has no vehicle positions", len(feed.entity))
        return
    for number, entity in enumerate(feed.entity, 1):
        if entity.is_deleted or not entity.HasField("vehicle"):
            # A trip update, an alert or a shape is no position, and nothing is lost with it.
            if all(field.name == "id" for field, _ in entity.ListFields()):
                job.pass_over(source, f"entity {number}: it holds nothing that is known")
            continue
        report = entity.vehicle
        position, trip, vehicle = report.position, report.trip, report.vehicle
        name = vehicle.id or vehicle.label or vehicle.license_plate or _run(trip) or entity.id
        if not name:
            job.pass_over(source, f"entity {number}: it names no vehicle, trip or entity")
            continue
        yield (
            0,
            _text(name),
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
    if trip.trip_id:
        return f"{_text(trip.trip_id)} {_text(trip.start_time)}".strip()
    if trip.route_id and trip.start_time:  # the other way in which the format names a trip
        return f"{_text(trip.route_id)}/{trip.direction_id} {_text(trip.start_time)}"
    return ""


def _text(field: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="backslashreplace")

"""A row group of positions as columns of numbers and names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.tables.cells import Page, labels_of, to_labels, to_numbers
from anrad.feeds.tables.times import Calendar
from anrad.feeds.vehicles.columns import find_roles
from anrad.model_format.arrays import F64, I64
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Labels, column_key
from anrad.model_format.model import TABLE, Role

_EVERYONE = "the fleet"  # takes the place of a route where the input names none


class Reports(NamedTuple):
    rows: I64
    time: F64
    east: F64  # longitude or x
    north: F64
    speed: F64
    heading: F64
    vehicle: Labels
    type: Labels
    route: Labels
    course: Labels  # the route and its direction

    @classmethod
    def joined(cls, pieces: Sequence["Reports"]) -> "Reports":
        if len(pieces) == 1:
            return pieces[0]
        return cls._make(
            _joined(parts) if isinstance(parts[0], Labels) else np.concatenate(parts)
            for parts in zip(*pieces, strict=True)
        )

    def take(self, indexes: I64) -> "Reports":
        return Reports._make(field.take(indexes) for field in self)


def _joined(pieces: Sequence[Labels]) -> Labels:
    """Equal names become one, and an empty name none."""
    merged = labels_of(pa.array([name for piece in pieces for name in piece.names], pa.string()))
    tables = np.split(
        merged.codes, np.cumsum([len(piece.names) for piece in pieces[:-1]], dtype=int)
    )
    codes = [np.append(t, np.int32(-1))[p.codes] for t, p in zip(tables, pieces, strict=True)]
    return Labels(np.concatenate(codes), merged.names)


def read_reports(row_group: RowGroup, job: Job, calendar: Calendar) -> Reports:
    page = Page(row_group, job.troubles)
    roles = _roles(page, job)
    size = len(row_group.rows)

    def numbers(role: str) -> F64:
        return to_numbers(page[roles[role]]) if role in roles else np.full(size, np.nan)

    def labels(role: str) -> Labels:
        return (
            to_labels(page[roles[role]])
            if role in roles
            else Labels(np.full(size, -1, np.int32), [])
        )

    east, north = ("longitude", "latitude") if "latitude" in roles else ("x", "y")
    vehicle = page.stream_names(roles.get("vehicle"))
    time = calendar.seconds(page[roles["time"]], roles.get("date"))
    motion = [numbers(role) for role in (east, north, "speed", "heading")]
    if row_group.subject == TABLE and job.reading.fleet:
        motion[2] = motion[2] * job.reading.fleet.speed_unit
    course = route = labels("route")
    if "direction" in roles:
        # A table leaves it empty between trips. In GTFS it is optional, and often never given.
        course = _courses(route, labels("direction"), row_group.subject == TABLE)
    elif "route" not in roles:
        course = Labels(np.zeros(size, np.int32), [_EVERYONE])
    reports = Reports._make([row_group.rows, time, *motion, vehicle, labels("type"), route, course])
    if not page.is_bad.any():
        return reports
    good = reports.take(np.flatnonzero(~page.is_bad))
    return Reports._make(field.used() if isinstance(field, Labels) else field for field in good)


def _courses(routes: Labels, directions: Labels, needs_direction: bool) -> Labels:
    route_names, direction_names = ["", *routes.names], ["", *directions.names]
    codes = (routes.codes + np.int64(1)) * len(direction_names) + directions.codes + 1
    pairs, names = pa.array(codes).dictionary_encode(), []
    for pair in pairs.dictionary.to_pylist():
        route = route_names[pair // len(direction_names)]
        if direction := direction_names[pair % len(direction_names)]:
            names.append(f"{route} / {direction}".strip(" /"))
        else:
            names.append("" if needs_direction else route)
    return _joined([Labels(pairs.indices.to_numpy(), names)])


def _roles(page: Page, job: Job) -> dict[str, str]:
    """Settle the roles at compile time. Later input needs the same ones, under any usual name."""
    row_group = page.row_group
    if row_group.subject != TABLE:
        found = {name: name for name in row_group.columns}
        if not job.reading.roles and "route" in found and not any(page["route"].names.to_pylist()):
            job.warn(f"{row_group.file} starts with no routes, so all vehicles share their paths")
            found = {name: name for name in found if name not in ("route", "direction")}
    else:
        page.require(job.needed_columns() if job.features is None else ())
        found = find_roles(page, job)
    if not job.reading.roles:
        _settle(page, job, found)
    known = dict(job.reading.roles)
    needed = ["time", *(("latitude", "longitude") if "latitude" in known else ("x", "y"))]
    if row_group.subject == TABLE:
        # A speed or a heading can be derived, and a lone receiver names no vehicle.
        needed += [role for role in ("type", "route", "direction") if role in known]
        needed += ["vehicle"] * (known.get("vehicle", "vehicle") != "vehicle")
    missing = {role: known[role] for role in needed if role not in found}
    page.require(missing.values())
    return {
        role: column for role, column in found.items() if role in known or role == "vehicle"
    } | missing


def _settle(page: Page, job: Job, roles: dict[str, str]) -> None:
    row_group = page.row_group
    if "time" not in roles or not ("latitude" in roles or {"x", "y"} <= set(roles)):
        raise InputError(
            f"{row_group.file}: positions need a clock and a place; name their columns with "
            "--time, and --role latitude=COL --role longitude=COL, or x and y in metres"
        )
    job.reading = job.reading._replace(roles=tuple(map(Role._make, sorted(roles.items()))))
    if row_group.subject == TABLE:
        used = ", ".join(f"{column!r} as the {role}" for role, column in roles.items())
        job.warn(f"these are positions of vehicles (or give --subject table), with {used}")
        taken = set(map(column_key, [*roles.values(), *job.hints.ignore]))
        if rest := [role.column for role in page if column_key(role.column) not in taken]:
            job.warn(f"left out, as nothing that vehicles are judged by: {', '.join(rest)}")

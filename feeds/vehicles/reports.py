"""A row group of positions as columns of numbers and names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.tables.cells import Page, to_numbers
from anrad.feeds.tables.times import Calendar
from anrad.feeds.vehicles.columns import find_roles
from anrad.model_format.arrays import F64, I64
from anrad.model_format.errors import InputError
from anrad.model_format.frames import column_key
from anrad.model_format.model import TABLE, Role

_EVERYONE = "the fleet"  # takes the place of a route where the input names none


class Reports(NamedTuple):
    rows: I64
    time: F64
    east: F64  # longitude or x
    north: F64
    speed: F64
    heading: F64
    # Arrow arrays of text.
    vehicle: Any
    type: Any
    route: Any
    course: Any  # the route and its direction

    @classmethod
    def joined(cls, pieces: Sequence["Reports"]) -> "Reports":
        return cls._make(
            np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pa.concat_arrays(parts)
            for parts in zip(*pieces, strict=True)
        )


def read_reports(row_group: RowGroup, job: Job, calendar: Calendar) -> Reports:
    page = Page(row_group, job.troubles)
    roles = _roles(page, job)
    size = len(row_group.rows)

    def numbers(role: str) -> F64:
        return to_numbers(page[roles[role]]) if role in roles else np.full(size, np.nan)

    def text(role: str, otherwise: str = "") -> Any:
        return page[roles[role]].names if role in roles else pa.repeat(otherwise, size)

    east, north = ("longitude", "latitude") if "latitude" in roles else ("x", "y")
    names = page.stream_names(roles.get("vehicle"))
    time = calendar.seconds(page[roles["time"]], roles.get("date"))
    motion = [numbers(role) for role in (east, north, "speed", "heading")]
    if row_group.subject == TABLE and job.reading.fleet:
        motion[2] = motion[2] * job.reading.fleet.speed_unit
    course = text("route", "" if "direction" in roles else _EVERYONE)
    if "direction" in roles:
        both = pc.utf8_trim(pc.binary_join_element_wise(course, text("direction"), " / "), " /")
        # A table leaves it empty between trips. In GTFS it is optional, and often never given.
        without = "" if row_group.subject == TABLE else course
        course = pc.if_else(pc.equal(text("direction"), ""), without, both)
    good = np.flatnonzero(~page.is_bad)
    vehicle = pa.array(names.names, pa.string()).take(names.codes[good])
    texts = (labels.take(good) for labels in (text("type"), text("route"), course))
    return Reports._make(
        [*(field[good] for field in (row_group.rows, time, *motion)), vehicle, *texts]
    )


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

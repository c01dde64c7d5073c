"""Which column of a table of positions holds what."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.tables.cells import Page
from anrad.feeds.tables.times import looks_like_times
from anrad.model_format.frames import column_key

KNOT = 1852 / 3600

# A role's usual names, the likeliest first, in small letters and without spaces or marks.
_NAMES = {
    "vehicle": "vehicleid vehid vehicle busid bus carid car truckid truck taxiid trackid mmsi "
    "deviceid device unitid assetid plate vehiclelabel id",
    "time": "timestamp time datetime timesteptime basedatetime gpstime ts t epoch",
    "date": "date",
    "latitude": "latitude lat gpslatitude gpslat latdeg",
    "longitude": "longitude lon lng long gpslongitude gpslon londeg",
    "x": "x localx posx xm",
    "y": "y localy posy ym",
    "speed": "speed speedms speedmps speedkmh speedkph speedmph speedknots velocity vvel sog",
    "heading": "heading bearing course angle cog track headingdeg",
    "type": "type vtype vclass class",
    "route": "routeid route line zone zoneid",
    "direction": "directionid tripheadsign headsign destination",
}
_BRACKETS = re.compile(r"\(.*\)|\[.*\]")


def schema(first: str, second: str, *more: str) -> Any:
    """Give the columns of a reader of positions: a place, and any more roles that it knows."""
    numbers = [(name, pa.float64()) for name in ("time", "speed", "heading", first, second)]
    return pa.schema([("vehicle", pa.string()), *numbers, *((name, pa.string()) for name in more)])


def find_roles(page: Page, job: Job) -> dict[str, str]:
    """Take what the user or the model says, and find the rest by name."""
    reading = job.reading
    told = dict(reading.roles) | dict(job.hints.roles)
    flags = {"vehicle": reading.stream, "time": reading.time, "route": reading.context}
    told |= {role: column for role, column in flags.items() if column}
    roles = {role: page[column].column for role, column in told.items() if column in page}
    taken = set(map(column_key, [*roles.values(), *job.hints.ignore, *job.hints.categorical]))
    free: dict[str, str] = {}
    for spell in _plain, _plain_last_part:
        for cells in page:
            if column_key(cells.column) not in taken:
                free.setdefault(spell(cells.column), cells.column)
    for role, names in _NAMES.items():
        found = (free[name] for name in names.split() if name in free)
        if role not in roles and (
            column := next((c for c in found if c not in roles.values()), "")
        ):
            roles[role] = column
    if "time" not in roles:
        clocks = (cells.column for cells in page if looks_like_times(cells))
        if column := roles.pop("date", "") or next(clocks, ""):
            roles["time"] = column
    for unused in (
        ("x", "y") if {"latitude", "longitude"} <= set(roles) else ("latitude", "longitude")
    ):
        roles.pop(unused, None)
    return roles


def _plain(column: str) -> str:
    return re.sub(r"[\W_]", "", _BRACKETS.sub("", column)).casefold()


def _plain_last_part(column: str) -> str:
    return _plain(column.rpartition(".")[2]).removeprefix("vehicle")


def holds_positions(row_group: RowGroup, job: Job) -> bool:
    """A station has a latitude too, and an accelerometer an x. Vehicles move, and are named so."""
    page = Page(row_group, job.troubles)
    names = {spell(cells.column) for cells in page for spell in (_plain, _plain_last_part)}
    if not job.hints.roles and names.isdisjoint(f"{_NAMES['latitude']} {_NAMES['x']}".split()):
        return False
    roles = find_roles(page, job)
    if job.hints.roles or "time" not in roles:
        return bool(job.hints.roles)
    is_named = re.search(r"(?i)veh|car|truck|bus|taxi|mmsi", roles.get("vehicle", ""))
    if "latitude" not in roles:
        return bool(is_named and {"x", "y"} <= set(roles))
    vehicles, places = (
        pc.count_distinct(page[roles[role]].text).as_py() if role in roles else 1
        for role in ("vehicle", "latitude")
    )
    # In the first rows of a large fleet, each vehicle may stand only once.
    return bool(
        is_named or places > vehicles or (vehicles == len(row_group.rows) and "speed" in roles)
    )

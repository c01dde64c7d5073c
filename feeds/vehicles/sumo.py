"""SUMO's floating-car data, as `sumo --fcd-output` writes it."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.parsers import expat

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_groups_of_records
from anrad.feeds.source import Source
from anrad.feeds.vehicles.columns import schema
from anrad.model_format.errors import InputError
from anrad.model_format.model import VEHICLES

_IN_DEGREES = re.compile(rb'<fcd-output\.geo value="(?i:true|1|yes|on)"')


def read(sources: Iterable[Source], _job: Job) -> Iterator[RowGroup]:
    for source in sources:
        place = ("longitude", "latitude") if _IN_DEGREES.search(source.head) else ("x", "y")
        yield from row_groups_of_records(source, VEHICLES, schema(*place, "type"), _records(source))


def _records(source: Source) -> Iterator[tuple[Any, ...] | None]:
    parser, time = expat.ParserCreate(), math.nan
    records: list[tuple[Any, ...] | None] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal time
        if tag == "vehicle":
            motion = float(attributes.get("speed", "nan")), float(attributes.get("angle", "nan"))
            place = float(attributes["x"]), float(attributes["y"])
            line = parser.CurrentLineNumber
            records.append((line, attributes["id"], time, *motion, *place, attributes.get("type")))
        elif tag == "timestep":
            # With --human-readable-time it is days, hours, minutes and seconds.
            parts = zip(reversed(attributes["time"].split(":")), (1, 60, 3600, 86400), strict=False)
            time = sum(float(part) * unit for part, unit in parts)

    parser.StartElementHandler = start
    try:
        while data := source.some():
            parser.Parse(data)
            yield from [*records, None]
            records.clear()
        parser.Parse(b"", True)
    except (expat.ExpatError, KeyError, ValueError) as error:
        place = f"{source.path}: line {parser.CurrentLineNumber}"
        raise InputError(f"{place}: not whole floating-car data: {error!r}") from error

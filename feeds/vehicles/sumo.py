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
_NO_VEHICLES = "fcd-export", "person", "container", "param"


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        place = ("longitude", "latitude") if _IN_DEGREES.search(source.head) else ("x", "y")
        fields = schema(*place, "type")
        yield from row_groups_of_records(source, VEHICLES, fields, _records(source, job))


def _records(source: Source, job: Job) -> Iterator[tuple[Any, ...] | None]:
    parser, time = expat.ParserCreate(), math.nan
    records: list[tuple[Any, ...] | None] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal time
        line, get = parser.CurrentLineNumber, attributes.get
        if tag == "vehicle":
            try:
                motion = float(get("speed", "nan")), float(get("angle", "nan"))
                place = float(attributes["x"]), float(attributes["y"])
                records.append((line, attributes["id"], time, *motion, *place, get("type")))
            except KeyError as error:
                job.pass_over(source, f"line {line}: a vehicle with no {error}")
            except ValueError as error:
                job.pass_over(source, f"line {line}: {error}")
        elif tag == "timestep":
            # With --human-readable-time it is days, hours, minutes and seconds.
            parts = zip(reversed(attributes["time"].split(":")), (1, 60, 3600, 86400), strict=False)
            time = sum(float(part) * unit for part, unit in parts)
        elif tag not in _NO_VEHICLES:
            job.pass_over(source, f"line {line}: <{tag}> is not known in floating-car data")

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

"""gpsd's JSON reports, as it sends them or as `gpspipe -w` saves them. A device is a vehicle."""

import json
import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from anrad.feeds.job import Job
from anrad.feeds.sheet import Sheet, sheets_of_records
from anrad.feeds.source import Source
from anrad.feeds.vehicle_columns import schema
from anrad.model_format.model import VEHICLES

_NUMBERS = "speed", "track", "lat", "lon"


def read(sources: Iterable[Source], job: Job) -> Iterator[Sheet]:
    fields = schema("latitude", "longitude")
    for source in sources:
        yield from sheets_of_records(source, VEHICLES, fields, _records(source, job))


def _records(source: Source, job: Job) -> Iterator[tuple[Any, ...] | None]:
    for block in source.blocks():
        for row, line in enumerate(block.text.split(b"\n"), block.lines_before + 1):
            if b'"TPV"' not in line:
                continue
            try:
                fix = json.loads(line)
                time = (
                    datetime.fromisoformat(fix["time"]).timestamp() if "time" in fix else math.nan
                )
                numbers = [float(fix.get(name, math.nan)) for name in _NUMBERS]
                yield row, str(fix.get("device", source.stem)).encode().decode(), time, *numbers
            except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
                job.pass_over(source, f"line {row}: not a report of gpsd")
        yield None

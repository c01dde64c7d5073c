"""gpsd's JSON reports, as it sends them or as `gpspipe -w` saves them. A device is a vehicle."""

from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import Source
from anrad.feeds.tables.cells import floats
from anrad.feeds.tables.json_lines import objects_among
from anrad.feeds.vehicles.columns import schema
from anrad.feeds.workers import parsed_ahead
from anrad.model_format.model import VEHICLES

_REPORT = pa.schema(
    {"device": pa.string(), "time": pa.timestamp("us", "UTC")}
    | dict.fromkeys(["speed", "track", "lat", "lon"], pa.float64())
)


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    reports = partial(objects_among, is_wanted=lambda line: b'"TPV"' in line, schema=_REPORT)
    for source in sources:
        for _, found in parsed_ahead(reports, source.blocks(), source.is_live):
            if bad := found.bad_lines:
                job.pass_over(source, f"line {bad[0]}: not a report of gpsd", len(bad))
            if len(found.rows):
                device, time, *numbers = found.table.columns
                if source.sender:
                    device = pc.binary_join_element_wise(source.sender, device, " ")
                named = device.fill_null(source.stem), floats(time.cast(pa.int64())) / 1e6
                table = pa.table([*named, *numbers], schema=schema("latitude", "longitude"))
                yield row_group_of(source, VEHICLES, table, found.rows)._replace(is_lenient=True)

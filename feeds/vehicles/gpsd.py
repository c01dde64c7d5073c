"""gpsd's JSON reports, as it sends them or as `gpspipe -w` saves them. A device is a vehicle."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import Block, Source
from anrad.feeds.tables.cells import floats
from anrad.feeds.tables.json_lines import Objects, objects_among
from anrad.feeds.vehicles.columns import schema
from anrad.feeds.vehicles.nmea import Receiver
from anrad.feeds.workers import parsed_ahead
from anrad.model_format.model import VEHICLES

_REPORT = pa.schema(
    {"device": pa.string(), "time": pa.timestamp("us", "UTC")}
    | dict.fromkeys(["speed", "track", "lat", "lon"], pa.float64())
)
# Another class of report, a sentence that a TPV report repeats, a comment, or nothing.
_HARMLESS = re.compile(rb'\s*+(\{ ?"class": ?"(?!TPV")\w+".*\}\s*$|[^{]*[$!][A-Z]{4}|#|$)')
_GPSPIPE_CLOCK = re.compile(rb"(?m)^\d[^\n{]{0,60}(?=\{)")
_SENDS_REPORTS = re.compile(rb'"TPV"|"json":true')


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        receiver, has_reports = Receiver(source, job), False
        for block, found in parsed_ahead(_reports, source.blocks(), source.is_live):
            has_reports = has_reports or bool(_SENDS_REPORTS.search(block.text))
            if not has_reports and b"$" in block.text:  # `gpspipe -r`, whose banner came alone
                yield receiver.fixes(block)
                continue
            if bad := found.bad_lines:
                job.pass_over(source, f"line {bad[0]}: not a report of gpsd", len(bad))
            if len(found.rows):
                device, time, *numbers = found.table.columns
                if source.sender:
                    device = pc.binary_join_element_wise(source.sender, device, " ")
                named = device.fill_null(source.stem), floats(time.cast(pa.int64())) / 1e6
                table = pa.table([*named, *numbers], schema=schema("latitude", "longitude"))
                yield row_group_of(source, VEHICLES, table, found.rows)._replace(is_lenient=True)


def _reports(block: Block) -> Objects:
    if _GPSPIPE_CLOCK.search(block.text, 0, 1 << 16):
        block = block._replace(text=_GPSPIPE_CLOCK.sub(b"", block.text))
    return objects_among(block, lambda line: not _HARMLESS.match(line), _REPORT)

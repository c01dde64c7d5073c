"""Sheets in a recording: their columns as one Arrow stream each."""

import numpy as np
import pyarrow as pa

from anrad.feeds import can_frames, packets
from anrad.feeds.recording_format import RecordedSheet
from anrad.feeds.sheet import Sheet, plain_columns
from anrad.feeds.vehicle_columns import schema
from anrad.model_format.errors import MalformedError
from anrad.model_format.model import CAN, PACKETS, SUBJECTS, VEHICLES

_SCHEMAS = {CAN: can_frames.SCHEMA, PACKETS: packets.SCHEMA}
_PLACES = {"latitude", "longitude"}, {"x", "y"}


def recorded(sheet: Sheet) -> RecordedSheet:
    rows, sink = pa.record_batch(dict(sheet.columns)), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write(rows)
    data = np.frombuffer(sink.getvalue(), np.uint8)
    return RecordedSheet(sheet.subject, sheet.stem, sheet.is_sparse, sheet.has_decimal_commas, data)


def restored(own: RecordedSheet) -> Sheet:
    try:
        table = pa.ipc.open_stream(pa.py_buffer(own.columns)).read_all()
        table.validate(full=True)
        columns = plain_columns(table)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise MalformedError("a sheet is not valid Arrow data") from error
    fits = own.subject in SUBJECTS and bool(columns)
    if own.subject == VEHICLES:
        fits = any(set(schema(*place).names) <= set(columns) for place in _PLACES)
    elif own.subject in _SCHEMAS:
        fits = table.schema == _SCHEMAS[own.subject] and not any(
            c.null_count for c in table.columns
        )
    if not fits:
        raise MalformedError("a sheet's columns do not fit its subject")
    rows = np.arange(table.num_rows) + 1
    return Sheet(
        own.subject, "", own.stem, rows, columns, True, own.is_sparse, own.has_decimal_commas
    )

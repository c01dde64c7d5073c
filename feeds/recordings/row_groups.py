"""Row groups in a recording: their columns as one Arrow stream each."""

import numpy as np
import pyarrow as pa

from anrad.feeds.can import framer as can
from anrad.feeds.packets import headers as packets
from anrad.feeds.recordings.format import RecordedRows
from anrad.feeds.row_group import RowGroup, plain_columns
from anrad.feeds.vehicles.columns import schema
from anrad.model_format.errors import MalformedError
from anrad.model_format.model import CAN, PACKETS, SUBJECTS, VEHICLES

_SCHEMAS = {CAN: can.SCHEMA, PACKETS: packets.SCHEMA}
_PLACES = {"latitude", "longitude"}, {"x", "y"}


def recorded(row_group: RowGroup) -> RecordedRows:
    rows, sink = pa.record_batch(dict(row_group.columns)), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write(rows)
    data = np.frombuffer(sink.getvalue(), np.uint8)
    return RecordedRows(
        row_group.subject, row_group.stem, row_group.is_sparse, row_group.has_decimal_commas, data
    )


def restored(recorded: RecordedRows) -> RowGroup:
    try:
        table = pa.ipc.open_stream(pa.py_buffer(recorded.columns)).read_all()
        table.validate(full=True)
        columns = plain_columns(table)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise MalformedError("a row group is not valid Arrow data") from error
    fits = recorded.subject in SUBJECTS and bool(columns)
    if recorded.subject == VEHICLES:
        fits = any(set(schema(*place).names) <= set(columns) for place in _PLACES)
    elif recorded.subject in _SCHEMAS:
        fits = table.schema == _SCHEMAS[recorded.subject] and not any(
            c.null_count for c in table.columns
        )
    if not fits:
        raise MalformedError("a row group's columns do not fit its subject")
    rows = np.arange(table.num_rows) + 1
    return RowGroup(
        recorded.subject,
        "",
        recorded.stem,
        rows,
        columns,
        True,
        recorded.is_sparse,
        recorded.has_decimal_commas,
    )

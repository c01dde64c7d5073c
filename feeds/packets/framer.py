"""Traffic statistics for each pair of addresses in frames of 300 ms. See docs/packets.md."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.packets.contacts import Contacts
from anrad.feeds.packets.envelopes import ENVELOPES
from anrad.feeds.packets.headers import Headers
from anrad.feeds.packets.statistics import FEATURES, statistics
from anrad.feeds.row_group import RowGroup
from anrad.feeds.subject import SubjectFramer
from anrad.feeds.tables.cells import labels_of
from anrad.model_format.arrays import F64, I64
from anrad.model_format.frames import Batch, make_batch

_FRAME_SECONDS = 0.3
_MOST_WAITING = 1 << 20  # packets of one slice of time
_SILENT_SECONDS = 60.0


class PacketFramer(SubjectFramer):
    def __init__(self, job: Job, file: str) -> None:
        super().__init__(job, file)
        if job.features is None:
            job.features, job.envelopes = FEATURES, ENVELOPES
        self._waiting: list[Any] = []  # the packets of the last slice, which may go on
        self._last, self._contacts = self.recent(1), Contacts()

    def add(self, row_group: RowGroup) -> Iterator[Batch]:
        packets = pa.concat_tables(
            [*self._waiting, pa.table({**row_group.columns, "row": row_group.rows})]
        )
        slices = _slices(packets["time"].to_numpy())
        done = int(slices.searchsorted(slices[-1]))
        done = len(slices) if len(slices) - done > _MOST_WAITING else done
        self._waiting = [packets.slice(done)]
        if done:
            yield self._batch(packets.slice(0, done))

    def flush(self) -> Iterator[Batch]:
        waiting, self._waiting = self._waiting, []
        return (self._batch(packets) for packets in waiting if len(packets))

    def _batch(self, packets: Any) -> Batch:
        ends = [packets[name].combine_chunks() for name in ("source", "destination")]
        ordered = pc.min_element_wise(*ends), pc.max_element_wise(*ends)
        slots = self.slots(labels_of(pc.binary_join_element_wise(*ordered, " <> ")))
        headers = Headers.of(packets)
        time, slices = headers.time, _slices(headers.time)
        # A frame stands where its last packet does.
        keys = (slices << 32 | slots)[::-1]
        _, from_end, groups = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(-from_end)
        lasts, frame = len(time) - 1 - from_end[order], order.argsort()[groups[::-1]]
        columns = statistics(headers, frame, slices) | self._contacts.columns(headers, frame)

        stream, silence = slots[lasts], np.empty(len(lasts))
        by_stream = stream.argsort(kind="stable")
        now = time[lasts][by_stream]
        silence[by_stream] = now - self._last.before(stream[by_stream], now[:, None])[:, 0]
        gap = ~((silence >= 0) & (silence <= _SILENT_SECONDS))
        columns["silence before"] = np.where(gap, np.nan, silence)
        table, rows = self.job.table, packets["row"].to_numpy()[lasts]
        ended = table.take_ended()
        return make_batch(columns, stream, rows, table.streams, ended, time=time[lasts], gap=gap)


def _slices(time: F64) -> I64:
    """Number the runs of packets that fall in one slice of the clock."""
    slices = np.floor(time / _FRAME_SECONDS)
    return np.asarray((np.diff(slices, prepend=slices[:1]) != 0).cumsum(), np.int64)

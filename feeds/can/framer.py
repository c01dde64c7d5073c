"""The frames of a CAN bus, judged by id, order, timing and payload. See docs/can.md."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.subject import SubjectFramer
from anrad.model_format.arrays import F64, I32, U64, firsts
from anrad.model_format.detection import HIGH
from anrad.model_format.detectors.envelope import PRESENCE, RANGE, Axis, Envelope, Rule, Section
from anrad.model_format.frames import Batch, Column, Labels, make_batch
from anrad.model_format.model import Feature

# `data` is the first eight bytes, filled up with zeros.
SCHEMA = pa.schema(
    {"time": pa.float64(), "id": pa.int64(), "length": pa.float64(), "data": pa.uint64()}
)
EXTENDED, ERROR_FRAME = 0x8000_0000, 0x2000_0000  # as in linux/can.h

_STRANGERS = "unknown ids"  # one stream, so that random ids add up to one incident
_ASLEEP_SECONDS = 10.0
_ID, _INTERVAL, _RATE, _CHANGED, _LENGTH = _JUDGED = (
    Feature("id", False),
    Feature("interval", True, unit="ms"),
    Feature("frames this second", True),
    Feature("changed bits", True),
    Feature("length", True),
)
_FEATURES = (
    *(_ID, Feature("previous id", False), _INTERVAL, _CHANGED, _LENGTH),
    *(Feature(f"byte {place}", True) for place in range(8)),
)


def _by_id(feature: Feature, **details: float) -> Rule:
    rule = Rule(feature.name, RANGE, (Axis(0),), _JUDGED.index(feature), "for this id")
    # One forged frame a second among a hundred true ones has to add up.
    return rule._replace(leak=0.002, fewest_frames=2.5)._replace(**details)  # type: ignore[arg-type]


_RULES = (
    Rule("id", PRESENCE, (Axis(0),), leak=0, fewest_frames=1.5, severity=HIGH),
    _by_id(
        _INTERVAL, has_high=False, trim=0.001, slack=0.05, relative_slack=0.2, fewest_samples=30
    ),
    _by_id(_RATE, has_low=False, slack=10, relative_slack=0.25),
    _by_id(_CHANGED, has_low=False, slack=5, fewest_samples=30),
    _by_id(_LENGTH, slack=0.5, fewest_samples=30),
)


def name_of(identifier: int) -> str:
    if identifier == ERROR_FRAME:
        return "error frames"
    return f"0x{identifier ^ EXTENDED:08X}" if identifier & EXTENDED else f"0x{identifier:03X}"


class CanFramer(SubjectFramer):
    def __init__(self, job: Job, file: str) -> None:
        super().__init__(job, file)
        if job.features is None:
            job.features, job.envelopes = _FEATURES, Section(_JUDGED, tuple(map(Envelope, _RULES)))
        self._known = frozenset(job.envelopes.features[0].vocabulary if job.envelopes else ())
        self._last, self._counted = self.recent(3), self.recent(1)
        self._last_id = ""

    def add(self, row_group: RowGroup) -> Iterator[Batch]:
        time, identifier, length, data = (
            row_group.columns[name].to_numpy() for name in SCHEMA.names
        )
        distinct, codes = np.unique(identifier, return_inverse=True)
        ids = Labels(codes.astype(np.int32), list(map(name_of, distinct.tolist())))
        streams = [
            name if name in self._known or not self._known else _STRANGERS for name in ids.names
        ]
        slots = self.slots(ids._replace(names=streams))
        order = slots.argsort(kind="stable")
        history = np.empty((3, len(order)))
        history[:, order] = self._history(slots[order], time[order], data[order])
        seconds, changed, rate = history
        earlier = np.append([len(ids.names) if self._last_id else -1], codes[:-1]).astype(np.int32)
        columns: dict[str, Column] = {
            _ID.name: ids,
            "previous id": Labels(earlier, [*ids.names, self._last_id]),
            _INTERVAL.name: 1000 * seconds,
            _RATE.name: rate,
            _CHANGED.name: changed,
            _LENGTH.name: length,
        }
        for place, byte in enumerate(data.astype(">u8").view(np.uint8).reshape(-1, 8).T):
            columns[f"byte {place}"] = np.where(length > place, byte, np.nan)
        self._last_id, table = ids.names[codes[-1]], self.job.table
        gap, ended = np.isnan(seconds), table.take_ended()
        yield make_batch(columns, slots, row_group.rows, table.streams, ended, time=time, gap=gap)

    def _history(self, slots: I32, time: F64, data: U64) -> tuple[F64, F64, F64]:
        """Give the seconds and the changed bits since each id's last frame, and its count so far
        in this second of the clock."""
        halves = np.column_stack([data >> np.uint64(32), data.astype(np.uint32)])
        last = self._last.before(slots, np.column_stack([time, halves]))
        seconds = (time - last[:, 0]).round(6)
        seconds[(seconds < 0) | (seconds > _ASLEEP_SECONDS)] = np.nan
        flipped = np.bitwise_count(halves ^ np.nan_to_num(last[:, 1:]).astype(np.uint64)).sum(
            axis=1
        )
        goes_on, is_first = np.floor(time) == np.floor(last[:, 0]), firsts(slots)
        places = np.arange(len(slots))
        starts = np.maximum.accumulate(places * (is_first | ~goes_on))
        carried = np.where(is_first & goes_on, self._counted.get(slots)[:, 0], 0)
        counts = (places - starts + 1 + carried[starts]).astype(float)
        self._counted.keep(slots, counts[:, None])
        return seconds, np.where(np.isnan(seconds), np.nan, flipped), counts

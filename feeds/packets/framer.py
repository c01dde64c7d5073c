"""Traffic statistics for each pair of addresses in frames of 300 ms. See docs/packets.md."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.subject import SubjectFramer
from anrad.feeds.tables.cells import labels_of
from anrad.model_format.arrays import F64, I64, Array
from anrad.model_format.detectors.envelope import RANGE, Axis, Envelope, Rule, Section
from anrad.model_format.frames import Batch, Column, Labels, make_batch
from anrad.model_format.model import Feature

_NUMBERS = "protocol", "source port", "destination port", "flags", "size", "hops", "is fragment"
SCHEMA = pa.schema(
    {"time": pa.float64(), "source": pa.string(), "destination": pa.string()}
    | dict.fromkeys(_NUMBERS, pa.int64())
)

_FRAME_SECONDS = 0.3
_MOST_WAITING = 1 << 20  # packets of one slice of time
_SILENT_SECONDS = 60.0
_FIN, _SYN, _RST, _PSH, _ACK = 1, 2, 4, 8, 16
_TCP, _UDP, _ICMP, _ICMP6 = 6, 17, 1, 58
_PROTOCOLS = {_TCP: "tcp", _UDP: "udp", _ICMP: "icmp", _ICMP6: "icmp"}
_FIRST_HIGH_PORT = 1024

_COUNTS = (
    *("packets to server", "packets to client", "bytes to server", "bytes to client"),
    *("largest packet", "lowest hop limit", "connections opened", "connections accepted"),
    *("connections closed", "resets", "pushes", "udp packets", "icmp packets", "fragments"),
    *("ports tried", "client ports", "server's clients", "client's servers"),
)
_FEATURES = (
    *(Feature(name, False) for name in ("protocol", "service")),
    Feature("silence before", True, unit="s"),
    *(Feature(name, True) for name in _COUNTS),
)
_WATCHED = "ports tried", "connections opened", "resets", "client's servers", "icmp packets"
_RULE = Rule("", RANGE, (Axis(0),), has_low=False, relative_slack=0.25, fewest_frames=1.5)
_ENVELOPES = Section(
    (Feature("all", False), *(Feature(name, True) for name in _WATCHED)),
    tuple(Envelope(_RULE._replace(name=name, target=at)) for at, name in enumerate(_WATCHED, 1)),
)


class PacketFramer(SubjectFramer):
    def __init__(self, job: Job, file: str) -> None:
        super().__init__(job, file)
        if job.features is None:
            job.features, job.envelopes = _FEATURES, _ENVELOPES
        self._waiting: list[Any] = []  # the packets of the last slice, which may go on
        self._last = self.recent(1)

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
        time = packets["time"].to_numpy()
        # A frame stands where its last packet does.
        keys = (_slices(time) << 32 | slots)[::-1]
        _, from_end, groups = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(-from_end)
        lasts, frame = len(time) - 1 - from_end[order], order.argsort()[groups[::-1]]
        columns = _statistics(packets, labels_of(pa.concat_arrays(ends)).codes, frame)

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


def _statistics(packets: Any, addresses: Array, frame: I64) -> dict[str, Column]:
    protocol, own_port, their_port, flags, size, hops, is_fragment = (
        packets[name].to_numpy() for name in _NUMBERS
    )
    source, destination = addresses.astype(np.int64).reshape(2, -1)
    opens, accepts = (flags & (_SYN | _ACK) == wanted for wanted in (_SYN, _SYN | _ACK))
    # The server is the one that a frame's first packet calls, or else the one with the lower port.
    first = np.unique(frame, return_index=True)[1]
    is_reply = (accepts | (~opens & (own_port < their_port)))[first]
    client = np.where(is_reply, destination[first], source[first])
    server = np.where(is_reply, source[first], destination[first])
    asks = source == client[frame]

    def total(weights: Array) -> F64:
        return np.asarray(np.bincount(frame, weights, len(first)), float)

    def highest(values: Array) -> F64:
        found = np.full(len(first), -np.inf)
        np.maximum.at(found, frame, values.astype(float))
        return found

    def distinct(ports: Array, where: Array) -> F64:
        frames = np.unique((frame << 16 | ports & 0xFFFF)[where]) >> 16
        return np.bincount(frames, minlength=len(first)).astype(float)

    def sharing(address: I64) -> F64:
        keys = _slices(packets["time"].to_numpy())[first] << 32 | address
        _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return np.asarray(counts[groups], float)

    # A scan may send a FIN, or nothing, where a client sends a SYN.
    tries = ((protocol == _TCP) & (flags & (_ACK | _RST) == 0)) | ((protocol == _UDP) & asks)
    counts = [
        *(total(amounts) for amounts in (asks, ~asks, size * asks, size * ~asks)),
        *(highest(size), -highest(-hops), total(opens), total(accepts)),
        *(total(flags & flag > 0) for flag in (_FIN, _RST, _PSH)),
        *(total(protocol == _UDP), total(np.isin(protocol, [_ICMP, _ICMP6])), total(is_fragment)),
        *(
            distinct(their_port, tries),
            distinct(np.where(asks, own_port, their_port), own_port > 0),
        ),
        *(sharing(server), sharing(client)),
    ]
    service = np.where(is_reply, own_port[first], their_port[first]).clip(max=_FIRST_HIGH_PORT)
    return {
        **dict(zip(_COUNTS, counts, strict=True)),
        "protocol": _named(protocol[first], _PROTOCOLS),
        "service": _named(service, {0: "none", _FIRST_HIGH_PORT: "a high port"}),
        "all": Labels(np.zeros(len(first), np.int32), ["all"]),
    }


def _named(numbers: I64, names: dict[int, str]) -> Labels:
    distinct, codes = np.unique(numbers, return_inverse=True)
    return Labels(
        codes.astype(np.int32), [names.get(number, str(number)) for number in distinct.tolist()]
    )

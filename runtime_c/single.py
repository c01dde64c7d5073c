"""Scores one row at a time, with the scorer's own stages bound to fixed buffers.

Making a batch costs far more than scoring one row. So a row goes straight to C, unless something
about it is new, and a batch is made only to word an alert.
"""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.detection import Detection
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch, Labels, Stream, column_key, make_batch
from anrad.model_format.from_arrays import batch_from_arrays, named_columns
from anrad.model_format.model import SCORE_ONE, Model
from anrad.runtime_c.alert import Alert
from anrad.runtime_c.encoder import MAX_NAMES
from anrad.runtime_c.gauges import Gauged
from anrad.runtime_c.native import Frames, pointer, pointers
from anrad.runtime_c.recall import Recall
from anrad.runtime_c.scorer import Scorer
from anrad.runtime_c.windows import Windows


class Verdict(NamedTuple):
    score: float
    alerts: list[Alert]


@dataclass(slots=True)
class _Open:
    slot: int
    context: str | None = None  # of its last row
    network: int = 0
    rows: int = 0


class SingleScorer(Scorer):
    def __init__(self, model: Model, detection: Detection, recall: Recall) -> None:
        super().__init__(model, detection=detection, recall=recall, warn=warnings.warn)
        self._open: dict[Hashable, _Open] = {}
        self._streams: list[Stream] = []
        self._free: list[int] = []
        self._pick: Callable[[Any], Any] = itemgetter(*(own.name for own in model.features))
        self._width = len(model.features)
        # For each column of names, its place and the symbols of the values met so far.
        self._named: list[tuple[int, dict[Any, float]]] = [
            (index, {}) for index, own in enumerate(model.features) if not own.numeric
        ]
        self._is_plain = self._heeds_order and not self._envelopes

        self._one = Frames.of(
            self._bare(_Open(0), 0.0), np.zeros(1, np.int32), np.zeros((1, self._width))
        )
        self._struct = struct = self._one.as_struct()
        self._slot, self._network, _, self._values, self._row, self._time, _ = pointers(self._one)
        windows = Windows.of(np.zeros((1, model.window, self._width), np.uint16))
        scores, excess = np.zeros(1, np.uint16), np.zeros(1, np.float32)
        self._score, self._excess = pointer(scores), pointer(excess)
        self._gauged = Gauged(
            scores, np.zeros((1, self._width - len(self._named)), np.float32), excess
        )
        self._lay = self._windower.bound(struct, windows)
        self._recall = recall.bound(windows, self._one.network, scores)
        self._decide = self._decider.bound(struct, scores, windows)
        if self._gauges:
            self._gauge = self._gauges.gauger.bound(struct, self._gauged)
        if self._mixes:
            self._count = self._mixes.counter.bound(struct, np.zeros(1, np.int32))

    def score_one(self, row: Any, stream: Hashable, context: str, time: float) -> Verdict:
        own = self._open.get(stream)
        if own is None or own.context != context or not self._is_plain:
            return self._as_a_batch(row, stream, context, time)
        try:
            cells = self._pick(row) if self._width > 1 else (self._pick(row),)
            if self._named:
                cells = list(cells)
                for index, symbols in self._named:
                    cells[index] = symbols[cells[index]]
            self._values[0 : self._width], self._time[0] = cells, time
        except (LookupError, TypeError, OverflowError):
            return self._as_a_batch(row, stream, context, time)
        own.rows += 1
        self._slot[0], self._network[0], self._row[0] = own.slot, own.network, own.rows
        self._lay()
        self._recall()
        alerts = (
            [] if self._decide() else [self._alert(self._bare(own, self._time[0]), 0, own.network)]
        )
        if gauges := self._gauges:
            self._gauge()
            if alerts or self._excess[0] or not gauges.buckets.is_at_rest(own.slot):
                alerts = gauges.alerts(
                    self._bare(own, self._time[0]), 0, self._one, self._gauged, alerts
                )
        elif mixes := self._mixes:
            if alerts:
                alerts = list(mixes.watch(self._bare(own, self._time[0]), self._one, alerts))
            elif self._count():
                alerts = list(mixes.judge_due(self._bare(own, self._time[0])))
        if alerts:
            self._decider.count_alerts(alert.slot for alert in alerts)
        return Verdict(self._score[0] / SCORE_ONE, alerts)

    def end(self, stream: Hashable) -> Verdict:
        if (own := self._open.pop(stream, None)) is None:
            raise InputError(f"no stream {stream!r} is open")
        nothing = {feature.name: np.zeros(0) for feature in self.model.features}
        batch = batch_from_arrays(nothing, self.model.features, None, None, None)
        scored = self.score(batch._replace(streams=self._streams, ended=[own.slot]))
        self._free.append(own.slot)
        return Verdict(float(scored.ended.scores[0]), scored.alerts)

    def _as_a_batch(self, row: Any, stream: Hashable, context: str, time: float) -> Verdict:
        is_named = hasattr(row, "items")
        columns = named_columns({name: [cell] for name, cell in row.items()} if is_named else [row])
        batch = batch_from_arrays(columns, self.model.features, None, [context], np.array([time]))
        if not (own := self._open.get(stream)):
            own = self._open[stream] = _Open(self._free.pop() if self._free else len(self._streams))
            self._streams[own.slot : own.slot + 1] = [Stream("", str(stream))]
        own.rows += 1
        batch = batch._replace(
            stream=batch.stream + own.slot, row=batch.row * own.rows, streams=self._streams
        )
        frames = self._frames(batch)
        own.context, own.network = context, int(frames.network[0])
        self._learn_the_way(row, list(columns), is_named, frames)
        scored = self.score(batch)
        return Verdict(int(scored.scores[0]) / SCORE_ONE, scored.alerts)

    def _learn_the_way(self, row: Any, names: list[str], is_named: bool, frames: Frames) -> None:
        """Note where such a row has each feature, and the symbols of its names."""
        keys = [key for key, _ in row.items()] if is_named else range(len(names))
        place = {column_key(name): key for name, key in zip(names, keys, strict=True)}
        keys = [place[column_key(own.name)] for own in self.model.features]
        self._pick = itemgetter(*keys)
        for index, symbols in self._named:
            cell = row[keys[index]]
            if isinstance(cell, Hashable) and len(symbols) < MAX_NAMES:
                symbols[cell] = float(frames.values[0, index])

    def _bare(self, own: _Open, time: float) -> Batch:
        """Give the row in hand as a batch, less its columns."""
        context = Labels(np.zeros(1, np.int32), [own.context or ""])
        place = np.array([own.slot], np.int32), np.array([own.rows])
        return make_batch({}, *place, self._streams, context=context, time=np.array([time]))

"""Scores one row at a time, with the scorer's detectors bound to fixed buffers.

Making a batch costs far more than scoring one row. So a row goes straight to C, unless something
about it is new, and a batch is made only to word an alert.
"""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.detection import Detection
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch, Labels, Stream, column_key, make_batch
from anrad.model_format.from_arrays import batch_from_arrays, named_columns
from anrad.model_format.model import SCORE_ONE, Model
from anrad.runtime_c.alerting.alert import Alert
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.encoder import MAX_NAMES
from anrad.runtime_c.native import Frames, pointer, pointers
from anrad.runtime_c.scorer import Scorer


class Verdict(NamedTuple):
    score: float
    alerts: list[Alert]


@dataclass(slots=True)
class _Open:
    slot: int
    context: str | None = None  # of its last row
    index: int = 0  # of that context in the model
    rows: int = 0


class SingleScorer(Scorer):
    def __init__(self, model: Model, detection: Detection, recall: Recall) -> None:
        super().__init__(model, detection=detection, recall=recall, warn=warnings.warn)
        self._open: dict[Hashable, _Open] = {}
        self._streams: list[Stream] = []
        self._free: list[int] = []
        self._pick: Callable[[Any], Any] = itemgetter(*(feature.name for feature in model.features))
        self._width = len(model.features)
        # For each column of names, its place and the symbols of the values met so far.
        self._named: list[tuple[int, dict[Any, float]]] = [
            (index, {}) for index, feature in enumerate(model.features) if not feature.numeric
        ]
        self._one = Frames.of(
            self._bare(_Open(0), 0.0), np.zeros(1, np.int32), np.zeros((1, self._width))
        )
        self._slot, self._context, _, self._values, self._row, self._time, _ = pointers(self._one)
        self._struct, scores = self._one.as_struct(), np.zeros(1, np.uint16)
        self._score = pointer(scores)
        bound = [part.bind(self._one, self._struct, scores) for part in self._detectors.values()]
        self._is_bound = None not in bound
        self._steps = [step for steps in bound for step in steps or ()]
        if self._stepper.is_needed:
            unflag = partial(pointer(self._one.flags).__setitem__, 0, 0)
            self._steps[:0] = unflag, self._stepper.bound(self._one, self._struct)

    def score_one(self, row: Any, stream: Hashable, context: str, time: float) -> Verdict:
        state = self._open.get(stream)
        if state is None or state.context != context or not self._is_bound:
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
        state.rows += 1
        self._slot[0], self._context[0], self._row[0] = state.slot, state.index, state.rows
        has_evidence, alerts = False, []
        for step in self._steps:
            if step():
                has_evidence = True
        if has_evidence:
            batch = self._bare(state, self._time[0])
            found = [each for part in self._detectors.values() for each in part.collect(batch)]
            alerts = self._track(batch, found, batch.row)
            self.tracker.joined.clear()
        self.now = time if time == time else self.now + self._pace.frame_seconds
        return Verdict(self._score[0] / SCORE_ONE, alerts)

    def end(self, stream: Hashable) -> Verdict:
        if (state := self._open.pop(stream, None)) is None:
            raise InputError(f"no stream {stream!r} is open")
        nothing = {feature.name: np.zeros(0) for feature in self.model.features}
        batch = batch_from_arrays(nothing, self.model.features, None, None, None)
        self._frame_counts[state.slot] = state.rows
        scored = self.score(batch._replace(streams=self._streams, ended=[state.slot]))
        self._free.append(state.slot)
        return Verdict(float(scored.ended.scores[0]), scored.alerts)

    def _as_a_batch(self, row: Any, stream: Hashable, context: str, time: float) -> Verdict:
        is_named = hasattr(row, "items")
        columns = named_columns({name: [cell] for name, cell in row.items()} if is_named else [row])
        batch = batch_from_arrays(columns, self.model.features, None, [context], np.array([time]))
        if not (state := self._open.get(stream)):
            state = self._open[stream] = _Open(
                self._free.pop() if self._free else len(self._streams)
            )
            self._streams[state.slot : state.slot + 1] = [Stream("", str(stream))]
        state.rows += 1
        batch = batch._replace(
            stream=batch.stream + state.slot, row=batch.row * state.rows, streams=self._streams
        )
        frames = self._frames(batch)
        state.context, state.index = context, int(frames.context[0])
        self._learn_the_way(row, list(columns), is_named, frames)
        # Bound steps count nothing.
        self._frame_counts[state.slot : state.slot + 1] = state.rows - 1
        scored = self.score(batch)
        return Verdict(int(scored.scores[0]) / SCORE_ONE, scored.alerts)

    def _learn_the_way(self, row: Any, names: list[str], is_named: bool, frames: Frames) -> None:
        """Note where such a row has each feature, and the symbols of its names."""
        keys = [key for key, _ in row.items()] if is_named else range(len(names))
        place = {column_key(name): key for name, key in zip(names, keys, strict=True)}
        keys = [place[column_key(feature.name)] for feature in self.model.features]
        self._pick = itemgetter(*keys)
        for index, symbols in self._named:
            cell = row[keys[index]]
            if isinstance(cell, Hashable) and len(symbols) < MAX_NAMES:
                symbols[cell] = float(frames.values[0, index])

    def _bare(self, state: _Open, time: float) -> Batch:
        """Give the row in hand as a batch, less its columns."""
        context = Labels(np.zeros(1, np.int32), [state.context or ""])
        place = np.array([state.slot], np.int32), np.array([state.rows])
        return make_batch({}, *place, self._streams, context=context, time=np.array([time]))

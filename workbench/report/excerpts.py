"""The measurements around an alert, with what was expected of them, for a few alerts."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, I64
from anrad.model_format.detectors.gauge import NAME, Gauges
from anrad.model_format.model import Model
from anrad.runtime_c.alerting.alert import Alert
from anrad.runtime_c.detectors.gauge.bands import Band, Expectation
from anrad.runtime_c.detectors.gauge.gauger import Gauger
from anrad.runtime_c.native import Frames

MOST_OF_A_SEVERITY = 20
_ROWS_BEFORE, _ROWS_AFTER = 200, 100


class _Rows(NamedTuple):
    row: I64
    time: F64
    values: F64
    readings: F32


class Trace(NamedTuple):
    """One column."""

    name: str
    expected: str  # what the band stands for
    values: F64
    band: Band


@dataclass
class Excerpt:
    gauges: Gauges
    columns: dict[str, int]  # the gauges at fault
    slot: int
    context: int
    at: int  # the index of the alert's row
    pieces: list[_Rows] = field(default_factory=list)

    @property
    def rows(self) -> _Rows:
        return _Rows._make(map(np.concatenate, zip(*self.pieces, strict=True)))

    def traces(self) -> list[Trace]:
        _, time, values, readings = self.rows
        expectation, traces = Expectation(self.gauges, values, time, readings), []
        bands = {
            "usual at that hour": expectation.by_hour,
            "usual": expectation.by_relation,
            "like the rows before": expectation.by_recent_rows,
        }
        for name, gauge in self.columns.items():
            own = {key: Band(*(ends[:, gauge] for ends in band)) for key, band in bands.items()}
            value = values[self.at, gauge]
            left = (
                key
                for key, (low, high) in own.items()
                if value < low[self.at] or value > high[self.at]
            )
            expected = next(left, "usual")
            traces.append(Trace(name, expected, values[:, gauge], own[expected]))
        return traces


class Excerpts:
    """It holds two batches, so an excerpt reaches back no further than that."""

    def __init__(self, model: Model) -> None:
        self._model, self._gauges = model, model.sections[NAME].gauges
        self._gauger = Gauger(self._gauges, len(model.features))
        self._batches: list[tuple[Frames, F32]] = []
        self._unfinished: list[Excerpt] = []
        self._taken: Counter[str] = Counter()

    def add(self, frames: Frames) -> None:
        self._batches = [*self._batches[-1:], (frames, self._gauger.follow(frames)[0].readings)]
        for excerpt in self._unfinished:
            self._extend(excerpt, -1, self._among(excerpt, -1))
        self._unfinished = [excerpt for excerpt in self._unfinished if _lacking(excerpt)]

    def end(self, streams: list[int]) -> None:
        self._gauger.close(streams)
        self._unfinished = [one for one in self._unfinished if one.slot not in streams]
        self._batches = self._batches if not streams else []

    def around(self, alert: Alert) -> Excerpt | None:
        """Start one for an alert of the last batch, if it names numbers and there is room."""
        frames = self._batches[-1][0]
        context = int(frames.context[alert.frame])
        features = self._gauges[context].features.tolist()
        places = {self._model.features[feature].name: n for n, feature in enumerate(features)}
        columns = {}
        for name in (reason.lexicon for reason in alert.reasons if reason.lexicon in places):
            feature = self._model.feature_in(context, features[places[name]])
            columns[", ".join(filter(None, (name, feature.unit)))] = places[name]
        if not columns or self._taken[alert.severity] == MOST_OF_A_SEVERITY:
            return None
        self._taken[alert.severity] += 1
        excerpt = Excerpt(self._gauges[context], columns, alert.slot, context, 0)
        among = self._among(excerpt, -1)
        before = int(among.searchsorted(alert.frame))
        excerpt.at = min(before, _ROWS_BEFORE)
        if excerpt.at < _ROWS_BEFORE and len(self._batches) > 1:
            earlier = self._among(excerpt, 0)[excerpt.at - _ROWS_BEFORE :]
            excerpt.at += len(earlier)
            self._extend(excerpt, 0, earlier)
        self._extend(excerpt, -1, among[max(before - _ROWS_BEFORE, 0) :])
        self._unfinished.append(excerpt)
        return excerpt

    def _among(self, excerpt: Excerpt, batch: int) -> I64:
        frames = self._batches[batch][0]
        return np.flatnonzero((frames.stream == excerpt.slot) & (frames.context == excerpt.context))

    def _extend(self, excerpt: Excerpt, batch: int, among: I64) -> None:
        (frames, readings), among = self._batches[batch], among[: _lacking(excerpt)]
        values = frames.values[among][:, excerpt.gauges.features]
        excerpt.pieces.append(_Rows(frames.row[among], frames.time[among], values, readings[among]))


def _lacking(excerpt: Excerpt) -> int:
    return excerpt.at + 1 + _ROWS_AFTER - sum(len(piece.row) for piece in excerpt.pieces)

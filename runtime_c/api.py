"""Scoring arrays from Python. See docs/python.md."""

import math
import warnings
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from anrad.model_format.arrays import F64
from anrad.model_format.detection import Detection
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch
from anrad.model_format.from_arrays import (
    Data,
    Values,
    batch_from_arrays,
    named_columns,
    oldest_first,
)
from anrad.model_format.model import SCORE_ONE, Model, ModelFile
from anrad.model_format.validation import validate
from anrad.runtime_c.alerting.alert import Alert
from anrad.runtime_c.alerting.reasons import Reason
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.scorer import Scorer
from anrad.runtime_c.single import SingleScorer, Verdict


class Scores(NamedTuple):
    """Scores run from 0 to 1, and higher is more anomalous."""

    frames: F64
    streams: dict[str, float]
    alerts: list[Alert]


class Detector:
    """Scores arrays with one model. Use one detector for each thread."""

    def __init__(
        self, stored: ModelFile, *, detector: str = "combined", threads: int | None = None
    ) -> None:
        if detector not in list(Detection):
            raise InputError(f"unknown detector {detector!r}; give one of {', '.join(Detection)}")
        validate(stored.model)  # it may have been made or changed in memory
        self._detection = chosen = Detection(detector)
        recall = self._open_recall(stored.model, threads)
        self._scorer = Scorer(stored.model, detection=chosen, recall=recall, warn=warnings.warn)

    def score(
        self,
        data: Data,
        *,
        stream: Values | None = None,
        context: Values | None = None,
        time: Values | None = None,
    ) -> Scores:
        """Score whole streams. One call does not affect the next."""
        batch, order = oldest_first(self._batch(data, stream, context, time))
        self._scorer.forget_incidents()
        scored = self._scorer.score(batch._replace(ended=range(len(batch.streams))))
        totals = zip(batch.streams, scored.ended.frames, scored.ended.scores.tolist(), strict=True)
        streams = {stream.name: score for stream, frames, score in totals if frames}
        frames, alerts = scored.scores / SCORE_ONE, scored.alerts
        if order is not None:
            frames[order] = frames.copy()
            alerts = [alert._replace(frame=int(order[alert.frame])) for alert in alerts]
        return Scores(frames, streams, alerts)

    def score_one(
        self,
        row: Mapping[str, Any] | Values,
        *,
        stream: Hashable = "",
        context: str = "",
        time: float = math.nan,
    ) -> Verdict:
        """Score the next row of a stream. Streams stay open until `end_stream`."""
        return self._single.score_one(row, stream, context, time)

    def end_stream(self, stream: Hashable = "") -> Verdict:
        """Forget a stream. Give its score, and any alert that its end raises."""
        return self._single.end(stream)

    def explain(
        self,
        data: Data,
        frame: int,
        *,
        stream: Values | None = None,
        context: Values | None = None,
    ) -> list[Reason]:
        """Give each lexicon's score, reference and observed symbol for the row at index `frame`."""
        return self._scorer.introspect(self._batch(data, stream, context, None), frame)

    @cached_property
    def _single(self) -> SingleScorer:
        return SingleScorer(self._scorer.model, self._detection, self._scorer.recall)

    def _open_recall(self, model: Model, threads: int | None) -> Recall:
        return Recall(model, threads)

    def _batch(
        self, data: Data, stream: Values | None, context: Values | None, time: Values | None
    ) -> Batch:
        features = self._scorer.model.features
        return batch_from_arrays(named_columns(data), features, stream, context, time)

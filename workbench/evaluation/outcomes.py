"""Scores labelled input, and counts what an operator would have got. No point is adjusted."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from anrad.compiler.store.clock import Clock
from anrad.feeds.stored import StoredFeed
from anrad.model_format.arrays import Array, firsts
from anrad.model_format.detection import Detection
from anrad.model_format.errors import InputError, tell
from anrad.model_format.frames import Batch, Stream
from anrad.model_format.model import Model
from anrad.runtime_c.alerting.alert import Alert
from anrad.runtime_c.scorer import Scored, Scorer
from anrad.workbench.evaluation.labels import by_row
from anrad.workbench.evaluation.metrics import ranking

_FRAME = np.dtype(
    [("stream", np.int64), ("row", np.int64), ("time", float), ("score", np.uint16), ("bad", bool)]
)


class Outcome(NamedTuple):
    unit: str
    scores: Array
    is_anomalous: Array
    incidents: int
    delays: list[tuple[int, float]]  # of each incident that was caught: frames and seconds
    false_alerts: int
    normal_frames: int
    normal_seconds: float | None


class Evaluation:
    def __init__(self, model: Model, detection: Detection, form: str | None) -> None:
        self._model, self._detection, self._format = model, detection, form

    def by_stream(self, labels: Mapping[str, bool]) -> dict[str, Any]:
        """Each anomalous stream is one incident, from its first frame."""
        ended, delays, clock = [], [], Clock()
        seen: dict[int, list[float]] = {}  # of each open anomalous stream: frames, and first time
        caught: set[int] = set()
        for batch, scored in self._scored(list(labels), by_frame=False):
            is_bad = np.array([labels.get(stream.file, False) for stream in batch.streams])[
                batch.stream
            ]
            clock.add(batch.time[~is_bad])
            slots, first, counts = np.unique(
                batch.stream[is_bad], return_index=True, return_counts=True
            )
            for slot, time in zip(slots.tolist(), batch.time[is_bad][first].tolist(), strict=True):
                seen.setdefault(slot, [0, time])
            for alert in (alert for alert in scored.alerts if alert.slot in seen):
                if alert.slot not in caught:
                    caught.add(alert.slot)
                    before, began = seen[alert.slot]
                    now = np.count_nonzero(batch.stream[: max(alert.frame + 1, 0)] == alert.slot)
                    delays.append((int(before + now), alert.last_time - began))
            for slot, count in zip(slots.tolist(), counts.tolist(), strict=True):
                seen[slot][0] += count
            for slot, *totals in zip(batch.ended, *scored.ended, strict=True):
                ended.append([labels.get(batch.streams[slot].file, False), *totals])
                seen.pop(slot, None)
                caught.discard(slot)
        bad, frames, scores, alerts = np.array(ended, float).T
        normal = int(alerts[bad == 0].sum()), int(frames[bad == 0].sum()), clock.seconds
        return self._facts(Outcome("stream", scores, bad > 0, int(bad.sum()), delays, *normal))

    def by_frame(self, files: Sequence[str], column: str | None) -> dict[str, Any]:
        """Each run of anomalous frames in a stream is one incident."""
        pieces, raised, clock = [], [], Clock()
        numbers: dict[Stream, int] = {}
        for file in files:
            labels = np.append(by_row(file, column), False)
            for batch, scored in self._scored([file], by_frame=True):
                judged = np.empty(len(batch.stream), _FRAME)
                named = [numbers.setdefault(stream, len(numbers)) for stream in batch.streams]
                judged["stream"], judged["row"] = np.array(named, int)[batch.stream], batch.row
                judged["time"], judged["score"] = batch.time, scored.scores
                judged["bad"] = labels.take(batch.row, mode="clip")
                pieces.append(judged)
                raised += [(numbers[alert.stream], alert) for alert in scored.alerts]
                clock.add(batch.time[~judged["bad"]])
        frames = np.concatenate(pieces)
        frames = frames[frames["stream"].argsort(kind="stable")]
        incidents, delays, false_alerts = _match(frames, raised)
        normal = false_alerts, int((~frames["bad"]).sum()), clock.seconds
        scores = frames["score"].astype(float)
        return self._facts(Outcome("frame", scores, frames["bad"], incidents, delays, *normal))

    def _scored(self, files: Sequence[str], by_frame: bool) -> Iterator[tuple[Batch, Scored]]:
        scorer = Scorer(self._model, detection=self._detection, scores_frames=by_frame, warn=tell)
        for batch in StoredFeed.for_model(files, self._model, self._format, tell):
            yield batch, scorer.score(batch)

    def _facts(self, outcome: Outcome) -> dict[str, Any]:
        anomalous, budget = int(outcome.is_anomalous.sum()), self._model.budget
        if not 0 < anomalous < len(outcome.scores):
            kind = "anomalous" if anomalous else "normal"
            raise InputError(f"every {outcome.unit} is labelled {kind}; both kinds are needed")
        frames, seconds = np.array(outcome.delays, float).reshape(-1, 2).T
        seconds = seconds[seconds >= 0]
        days = (outcome.normal_seconds or 0) / 86400
        is_clocked = budget.clocked and bool(days)
        return {
            "anrad_evaluation": 1,
            "detector": self._detection.value,
            "unit": outcome.unit,
            "normal": len(outcome.scores) - anomalous,
            "anomalous": anomalous,
            **ranking(outcome.scores, outcome.is_anomalous),
            "incidents": outcome.incidents,
            "caught": len(frames),
            "median_delay_frames": float(np.median(frames)) if len(frames) else None,
            "median_delay_seconds": float(np.median(seconds)) if len(seconds) else None,
            "false_alerts": outcome.false_alerts,
            "false_alert_rate": outcome.false_alerts
            / (days if is_clocked else max(outcome.normal_frames, 1) / 1e6),
            "false_alert_unit": budget._replace(clocked=is_clocked).unit,
            "budget": f"{budget.wanted:g} {budget.unit}",
        }


def _match(
    frames: Array, raised: list[tuple[int, Alert]]
) -> tuple[int, list[tuple[int, float]], int]:
    """An alert belongs to the last incident among the frames that raised it, or is false."""
    is_start = frames["bad"] & (firsts(frames["stream"]) | firsts(frames["bad"]))
    starts, incident = np.flatnonzero(is_start), is_start.cumsum() - 1
    keys = frames["stream"] << 40 | frames["row"]
    by_key = keys.argsort(kind="stable")  # a file may be newest first
    delays: dict[int, tuple[int, float]] = {}
    false_alerts = 0
    for stream, alert in raised:
        ends = [stream << 40 | alert.first_row, stream << 40 | alert.last_row]
        first, last = sorted(by_key.take(keys.searchsorted(ends, sorter=by_key), mode="clip"))
        if not len(bad := np.flatnonzero(frames["bad"][first : last + 1])):
            false_alerts += 1
            continue
        start = int(starts[incident[first + bad[-1]]])
        delay = int(last - start + 1), alert.last_time - float(frames["time"][start])
        delays.setdefault(start, delay)
    return len(starts), list(delays.values()), false_alerts

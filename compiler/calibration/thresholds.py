"""Sets all thresholds together, and finds the rate of false alerts that the data vouches for."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from anrad.compiler.calibration.held_out import HeldOut, Signal, Survey
from anrad.compiler.detectors import Task
from anrad.compiler.store.folds import BLOCKS
from anrad.compiler.store.frames import ContextFrames
from anrad.model_format.arrays import Array
from anrad.model_format.detection import LOW
from anrad.model_format.model import NEVER, Threshold
from anrad.runtime_c.alerting.buckets import evidence_of
from anrad.runtime_c.alerting.pace import Pace, pace_of
from anrad.runtime_c.alerting.tracker import Tracker

_STEPS = 64  # from standing clear of every peak to letting them all pass
_MOST_COUNTED = 100_000


class _Peaks(NamedTuple):
    """Of one signal in one context."""

    survey: Survey
    signal: Signal
    records: Array  # highest first
    bar: float  # there may be others up to this level
    share: float  # of all frames
    interval: float  # between its rows

    def threshold(self, slack: float, without: int = -1) -> float:
        """Let `slack` times its share of peaks pass, less one. Below one, stand partly clear."""
        records, (_, floor, clearance, is_switch, _, is_firm, _) = self.records, self.signal
        if is_switch:  # it stays on, and counts, unless it would never be quiet
            is_chronic = len(np.unique(records["context"])) >= BLOCKS - 1 and not is_firm
            return clearance * float(records["level"][0]) if is_chronic else floor
        levels = np.append(records["level"][records["context"] != without], [self.bar])
        rank = slack * self.share * (1 - (without >= 0) / BLOCKS) * (not is_firm)
        steps = np.append([max(clearance * levels[0], floor)], levels)
        return float(np.interp(rank, np.arange(len(steps)), steps))


def calibrate(task: Task) -> tuple[tuple[Threshold, ...], int]:
    """Give the thresholds, and the alerts that the blocks raise under those of the other blocks."""
    held_out, pace = task.held_out, pace_of(task.model)
    everything = list(_all_peaks(held_out, [plan.frames for plan in task.plans]))
    counted = [peaks for peaks in everything if peaks.survey.is_counted and len(peaks.records)]

    def count(slack: float, most: int) -> int:
        alerts = (a for block in range(BLOCKS) for a in _alerts(counted, slack, block, pace))
        return sum(1 for _ in islice(alerts, most + 1))

    allowed, slack = held_out.allowed, 0.0
    if allowed:
        slacks = np.geomspace(0.1, held_out.most_peaks, _STEPS).tolist()
        fitting = bisect_left(slacks, True, key=lambda slack: count(slack, allowed) > allowed)
        slack = [slack, *slacks][fitting]
    return _thresholds(task, everything, slack), count(slack, max(allowed, _MOST_COUNTED))


def _all_peaks(held_out: HeldOut, frames: Sequence[ContextFrames]) -> Iterator[_Peaks]:
    for survey in held_out.surveys:
        own = frames[survey.context or 0]
        share = own.count / max(frames[0].count, 1)
        for signal, records, bar in zip(survey.signals, survey.peaks(), survey.bars, strict=True):
            yield _Peaks(survey, signal, records, float(bar), share, own.series.interval)


def _alerts(signals: Sequence[_Peaks], slack: float, block: int, pace: Pace) -> Iterator[None]:
    """Replay one block through the tracker. Repeats count too, or a threshold could sink until its
    incident never ended."""
    found = []
    for peaks in signals:
        records, (detector, context) = peaks.records, (peaks.survey.detector, peaks.survey.context)
        is_over = (records["context"] == block) & (records["level"] > peaks.threshold(slack, block))
        for record in records[is_over]:
            evidence = evidence_of(record, detector, f"{detector} {record['cause']}", LOW)
            evidence = evidence._replace(stands_alone=peaks.signal.stands_alone)
            row = evidence.last_row
            found.append(
                (pace.placed(evidence, row, pace.frame_seconds * row, peaks.interval), context)
            )
    tracker = Tracker(pace)
    for evidence, context in sorted(found, key=lambda entry: entry[0].first_row):
        if tracker.add(evidence, context if pace.is_calls else evidence.slot):
            yield None


def _thresholds(task: Task, everything: Sequence[_Peaks], slack: float) -> tuple[Threshold, ...]:
    """What has no new frames keeps its earlier threshold."""
    earlier = [-1 if plan.earlier is None else plan.earlier for plan in task.plans]
    contexts = len(task.earlier.model.contexts) if task.earlier else 0
    old = {
        (detector, signal): np.append(np.broadcast_to(levels, contexts), np.nan)[earlier]
        for detector, signal, levels in (task.earlier.model.thresholds if task.earlier else ())
    }
    table = {key: np.nan_to_num(levels, nan=NEVER) for key, levels in old.items()}
    for peaks in everything:
        key, context = (peaks.survey.detector, peaks.signal.name), peaks.survey.context
        before = float(old[key][context or 0]) if key in old else np.nan
        is_fresh = peaks.signal.has_new_scale or not before < NEVER
        level = task.plans[context or 0].episode.threshold(
            None if is_fresh else before, peaks.threshold(slack)
        )
        levels = table.setdefault(key, np.full(len(task.plans), NEVER))
        levels[slice(None) if context is None else context] = level
    return tuple(
        Threshold(*key, levels[:1] if (levels == levels[0]).all() else levels)
        for key, levels in table.items()
        if levels.min() < NEVER
    )

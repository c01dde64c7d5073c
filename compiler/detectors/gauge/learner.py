"""Learns each context's gauges: the scale and the range of their residuals."""

import math
from collections.abc import Sequence

import numpy as np

from anrad.compiler.calibration.held_out import Signal
from anrad.compiler.detectors import DetectorLearner, Task
from anrad.compiler.detectors.gauge.tree import CONSTANT, RIDGE, UNLIMITED, learn_tree, moments
from anrad.compiler.episode import Episode
from anrad.compiler.settings import Settings
from anrad.compiler.store.folds import BLOCKS, members
from anrad.compiler.store.frames import ContextFrames
from anrad.compiler.store.sampling import picks, picks_among
from anrad.model_format.arrays import F32, Array
from anrad.model_format.detectors.gauge import NAME, SIGNALS, Gauges, Section, State
from anrad.model_format.model import Feature
from anrad.runtime_c.alerting.buckets import Buckets
from anrad.runtime_c.alerting.pace import ROWS
from anrad.runtime_c.detectors.gauge.residuals import Gauged, Gauger
from anrad.runtime_c.native import Frames

_DRIFT = 3  # extra weight of the differences between blocks of time, which later data will widen
_LEAST_LIMIT = 5.0
_SAMPLE_FRAMES = 100_000
_USUAL_SHARE = 0.99  # of the rows lie within the pooled limit
_CAP = 4  # times the limit, so that one wild cell cannot lift a running mean past it
_MOST_SPREADS_A_STEP = 3  # so that one wild cell cannot drag a centre away
_FLOORS = 5.5, 2.5  # three lone rows far outside or, in order, about four


class Learner(DetectorLearner):
    @staticmethod
    def serves(features: Sequence[Feature], settings: Settings) -> bool:
        return settings.has_gauges and any(feature.numeric for feature in features)

    def learn(self, task: Task) -> tuple[Section, State]:
        return Section(tuple(self._learn(task, index) for index in range(len(task.plans)))), State()

    def _learn(self, task: Task, context: int) -> Gauges:
        _, stored, earlier, episode = task.plans[context]
        old: Gauges | None = None if earlier is None else self.section.gauges[earlier]
        features = len(task.model.features)
        if old and not stored.count:
            return old
        task.progress("learning gauges")
        if old:
            gauges, old, has_empties = _moved(stored, old, episode)
        else:
            gauges, has_empties = learn_tree(stored, task.model.features)
            gauges = _scaled(stored, gauges, features)
        peaks, pooled = _peaks(stored, gauges, features)
        pooled_limit = episode.threshold(old.pooled_limit if old else None, pooled)

        def limited(without: int) -> Gauges:
            blocks = (np.arange(BLOCKS) != without) | episode.is_accepted
            limits = peaks[blocks].max(axis=0, initial=_LEAST_LIMIT)
            limits = episode.threshold(old.limits if old else None, limits)
            caps = _CAP * limits / gauges.level_factors
            empties = np.where(has_empties, 0, caps)
            return gauges._replace(
                limits=limits, caps=caps, empties=empties, pooled_limit=pooled_limit
            )

        survey = task.held_out.survey(
            NAME, context, [Signal(name, _FLOORS[gauges.is_ordered]) for name in SIGNALS]
        )
        buckets = Buckets(survey.bars, len(gauges.features) + 1, ROWS, is_survey=True)
        gauger = Gauger(list(map(limited, range(BLOCKS))), features, buckets)
        for frames in stored.in_blocks():
            survey.add(_follow(gauger, frames).overflows)
        return limited(BLOCKS)


def _moved(stored: ContextFrames, old: Gauges, episode: Episode) -> tuple[Gauges, Gauges, Array]:
    """The tree and the scales stay. The centres follow the episode's by its share."""
    means, spreads, filled = moments(stored, old.features)
    apart, is_constant = (means - old.centres) * (filled > 0), old.factors > CONSTANT / 2
    reach = _MOST_SPREADS_A_STEP / old.factors
    moves = episode.share * apart.clip(-reach, reach) * ~is_constant
    width = np.maximum(spreads, np.abs(apart))
    has_moved = is_constant & (width > 0) & (not episode.is_unattended)
    ones, standard = np.ones_like(old.limits), moves * old.factors
    gauges = old._replace(
        centres=old.centres + moves,
        factors=np.where(has_moved, 1 / np.maximum(width, 1 / CONSTANT), old.factors),
        level_factors=np.where(has_moved, ones, old.level_factors),
        change_factors=np.where(has_moved, ones, old.change_factors),
        caps=UNLIMITED * ones,
        empties=0 * ones,
    )
    if not episode.is_unattended:  # what was normal stays within the limits
        shifts = np.abs(standard - old.slopes * standard[old.parents]) * old.level_factors
        pooled_limit = old.pooled_limit + float(np.sqrt((shifts**2).mean()))
        old = old._replace(limits=old.limits + shifts, pooled_limit=pooled_limit)
    has_empties = (old.empties == 0) | (filled < stored.count) & (not episode.is_unattended)
    return gauges, old, has_empties


def _follow(gauger: Gauger, frames: Frames, with_changes: bool = False) -> Gauged:
    return gauger.follow(frames, np.zeros(len(frames.stream), np.uint16), with_changes)


def _scaled(stored: ContextFrames, gauges: Gauges, features: int) -> Gauges:
    sums, squares = np.zeros((BLOCKS, len(gauges.features))), np.zeros((2, len(gauges.features)))
    gauger = Gauger([gauges], features)
    for frames in stored.in_blocks():
        levels, changes, _ = _follow(gauger, frames.in_one_context(), with_changes=True)
        squares += [np.square(view, dtype=float).sum(axis=0) for view in (levels, changes)]
        for block, among in members(frames.context):
            sums[block] += levels[among].sum(axis=0, dtype=float)
    variances = squares / stored.count + RIDGE
    variances[0] += _DRIFT * ((sums * BLOCKS / stored.count) ** 2).mean(axis=0)
    level_factors, change_factors = (variances**-0.5).astype(np.float32)
    return gauges._replace(level_factors=level_factors, change_factors=change_factors)


def _peaks(stored: ContextFrames, gauges: Gauges, features: int) -> tuple[F32, float]:
    """Give each block's largest level of each gauge, and what all of them pooled seldom pass."""
    peaks, gauger = np.zeros((BLOCKS, len(gauges.features)), np.float32), Gauger([gauges], features)
    chosen, start, pooled = picks(stored.count, _SAMPLE_FRAMES), 0, []
    for frames in stored.in_blocks():
        levels = _follow(gauger, frames.in_one_context()).levels
        pooled.append(np.sqrt((levels[picks_among(chosen, start, len(levels))] ** 2).mean(axis=1)))
        start += len(levels)
        for block, among in members(frames.context):
            peaks[block] = np.maximum(peaks[block], np.abs(levels[among].T, order="C").max(axis=1))
    by_chance = 1 + (_LEAST_LIMIT - 1) / math.sqrt(len(gauges.features))
    return peaks, max(float(np.quantile(np.concatenate(pooled), _USUAL_SHARE)), by_chance)

"""Learns how much each number usually moves: by itself, from row to row, and from its means."""

from statistics import NormalDist

import numpy as np

from anrad.compiler.detectors.gauge.readings import chunks_of, quantiles
from anrad.compiler.detectors.gauge.seasons import Hours, learn_seasons
from anrad.compiler.detectors.gauge.tree import RIDGE, is_constant, standardised
from anrad.compiler.store.folds import BLOCKS, members
from anrad.compiler.store.frames import ContextFrames
from anrad.model_format.arrays import F32, I32, Array
from anrad.model_format.detectors.gauge import MEANS, UNLIMITED, Charts, Gauges, Jumps
from anrad.model_format.model import Model
from anrad.runtime_c.detectors.gauge.gauger import CHANGE, DEVIATIONS, LEVEL, STEP

_SHIFT_RATE, _DRIFT_RATE, _MEAN_RATES = 1 / 20, 1 / 200, (1 / 30, 1 / 500)
# The extra weight of differences between blocks of time: what has drifted will drift further.
_DRIFT_IN_SCORES, _DRIFT_IN_JUMPS = 3, 10
_REACH = 2  # spreads of the level, to which drift is followed
_SELDOM = 0.995
_LEAST_MOVE = 0.01  # of a column's range
_NOISE_QUANTILE, _NOISE_SPREADS = 0.8, 1.28  # of a deviation's size, where it is normal noise
_NOISE_SHARE = 0.1  # of the budget, that normal noise may spend
_BOUNDED = 2  # times its peak, that noise with no tail does not reach
_STEP_CAP = 3  # times the step that is seldom passed
_SLOW_SECONDS = 120.0  # between rows. One such row is a mean already, and no wild cell.


def with_scales(stored: ContextFrames, gauges: Gauges, model: Model) -> list[Gauges]:
    """Give the gauges that have not seen each block, and then those that have seen all."""
    count, is_series = len(gauges.features), gauges.is_ordered or model.budget.clocked
    rates = np.array(_MEAN_RATES, np.float32) * is_series
    gauges = gauges._replace(jumps=gauges.jumps._replace(rates=rates))
    sums, squares, hours, pieces = np.zeros((BLOCKS, count)), np.zeros((2, count)), Hours(count), []
    for frames, readings, sampled in chunks_of(stored, [gauges] * BLOCKS, len(model.features)):
        standard = standardised(gauges, frames.values)
        squares += [
            np.einsum("ij,ij->j", view, view, dtype=float)
            for view in (readings[:, LEVEL], readings[:, CHANGE])
        ]
        for block, among in members(frames.context):
            sums[block] += readings[among, LEVEL].sum(axis=0, dtype=float)
        hours.add(frames, standard)
        steps = readings[sampled, STEP]
        steps[steps == 0] = np.nan
        picked = frames.context, standard, readings[:, DEVIATIONS]
        pieces.append([*(array[sampled] for array in picked), steps])
    blocks, standard, deviations, steps = map(np.concatenate, zip(*pieces, strict=True))

    variances = squares / stored.count + RIDGE
    variances[0] += _DRIFT_IN_SCORES * ((sums * BLOCKS / stored.count) ** 2).mean(axis=0)
    level_factors, change_factors = (variances**-0.5).astype(np.float32)
    lowest, low, high, highest = quantiles(standard, [0, 0.0005, 0.9995, 1])
    least = _LEAST_MOVE * np.maximum(np.where(high > low, high - low, highest - lowest), 1e-3)
    charts = _charts(gauges, standard, steps, least)._replace(extremes=np.append(lowest, highest))
    if is_series:
        charts = charts._replace(
            shift_rate=_SHIFT_RATE, drift_rate=_DRIFT_RATE, reaches=_REACH / level_factors
        )
    least = np.where(is_constant(gauges), UNLIMITED, least)
    jumps = _jumps(deviations, blocks, least, _noise_spreads(stored, model, count))
    is_slow = stored.series.interval >= _SLOW_SECONDS
    jumps = jumps._replace(rates=rates, fewest_cells=1 if is_slow or not is_series else 2)
    gauges = gauges._replace(
        level_factors=level_factors, change_factors=change_factors, jumps=jumps
    )
    seasons = learn_seasons(hours, charts)
    return [gauges._replace(charts=season) for season in seasons]


def _charts(gauges: Gauges, standard: F32, steps: F32, least: F32) -> Charts:
    residuals = np.nan_to_num(standard - gauges.slopes * standard[:, gauges.parents])
    spreads = np.sqrt(np.square(residuals).mean(axis=0, dtype=float) + RIDGE)
    caps = _STEP_CAP * quantiles(steps, [_SELDOM])[0] + least
    # The cap counts as one step, so that a column that never moved is never noisy.
    total = caps + np.nansum(np.minimum(steps, caps), axis=0, dtype=float)
    usual = total / (1 + np.count_nonzero(steps == steps, axis=0)) + least / 10
    return gauges.charts._replace(
        spreads=spreads.astype(np.float32), usual_steps=usual.astype(np.float32), step_caps=caps
    )


def _jumps(deviations: F32, blocks: I32, least: Array, noise_spreads: float) -> Jumps:
    sample, least = deviations.reshape(len(deviations), -1), np.tile(least, MEANS)
    means = [sample[among].mean(axis=0, dtype=float) for _, among in members(blocks)]
    drift = np.var(means, axis=0) / (sample.var(axis=0, dtype=float) + 1e-9)
    falls, rises = quantiles(sample, [1 - _SELDOM, _SELDOM])
    usual, peak = quantiles(np.abs(sample), [_NOISE_QUANTILE, 1])
    noise = np.minimum(noise_spreads * usual / _NOISE_SPREADS, _BOUNDED * peak)
    scales = np.maximum([rises, -falls, noise], 0) + least
    widened = np.minimum(scales * np.sqrt(1 + _DRIFT_IN_JUMPS * drift), UNLIMITED)
    rises, falls, gates = widened.astype(np.float32)
    return Jumps(np.zeros(MEANS, np.float32), rises, falls, gates, 1)


def _noise_spreads(stored: ContextFrames, model: Model, count: int) -> float:
    """Give how many spreads out normal noise gets as seldom as its share of the budget allows."""
    rows = 86_400 / (stored.series.interval or 1) if model.budget.clocked else 1e6
    cells = count * rows * model.contexts[0].frames / stored.count
    return -NormalDist().inv_cdf(
        min(max(_NOISE_SHARE * model.budget.wanted / cells, 1e-12), 0.1) / 2
    )

"""Moves a context's gauges by one more episode. The tree, the scales and the periods stay."""

import numpy as np

from anrad.compiler.detectors.gauge.seasons import Hours, with_bands
from anrad.compiler.detectors.gauge.tree import CONSTANT, is_constant, moments, standardised
from anrad.compiler.episode import Episode
from anrad.compiler.store.frames import ContextFrames
from anrad.model_format.arrays import F32, Array
from anrad.model_format.detectors.gauge import (
    DAILY,
    HOURS_A_WEEK,
    UNLIMITED,
    WEEKLY,
    Charts,
    Gauges,
)

_MOST_SPREADS_A_STEP = 3  # so that one wild cell cannot drag a centre away


def updated(stored: ContextFrames, old: Gauges, episode: Episode) -> tuple[Gauges, Gauges, Array]:
    """Give gauges with no limits yet, the old limits in their terms, and who has empty cells."""
    means, spreads, filled = moments(stored, old.features)
    apart, was_constant = (means - old.centres) * (filled > 0), is_constant(old)
    reach = _MOST_SPREADS_A_STEP / old.factors
    moves = episode.share * apart.clip(-reach, reach) * ~was_constant
    width = np.maximum(spreads, np.abs(apart))
    has_moved = was_constant & (width > 0) & (not episode.is_unattended)
    ones, standard = np.ones_like(old.caps), (moves * old.factors).astype(np.float32)
    gauges = old._replace(
        centres=old.centres + moves,
        factors=np.where(has_moved, 1 / np.maximum(width, 1 / CONSTANT), old.factors),
        level_factors=np.where(has_moved, ones, old.level_factors),
        change_factors=np.where(has_moved, ones, old.change_factors),
        caps=UNLIMITED * ones,
        empties=0 * ones,
    )
    charts = _charts(stored, gauges, standard, episode)._replace(
        limits=np.full_like(old.charts.limits, UNLIMITED),
        spreads=np.where(has_moved, ones, old.charts.spreads),
    )
    if not episode.is_unattended:  # what was normal stays within the limits
        limits = old.charts.limits.copy()
        shifts = np.abs(standard - old.slopes * standard[old.parents])
        limits[: len(ones)] += shifts * (not charts.drift_rate)
        charts = charts._replace(reaches=charts.reaches + shifts * bool(charts.drift_rate))
        old = old._replace(charts=old.charts._replace(limits=limits))
    has_empties = (old.empties == 0) | (filled < stored.count) & (not episode.is_unattended)
    return gauges._replace(charts=charts), old, has_empties


def _charts(stored: ContextFrames, gauges: Gauges, moves: F32, episode: Episode) -> Charts:
    """A band widens to the episode's at once, and narrows to it by its share."""
    charts, hours = gauges.charts, Hours(len(moves))
    lowest, highest = charts.extremes.reshape(2, -1) - moves
    for frames in stored.in_blocks():
        standard = standardised(gauges, frames.values)
        hours.add(frames, standard)
        if not episode.is_unattended:
            lowest = np.fmin(lowest, np.fmin.reduce(standard))
            highest = np.fmax(highest, np.fmax.reduce(standard))
    charts = charts._replace(extremes=np.append(lowest, highest))
    if not len(charts.bands):
        return charts
    bands = charts.bands.reshape(HOURS_A_WEEK, 2, -1) - moves
    if hours.lows.size:
        seen = np.where(charts.periods == WEEKLY, hours.bands(WEEKLY), hours.bands(DAILY))
        inward = np.nan_to_num(seen - bands) * [[1], [-1]]
        shares = np.where(inward > 0, episode.share, not episode.is_unattended)
        bands = bands + shares * inward * [[1], [-1]]
    return with_bands(charts, bands, charts.periods)

"""Learns the band that each number stays in at each hour of the day, or of the week."""

import numpy as np

from anrad.compiler.detectors.gauge.readings import quantiles
from anrad.compiler.store.folds import BLOCKS
from anrad.model_format.arrays import F32, U8, Array, firsts
from anrad.model_format.detectors.gauge import (
    DAILY,
    HOURS_A_WEEK,
    NO_SEASON,
    UNLIMITED,
    WEEKLY,
    Charts,
)
from anrad.runtime_c.native import Frames

_WEEKS = 4  # that are told apart; later ones fall on these again
_HOURS = _WEEKS * HOURS_A_WEEK
_FEWEST_CYCLES = 1.9
_ODD_DAYS = 0.25  # on either side, that a band leaves out
_SIGNS = np.array([[1], [-1]], np.float32)
_MISS_WEIGHT = 8  # of a value's distance from the band, beside the band's width
_BETTER = 0.8  # times the loss of a shorter period, that a longer one must reach


class Hours:
    """The lowest value and the negated highest, of each block, hour and gauge."""

    def __init__(self, count: int) -> None:
        self.lows = np.full((BLOCKS, 0, 2 * count), np.nan, np.float32)
        self.first, self.last = np.inf, -np.inf

    def add(self, frames: Frames, standard: F32) -> None:
        known = np.flatnonzero((frames.time >= 0) & (frames.time < 1e15))
        if not len(known):
            return
        self.first = min(self.first, frames.time[known].min())
        self.last = max(self.last, frames.time[known].max())
        if not self.lows.size:
            self.lows = np.full((BLOCKS, _HOURS, self.lows.shape[2]), np.nan, np.float32)
        keys = frames.context[known] * _HOURS + (frames.time[known] // 3600 % _HOURS).astype(int)
        order = keys.argsort(kind="stable")
        starts, rows = np.flatnonzero(firsts(keys[order])), standard[known[order]]
        found = np.hstack([np.fmin.reduceat(rows, starts), -np.fmax.reduceat(rows, starts)])
        table, places = self.lows.reshape(BLOCKS * _HOURS, -1), keys[order[starts]]
        table[places] = np.fmin(table[places], found)

    def bands(self, period: int, without: int = -1) -> F32:
        """Give each hour of the week its lows and highs; NaN if it was never seen.

        Each takes in the hours on either side. That lets a job start late, and a day move by
        daylight saving whatever zone the clock is written in.
        """
        hours = np.fmin.reduce(self.lows[np.arange(BLOCKS) != without])
        wider = np.fmin.reduce([np.roll(hours, step, axis=0) for step in (-1, 0, 1)])
        days = np.where(hours == hours, wider, np.nan).reshape(-1, (period or 1) * hours.shape[1])
        days = np.sort(days, axis=0)
        odd = (_ODD_DAYS * (np.count_nonzero(days == days, axis=0) - 1)).astype(int)
        usual = np.take_along_axis(days, odd[None], 0).reshape(period or 1, 2, -1)
        return np.asarray(np.tile(usual * _SIGNS, (HOURS_A_WEEK // (period or 1), 1, 1)))


def learn_seasons(hours: Hours, charts: Charts) -> list[Charts]:
    """Give the charts that have not seen each block, and then those that have seen all.

    Each column gets the period whose bands fit held-out hours best (Winkler's interval score).
    An hour misses by its extremes, so a short job counts as much as a long one.
    """
    # Rows may be hours apart, so it is the span that counts.
    span = (hours.last - hours.first) / 3600
    periods = [period for period in (DAILY, WEEKLY) if span >= _FEWEST_CYCLES * period]
    if not periods:
        return [charts] * (BLOCKS + 1)
    unseen = charts.extremes.reshape(2, -1)
    count = unseen.shape[1]
    held_out = hours.lows.reshape(BLOCKS, _WEEKS, HOURS_A_WEEK, 2, count)
    chosen, least = np.zeros(count, np.uint8), np.full(count, np.inf)
    best = np.zeros((BLOCKS + 1, HOURS_A_WEEK, 2, count), np.float32)
    for period in NO_SEASON, *periods:
        folds = np.array([hours.bands(period, block) for block in [*range(BLOCKS), -1]])
        folds = np.where(folds == folds, folds, unseen)
        lows = folds[:BLOCKS, None] * _SIGNS
        losses = _MISS_WEIGHT * np.maximum(lows - held_out, 0) - lows
        loss = np.nansum(losses, axis=(0, 1, 2, 3), dtype=float)
        is_better = loss < _BETTER * least
        chosen[is_better], least[is_better] = period, loss[is_better]
        best[..., is_better] = folds[..., is_better]
    return [with_bands(charts, bands, chosen) for bands in best]


def with_bands(charts: Charts, bands: Array, periods: U8) -> Charts:
    if not periods.any():
        return charts
    widths = quantiles(bands[:, 1] - bands[:, 0], [0.5])[0]
    endless = np.array([[-UNLIMITED], [UNLIMITED]], np.float32)
    return charts._replace(
        periods=periods,
        bands=np.where(periods > 0, bands, endless).astype(np.float32).ravel(),
        usual_widths=np.where(periods > 0, widths, 2 * UNLIMITED).astype(np.float32),
    )

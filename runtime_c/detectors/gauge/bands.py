"""What the gauges expected of some rows, in the columns' own units."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, Array
from anrad.model_format.detectors.gauge import HOURS_A_WEEK, MEANS, UNLIMITED, Gauges
from anrad.runtime_c.detectors.gauge.gauger import DEVIATIONS

_USUAL_SPREADS = 3


class Band(NamedTuple):
    low: F64
    high: F64


class Expectation:
    """Its arrays have the shape of `values`: the gauges of one row, or rows by gauges."""

    def __init__(self, gauges: Gauges, values: F64, time: F64, readings: F32) -> None:
        self.gauges, self.values, self.readings, self._time = gauges, values, readings, time
        with np.errstate(all="ignore"):
            self.standard: F64 = ((values - gauges.centres) * gauges.factors).clip(-1e9, 1e9)
        parents: F64 = self.standard[..., gauges.parents]
        self.centre: F64 = gauges.slopes * np.where(np.isnan(parents), 0, parents)

    @cached_property
    def by_relation(self) -> Band:
        charts = self.gauges.charts
        reach: Array = _USUAL_SPREADS * charts.spreads
        # Nothing is expected beyond the range of training, unless the parent has gone there.
        lowest, highest = charts.extremes.reshape(2, -1)
        floor: Array = np.where(self.centre < lowest, -np.inf, lowest)
        ceiling: Array = np.where(self.centre > highest, np.inf, highest)
        low, high = _within(self.centre, (reach, reach), floor, ceiling)
        return Band(self.in_units(low), self.in_units(high))

    @cached_property
    def by_hour(self) -> Band:
        """It is endless where there is no season."""
        charts, endless = self.gauges.charts, np.full_like(self.values, np.inf)
        if not len(charts.bands):
            return Band(-endless, endless)
        hour = (np.nan_to_num(self._time, posinf=0, neginf=0) // 3600 % HOURS_A_WEEK).astype(int)
        bands = self.in_units(charts.bands.reshape(HOURS_A_WEEK, 2, -1)[hour])
        is_known = (charts.periods > 0) & np.isfinite(self._time)[..., None]
        low, high = np.moveaxis(bands, -2, 0)
        return Band(np.where(is_known, low, -endless), np.where(is_known, high, endless))

    @cached_property
    def means(self) -> F64:
        """Give the running means before the row, on the last axis but one."""
        return self.in_units(self.standard[..., None, :] - self.readings[..., DEVIATIONS, :])

    @cached_property
    def by_recent_rows(self) -> Band:
        jumps, mean = self.gauges.jumps, self.means[..., -1, :]
        lowest, highest = self.in_units(self.gauges.charts.extremes.reshape(2, -1))
        floor: Array = np.minimum(lowest, mean)
        ceiling: Array = np.maximum(highest, mean)
        return _within(mean, (self._reach(jumps.falls), self._reach(jumps.rises)), floor, ceiling)

    def _reach(self, scales: F32) -> F64:
        """Give the last running mean's, in units."""
        last: F32 = scales.reshape(MEANS, -1)[-1]
        limited: Array = np.where(last < UNLIMITED / 2, last, np.inf)
        return np.asarray(limited * (1 / self.gauges.factors))

    def in_units(self, standard: Array) -> F64:
        return np.asarray(self.gauges.centres + standard / self.gauges.factors)


def _within(centre: F64, reaches: tuple[Array, Array], floor: Array, ceiling: Array) -> Band:
    low: Array = centre - reaches[0]
    high: Array = centre + reaches[1]
    return Band(np.maximum(low, floor), np.minimum(high, ceiling))

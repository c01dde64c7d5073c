"""What is wrong with the columns of one row, each in one short sentence."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from anrad.model_format.arrays import F64, Array
from anrad.model_format.detectors.gauge import (
    CHARTS,
    HOUR,
    MEANS,
    NOISY,
    QUIET,
    SHIFT,
    STUCK,
    WEEKLY,
)
from anrad.model_format.model import Feature
from anrad.runtime_c.alerting.reasons import Reason, amount, span, with_unit
from anrad.runtime_c.detectors.gauge.bands import Band, Expectation
from anrad.runtime_c.detectors.gauge.gauger import DEVIATIONS, JUMP

_CAP = 4  # times what training reached
_NO_SCALE = 4.0  # the size of a fault that has none: an empty cell, a stuck one, a moved constant
_LARGEST = 1e6


class Diagnosis:
    def __init__(self, row: Expectation, features: Sequence[Feature]) -> None:
        """`features` are those of the gauges."""
        self._row, self._features, self._gauges = row, features, row.gauges
        limits = row.gauges.charts.limits.reshape(len(CHARTS), -1)
        self._ratios = np.abs(row.readings[: len(CHARTS)]) / limits
        lowest, highest = row.gauges.charts.extremes.reshape(2, -1)
        self._is_far = (row.standard < lowest - 1) | (row.standard > highest + 1)
        # A relation that breaks is the parent's fault, if only the parent has left its range.
        parents, has_shifted = row.gauges.parents, self._ratios[SHIFT] > 1
        self._is_dragged = self._is_far[parents] & ~self._is_far & (row.gauges.slopes != 0)
        self._culprits = np.where(self._is_dragged & has_shifted, parents, np.arange(len(parents)))
        self._ratios[SHIFT] = self._handed_to_parents(self._ratios[SHIFT])
        self.excesses: Array = self._ratios.max(axis=0)  # times a control limit
        self.jumps: Array = 2.0 ** row.readings[JUMP] - 1  # times what is seldom passed

    def culprit(self, gauge: int) -> int:
        """Find whose fault it is that a column is past a control limit."""
        return gauge if self.excesses[gauge] > 1 else int(self._culprits[gauge])

    def _handed_to_parents(self, sizes: Array) -> Array:
        own = np.where(self._is_dragged, 0, sizes)
        np.fmax.at(own, self._gauges.parents[self._is_dragged], sizes[self._is_dragged])
        return own

    @cached_property
    def sizes(self) -> F64:
        """Give how many times as far out as in training each value is. It has no cap."""
        row, gauges = self._row, self._gauges
        band, limits = row.by_hour, gauges.charts.limits.reshape(len(CHARTS), -1)
        with np.errstate(all="ignore"):
            off_hour = np.maximum(band.low - row.values, row.values - band.high) * gauges.factors
            gates = gauges.jumps.gates.reshape(MEANS, -1)
            views = (
                self._handed_to_parents(np.abs(row.standard - row.centre) * _CAP / gauges.caps),
                off_hour / limits[HOUR],
                (np.abs(row.readings[DEVIATIONS]) / gates).min(axis=0),
                _NO_SCALE * ((self._ratios[NOISY:].max(axis=0) > 1) & ~self._is_far),
            )
        sizes = np.max(views, axis=0)
        return np.asarray(np.where(sizes < _LARGEST, sizes, _NO_SCALE))

    def reason(self, gauge: int) -> Reason:
        expected, observed, words = self._words(gauge)
        name = self._features[gauge].name
        score = min(float(max(self.excesses[gauge], self.jumps[gauge])) / 2, 1.0)
        return Reason(name, score, expected, observed, f"{name} {words}")

    def _words(self, gauge: int) -> tuple[str, str, str]:
        row, ratios, value = self._row, self._ratios[:, gauge], float(self._row.values[gauge])
        rows = f"{row.readings[STUCK, gauge]:,.0f} rows"
        if math.isnan(value):
            return "a number", "nothing", f"has been empty for {rows}".replace("1 rows", "1 row")
        # A sensor that reads 0 for good is better told by its value.
        if ratios[STUCK] > 1 and not self._is_far[gauge]:
            seen = self._amount(gauge, value, self._step(gauge))
            return "a change", seen, f"has been stuck at {seen} for {rows}"
        if ratios[HOUR] > 1 or _is_outside(value, row.by_hour, gauge, margin=0.5):
            weekday = " on this weekday" * int(self._gauges.charts.periods[gauge] == WEEKLY)
            return self._against(gauge, row.by_hour, f" at this hour{weekday}")
        if ratios.argmax() in (NOISY, QUIET) and ratios.max() > 1:
            usual = self._step(gauge)
            seen, expected = (
                self._amount(gauge, step, step)
                for step in (usual * float(row.readings[NOISY, gauge]), usual)
            )
            how = "noisier" if ratios[NOISY] > 1 else "quieter"
            return expected, seen, f"is {how}: it moves by {seen} a row, usually by {expected}"
        if ratios[SHIFT] <= 1 and self.jumps[gauge] > 0 and not self._gauges.jumps.stand_alone:
            mean = max(row.means[:, gauge].tolist(), key=lambda mean: abs(value - mean))
            seen, before = (self._amount(gauge, n, abs(value - mean) / 3) for n in (value, mean))
            return (
                before,
                seen,
                f"{'rose' if value > mean else 'fell'} to {seen}, from about {before}",
            )
        return self._against(gauge, row.by_relation, self._condition(gauge), SHIFT)

    def _against(
        self, gauge: int, band: Band, condition: str, chart: int = HOUR
    ) -> tuple[str, str, str]:
        row, (low, high) = self._row, (float(ends[gauge]) for ends in band)
        value, verb = float(row.values[gauge]), "is"
        is_constant = self._gauges.factors[gauge] > 1e200 or not math.isfinite(high - low)
        if is_constant:
            low = high = float(self._gauges.centres[gauge])
        if (
            not _is_outside(value, band, gauge, margin=0.1) and self._ratios[chart, gauge] > 1
        ):  # only its mean is out
            shift, verb = (
                float(row.readings[chart, gauge] / self._gauges.factors[gauge]),
                "averages",
            )
            if chart == SHIFT and not is_constant:
                centre = float(row.in_units(row.centre)[gauge])
                reach = abs(shift) / float(self._ratios[chart, gauge]) / 2
                low, high = centre - reach, centre + reach
            value = (low + high) / 2 + shift if chart == SHIFT else (low, high)[shift > 0] + shift
        seen = self._amount(gauge, value, high - low or abs(value - low))
        expected = with_unit(span(low, high), self._features[gauge])
        return expected, seen, f"{verb} {seen}, usually {expected}{condition}"

    def _condition(self, gauge: int) -> str:
        parent = int(self._gauges.parents[gauge])
        value = float(self._row.values[parent])
        if not (self._gauges.slopes[gauge] and math.isfinite(value)):
            return ""
        seen = self._amount(parent, value, 1 / float(self._gauges.factors[parent]))
        return f" when {self._features[parent].name} is {seen}"

    def _step(self, gauge: int) -> float:
        return float(self._gauges.charts.usual_steps[gauge] / self._gauges.factors[gauge])

    def _amount(self, gauge: int, value: float, scale: float) -> str:
        return with_unit(amount(value, scale), self._features[gauge])


def _is_outside(value: float, band: Band, gauge: int, margin: float) -> bool:
    low, high = (float(ends[gauge]) for ends in band)
    return not low - margin * (high - low) <= value <= high + margin * (high - low)

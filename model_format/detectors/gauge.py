"""The part of a model that watches a table's numbers. See docs/method.md."""

from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, U8, U16
from anrad.model_format.checks import all_within, require, rises, within
from anrad.model_format.model import Model

NAME = "gauge"
SIGNALS = "one column", "jump"
# Each column has these control charts, and its jumps are taken from these running means.
SHIFT, HOUR, NOISY, QUIET, STUCK = CHARTS = range(5)
MEANS = 2
HOURS_A_WEEK = 168
NO_SEASON, DAILY, WEEKLY = 0, 24, HOURS_A_WEEK  # periods, in hours
UNLIMITED = 1e12


class Charts(NamedTuple):
    """All in standard units. Each array has rows of one entry for each gauge."""

    limits: F32  # a row for each chart
    shift_rate: float  # of the running mean of the residuals
    drift_rate: float  # of the baseline that follows it
    reaches: F32  # how far that may go
    spreads: F32  # of one row's residual
    extremes: F32  # the lowest and the highest value in training
    usual_steps: F32  # the mean difference between neighbouring rows that differ
    step_caps: F32
    periods: U8
    bands: F32  # lows and highs for each hour of the week from Thursday; empty with no season
    usual_widths: F32  # of the band

    @classmethod
    def plain(cls, limits: F32, shift_rate: float, spreads: F32) -> "Charts":
        """Watch only for a shift."""
        none, count = np.full_like(limits, UNLIMITED), len(limits)
        every = np.concatenate([limits, *[none] * (len(CHARTS) - 1)])
        extremes = np.concatenate([-none, none])
        season = np.zeros(count, np.uint8), np.zeros(0, np.float32), none
        return cls(every, shift_rate, 0.0, 0 * limits, spreads, extremes, none, none, *season)


class Jumps(NamedTuple):
    """Each array has a row for each running mean, in standard units."""

    rates: F32  # of the means themselves; at 0 they stay at the centre
    rises: F32  # how far above its mean a value seldom is
    falls: F32
    gates: F32  # what noise alone does not reach
    fewest_cells: int  # past their gates, in one row or running on from the last

    @property
    def stand_alone(self) -> bool:
        """Each row is a case of its own."""
        return not self.rates.any()

    @classmethod
    def none(cls, count: int) -> "Jumps":
        wide = np.full(MEANS * count, UNLIMITED, np.float32)
        return cls(np.zeros(MEANS, np.float32), wide, wide, wide, 1)


class Gauges(NamedTuple):
    """Each array has an entry for each numeric feature.

    A value's standard form is `(value - centre) * factor`. Its residual is that, less `slope` times
    the same of its parent.
    """

    features: U16
    parents: U16  # among these
    centres: F64
    factors: F64
    slopes: F32
    caps: F32  # on the size of a residual, in a frame's score
    empties: F32  # the residual of an empty cell
    level_factors: F32  # bring the running mean of the residuals to a spread of 1
    change_factors: F32  # the same for a residual less those just before it
    is_ordered: bool  # if not, each row is scored alone
    weight: float  # in a frame's score
    network_weight: float
    charts: Charts
    jumps: Jumps


class Section(NamedTuple):
    gauges: tuple[Gauges, ...]  # for each context


class State(NamedTuple):
    """The section holds all that an update needs."""


def validate(section: Section, model: Model) -> None:
    require(len(section.gauges) == len(model.contexts), "each context needs its gauges")
    count = len(section.gauges[0].features)
    within("the number of gauges", count, 1, len(model.features))
    for gauges in section.gauges:
        _validate_shapes(gauges, count, len(model.features))
        _validate_figures(gauges)


def validate_state(_state: State, _section: Section, _model: Model) -> None:
    pass


def _validate_shapes(gauges: Gauges, count: int, features: int) -> None:
    charts, jumps = gauges.charts, gauges.jumps
    rows = {
        "limits": len(CHARTS),
        "extremes": 2,
        "bands": 2 * HOURS_A_WEEK * bool(charts.periods.any()),
    }
    rows |= dict.fromkeys(("rises", "falls", "gates"), MEANS)
    is_whole = all(
        len(field) == (MEANS if name == "rates" else rows.get(name, 1) * count)
        for record in (gauges, charts, jumps)
        for name, field in zip(record._fields, record, strict=True)
        if isinstance(field, np.ndarray)
    )
    require(is_whole, "each gauge needs its figures")
    require(rises(gauges.features), "the gauges' features must rise")
    all_within("a gauge's feature", gauges.features, features - 1)
    all_within("a gauge's parent", gauges.parents, count - 1)
    within("the cells of a jump", jumps.fewest_cells, 1, 2)


def _validate_figures(gauges: Gauges) -> None:
    charts, jumps, most = gauges.charts, gauges.jumps, 10 * UNLIMITED
    positive = (
        *(gauges.caps, gauges.level_factors, gauges.change_factors, gauges.weight),
        *(gauges.network_weight, charts.limits, charts.shift_rate, charts.spreads),
        *(charts.usual_steps, charts.step_caps, jumps.rises, jumps.falls, jumps.gates),
    )
    signed = (
        charts.reaches,
        gauges.slopes,
        gauges.empties,
        charts.extremes,
        charts.bands,
        charts.usual_widths,
    )
    rates = np.array([charts.shift_rate, charts.drift_rate, *jumps.rates])
    is_sane = all(np.all((figure > 1e-9) & (figure < most)) for figure in map(np.asarray, positive))
    is_sane &= all(np.all(np.abs(figure) < most) for figure in signed)
    is_sane &= bool(np.all((rates >= 0) & (rates <= 1)))
    is_finite = np.isfinite(gauges.centres) & np.isfinite(gauges.factors) & (gauges.factors > 0)
    require(is_sane and is_finite.all(), "a gauge's figure is out of range")

"""The part of a model that holds a table's numbers against each other. See docs/gauges.md."""

from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, U16
from anrad.model_format.checks import all_within, require, rises, within
from anrad.model_format.model import Model

NAME = "gauge"
SIGNALS = "one column", "all columns"  # a row at twice the limit adds 1


class Gauges(NamedTuple):
    """Each array has an entry for each numeric feature.

    A feature's residual is `(value - centre) * factor`, less `slope` times the same of its parent.
    """

    features: U16
    parents: U16  # among these
    centres: F64
    factors: F64
    slopes: F32
    caps: F32  # on the size of a residual
    empties: F32  # the residual of an empty cell
    level_factors: F32  # bring the running mean of the residuals to a spread of 1
    change_factors: F32  # the same for a residual less those just before it
    limits: F32  # the largest level in training, at that scale
    pooled_limit: float  # what the root mean square of all levels seldom passes
    is_ordered: bool  # if not, each row stands alone
    weight: float  # in a frame's score
    network_weight: float


class Section(NamedTuple):
    gauges: tuple[Gauges, ...]  # for each context


class State(NamedTuple):
    """The section holds all that an update needs."""


def validate(section: Section, model: Model) -> None:
    require(len(section.gauges) == len(model.contexts), "each context needs its gauges")
    for gauges in section.gauges:
        _validate_gauges(gauges, len(section.gauges[0].features), len(model.features))


def validate_state(_state: State, _section: Section, _model: Model) -> None:
    pass


def _validate_gauges(gauges: Gauges, count: int, features: int) -> None:
    arrays = [field for field in gauges if isinstance(field, np.ndarray)]
    within("the number of gauges", count, 1, features)
    require(all(len(array) == count for array in arrays), "each gauge needs its figures")
    require(rises(gauges.features), "the gauges' features must rise")
    all_within("a gauge's feature", gauges.features, features - 1)
    all_within("a gauge's parent", gauges.parents, count - 1)
    sizes = gauges.caps, gauges.level_factors, gauges.change_factors, gauges.limits
    positive = *sizes, gauges.pooled_limit, gauges.weight, gauges.network_weight
    is_sane = all(np.all((figure > 1e-9) & (figure < 1e9)) for figure in map(np.asarray, positive))
    is_sane &= all(np.all(np.abs(figure) < 1e9) for figure in (gauges.slopes, gauges.empties))
    is_finite = np.isfinite(gauges.centres) & np.isfinite(gauges.factors) & (gauges.factors > 0)
    require(is_sane and is_finite.all(), "a gauge's figure is out of range")

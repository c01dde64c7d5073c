"""The part of a model that holds a table's numbers against each other. See docs/gauges.md."""

from typing import NamedTuple

from anrad.model_format.arrays import F32, F64, U16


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
    pooled_limit: float  # the same for the root mean square of all levels
    is_ordered: bool  # if not, each row stands alone
    weight: float  # in a frame's score
    network_weight: float
    capacity: float


def gauge_bytes(gauges: Gauges) -> int:
    return sum(getattr(field, "nbytes", 0) for field in gauges)

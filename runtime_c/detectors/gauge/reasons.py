"""How a number differs from what its gauge expects, in words."""

import math
from collections.abc import Sequence

from anrad.model_format.arrays import F64
from anrad.model_format.detectors.gauge import Gauges
from anrad.model_format.model import Feature
from anrad.runtime_c.alerting.reasons import Reason, span

_USUAL_SPREADS = 3


def gauge_reason(
    gauges: Gauges, features: Sequence[Feature], gauge: int, level: float, row: F64
) -> Reason:
    parent = int(gauges.parents[gauge])
    value, leaned_on = (float(row[gauges.features[index]]) for index in (gauge, parent))
    name, parent_name = (features[gauges.features[index]].name for index in (gauge, parent))
    centre, unit = float(gauges.centres[gauge]), 1 / float(gauges.factors[gauge])
    condition = ""
    if gauges.slopes[gauge] and math.isfinite(leaned_on):
        standard = (leaned_on - float(gauges.centres[parent])) * float(gauges.factors[parent])
        centre += float(gauges.slopes[gauge]) * standard * unit
        condition = f" (with {parent_name} {leaned_on:.10g})"
    reach = _USUAL_SPREADS * unit / float(gauges.level_factors[gauge])
    is_constant = unit < 1e-200
    expected = (
        f"{centre:.10g}"
        if is_constant or not math.isfinite(centre)
        else span(centre - reach, centre + reach)
    )
    observed = "nothing" if math.isnan(value) else f"{value:.10g}"
    # The level is a running mean, so it may still be high on a row that is back to normal.
    lately = (
        ""
        if not abs(value - centre) <= reach
        else f", after {'higher' if level > 0 else 'lower'} values"
    )
    text = f"{name}{condition}: expected {expected}, saw {observed}{lately}"
    return Reason(
        name, min(abs(level) / float(gauges.limits[gauge]) / 2, 1.0), expected, observed, text
    )

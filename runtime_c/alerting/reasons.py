"""Why something is strange, and the wording that detectors share."""

import math
from typing import NamedTuple

from anrad.model_format.model import Feature

MOST_REASONS = 3


class Reason(NamedTuple):
    lexicon: str
    score: float
    expected: str
    observed: str
    text: str


def with_unit(amount: str, feature: Feature) -> str:
    return f"{amount} {feature.unit}" if feature.unit else amount


def span(low: float, high: float) -> str:
    """Write a bin with just the digits that tell its ends apart."""
    if high <= math.nextafter(low, math.inf):
        return f"{low:.10g}"
    size = max(abs(low), abs(high))
    digits = min(2 + max(1, math.ceil(math.log10(size / (high / 2 - low / 2)))), 17)
    return " to ".join(f"{float(f'{end:.{digits}g}'):.15g}" for end in (low, high))

"""Why something is strange, and the wording that detectors share."""

import math
from typing import NamedTuple

from anrad.model_format.model import Feature

MOST_REASONS = 3
_PREFIXES, _LEAST_PREFIXED = ("", "k", "M", "G", "T", "P"), 1e5


class Reason(NamedTuple):
    lexicon: str
    score: float
    expected: str
    observed: str
    text: str


def with_unit(figure: str, feature: Feature) -> str:
    return f"{figure} {feature.unit}" if feature.unit else figure


def amount(value: float, scale: float = 0) -> str:
    """Write a number to about a tenth of `scale`, with at least three digits."""
    size = abs(value)
    if size <= scale / 1000 < math.inf or not 0 < size < math.inf:
        return f"{value if size > scale or size != size else 0:g}"
    needed = (
        math.floor(math.log10(size)) - math.floor(math.log10(scale)) + 2
        if 0 < scale < math.inf
        else 6
    )
    rounded = float(f"{value:.{min(max(needed, 3), 15)}g}")
    power = min(math.floor(math.log10(size)) // 3, len(_PREFIXES) - 1)
    if _LEAST_PREFIXED <= size < 1e18 and needed < 7:
        return f"{rounded / 1000**power:.10g}{_PREFIXES[power]}"
    return f"{rounded:.15g}"


def span(low: float, high: float) -> str:
    """Write a range with just the digits that tell its ends apart."""
    if high <= math.nextafter(low, math.inf):
        return f"{low:.10g}"
    return " to ".join(amount(end, 2 * (high / 2 - low / 2)) for end in (low, high))

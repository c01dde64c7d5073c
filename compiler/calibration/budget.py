"""What a count of held-out alerts shows about their rate."""

import math
from bisect import bisect_left


def upper_bound(alerts: int) -> float:
    """The Poisson mean that gives so few alerts one time in twenty (Wilson and Hilferty)."""
    shape = alerts + 1
    return shape * (1 - 1 / (9 * shape) + 1.645 / (3 * math.sqrt(shape))) ** 3


def alerts_allowed(budget: float) -> int:
    """Count the held-out alerts that would still show a mean of at most `budget`. With too little
    data to show it at all, that is 0 too."""
    counts = range(math.ceil(budget))
    return max(bisect_left(counts, True, key=lambda n: upper_bound(n) > budget) - 1, 0)

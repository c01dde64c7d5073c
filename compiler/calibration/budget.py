"""What a count of held-out alerts shows about their rate."""

import math
from bisect import bisect_left

_SPENT_ON_MEASUREMENTS = 0.9


def upper_bound(alerts: int) -> float:
    """The Poisson mean that gives so few alerts one time in twenty (Wilson and Hilferty)."""
    shape = alerts + 1
    return shape * (1 - 1 / (9 * shape) + 1.645 / (3 * math.sqrt(shape))) ** 3


def alerts_allowed(budget: float, are_measurements: bool = False) -> int:
    """Count the held-out alerts that would still show a mean of at most `budget`. With too little
    data to show it at all, that is 0 too.

    Weeks of measurements hold real incidents that nobody has marked, so their count overstates the
    false alerts. It may be most of the budget itself.
    """
    counts = range(math.ceil(budget))
    shown = bisect_left(counts, True, key=lambda n: upper_bound(n) > budget) - 1
    return max(shown, int(_SPENT_ON_MEASUREMENTS * budget * are_measurements))

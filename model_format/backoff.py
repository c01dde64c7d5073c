"""Pauses that double while something lasts."""

import math


class Backoff:
    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, longest
        self.reset()

    def reset(self) -> None:
        """Be due at once, and start again from the first pause."""
        self._pause, self._since = 0.0, -math.inf

    def lengthen(self, now: float = 0.0) -> float:
        """Begin the next pause at `now`, and give its length."""
        self._pause, self._since = min(2 * self._pause or self._first, self._longest), now
        return self._pause

    def is_due(self, now: float) -> bool:
        """A clock that has jumped back ends a pause too."""
        return abs(now - self._since) >= self._pause

    def has_lapsed(self, now: float) -> bool:
        """Say whether as long again has passed since it was due."""
        return abs(now - self._since) >= 2 * self._pause

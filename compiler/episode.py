"""How much one episode counts beside the earlier ones, and what it may change.

See docs/updating.md.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, Array

FORGOTTEN_AGE = 24.0  # at which a context, a cell or a mix is dropped
_MOST_EPISODES = 30.0  # that a mean stands for, so that it can still follow a drift
_GRACE = 2.0  # the age at which fading starts
_ABSENCE_WEIGHT = 0.1  # of an episode that lacks a fact, beside one that has it
_THRESHOLD_LEFT = 0.95  # after a unit of age
_SECONDS_A_UNIT = 30 * 86_400.0
_FULL_SHARE = 0.1  # of the usual episode's frames
_ACCEPTED_EPISODES = 4.0


class Trust(Enum):
    CHOSEN = auto()  # a person chose the data as normal; it is calibrated as a compile is
    ACCEPTED = auto()  # a person accepted alerts; thresholds rise only if they would alert again
    UNATTENDED = auto()  # nobody has looked; no threshold rises, and nothing forbidden is allowed


class Episode(NamedTuple):
    trust: Trust = Trust.CHOSEN
    weight: float = 1.0  # in a mean over episodes
    age: float = 0.0  # that it adds to all that it lacks
    share: float = 1.0  # of the weight of all episodes

    @classmethod
    def after(cls, trust: Trust, episodes: float, size: float, age: float) -> "Episode":
        """`size` is its frames over those of the usual episode. A scrap counts for little."""
        weight = min(size / _FULL_SHARE, 1.0)
        if trust is Trust.ACCEPTED:
            return cls(trust, weight, 0.0, 0.0)
        return cls(
            trust, weight, min(age, weight), weight / (weight + min(episodes, _MOST_EPISODES))
        )

    @property
    def is_accepted(self) -> bool:
        return self.trust is Trust.ACCEPTED

    @property
    def is_unattended(self) -> bool:
        return self.trust is Trust.UNATTENDED

    @property
    def first_attestation(self) -> float:
        """How many episodes a new fact counts as."""
        return _ACCEPTED_EPISODES if self.is_accepted else 1.0

    def attested(self, episodes: F32, more: Array) -> F32:
        total: Array = episodes + self.weight * more
        return total.clip(max=_MOST_EPISODES).astype(np.float32)

    def threshold[Level: (float, Array)](self, old: Level | None, new: Level) -> Level:
        """An old threshold stood clear of things that this episode may lack, so it falls slowly."""
        if old is None:
            return new
        level = np.maximum(old * _THRESHOLD_LEFT**self.age, new)
        level = np.minimum(level, old) if self.is_unattended else level
        return np.asarray(level, new.dtype) if isinstance(new, np.ndarray) else float(level)


def age_of(seconds: float | None) -> float:
    """With a clock, age goes by the time covered, so that hourly updates keep a monthly job."""
    return 1.0 if seconds is None else seconds / _SECONDS_A_UNIT


def presence(episodes: F32, idle: F32) -> F32:
    """Equation 6 for the episodes that lack a fact: after a grace, each adds a zero to its mean."""
    # In steps, since mypy takes minutes over numpy's overloads in one nested expression.
    absences: Array = np.maximum(idle - _GRACE, 0)
    total: Array = episodes + _ABSENCE_WEIGHT * absences
    return np.divide(episodes, total).astype(np.float32)

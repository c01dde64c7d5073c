"""The part of a model that judges a process's mix of calls. See docs/mixes.md."""

from typing import NamedTuple

from anrad.model_format.arrays import F32, I64, U16

MIX_WIDTH = 512  # symbols from the last column on are counted together
MAX_MIX_CALLS = 4000
MAX_PROTOTYPES = 1024
MAX_ROOTS = 8

# How distances become a score.
SHORTFALL = 0  # the nearest prototype's handicap, and half the squared falls from it
EXCESS = 1  # the squared rises over that prototype
DISCRIMINANT = 2  # the weighted sum of the distances


class Judge(NamedTuple):
    """Scores a mix by its relevance-weighted distances to prototypes.

    A mix is its counts without the `ignored` symbols, each with its square root taken `roots`
    times, scaled to length 1.
    """

    readout: int
    roots: int
    doubt: int  # a score from n calls is multiplied by 1 - doubt / n
    ignored: U16
    symbols: U16  # rising
    relevance: F32  # for each of `symbols`
    other_relevance: float  # for the rest, where every prototype is 0
    prototypes: F32  # symbols x prototypes
    terms: F32  # for each prototype: its weight in the discriminant, or else its handicap
    bias: float = 0.0  # of the discriminant


class Alarm(NamedTuple):
    """A judge that accuses above a threshold."""

    judge: Judge
    unsettled: float  # for a process that is starting or ending
    settled: float
    typical: float


class Mixing(NamedTuple):
    kinds: Judge  # how new the set of calls of a whole process is
    shares: Alarm  # how new the proportions of its recent calls are
    attacks: Alarm | None  # how like the given attacks a mix is
    attack_weight: float  # of that likeness in a stream's score
    calls: I64  # in training, for each symbol

    @property
    def judges(self) -> tuple[Judge, ...]:
        return (self.kinds, self.shares.judge, *([self.attacks.judge] if self.attacks else []))


def mixing_bytes(mixing: Mixing) -> int:
    arrays = [(own.symbols, own.relevance, own.prototypes, own.terms) for own in mixing.judges]
    return sum(array.nbytes for own in arrays for array in own)

"""Normalised mutual information, corrected for chance.

Large alphabets share information by accident. So what a shuffled copy shares is taken off, and
what is left counts only if a G-test would notice it.
"""

import math
from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import I64, Array

# G must clear this many of its standard deviations, plus a margin for very sparse tables.
_DEVIATIONS = 4
_MARGIN = 16
_CELLS_PER_FRAME_WORTH_A_TABLE = 4


class Variable(NamedTuple):
    """A sample of symbols, numbered from 0, with the same in another order."""

    codes: I64
    shuffled: I64
    counts: I64
    entropy: float

    @classmethod
    def of(cls, symbols: Array, shuffle: I64) -> "Variable":
        if symbols.max() < _CELLS_PER_FRAME_WORTH_A_TABLE * len(symbols):
            table = np.bincount(symbols := symbols.astype(np.int64))
            codes, counts = ((table > 0).cumsum() - 1)[symbols], table[table > 0]
        else:
            _, codes, counts = np.unique(symbols, return_inverse=True, return_counts=True)
        return cls(codes, codes[shuffle], counts, entropy_of_counts(counts))


def entropy_of_counts(counts: I64) -> float:
    counts = counts[counts > 0]
    total = counts.sum()
    return math.log(total) - float((counts * np.log(counts)).sum() / total) if total else 0.0


def joint_counts(first: Variable, second: Variable, codes: I64) -> I64:
    """Count the pairs of `first` with `codes`, which are those of `second` in some order."""
    pairs = first.codes * len(second.counts) + codes
    if len(first.counts) * len(second.counts) <= _CELLS_PER_FRAME_WORTH_A_TABLE * len(pairs):
        return np.bincount(pairs)
    return np.unique(pairs, return_counts=True)[1]


def similarity(first: Variable, second: Variable) -> float:
    """0 for independent variables, 1 for ones that fix each other."""
    if len(first.counts) < 2 or len(second.counts) < 2:
        return 0.0
    frames, both = len(first.codes), first.entropy + second.entropy
    shared = both - entropy_of_counts(joint_counts(first, second, second.codes))
    if 2 * frames * shared <= _MARGIN:
        return 0.0
    chance = max(both - entropy_of_counts(joint_counts(first, second, second.shuffled)), 0.0)
    # By chance G = 2 * frames * information is chi-squared: its variance is twice its mean.
    deviation = math.sqrt(2 * 2 * (2 * frames * chance))  # of the difference of two such
    room = math.sqrt(first.entropy * second.entropy) - chance
    if 2 * frames * (shared - chance) <= _DEVIATIONS * deviation + _MARGIN or room <= 0:
        return 0.0
    # Rounded, so that the last bit of a logarithm cannot decide between two structures.
    return round(min((shared - chance) / room, 1.0), 6)

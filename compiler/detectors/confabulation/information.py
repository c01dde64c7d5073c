"""Normalised mutual information, corrected for chance.

Large alphabets share information by accident. So what a shuffled copy shares is taken off, and
what is left counts only if a G-test would notice it.
"""

import math
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from anrad.model_format.arrays import F64, I64, Array, firsts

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
        counts = np.bincount(codes := numbered(symbols)[1])
        return cls(codes, codes[shuffle], counts, entropy_of_counts(counts, len(codes)))


def numbered(values: Array, sort: Literal["stable"] | None = None) -> tuple[Array, I64]:
    """Like np.unique with the inverse, without sorting when the values are small."""
    if len(values) and (top := int(values.max())) < _CELLS_PER_FRAME_WORTH_A_TABLE * len(values):
        small, is_used = values.astype(np.int64, copy=False), np.zeros(top + 1, bool)
        is_used[small] = True
        distinct, table = is_used.nonzero()[0], np.empty(top + 1, np.int64)
        table[distinct] = np.arange(len(distinct))
        return distinct.astype(values.dtype), table[small]
    order = values.argsort(kind=sort)
    is_first, places = firsts(values[order]), np.empty(len(values), np.int64)
    places[order] = is_first.cumsum() - 1
    return values[order[is_first]], places


def entropy_of_counts(counts: I64, total: int) -> float:
    terms = _n_log_n(total.bit_length())[counts]
    return math.log(total) - float(np.add.reduce(terms)) / total if total else 0.0


@cache
def _n_log_n(bits: int) -> F64:
    counts = np.arange(1 << bits, dtype=np.float64)
    terms: F64 = counts * np.log(counts.clip(min=1))
    return terms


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
    shared = both - entropy_of_counts(joint_counts(first, second, second.codes), frames)
    if 2 * frames * shared <= _MARGIN:
        return 0.0
    chance = max(
        both - entropy_of_counts(joint_counts(first, second, second.shuffled), frames), 0.0
    )
    # By chance G = 2 * frames * information is chi-squared: its variance is twice its mean.
    deviation = math.sqrt(2 * 2 * (2 * frames * chance))  # of the difference of two such
    room = math.sqrt(first.entropy * second.entropy) - chance
    if 2 * frames * (shared - chance) <= _DEVIATIONS * deviation + _MARGIN or room <= 0:
        return 0.0
    # Rounded, so that the last bit of a logarithm cannot decide between two structures.
    return round(min((shared - chance) / room, 1.0), 6)

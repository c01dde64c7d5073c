"""The part of a model that judges a process's mix of calls. See docs/method.md."""

from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, I64, U8, U16
from anrad.model_format.checks import all_within, in_range, require, require_fit, rises, within
from anrad.model_format.frames import is_calls
from anrad.model_format.model import FIRST_VALUE, Model

NAME = "rsrng"
# A process that is neither starting nor ending is held to a second, lower threshold too.
SIGNALS = "shares", "settled shares", "attacks", "settled attacks"

MIX_WIDTH = 512  # symbols from the last column on are counted together
MAX_MIX_CALLS = 4000
MAX_PROTOTYPES = 1024
MAX_ROOTS = 8
_LARGEST = 1e6  # so that no sum of single-precision products overflows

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


class Mixing(NamedTuple):
    """The judges of one context."""

    kinds: Judge  # how new the set of calls of a whole process is
    shares: Judge  # how new the proportions of its recent calls are
    attacks: Judge | None  # how like the given attacks a mix is
    attack_weight: float  # of that likeness in a stream's score
    calls: I64  # in training, for each symbol

    @property
    def judges(self) -> tuple[Judge, ...]:
        return (self.kinds, self.shares, *([self.attacks] if self.attacks else []))


class Section(NamedTuple):
    mixings: tuple[Mixing, ...]  # for each context


class KeptMixes(NamedTuple):
    """A sample of mixes."""

    width: int
    counts: U16  # mixes x width
    blocks: I64
    weights: F64
    is_settled: U8
    episodes: F32
    idle: F32


class State(NamedTuple):
    samples: tuple[tuple[KeptMixes, ...], ...]  # for each context: whole, recent and attacks


def validate(section: Section, model: Model) -> None:
    require(is_calls(model.features), "only system calls have mixes")
    require(len(section.mixings) == len(model.contexts), "each context needs its judges")
    for mixing in section.mixings:
        for judge in mixing.judges:
            _validate_judge(judge, width_of(model))
        require(len(mixing.calls) == width_of(model), "each symbol needs its count of calls")
        require(mixing.shares.roots == 1, "shares must be judged by their square roots")
        require(0 <= mixing.attack_weight <= _LARGEST, "the weight of attacks is out of range")


def width_of(model: Model) -> int:
    return min(FIRST_VALUE + len(model.features[0].vocabulary), MIX_WIDTH)


def _validate_judge(judge: Judge, symbols: int) -> None:
    rows, count = len(judge.symbols), len(judge.terms)
    within("a judge's readout", judge.readout, 0, DISCRIMINANT)
    within("the number of roots", judge.roots, 0, MAX_ROOTS)
    within("a judge's doubt", judge.doubt, 0, 2**16)
    within("the number of prototypes", count, 1, MAX_PROTOTYPES)
    require(rows > 0 and rises(judge.symbols), "a judge's symbols must rise")
    all_within("a judge's symbol", np.append(judge.symbols, judge.ignored), symbols - 1)
    require(len(judge.relevance) == rows, "each symbol needs a relevance")
    require(len(judge.prototypes) == rows * count, "prototypes must be whole")
    figures = judge.relevance, judge.prototypes, judge.terms, judge.other_relevance, judge.bias
    in_range = all(np.all(np.abs(figure) <= _LARGEST) for figure in figures)
    require(in_range and judge.relevance.min() >= 0, "a judge's figure is out of range")


def validate_state(state: State, _section: Section, model: Model) -> None:
    require_fit(list(map(len, state.samples)) == [3] * len(model.contexts))
    for samples in state.samples:
        require_fit(all(len(kept.counts) for kept in samples[:2]))
        for kept in samples:
            _check_mixes(kept, width_of(model))


def _check_mixes(kept: KeptMixes, symbols: int) -> None:
    within("the width of the training section's mixes", kept.width, 1, symbols)
    require_fit({len(column) * kept.width for column in kept[2:]} == {len(kept.counts)})
    calls = kept.counts.reshape(-1, kept.width).sum(axis=1)
    require_fit(bool(((calls > 0) & (calls <= MAX_MIX_CALLS)).all()))
    require_fit(
        in_range(kept.idle) and in_range(kept.weights, 1e-30) and in_range(kept.episodes, 1)
    )

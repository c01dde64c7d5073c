"""The rules for the judges of mixes."""

import numpy as np

from anrad.model_format.checks import all_within, require, rises, within
from anrad.model_format.mixing import DISCRIMINANT, MAX_PROTOTYPES, MAX_ROOTS, Judge, Mixing

_LARGEST = 1e6  # so that no sum of single-precision products overflows


def validate_mixing(mixing: Mixing, symbols: int) -> None:
    for judge in mixing.judges:
        _validate_judge(judge, symbols)
    require(len(mixing.calls) == symbols, "each symbol needs its count of calls")
    require(mixing.shares.judge.roots == 1, "shares must be judged by their square roots")
    alarms = [alarm for alarm in (mixing.shares, mixing.attacks) if alarm]
    figures = [mixing.attack_weight, *(figure for alarm in alarms for figure in alarm[1:])]
    require(all(0 <= own <= _LARGEST for own in figures), "a mix's threshold is out of range")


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
    in_range = all(np.all(np.abs(own) <= _LARGEST) for own in figures)
    require(in_range and judge.relevance.min() >= 0, "a judge's figure is out of range")

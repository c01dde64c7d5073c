"""Learns one context's judges of mixes, and sets their thresholds. See docs/mixes.md."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anrad.compiler.calibration import CLEARANCE
from anrad.compiler.mix_attacks import AttackLearner, strangest_mixes
from anrad.compiler.mix_novelty import NoveltyLearner, View
from anrad.compiler.mix_sample import MixSample, blocks_in_order, sample_mixes
from anrad.compiler.mix_spool import MixShelf
from anrad.compiler.settings import MixSettings
from anrad.model_format.arrays import F32, Array
from anrad.model_format.mixing import EXCESS, MIX_WIDTH, SHORTFALL, Alarm, Judge, Mixing
from anrad.model_format.model import FIRST_VALUE
from anrad.runtime_c.mixes import FEWEST_CALLS, SETTLED, WHOLE

# Their shares follow the load, and a service that falls idle makes little else.
_WAITING_CALLS = {
    *("poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2"),
    *("futex", "futex_waitv", "nanosleep", "clock_nanosleep", "sched_yield", "restart_syscall"),
    *("clock_gettime", "gettimeofday", "time"),
}
_KINDS = View(SHORTFALL, roots=4, doubt=1, rarity=0.02, ignored=np.zeros(0, np.uint16))
_SHARES = _KINDS._replace(readout=EXCESS, roots=1, doubt=24, rarity=0)
_SAMPLE_MIXES = 2048
_RECENT_MIXES_AGAINST_ATTACKS = 256
_FEWEST_SETTLED_MIXES = 20
_FULL_ATTACK_WEIGHT = 3.0
_ATTACKS_FOR_HALF_WEIGHT = 50


class _Bounds(NamedTuple):
    lowest: float  # threshold
    widest: float  # clearance


_SHARES_BOUNDS = _Bounds(0.2, 0.2)  # the score is about the share of new calls, so at most 1
_ATTACK_BOUNDS = _Bounds(0.5, np.inf)  # 0.5: the paper's, half-way between the classes


def learn_mixing(
    normal: MixShelf, attacks: MixShelf, names: Sequence[str], settings: MixSettings, allowed: int
) -> tuple[Mixing, int]:
    """Give the judges, and how many of the `allowed` held-out alerts they use."""
    about, symbols = normal.about, min(FIRST_VALUE + len(names), MIX_WIDTH)
    blocks, signatures = blocks_in_order(about["frame"]), normal.signatures()
    is_whole = about["flags"] & WHOLE > 0
    is_due = ~is_whole & (about["calls"] >= FEWEST_CALLS)

    def sample(wanted: Array, size: int) -> MixSample:
        return sample_mixes(normal, wanted, blocks, signatures, size)

    def alarm(learner: NoveltyLearner | AttackLearner, bounds: _Bounds) -> tuple[Alarm, int]:
        scores = normal.scores(learner.held_out_judges(), np.where(is_due, blocks, -1))[is_due]
        is_settled = about["flags"][is_due] & SETTLED > 0
        return _calibrated(learner.judge(), scores, is_settled, bounds, allowed // 2)

    whole = sample(is_whole, _SAMPLE_MIXES)
    kinds = NoveltyLearner(whole, _KINDS, settings.novelty_sizes).judge()
    named = enumerate(names[: MIX_WIDTH - 1 - FIRST_VALUE], FIRST_VALUE)
    waiting = np.array([symbol for symbol, name in named if name in _WAITING_CALLS], np.uint16)
    recent = sample(~is_whole, _SAMPLE_MIXES)
    learner = NoveltyLearner(recent, _SHARES._replace(ignored=waiting), settings.novelty_sizes)
    shares, alerts = alarm(learner, _SHARES_BOUNDS)
    calls = sum(own[is_whole[span]].sum(axis=0, dtype=np.int64) for span, own in normal.pieces())
    mixing = Mixing(kinds, shares, None, 0.0, np.asarray(calls)[:symbols])
    if not len(attacks.about):
        return mixing, alerts

    abnormal = strangest_mixes(attacks, shares.judge)
    recent = sample(~is_whole, _RECENT_MIXES_AGAINST_ATTACKS)
    both = MixSample._make(np.concatenate([whole[i], recent[i]]) for i in range(len(whole)))
    known, more = alarm(AttackLearner(both, abnormal, settings), _ATTACK_BOUNDS)
    # A few attacks say little about other kinds, and must not outweigh novelty.
    trust = len(abnormal.counts) / (len(abnormal.counts) + _ATTACKS_FOR_HALF_WEIGHT)
    return mixing._replace(attacks=known, attack_weight=_FULL_ATTACK_WEIGHT * trust), alerts + more


def _calibrated(
    judge: Judge, scores: F32, is_settled: Array, bounds: _Bounds, allowed: int
) -> tuple[Alarm, int]:
    unsettled = _threshold(scores, bounds, allowed // 2)
    settled = unsettled
    if is_settled.sum() >= _FEWEST_SETTLED_MIXES:
        settled = min(_threshold(scores[is_settled], bounds, allowed // 2), unsettled)
    alerts = int((scores > np.where(is_settled, settled, unsettled)).sum())
    typical = max(float(scores.mean()), 0.0) if len(scores) else 0.0
    return Alarm(judge, unsettled, settled, typical), alerts


def _threshold(scores: F32, bounds: _Bounds, allowed: int) -> float:
    """Let `allowed` held-out scores pass or, with none, stand clear of them all."""
    (lowest, widest), allowed = bounds, min(allowed, len(scores) // 10)
    level = float(np.sort(scores)[-1 - allowed]) if len(scores) else 0.0
    if not allowed:
        level = min(CLEARANCE * level, level + widest)
    return max(level, lowest) + 1 / (len(scores) + 1)  # a few mixes show little of the spread

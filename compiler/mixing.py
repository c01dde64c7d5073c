"""Learns one context's judges of mixes, afresh or on top of its past. See docs/mixes.md."""

from collections.abc import Iterator, Sequence

import numpy as np

from anrad.compiler.counting import BLOCKS
from anrad.compiler.mix_attacks import MOST_ATTACK_MIXES, AttackLearner, strangest_mixes
from anrad.compiler.mix_memory import aged, bounded
from anrad.compiler.mix_novelty import NoveltyLearner, View, covering
from anrad.compiler.mix_sample import NO_MIXES, MixSample, fewer, sample_mixes
from anrad.compiler.mix_spool import MixShelf
from anrad.compiler.mix_thresholds import Bounds, calibrated
from anrad.compiler.network_training import Lesson
from anrad.model_format.arrays import F32, Bool
from anrad.model_format.mixing import EXCESS, MIX_WIDTH, SHORTFALL, Alarm, Judge, Mixing
from anrad.model_format.model import FIRST_VALUE
from anrad.model_format.training import KeptMixes
from anrad.runtime_c.judges import Judges
from anrad.runtime_c.mixes import FEWEST_CALLS, SETTLED, WHOLE

# Their shares follow the load, and a service that falls idle makes little else.
_WAITING_CALLS = {
    *("poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2"),
    *("futex", "futex_waitv", "nanosleep", "clock_nanosleep", "sched_yield", "restart_syscall"),
    *("clock_gettime", "gettimeofday", "time"),
}
_KINDS = View(SHORTFALL, 4, doubt=1, rarity=0.02, staleness=0.6, ignored=np.zeros(0, np.uint16))
_SHARES = _KINDS._replace(readout=EXCESS, roots=1, doubt=24, rarity=0, staleness=0)
_SAMPLE_MIXES = 2048
_RECENT_MIXES_AGAINST_ATTACKS = 256
_FULL_ATTACK_WEIGHT = 3.0
_ATTACKS_FOR_HALF_WEIGHT = 50
_SHARES_BOUNDS = Bounds(0.2, 0.2)  # the score is about the share of new calls, so at most 1
_ATTACK_BOUNDS = Bounds(0.5, np.inf)  # 0.5: the paper's, half-way between the classes


class MixLearner:
    def __init__(self, normal: MixShelf, attacks: MixShelf, lesson: Lesson) -> None:
        self._normal, self._attacks = normal, attacks
        self._settings, self._episode = lesson.settings.mixes, lesson.episode
        self._old = lesson.past and lesson.past.network.mixing
        kept = lesson.past.training.mixes if lesson.past else ()
        self._whole, self._recent, self._abnormal = [*map(MixSample.of, kept)] or [NO_MIXES] * 3
        names = lesson.shell.features[0].vocabulary
        self._symbols = min(FIRST_VALUE + len(names), MIX_WIDTH)
        named = enumerate(names[: MIX_WIDTH - 1 - FIRST_VALUE], FIRST_VALUE)
        waiting = [symbol for symbol, name in named if name in _WAITING_CALLS]
        self._shares = _SHARES._replace(ignored=np.array(waiting, np.uint16))

    def learn(self, allowed: int) -> tuple[Mixing, tuple[KeptMixes, ...], int]:
        """Give the judges, the mixes to keep, and how many of the `allowed` alerts they use."""
        if self._old and not self._normal:
            mixing, alerts = self._old, 0
        else:
            mixing, alerts = self._novelty(allowed // 2)
        if self._attacks:
            given = strangest_mixes(self._attacks, mixing.shares.judge, len(self._abnormal.counts))
            self._abnormal = bounded(self._abnormal.plus(given), self._shares, MOST_ATTACK_MIXES)
        if attacks := len(self._abnormal.counts) * bool(self._normal or self._attacks):
            known, more = self._known_attacks(allowed // 2)
            # A few attacks say little about other kinds, and must not outweigh novelty.
            weight = _FULL_ATTACK_WEIGHT * attacks / (attacks + _ATTACKS_FOR_HALF_WEIGHT)
            mixing, alerts = mixing._replace(attacks=known, attack_weight=weight), alerts + more
        return mixing, (self._whole.kept(), self._recent.kept(), self._abnormal.kept()), alerts

    def _novelty(self, allowed: int) -> tuple[Mixing, int]:
        old, episode = self._old, self._episode
        whole, recent = sample_mixes(self._normal, _SAMPLE_MIXES)
        self._whole = aged(self._whole, whole, _KINDS, episode).plus(whole)
        self._whole = bounded(self._whole, _KINDS, _SAMPLE_MIXES)
        kinds = NoveltyLearner(self._whole, _KINDS, self._settings.novelty_sizes).judge()

        earlier = aged(self._recent, recent, self._shares, episode)
        self._recent = bounded(earlier.plus(recent), self._shares, _SAMPLE_MIXES)
        never_held_out = earlier._replace(blocks=earlier.blocks - BLOCKS)
        sizes = self._settings.novelty_sizes
        sizes = sizes[np.searchsorted(sizes[:-1], len(old.shares.judge.terms) // 2) if old else 0 :]
        learner = NoveltyLearner(never_held_out.plus(recent), self._shares, sizes)
        judge = learner.judge()
        if old:  # retraining must not lose a rare mix, nor leave out one that has been accepted
            judge = covering(judge, earlier.plus(recent), _SHARES_BOUNDS.lowest / 2)
        judges = [judge] * BLOCKS if episode.is_accepted else learner.held_out_judges()
        known = int(earlier.weights.sum())
        shares, alerts = calibrated(judge, self._held_out(judges), _SHARES_BOUNDS, allowed, known)

        calls = old.calls.copy() if old else np.zeros(self._symbols, np.int64)
        for about, counts in self._normal.pieces():
            calls += counts[about["flags"] & WHOLE > 0, : self._symbols].sum(axis=0, dtype=np.int64)
        return Mixing(kinds, self._after(old and old.shares, shares), None, 0.0, calls), alerts

    def _known_attacks(self, allowed: int) -> tuple[Alarm, int]:
        normal = self._whole.plus(fewer(self._recent, _RECENT_MIXES_AGAINST_ATTACKS))
        learner = AttackLearner(normal, self._abnormal, self._settings)
        judges = learner.held_out_judges()
        held_out = self._held_out_of_kept(judges) if self._old else self._held_out(judges)
        return calibrated(learner.judge(), held_out, _ATTACK_BOUNDS, allowed * (not self._old))

    def _after(self, old: Alarm | None, new: Alarm) -> Alarm:
        if not old:
            return new
        episode = self._episode
        unsettled = episode.threshold(old.unsettled, new.unsettled)
        settled = min(episode.threshold(old.settled, new.settled), unsettled)
        typical = old.typical + episode.share * (new.typical - old.typical)
        return Alarm(new.judge, unsettled, settled, typical)

    def _held_out(self, judges: Sequence[Judge]) -> Iterator[tuple[F32, Bool]]:
        runtime = Judges(judges)
        for about, counts in self._normal.pieces():
            is_due = (about["flags"] & WHOLE == 0) & (about["calls"] >= FEWEST_CALLS)
            scores = runtime.score(counts, np.where(is_due, self._normal.blocks(about, BLOCKS), -1))
            yield scores[is_due], about["flags"][is_due] & SETTLED > 0

    def _held_out_of_kept(self, judges: Sequence[Judge]) -> Iterator[tuple[F32, Bool]]:
        """A new discriminant has a new scale, so it is held against the old mixes too."""
        due = self._recent.take(self._recent.counts.sum(axis=1) >= FEWEST_CALLS)
        yield Judges(judges).score(due.counts, due.blocks), due.is_settled
        yield from self._held_out(judges)

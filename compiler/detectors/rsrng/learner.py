"""Learns each context's judges of mixes, afresh or on top of earlier ones."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from anrad.compiler.calibration.held_out import Signal, Survey
from anrad.compiler.detectors import DetectorLearner, Task
from anrad.compiler.detectors.rsrng.attacks import MOST_ATTACK_MIXES, AttackLearner, strangest_mixes
from anrad.compiler.detectors.rsrng.memory import aged, bounded
from anrad.compiler.detectors.rsrng.novelty import NoveltyLearner, View, covering
from anrad.compiler.detectors.rsrng.sample import NO_MIXES, MixSample, fewer, sample_mixes
from anrad.compiler.detectors.rsrng.store import ContextMixes, Mixer, MixStore, Share, counts_of
from anrad.compiler.episode import Episode
from anrad.compiler.settings import Settings
from anrad.compiler.store.folds import BLOCKS, Folds
from anrad.model_format.arrays import I64, Array, Bool
from anrad.model_format.detectors.rsrng import (
    EXCESS,
    MIX_WIDTH,
    NAME,
    SHORTFALL,
    SIGNALS,
    Judge,
    KeptMixes,
    Mixing,
    Section,
    State,
    width_of,
)
from anrad.model_format.frames import Batch, is_calls
from anrad.model_format.model import FIRST_VALUE, Feature
from anrad.model_format.system_calls import HOUSEKEEPING_CALLS
from anrad.runtime_c.alerting.buckets import OVERFLOW
from anrad.runtime_c.detectors.rsrng.judges import Judges
from anrad.runtime_c.detectors.rsrng.mixes import FEWEST_CALLS, SETTLED, WHOLE, are_due
from anrad.runtime_c.native import Frames

_KINDS = View(SHORTFALL, 4, doubt=1, rarity=0.02, staleness=0.6, ignored=np.zeros(0, np.uint16))
_SHARES = _KINDS._replace(readout=EXCESS, roots=1, doubt=24, rarity=0, staleness=0)
_SAMPLE_MIXES = 2048
_RECENT_MIXES_AGAINST_ATTACKS = 256
_FULL_ATTACK_WEIGHT = 3.0
_ATTACKS_FOR_HALF_WEIGHT = 50
_SHARES_FLOOR = 0.2  # about the share of calls that are new
_ATTACKS_FLOOR = 0.5  # the paper's, half-way between the classes
_SPAN = ["first_row", "last_row", "first_time", "last_time", "stream"]


class Learner(DetectorLearner):
    def __init__(self, section: Section | None) -> None:
        super().__init__(section)
        self._normal, self._attacks = MixStore(), MixStore()
        self._mixer = Mixer()  # of attacks, whose frames are not stored

    @staticmethod
    def serves(features: Sequence[Feature], settings: Settings) -> bool:
        return is_calls(features)

    def add(self, batch: Batch, frames: Frames, is_attack: bool) -> None:
        if is_attack:
            self._attacks.add(self._mixer.add(frames, batch.owner, batch.ended))

    def close(self) -> None:
        self._normal.close()
        self._attacks.close()

    def learn(self, task: Task) -> tuple[Section, State]:
        self._normal.count(task.plans[0].frames, task.workers)
        self._attacks.add(self._mixer.finish())

        def learned(task: Task, index: int) -> tuple[Mixing, tuple[KeptMixes, ...]]:
            plan = task.plans[index]
            task.progress(f"learning mixes of calls: context {index + 1} of {len(task.plans)}")
            normal = self._normal.of([plan.frames.number] if index else None)
            attacks = self._attacks.of([0, plan.frames.number] if index else None)  # 0 serves all
            return _ContextLearner(task, index, normal).learn(attacks)

        mixings, samples = zip(*task.each_context(learned, "learning mixes of calls"), strict=True)
        return Section(mixings), State(samples)


class _ContextLearner:
    def __init__(self, task: Task, index: int, normal: ContextMixes) -> None:
        self._task, self._index, self._plan, self._normal = task, index, task.plans[index], normal
        self._old: Mixing | None = None
        self._whole = self._recent = self._abnormal = NO_MIXES
        if task.earlier and (earlier := self._plan.earlier) is not None:
            old = task.earlier.model.sections[NAME].mixings[earlier]
            self._old = old._replace(
                calls=np.pad(old.calls, (0, width_of(task.model) - len(old.calls)))
            )
            kept = task.earlier.training.states[NAME].samples[earlier]
            self._whole, self._recent, self._abnormal = map(MixSample.of, kept)
        named = enumerate(
            task.model.features[0].vocabulary[: MIX_WIDTH - 1 - FIRST_VALUE], FIRST_VALUE
        )
        ignored = [symbol for symbol, name in named if name in HOUSEKEEPING_CALLS]
        self._shares = _SHARES._replace(ignored=np.array(ignored, np.uint16))

    def learn(self, attacks: ContextMixes) -> tuple[Mixing, tuple[KeptMixes, ...]]:
        mixing = self._old if self._old and not self._normal else self._novelty()
        if attacks:
            given = strangest_mixes(attacks, mixing.shares, len(self._abnormal.counts))
            self._abnormal = bounded(self._abnormal.plus(given), self._shares, MOST_ATTACK_MIXES)
        if count := len(self._abnormal.counts) * bool(self._normal or attacks):
            normal = self._whole.plus(fewer(self._recent, _RECENT_MIXES_AGAINST_ATTACKS))
            learner = AttackLearner(normal, self._abnormal, self._task.settings.mixes)
            self._survey(learner.held_out_judges(), is_attack=True)
            # A few attacks say little about other kinds, and must not outweigh novelty.
            weight = _FULL_ATTACK_WEIGHT * count / (count + _ATTACKS_FOR_HALF_WEIGHT)
            mixing = mixing._replace(attacks=learner.judge(), attack_weight=weight)
        return mixing, (self._whole.kept(), self._recent.kept(), self._abnormal.kept())

    def _novelty(self) -> Mixing:
        old, episode, sizes = self._old, self._plan.episode, self._task.settings.mixes.novelty_sizes
        cut, workers = self._plan.frames.folds, self._task.workers
        whole, recent = sample_mixes(self._normal, cut, _SAMPLE_MIXES, workers)
        given = (self._whole, whole), (self._recent, recent), self._shares, sizes, episode, old
        self._whole, self._recent, kinds, shares, folds = workers.call(_judges, *given)
        calls = self._survey(folds, False) + (old.calls if old else 0)
        return Mixing(kinds, shares, None, 0.0, calls)

    def _survey(self, judges: Sequence[Judge], is_attack: bool) -> I64:
        """Give the count of each call too."""
        recent, floor = self._recent, _ATTACKS_FLOOR if is_attack else _SHARES_FLOOR
        # A few mixes show little of the spread.
        known = recent.weights.sum(), recent.weights[recent.is_settled].sum()
        names = SIGNALS[2:] if is_attack else SIGNALS[:2]
        signals = [
            Signal(name, floor + 1 / (float(n) + 1), has_new_scale=is_attack)
            for name, n in zip(names, known, strict=True)
        ]
        survey = self._task.held_out.survey(NAME, self._index, signals)
        if is_attack and self._old:  # a new discriminant's scale is held against the old mixes too
            kept = self._recent.take(self._recent.counts.sum(axis=1) >= FEWEST_CALLS)
            peaks = np.zeros(len(kept.counts), OVERFLOW)
            peaks["first_row"] = peaks["last_row"] = -np.arange(len(peaks))
            peaks["level"] = Judges(judges).score(kept.counts, kept.blocks)
            peaks["context"] = kept.blocks
            _add(survey, peaks, kept.is_settled)
        calls = np.zeros(MIX_WIDTH, np.int64)
        tasks = (
            (None, (share._replace(marks=()), judges, self._plan.frames.folds, survey.blank()))
            for share in self._normal.shares()
        )
        for _, (found, more) in self._task.workers.map(_held_out, tasks):
            survey.absorb(found)
            calls += more
        return calls[: width_of(self._task.model)]


def _judges(
    wholes: tuple[MixSample, MixSample],
    recents: tuple[MixSample, MixSample],
    view: View,
    sizes: Sequence[int],
    episode: Episode,
    old: Mixing | None,
) -> tuple[MixSample, MixSample, Judge, Judge, list[Judge]]:
    """Each pair is the earlier sample and the new. Give the two merged samples, their judges, and
    the judge of recent mixes for each block."""
    whole = bounded(aged(*wholes, _KINDS, episode).plus(wholes[1]), _KINDS, _SAMPLE_MIXES)
    kinds = NoveltyLearner(whole, _KINDS, sizes).judge()

    earlier, recent = aged(*recents, view, episode), recents[1]
    never_held_out = earlier._replace(blocks=earlier.blocks - BLOCKS)
    sizes = sizes[bisect_left(sizes[:-1], len(old.shares.terms) // 2) if old else 0 :]
    learner = NoveltyLearner(never_held_out.plus(recent), view, sizes)
    shares = learner.judge()
    if old:  # retraining must not lose a rare mix, nor leave out one that has been accepted
        shares = covering(shares, earlier.plus(recent), _SHARES_FLOOR / 2)
    folds = [shares] * BLOCKS if episode.is_accepted else learner.held_out_judges()
    return whole, bounded(earlier.plus(recent), view, _SAMPLE_MIXES), kinds, shares, folds


def _held_out(
    share: Share, judges: Sequence[Judge], folds: Folds, survey: Survey
) -> tuple[Survey, I64]:
    runtime, calls = Judges(judges), np.zeros(MIX_WIDTH, np.int64)
    for about, cells in zip(share.abouts, share.cells, strict=True):
        rows, columns = np.divmod(cells[0], MIX_WIDTH)
        in_whole = cells[1] * (about["flags"] & WHOLE > 0)[rows]
        calls += np.bincount(columns, in_whole, MIX_WIDTH).astype(np.int64)
        due = np.flatnonzero(are_due(about))
        about, counts = about[due], counts_of(cells, len(about), due)
        peaks = np.zeros(len(about), OVERFLOW)
        peaks[_SPAN], peaks["frames"] = about[_SPAN], about["calls"]
        peaks["context"] = folds.blocks(about["last_time"], about["last_row"])
        peaks["level"] = runtime.score(counts, peaks["context"])
        _add(survey, peaks, about["flags"] & SETTLED > 0)
    survey.prune()
    return survey, calls


def _add(survey: Survey, peaks: Array, is_settled: Bool) -> None:
    survey.add(peaks)
    peaks["signal"] = 1
    survey.add(peaks[is_settled])

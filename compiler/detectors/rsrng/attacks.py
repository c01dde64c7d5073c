"""RSRNG-DA: the judge that tells normal mixes from those of the attacks given."""

from itertools import product

import numpy as np

from anrad.compiler.detectors.rsrng.discriminant import dissimilarities, fisher, pruned
from anrad.compiler.detectors.rsrng.gas import Gas, train_gas
from anrad.compiler.detectors.rsrng.sample import MixSample, folds
from anrad.compiler.detectors.rsrng.store import ContextMixes
from anrad.compiler.settings import MixSettings
from anrad.compiler.store.folds import BLOCKS
from anrad.model_format.arrays import Bool
from anrad.model_format.detectors.rsrng import DISCRIMINANT, Judge
from anrad.runtime_c.detectors.rsrng.judges import Judges, directions
from anrad.runtime_c.detectors.rsrng.mixes import RECENT_CALLS, WHOLE

MOST_ATTACK_MIXES = 1024
_FEWEST_TO_VALIDATE = 10  # mixes of attacks
_NEARLY_AS_GOOD = 1.05  # times the least error
_DOUBT = 4
_NOTHING = np.zeros(0, np.uint16)


def strangest_mixes(attacks: ContextMixes, normal: Judge, earlier: int) -> MixSample:
    """Most of what an attacked process does may be normal. So each gives only its strangest whole
    mix and, if it is long, its strangest recent one. `earlier` mixes have been given before."""
    runtime = Judges([normal])
    pieces = [
        (places, runtime.score(counts, np.zeros(len(places), np.int32)))
        for places, counts in attacks.pieces()
    ]
    about, strangeness = map(np.concatenate, zip(*pieces, strict=True))
    is_whole = about["flags"] & WHOLE > 0
    long_lived = about["process"][about["calls"] > RECENT_CALLS]
    order = np.argsort(-strangeness, kind="stable")
    order = order[(is_whole | np.isin(about["process"], long_lived))[order]]
    _, firsts = np.unique((2 * about["process"] + is_whole)[order], return_index=True)
    chosen = np.sort(order[np.sort(firsts)[:MOST_ATTACK_MIXES]])
    # In turns, not in order: files are sorted by kind of attack, and each fold needs every kind.
    blocks = (earlier + np.unique(about["process"][chosen], return_inverse=True)[1]) % BLOCKS
    flags = about["flags"][chosen]
    return MixSample.fresh(attacks.take(chosen), blocks, np.ones(len(chosen)), flags)


class AttackLearner:
    def __init__(self, normal: MixSample, attacks: MixSample, settings: MixSettings) -> None:
        self._settings = settings
        counts = np.concatenate([normal.counts, attacks.counts])
        self._is_attack = np.arange(len(counts)) >= len(normal.counts)
        commonest = np.argsort(-counts.sum(axis=0, dtype=np.int64), kind="stable")
        kept = min(settings.most_calls, int(counts.any(axis=0).sum()))
        self._symbols = np.sort(commonest[:kept]).astype(np.uint16)
        self._mixes = directions(counts, settings.roots, _NOTHING)[:, self._symbols]
        validates = len(attacks.counts) >= _FEWEST_TO_VALIDATE
        self._folds = [
            np.append(fold, others | (not validates))
            for fold, others in zip(folds(normal.blocks), folds(attacks.blocks), strict=True)
        ]
        sizes, shrinkages = settings.attack_sizes, settings.shrinkages
        if not validates:
            sizes, shrinkages = (sizes[len(sizes) // 2],), shrinkages[:1]
        self._gases = {size: [self._gas(size, fold) for fold in self._folds] for size in sizes}
        choices = list(product(sizes, shrinkages))
        errors = np.array([self._validated(*choice) for choice in choices])
        self._size, self._shrinkage = choices[np.argmax(errors <= errors.min() * _NEARLY_AS_GOOD)]

    def judge(self) -> Judge:
        everything = np.ones(len(self._mixes), bool)
        return self._judge(self._gas(self._size, everything), everything)

    def held_out_judges(self) -> list[Judge]:
        """Give, for each block of normal mixes, a judge that has not seen it."""
        return list(map(self._judge, self._gases[self._size], self._folds))

    def _gas(self, size: int, taken: Bool) -> Gas:
        mixes, classes = self._mixes[taken], self._is_attack[taken]
        seeds = Gas.seeded(mixes, classes, size)
        return pruned(train_gas(seeds, mixes, classes, self._settings.schedule))

    def _validated(self, size: int, shrinkage: float) -> float:
        """Give 1 less the held-out ROC AUC."""
        scores = np.full(len(self._mixes), np.nan)
        for gas, taken in zip(self._gases[size], self._folds, strict=True):
            points = dissimilarities(gas, self._mixes)
            line = fisher(points[taken], self._is_attack[taken], shrinkage)
            scores[~taken] = line.of(points[~taken])
        return float((scores[self._is_attack, None] <= scores[~self._is_attack]).mean())

    def _judge(self, gas: Gas, taken: Bool) -> Judge:
        points = dissimilarities(gas, self._mixes[taken])
        line = fisher(points, self._is_attack[taken], self._shrinkage)
        is_kept = gas.relevance > 0
        return Judge(
            readout=DISCRIMINANT,
            roots=self._settings.roots,
            doubt=_DOUBT,
            ignored=_NOTHING,
            symbols=self._symbols[is_kept],
            relevance=gas.relevance[is_kept] * len(is_kept),
            other_relevance=0.0,
            prototypes=gas.prototypes.T[is_kept].ravel(),
            terms=line.weights.astype(np.float32),
            bias=line.bias,
        )

"""Judges that need no attacks: a mix scores its distance from the prototypes of normal ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anrad.compiler.detectors.rsrng.gas import Gas, train_gas
from anrad.compiler.detectors.rsrng.sample import MixSample, folds
from anrad.compiler.episode import presence
from anrad.compiler.settings import Schedule
from anrad.model_format.arrays import U16, Bool
from anrad.model_format.detectors.rsrng import MAX_PROTOTYPES, Judge
from anrad.runtime_c.detectors.rsrng.judges import Judges, directions

_SCHEDULE = Schedule(epochs=3, batch=128, pull=0.3, push=0, relevance_rate=0, reach=0.2)
_NEARLY_AS_GOOD = 1.05, 0.001  # times the least error, plus this


class View(NamedTuple):
    """How a judge looks at a mix."""

    readout: int
    roots: int
    doubt: int
    rarity: float  # a prototype's handicap for each factor of e that it is rarer than the commonest
    staleness: float  # and for having faded away
    ignored: U16


class NoveltyLearner:
    def __init__(self, sample: MixSample, view: View, sizes: Sequence[int]) -> None:
        self._view, self._weights = view, sample.weights
        self._presences = presence(sample.episodes, sample.idle)
        self._symbols = np.flatnonzero(sample.counts.any(axis=0)).astype(np.uint16)
        self._mixes = directions(sample.counts, view.roots, view.ignored)[:, self._symbols]
        self._folds = list(folds(sample.blocks))
        self._seeds = [self._seeded(others, max(sizes)) for others in self._folds]
        self._size = self._fewest_that_serve(sizes)

    def judge(self) -> Judge:
        everything = np.ones(len(self._mixes), bool)
        return self._trained(self._seeded(everything, self._size), everything)

    def held_out_judges(self) -> list[Judge]:
        """Give, for each block, a judge that has not seen it."""
        return list(map(self._trained, self._seeds, self._folds))

    def _seeded(self, taken: Bool, size: int) -> Gas:
        return Gas.seeded(self._mixes[taken], np.zeros(taken.sum(), bool), size)

    def _fewest_that_serve(self, sizes: Sequence[int]) -> int:
        """Cross-validate the seeds, whose first few are the seeds of every smaller size."""
        errors = np.zeros(len(sizes))
        for seeds, others in zip(self._seeds, self._folds, strict=True):
            squared = seeds.squared_distances(self._mixes[~others]) * len(self._symbols)
            errors += [squared[:, :size].min(axis=1).sum() / len(others) for size in sizes]
        factor, margin = _NEARLY_AS_GOOD
        return sizes[int(np.argmax(errors <= factor * errors.min() + margin))]

    def _trained(self, seeds: Gas, taken: Bool) -> Judge:
        mixes, size, view = self._mixes[taken], self._size, self._view
        gas = Gas(seeds.prototypes[:size], seeds.classes[:size], seeds.relevance)
        gas = train_gas(gas, mixes, np.zeros(len(mixes), bool), _SCHEDULE)
        nearest = gas.squared_distances(mixes).argmin(axis=1)
        masses = np.bincount(nearest, self._weights[taken], len(gas.classes))
        presences = np.zeros(len(masses), np.float32)
        np.maximum.at(presences, nearest, self._presences[taken])
        is_used = masses > 0
        terms = view.rarity * np.log(masses.max() / masses[is_used])
        terms += view.staleness * (1 - presences[is_used])
        return Judge(
            readout=view.readout,
            roots=view.roots,
            doubt=view.doubt,
            ignored=view.ignored,
            symbols=self._symbols,
            relevance=np.ones(len(self._symbols), np.float32),
            other_relevance=1.0,
            prototypes=gas.prototypes[is_used].T.ravel(),
            terms=terms.astype(np.float32),
        )


def covering(judge: Judge, sample: MixSample, highest: float) -> Judge:
    """Make prototypes of the sample's mixes until none scores above `highest`."""
    counts = sample.counts
    while len(counts) and len(judge.terms) < MAX_PROTOTYPES:
        scores = Judges([judge]).score(counts, np.zeros(len(counts), np.int32))
        worst = int(scores.argmax())
        if scores[worst] <= highest:
            break
        point = directions(counts[worst, None], judge.roots, judge.ignored)[0, judge.symbols]
        prototypes = np.column_stack([judge.prototypes.reshape(len(point), -1), point])
        terms = np.append(judge.terms, np.float32(0))
        judge, scores[worst] = judge._replace(prototypes=prototypes.ravel(), terms=terms), 0
        counts = counts[scores > highest]
    return judge

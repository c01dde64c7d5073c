"""A bounded sample of mixes that keeps the rare ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from anrad.compiler.detectors.rsrng.store import ContextMixes, Share, signatures
from anrad.compiler.store.folds import BLOCKS, Folds
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import F32, F64, I64, U16, Array, Bool
from anrad.model_format.detectors.rsrng import MIX_WIDTH, KeptMixes
from anrad.runtime_c.detectors.rsrng.mixes import SETTLED, WHOLE

_MOST_CANDIDATES = 200_000
_FINALISTS = 16  # that a round leaves for each place in the sample
_CANDIDATE = np.dtype(
    [("index", np.int64), ("key", np.int64), ("weight", np.float64), ("flags", np.uint8)]
)


class MixSample(NamedTuple):
    counts: U16
    blocks: I64
    weights: F64  # how many mixes each stands for
    is_settled: Bool
    episodes: F32
    idle: F32

    @classmethod
    def fresh(cls, counts: U16, blocks: I64, weights: F64, flags: Array) -> "MixSample":
        episodes = np.ones(len(counts), np.float32)
        return cls(counts, blocks, weights, flags & SETTLED > 0, episodes, 0 * episodes)

    @classmethod
    def of(cls, kept: KeptMixes) -> "MixSample":
        counts = np.pad(kept.counts.reshape(-1, kept.width), [(0, 0), (0, MIX_WIDTH - kept.width)])
        blocks = kept.blocks % BLOCKS
        return cls(counts, blocks, kept.weights, kept.is_settled > 0, kept.episodes, kept.idle)

    def kept(self) -> KeptMixes:
        width = int(np.flatnonzero(self.counts.any(axis=0)).max(initial=0)) + 1
        counts, is_settled = self.counts[:, :width].ravel(), self.is_settled.astype(np.uint8)
        return KeptMixes(width, counts, *self[1:3], is_settled, *self[4:])

    def take(self, indexes: Array) -> "MixSample":
        return MixSample._make(column[indexes] for column in self)

    def plus(self, other: "MixSample") -> "MixSample":
        return MixSample._make(np.concatenate([self[i], other[i]]) for i in range(len(self)))


NO_MIXES = MixSample.fresh(
    np.zeros((0, MIX_WIDTH), np.uint16), np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.uint8)
)


def folds(blocks: I64) -> Iterator[Bool]:
    """Mark what may be learned from when each block in turn is held out."""
    for block in range(BLOCKS):
        yield (blocks != block) | (blocks == block).all()


def sample_mixes(
    mixes: ContextMixes, cut: Folds, size: int, workers: Workers
) -> tuple[MixSample, MixSample]:
    """Give a sample of the whole mixes, and one of the recent."""
    pools = [[np.zeros(0, _CANDIDATE)], [np.zeros(0, _CANDIDATE)]]
    tasks = ((None, (share._replace(abouts=(), cells=()), cut, size)) for share in mixes.shares())
    for _, found in workers.map(_candidates, tasks):
        for pool, candidates in zip(pools, found, strict=True):
            pool.append(candidates)
            if sum(map(len, pool)) > _MOST_CANDIDATES:
                pool[:] = [_varied(np.concatenate(pool), _FINALISTS * size)]
    picked = [_varied(np.concatenate(pool), size) for pool in pools]
    indexes = np.union1d(*(some["index"] for some in picked))
    counts = mixes.take(indexes)
    whole, recent = (
        MixSample.fresh(
            counts[indexes.searchsorted(some["index"])],
            some["key"] % BLOCKS,
            some["weight"],
            some["flags"],
        )
        for some in picked
    )
    return whole, recent


def _candidates(share: Share, cut: Folds, size: int) -> list[Array]:
    pieces = []
    for marks in share.marks:
        pieces.append(piece := np.ones(len(marks), _CANDIDATE))
        blocks = cut.blocks(marks["last_time"], marks["last_row"])
        piece["key"], piece["flags"] = marks["signature"] * BLOCKS + blocks, marks["flags"]
    candidates = np.concatenate(pieces)
    candidates["index"] = share.start + np.arange(len(candidates))
    pools = (candidates[candidates["flags"] & WHOLE == wanted] for wanted in (WHOLE, 0))
    most = _FINALISTS * size
    return [_varied(pool, most) if len(pool) > most else pool for pool in pools]


def fewer(sample: MixSample, size: int) -> MixSample:
    candidates = np.zeros(len(sample.counts), _CANDIDATE)
    candidates["index"], candidates["key"] = (
        np.arange(len(candidates)),
        signatures(sample.counts) * BLOCKS,
    )
    candidates["key"] += sample.blocks
    return sample.take(_varied(candidates, size)["index"])


def _varied(candidates: Array, size: int) -> Array:
    """Take one of each kind of mix in each block, then a second, and so on."""
    shuffled = candidates[np.random.default_rng(0).permutation(len(candidates))]
    _, groups, sizes = np.unique(shuffled["key"], return_inverse=True, return_counts=True)
    ranks = np.empty(len(groups), np.int64)
    starts = sizes.cumsum() - sizes
    ranks[groups.argsort(kind="stable")] = np.arange(len(groups)) - starts.repeat(sizes)
    chosen = ranks.argsort(kind="stable")[:size]
    chosen = chosen[shuffled["index"][chosen].argsort()]
    taken, their_groups = shuffled[chosen], groups[chosen]
    taken["weight"] = (
        np.bincount(groups, shuffled["weight"])[their_groups]
        / np.bincount(their_groups)[their_groups]
    )
    return taken

"""A bounded sample of mixes that keeps the rare ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from anrad.compiler.counting import BLOCKS
from anrad.compiler.mix_spool import MixShelf
from anrad.model_format.arrays import F64, I64, U16, Array, Bool


class MixSample(NamedTuple):
    counts: U16
    blocks: I64
    weights: F64  # how many mixes each stands for


def blocks_in_order(order: Array) -> I64:
    """Cut items into even blocks, by rising `order`. Equal items share a block."""
    ranked = np.sort(order)
    return np.asarray(ranked.searchsorted(order) * BLOCKS // len(order), np.int64)


def folds(blocks: I64) -> Iterator[Bool]:
    """Mark what may be learned from when each block in turn is held out."""
    for block in range(BLOCKS):
        yield (blocks != block) | (blocks == block).all()


def sample_mixes(
    shelf: MixShelf, wanted: Bool, blocks: I64, signatures: I64, size: int
) -> MixSample:
    """Take one of each kind of mix in each block, then a second, and so on."""
    random = np.random.default_rng(0)
    indexes = random.permutation(np.flatnonzero(wanted))
    keys = (signatures * BLOCKS + blocks)[indexes]
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    ranks = np.empty(len(groups), np.int64)
    starts = sizes.cumsum() - sizes
    ranks[groups.argsort(kind="stable")] = np.arange(len(groups)) - starts.repeat(sizes)
    chosen = ranks.argsort(kind="stable")[:size]
    chosen = chosen[indexes[chosen].argsort()]
    weights = sizes[groups[chosen]] / np.bincount(groups[chosen])[groups[chosen]]
    return MixSample(shelf.take(indexes[chosen]), blocks[indexes[chosen]], weights)

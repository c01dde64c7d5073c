"""The knowledge base (Chen et al., section IV-E): counts that merge, episodes, and weights."""

import math
from collections.abc import Sequence

import numpy as np

from anrad.compiler.structure import Node
from anrad.model_format.arrays import F64, I64, Array
from anrad.model_format.model import ABSENT, MAX_SYMBOLS, MAX_WEIGHT, Lexicon
from anrad.model_format.training import Tally
from anrad.runtime_c.windows import KEY_UNSEEN, Windows

MAX_LINKS = 1 << 21  # of one lexicon


def count(node: Node, windows: Windows, counts: Sequence[int]) -> Tally:
    """Count a lexicon's symbols, and each with the symbol of each support."""
    all_keys = windows.keys(node.parts, counts)
    tested = Windows(windows.tape, windows.positions[all_keys < KEY_UNSEEN])
    keys, symbols, symbol_counts = _tabulate(all_keys[all_keys < KEY_UNSEEN])
    pairs, pair_counts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    first_row = 0
    for support in node.supports:
        fired = tested.symbols(support, counts).astype(np.int64)
        is_known = (fired != ABSENT) & (fired < counts[support.feature])
        own, own_counts = _frequencies((fired * len(keys) + symbols)[is_known])
        pairs.append(own + first_row * len(keys))
        pair_counts.append(own_counts)
        first_row += counts[support.feature]
    joined = np.concatenate(pairs)
    episodes, excitations = np.zeros(len(keys), np.int64), np.zeros(len(joined))
    return Tally(keys, symbol_counts, episodes, joined, np.concatenate(pair_counts), excitations)


def merge(tallies: Sequence[Tally]) -> Tally:
    """Add tallies up. Past the limits of a lexicon, its rarest symbols and links are forgotten."""
    keys, symbol_of = np.unique(np.concatenate([t.keys for t in tallies]), return_inverse=True)
    own_symbols = np.split(symbol_of, np.cumsum([len(tally.keys) for tally in tallies])[:-1])
    renumbered = []
    for tally, symbols in zip(tallies, own_symbols, strict=True):
        rows, targets = _rows_and_targets(tally)
        renumbered.append(rows * len(keys) + symbols[targets])
    pairs, pair_of = np.unique(np.concatenate(renumbered), return_inverse=True)

    def total(places: I64, columns: list[Array]) -> F64:
        return np.bincount(places, np.concatenate(columns)).astype(np.float64)

    merged = Tally(
        keys,
        total(symbol_of, [tally.counts for tally in tallies]).astype(np.int64),
        total(symbol_of, [tally.episodes for tally in tallies]).astype(np.int64),
        pairs,
        total(pair_of, [tally.pair_counts for tally in tallies]).astype(np.int64),
        total(pair_of, [tally.excitations for tally in tallies]),
    )
    return merged if len(keys) <= MAX_SYMBOLS and len(pairs) <= MAX_LINKS else _pruned(merged)


def close_episode(tally: Tally, node: Node, counts: Sequence[int], p0: float, gap: float) -> Tally:
    """Turn an episode's counts into links (equation 7), with `gap` the band gap B."""
    rows, targets = _rows_and_targets(tally)
    row_ends = np.cumsum([counts[support.feature] for support in node.supports])
    # p(s|t) is among the frames that had this support: an absent one is no evidence against s.
    group = np.searchsorted(row_ends, rows, side="right") * len(tally.keys) + targets
    probability = tally.pair_counts / np.bincount(group, tally.pair_counts)[group]
    links = np.where(probability > p0, np.log(probability / p0) + gap, 0.0)
    return tally._replace(episodes=np.ones(len(tally.keys), np.int64), excitations=links)


def build_lexicon(
    tally: Tally, node: Node, counts: Sequence[int], p0: float, gap: float
) -> Lexicon:
    """Round closed episodes to integers. A link is its mean over the episodes that had its
    target (equation 6), so an episode that lacks a symbol does not weaken it."""
    scale = excitation_scale(p0, gap)
    rows, targets = _rows_and_targets(tally)
    weights = np.rint(scale * tally.excitations / tally.episodes[targets]).astype(np.int16)
    priors = np.log(tally.counts / max(tally.counts.sum(), 1) / p0).clip(min=0)
    all_rows = np.arange(sum(counts[support.feature] for support in node.supports) + 1)
    kept = weights > 0
    return Lexicon(
        node.parts,
        node.supports,
        tally.keys,
        np.rint(scale * priors).astype(np.int16),
        np.searchsorted(rows[kept], all_rows).astype(np.uint32),
        targets[kept].astype(np.uint16),
        weights[kept],
        np.zeros(0, np.int16),
    )


def excitation_scale(p0: float, gap: float) -> float:
    """Integer steps in one unit of excitation."""
    return MAX_WEIGHT / (gap - math.log(p0))


def _rows_and_targets(tally: Tally) -> tuple[I64, I64]:
    return np.divmod(tally.pairs, max(len(tally.keys), 1))


def _frequencies(values: Array) -> tuple[Array, I64]:
    """Like np.unique with counts, without sorting when the values are small."""
    if len(values) and values.max() < 4 * len(values):
        table = np.bincount(values.astype(np.int64, copy=False))
        distinct = np.flatnonzero(table)
        return distinct.astype(values.dtype), table[distinct]
    return np.unique(values, return_counts=True)


def _tabulate(values: Array) -> tuple[Array, I64, I64]:
    distinct, frequencies = _frequencies(values)
    return distinct, np.searchsorted(distinct, values), frequencies


def _pruned(tally: Tally) -> Tally:
    symbols = _commonest(tally.counts, MAX_SYMBOLS)
    new_symbol = np.full(len(tally.keys), -1)
    new_symbol[symbols] = np.arange(len(symbols))
    rows, targets = _rows_and_targets(tally)
    links = np.flatnonzero(new_symbol[targets] >= 0)
    links = links[_commonest(tally.pair_counts[links], MAX_LINKS)]
    return Tally(
        tally.keys[symbols],
        tally.counts[symbols],
        tally.episodes[symbols],
        rows[links] * len(symbols) + new_symbol[targets[links]],
        tally.pair_counts[links],
        tally.excitations[links],
    )


def _commonest(counts: I64, most: int) -> I64:
    return np.sort(np.argsort(-counts, kind="stable")[:most])

"""Counts of a lexicon's symbols and links. They are whole numbers, and add up in any grouping."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anrad.compiler.detectors.confabulation.structure import Node
from anrad.compiler.store.sampling import strongest
from anrad.model_format.arrays import F64, I64, U64, Array, firsts
from anrad.model_format.detectors.confabulation import MAX_KEY_SPACE, MAX_SYMBOLS, Knowledge
from anrad.model_format.model import ABSENT
from anrad.runtime_c.detectors.confabulation.windows import KEY_UNSEEN, Windows

MAX_LINKS = 1 << 21  # of one lexicon


class Tally(NamedTuple):
    keys: U64
    counts: I64
    episodes: I64  # closed episodes in which each symbol occurred
    pairs: I64  # row * len(keys) + symbol, rising
    pair_counts: I64
    excitations: F64  # each pair's link, summed over closed episodes


def count(nodes: Sequence[Node], windows: Windows, counts: Sequence[int], lags: int) -> list[Tally]:
    """Count each lexicon's symbols, and each with the symbol of each support."""
    repeats = None
    if len(counts) == 1 and (counts[0] + 2) ** lags < MAX_KEY_SPACE:
        windows, repeats = _distinct(windows, counts[0] + 2, lags)
    return [_count(node, windows, repeats, counts) for node in nodes]


def _distinct(windows: Windows, base: int, lags: int) -> tuple[Windows, I64]:
    """Windows of one feature mostly repeat, and are counted once each."""
    tape = windows.tape[: windows.positions[-1] + 1].astype(np.int64)
    size = len(tape) - lags + 1
    packed = tape[:size].copy()
    for lag in range(1, lags):
        packed *= base
        packed += tape[lag : lag + size]
    packed, repeats = np.unique(packed[windows.positions - (lags - 1)], return_counts=True)
    symbols = np.empty((len(packed), lags, 1), np.uint16)
    for lag in reversed(range(lags)):
        packed, symbols[:, lag, 0] = np.divmod(packed, base)
    return Windows.of(symbols), repeats


def _count(node: Node, windows: Windows, repeats: I64 | None, counts: Sequence[int]) -> Tally:
    all_keys = windows.keys(node.parts, counts)
    is_tested = all_keys < KEY_UNSEEN
    tested = Windows(windows.tape, windows.positions[is_tested])
    repeats = None if repeats is None else repeats[is_tested]
    keys, symbol_counts = _frequencies(all_keys[is_tested], repeats)
    symbols = keys.searchsorted(all_keys[is_tested])
    pairs, pair_counts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    first_row = 0
    for support in node.supports:
        fired = tested.symbols(support, counts).astype(np.int64)
        is_known = (fired != ABSENT) & (fired < counts[support.feature])
        found, found_counts = _frequencies(
            (fired * len(keys) + symbols)[is_known], None if repeats is None else repeats[is_known]
        )
        pairs.append(found + first_row * len(keys))
        pair_counts.append(found_counts)
        first_row += counts[support.feature]
    whole = np.concatenate(pairs)
    episodes, excitations = np.zeros(len(keys), np.int64), np.zeros(len(whole))
    return Tally(keys, symbol_counts, episodes, whole, np.concatenate(pair_counts), excitations)


def _frequencies(values: Array, repeats: I64 | None) -> tuple[Array, I64]:
    """Like np.unique with counts, without sorting when the values are small."""
    if len(values) and values.max() < 4 * len(values):
        table = np.bincount(values.astype(np.int64, copy=False), repeats)
        distinct = np.flatnonzero(table > 0)
        return distinct.astype(values.dtype), table[distinct].astype(np.int64)
    if repeats is None or not len(values):
        return np.unique(values, return_counts=True)
    order = values.argsort()
    starts = np.flatnonzero(firsts(values[order]))
    return values[order[starts]], np.add.reduceat(repeats[order], starts)


def merge(tallies: Sequence[Tally]) -> Tally:
    """Add tallies up. Past the limits of a lexicon, its rarest symbols and links are forgotten."""
    if len(tallies) == 1 and _fits(tallies[0].keys, tallies[0].pairs):
        return tallies[0]
    keys, symbol_places, pairs, pair_places = joined(tallies)

    def total(places: list[I64], columns: list[Array]) -> Array:
        return np.bincount(np.concatenate(places), np.concatenate(columns)).astype(columns[0].dtype)

    counts = total(symbol_places, [tally.counts for tally in tallies])
    episodes = total(symbol_places, [tally.episodes for tally in tallies])
    pair_counts = total(pair_places, [tally.pair_counts for tally in tallies])
    excitations = total(pair_places, [tally.excitations for tally in tallies])
    if _fits(keys, pairs):
        return Tally(keys, counts, episodes, pairs, pair_counts, excitations)
    symbols = strongest(MAX_SYMBOLS, counts)
    among, pairs = with_symbols(pairs, len(keys), symbols)
    chosen = strongest(MAX_LINKS, pair_counts[among])
    links = pairs[chosen], pair_counts[among[chosen]], excitations[among[chosen]]
    return Tally(keys[symbols], counts[symbols], episodes[symbols], *links)


def _fits(keys: U64, pairs: I64) -> bool:
    return len(keys) <= MAX_SYMBOLS and len(pairs) <= MAX_LINKS


def joined(parts: Sequence[Tally | Knowledge]) -> tuple[U64, list[I64], I64, list[I64]]:
    """Give all keys and all pairs, each with the places of every part's own among them."""
    keys, symbol_places = _union([part.keys for part in parts])
    renumbered = []
    for part, places in zip(parts, symbol_places, strict=True):
        rows, targets = np.divmod(part.pairs, max(len(part.keys), 1))
        renumbered.append(rows * len(keys) + places[targets])
    return keys, symbol_places, *_union(renumbered)


def _union(rising: Sequence[Array]) -> tuple[Array, list[I64]]:
    values = np.concatenate(rising)
    order = values.argsort(kind="stable")  # which merges runs that already rise
    is_first, places = firsts(values[order]), np.empty(len(values), np.int64)
    places[order] = is_first.cumsum() - 1
    return values[order[is_first]], np.split(places, np.cumsum(list(map(len, rising)))[:-1])


def with_symbols(pairs: I64, symbols: int, kept: I64) -> tuple[I64, I64]:
    """Give the indexes of the pairs whose symbol is kept, and those pairs renumbered."""
    new_symbol = np.full(symbols, -1)
    new_symbol[kept] = np.arange(len(kept))
    rows, targets = np.divmod(pairs, max(symbols, 1))
    among = np.flatnonzero(new_symbol[targets] >= 0)
    return among, rows[among] * len(kept) + new_symbol[targets[among]]

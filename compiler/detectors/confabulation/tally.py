"""Counts of a lexicon's symbols and links. They are whole numbers, and add up in any grouping."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from anrad.compiler.detectors.confabulation.information import numbered
from anrad.compiler.detectors.confabulation.structure import Node
from anrad.compiler.store.sampling import strongest
from anrad.model_format.arrays import F64, I64, U16, U64, Array, firsts
from anrad.model_format.detectors.confabulation import MAX_KEY_SPACE, MAX_SYMBOLS, Cell, Knowledge
from anrad.model_format.model import ABSENT
from anrad.runtime_c.detectors.confabulation.windows import KEY_UNSEEN, Windows, cell_offset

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
    places = windows.positions.astype(np.int64)

    @cache
    def column(cell: Cell) -> U16:
        """Give ABSENT for a symbol that has no row."""
        symbols: U16 = windows.tape.take(places + cell_offset(cell, counts))
        symbols[symbols >= counts[cell.feature]] = ABSENT
        return symbols

    return [
        _count(node, windows.keys(node.parts, counts), column, repeats, counts) for node in nodes
    ]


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


def _count(
    node: Node,
    all_keys: U64,
    column: Callable[[Cell], U16],
    repeats: I64 | None,
    counts: Sequence[int],
) -> Tally:
    tested = slice(None) if all_keys.max() < KEY_UNSEEN else np.flatnonzero(all_keys < KEY_UNSEEN)
    repeats = None if repeats is None else repeats[tested]
    keys, symbols = numbered(all_keys[tested])
    symbol_counts = np.bincount(symbols, repeats).astype(np.int64)
    # All supports at once, each with rows of its own. What is absent is counted, and then dropped.
    first_rows = np.cumsum([0, *(counts[support.feature] for support in node.supports)])
    fired = np.empty((len(node.supports), len(symbols)), np.int64)
    for row, support in zip(fired, node.supports, strict=True):
        row[:] = column(support)[tested]
    fired += first_rows[:-1, None]
    fired *= len(keys)
    fired += symbols
    weights = None if repeats is None else np.tile(repeats, len(fired))
    pairs, pair_counts = _frequencies(fired.ravel(), weights)
    is_known = np.ones(first_rows[-1], bool)
    is_known[first_rows[:-1] + ABSENT] = False
    kept = is_known[pairs // max(len(keys), 1)]
    pairs, episodes = pairs[kept], np.zeros(len(keys), np.int64)
    return Tally(keys, symbol_counts, episodes, pairs, pair_counts[kept], np.zeros(len(pairs)))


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
    if len(tallies) == 1:
        return _bounded(tallies[0])
    return sums(tallies, [range(len(tallies))])[0]


def sums(tallies: Sequence[Tally], groups: Sequence[Sequence[int]]) -> list[Tally]:
    """Merge each group of tallies, given by their indexes. They are aligned only once."""
    keys, symbol_places, pairs, pair_places = joined(tallies)

    def totals(field: str, places: list[I64], size: int) -> list[Array]:
        columns = [getattr(tally, field) for tally in tallies]
        if not any(column.any() for column in columns):
            return [np.zeros(size, columns[0].dtype)] * len(groups)
        table = np.zeros((len(tallies), size), columns[0].dtype)
        for row, among, column in zip(table, places, columns, strict=True):
            row[among] = column
        return [reduce(np.add, (table[index] for index in group)) for group in groups]

    by_symbol = (totals(field, symbol_places, len(keys)) for field in ("counts", "episodes"))
    by_pair = (totals(field, pair_places, len(pairs)) for field in ("pair_counts", "excitations"))
    rows, targets = np.divmod(pairs, max(len(keys), 1))
    merged = []
    for counts, episodes, pair_counts, excitations in zip(*by_symbol, *by_pair, strict=True):
        has, among = counts > 0, (pair_counts > 0).nonzero()[0]
        own = rows[among] * np.count_nonzero(has) + (has.cumsum() - 1)[targets[among]]
        links = own, pair_counts[among], excitations[among]
        merged.append(_bounded(Tally(keys[has], counts[has], episodes[has], *links)))
    return merged


def _bounded(tally: Tally) -> Tally:
    keys, counts, episodes, pairs, pair_counts, excitations = tally
    if len(keys) <= MAX_SYMBOLS and len(pairs) <= MAX_LINKS:
        return tally
    symbols = strongest(MAX_SYMBOLS, counts)
    among, pairs = with_symbols(pairs, len(keys), symbols)
    chosen = strongest(MAX_LINKS, pair_counts[among])
    links = pairs[chosen], pair_counts[among[chosen]], excitations[among[chosen]]
    return Tally(keys[symbols], counts[symbols], episodes[symbols], *links)


def joined(parts: Sequence[Tally | Knowledge]) -> tuple[U64, list[I64], I64, list[I64]]:
    """Give all keys and all pairs, each with the places of every part's own among them."""
    keys, symbol_places = _union([part.keys for part in parts])
    renumbered = []
    for part, places in zip(parts, symbol_places, strict=True):
        rows, targets = np.divmod(part.pairs, max(len(part.keys), 1))
        renumbered.append(rows * len(keys) + places[targets])
    return keys, symbol_places, *_union(renumbered)


def _union(rising: Sequence[Array]) -> tuple[Array, list[I64]]:
    # A stable sort merges runs that already rise.
    distinct, places = numbered(np.concatenate(rising), "stable")
    bounds = pairwise(accumulate(map(len, rising), initial=0))
    return distinct, [places[first:end] for first, end in bounds]


def with_symbols(pairs: I64, symbols: int, kept: I64) -> tuple[I64, I64]:
    """Give the indexes of the pairs whose symbol is kept, and those pairs renumbered."""
    new_symbol = np.full(symbols, -1)
    new_symbol[kept] = np.arange(len(kept))
    rows, targets = np.divmod(pairs, max(symbols, 1))
    among = np.flatnonzero(new_symbol[targets] >= 0)
    return among, rows[among] * len(kept) + new_symbol[targets[among]]

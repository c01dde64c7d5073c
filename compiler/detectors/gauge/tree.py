"""A tree of linear links between a table's numbers (Chow and Liu)."""

from collections.abc import Sequence

import numpy as np

from anrad.compiler.store.frames import ContextFrames
from anrad.compiler.store.numbers import extended, usable_columns
from anrad.model_format.arrays import F32, F64, U16, Array
from anrad.model_format.detectors.gauge import UNLIMITED, Charts, Gauges, Jumps
from anrad.model_format.model import Feature

RIDGE = 0.003  # of a feature's variance: no link is trusted to be tighter
CONSTANT = 1e300  # the factor that takes any move of a constant to its cap
_WEAKEST_LINK = 0.1  # a correlation; and at least four times what chance gives


def learn_tree(stored: ContextFrames, features: Sequence[Feature]) -> tuple[Gauges, Array]:
    numeric = np.flatnonzero([feature.numeric for feature in features])
    centres, spreads, filled = moments(stored, numeric)
    factors = 1 / np.maximum(spreads, 1 / CONSTANT)
    products = np.zeros((len(numeric), len(numeric)))
    lagged = np.zeros((2, len(numeric)))  # products with the stream's last row, and squares
    for _, frames in stored.chunks():
        standard = _zeroed(
            (usable_columns(frames.values, numeric) - centres) * (factors * (spreads > 0))
        )
        products += standard.T @ standard / stored.count
        order = frames.stream.argsort(kind="stable")
        rows = standard.take(order, 0).clip(-3, 3)
        rows -= rows.mean(axis=0)
        goes_on = (np.diff(frames.stream[order]) == 0) & (frames.flags[order][1:] == 0)
        lagged += [goes_on @ (rows[1:] * rows[:-1]), np.einsum("ij,ij->j", rows, rows)]
    products, weakest = products.round(8), max(_WEAKEST_LINK, 4 / np.sqrt(stored.count))
    is_ordered = bool((np.abs(lagged[0]) > weakest * lagged[1]).any())
    parents = _parents(np.abs(products), weakest)
    gauges = np.arange(len(numeric))
    slopes = (parents != gauges) * products[gauges, parents] / (products[parents, parents] + RIDGE)
    ones = np.ones(len(numeric), np.float32)
    # The network knows names, and what rows in no order are like, better than the gauges do.
    names = 1 - len(numeric) / len(features)
    weights = (1.0, 3 + 30 * names) if is_ordered else (0.2, 30.0)
    links = numeric.astype(np.uint16), parents, centres, factors, slopes.astype(np.float32)
    scales = UNLIMITED * ones, 0 * ones, ones, ones
    watches = Charts.plain(UNLIMITED * ones, 1.0, ones), Jumps.none(len(numeric))
    return Gauges._make([*links, *scales, is_ordered, *weights, *watches]), filled < stored.count


def is_constant(gauges: Gauges) -> Array:
    return gauges.factors > CONSTANT / 2


def standardised(gauges: Gauges, values: F64) -> F32:
    with np.errstate(over="ignore"):
        standard = (usable_columns(values, gauges.features) - gauges.centres) * gauges.factors
    return np.asarray(standard.clip(-1e9, 1e9), np.float32)


def moments(stored: ContextFrames, numeric: Array) -> tuple[F64, F64, Array]:
    """Give each column's mean, its spread, which is exactly 0 for a constant, and its cells."""
    low = high = np.full(len(numeric), np.nan)
    for _, frames in stored.chunks():
        low, high = extended(low, high, usable_columns(frames.values, numeric))
    low, width = np.nan_to_num(low), np.nan_to_num(high - low)
    sums = np.zeros((3, len(numeric)))
    for _, frames in stored.chunks():  # within 0 and 1, so that no square overflows
        shares = (usable_columns(frames.values, numeric) - low) / np.where(width, width, 1)
        ones = np.ones(len(shares))  # a product adds up short rows faster than a sum
        sums[0] += ones @ (shares >= 0)
        shares = _zeroed(shares)
        sums[1:] += [ones @ shares, ones @ shares**2]
    mean, square = sums[1:] / np.maximum(sums[0], 1)
    # Rounded, so that the order of the additions cannot change the model.
    mean, spread = (
        moment.astype(np.float32) for moment in (mean, np.sqrt((square - mean**2).clip(0)))
    )
    return low + width * mean, width * spread, sums[0]


def _zeroed(values: F64) -> F64:
    values[np.isnan(values)] = 0
    return values


def _parents(strengths: F64, weakest: float) -> U16:
    """Grow the strongest tree from the best-linked feature. One with no fair link is a root."""
    count, centrality = len(strengths), (strengths**2).sum(axis=0)
    parents, best, is_open = np.arange(count), np.full(count, weakest), np.ones(count, bool)
    for _ in range(count):
        is_linked = is_open & (best > weakest)
        joining = int(
            np.where(is_linked, best, -1).argmax()
            if is_linked.any()
            else np.where(is_open, centrality, -1).argmax()
        )
        is_open[joining] = False
        is_better = is_open & (strengths[joining] > best)
        parents[is_better], best[is_better] = joining, strengths[joining, is_better]
    return parents.astype(np.uint16)

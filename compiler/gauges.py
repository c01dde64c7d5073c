"""Learns a table's gauges: a tree of linear links (Chow and Liu), and its residuals' range."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from anrad.compiler.array_file import ArrayFile
from anrad.compiler.binning import extended, usable
from anrad.compiler.bucket_calibration import calibrate_bucket, replayed
from anrad.compiler.counting import block_starts
from anrad.compiler.episode import Episode
from anrad.compiler.spool import Shelf
from anrad.model_format.arrays import F32, F64, U16, Array
from anrad.model_format.gauges import Gauges
from anrad.model_format.model import Feature
from anrad.runtime_c.gauge_watch import LEAK
from anrad.runtime_c.gauges import Gauged, Gauger
from anrad.runtime_c.native import Frames

_RIDGE = 0.003  # of a feature's variance: no link is trusted to be tighter
_DRIFT = 3  # extra weight of the differences between blocks of time, which later data will widen
_LEAST_LIMIT = 5.0
_CAP = 4  # times the limit, so that one wild cell cannot lift a running mean past it
_WEAKEST_LINK = 0.1  # a correlation; and at least four times what chance gives
_CONSTANT = 1e300  # the factor that takes any move of a constant to its cap
_UNLIMITED = 1e6
_MOST_SPREADS_A_STEP = 3  # so that one wild cell cannot drag a centre away


def learn_gauges(
    shelf: Shelf, features: Sequence[Feature], is_ordered: bool, allowed: int
) -> tuple[Gauges, int]:
    """Give the gauges, and how many of the `allowed` held-out alerts they raise."""
    gauges, has_empties = _tree(shelf, features, is_ordered)
    gauges = _scaled(shelf, gauges, len(features))
    return _limited(shelf, features, gauges, has_empties, None, Episode(), allowed)


def update_gauges(
    shelf: Shelf, features: Sequence[Feature], old: Gauges, episode: Episode, allowed: int
) -> tuple[Gauges, int]:
    """The tree and the scales stay. The centres follow the episode's by its share."""
    means, spreads, filled = _moments(shelf, old.features)
    apart, is_constant = (means - old.centres) * (filled > 0), old.factors > _CONSTANT / 2
    reach = _MOST_SPREADS_A_STEP / old.factors
    moves = episode.share * apart.clip(-reach, reach) * ~is_constant
    width = np.maximum(spreads, np.abs(apart))
    has_moved = is_constant & (width > 0) & (not episode.is_unattended)
    ones, standard = np.ones_like(old.limits), moves * old.factors
    gauges = old._replace(
        centres=old.centres + moves,
        factors=np.where(has_moved, 1 / np.maximum(width, 1 / _CONSTANT), old.factors),
        level_factors=np.where(has_moved, ones, old.level_factors),
        change_factors=np.where(has_moved, ones, old.change_factors),
        caps=_UNLIMITED * ones,
        empties=0 * ones,
    )
    if not episode.is_unattended:  # what was normal stays within the limits
        shifts = np.abs(standard - old.slopes * standard[old.parents]) * old.level_factors
        pooled_limit = old.pooled_limit + float(np.sqrt((shifts**2).mean()))
        old = old._replace(limits=old.limits + shifts, pooled_limit=pooled_limit)
    has_empties = (old.empties == 0) | (filled < shelf.frames) & (not episode.is_unattended)
    return _limited(shelf, features, gauges, has_empties, old, episode, allowed)


def _limited(
    shelf: Shelf,
    features: Sequence[Feature],
    gauges: Gauges,
    has_empties: Array,
    old: Gauges | None,
    episode: Episode,
    allowed: int,
) -> tuple[Gauges, int]:
    peaks, pooled = _peaks(shelf, gauges, len(features))

    def limited(blocks: Array) -> Gauges:
        limits = peaks[blocks].max(axis=0, initial=_LEAST_LIMIT)
        limits = episode.threshold(old.limits if old else None, limits)
        caps = _CAP * limits / gauges.level_factors
        pooled_limit = float(pooled[blocks].max(initial=0)) + 1
        pooled_limit = episode.threshold(old.pooled_limit if old else None, pooled_limit)
        empties = np.where(has_empties, 0, caps)
        return gauges._replace(limits=limits, caps=caps, empties=empties, pooled_limit=pooled_limit)

    blocks = np.arange(len(peaks))
    with closing(ArrayFile()) as file:
        others = [limited((blocks != block) | episode.is_accepted) for block in blocks]
        for _, frames, found, _ in _followed(shelf, others, len(features)):
            for array in frames.stream, frames.flags, found.excess, np.ones_like(found.excess):
                file.append(array)
        # About four frames far outside, or three lone rows.
        floor = 2.5 if gauges.is_ordered else 5.5
        capacity, alerts = calibrate_bucket(partial(replayed, file), LEAK, floor, allowed)
    capacity = episode.threshold(old.capacity if old else None, capacity)
    return limited(blocks)._replace(capacity=capacity), alerts


def _tree(shelf: Shelf, features: Sequence[Feature], is_ordered: bool) -> tuple[Gauges, Array]:
    numeric = np.flatnonzero([feature.numeric for feature in features])
    centres, spreads, filled = _moments(shelf, numeric)
    factors = 1 / np.maximum(spreads, 1 / _CONSTANT)
    products = np.zeros((len(numeric), len(numeric)))
    for _, frames in shelf.chunks():
        standard = np.nan_to_num(
            (usable(frames.values[:, numeric]) - centres) * factors * (spreads > 0)
        )
        products += standard.T @ standard / shelf.frames
    products = products.round(8)
    parents = _parents(np.abs(products), max(_WEAKEST_LINK, 4 / np.sqrt(shelf.frames)))
    own = np.arange(len(numeric))
    slopes = (parents != own) * products[own, parents] / (products[parents, parents] + _RIDGE)
    ones = np.ones(len(numeric), np.float32)
    # The network knows names, and what rows in no order are like, better than the gauges do.
    names = 1 - len(numeric) / len(features)
    weights = (1.0, 3 + 30 * names) if is_ordered else (0.2, 30.0)
    links = numeric.astype(np.uint16), parents, centres, factors, slopes.astype(np.float32)
    limits = _UNLIMITED * ones, 0 * ones, ones, ones, _UNLIMITED * ones, _UNLIMITED
    return Gauges._make([*links, *limits, is_ordered, *weights, 1.0]), filled < shelf.frames


def _moments(shelf: Shelf, numeric: Array) -> tuple[F64, F64, Array]:
    """Give each column's mean, its spread, which is exactly 0 for a constant, and its cells."""
    low = high = np.full(len(numeric), np.nan)
    for _, frames in shelf.chunks():
        low, high = extended(low, high, usable(frames.values[:, numeric]))
    low, width = np.nan_to_num(low), np.nan_to_num(high - low)
    sums = np.zeros((3, len(numeric)))
    for _, frames in shelf.chunks():  # within 0 and 1, so that no square overflows
        shares = (usable(frames.values[:, numeric]) - low) / np.where(width, width, 1)
        sums += [(shares >= 0).sum(axis=0), np.nansum(shares, axis=0), np.nansum(shares**2, axis=0)]
    mean, square = sums[1:] / np.maximum(sums[0], 1)
    # Rounded, so that the order of the additions cannot change the model.
    mean, spread = (own.astype(np.float32) for own in (mean, np.sqrt((square - mean**2).clip(0))))
    return low + width * mean, width * spread, sums[0]


def _parents(strengths: F64, weakest: float) -> U16:
    """Grow the strongest tree from the best-linked feature. One with no fair link is a root."""
    count, centrality = len(strengths), (strengths**2).sum(axis=0)
    parents, best, is_open = np.arange(count), np.full(count, weakest), np.ones(count, bool)
    for _ in range(count):
        is_linked = is_open & (best > weakest)
        own = int(
            np.where(is_linked, best, -1).argmax()
            if is_linked.any()
            else np.where(is_open, centrality, -1).argmax()
        )
        is_open[own] = False
        is_better = is_open & (strengths[own] > best)
        parents[is_better], best[is_better] = own, strengths[own, is_better]
    return parents.astype(np.uint16)


def _followed(
    shelf: Shelf, gauges: Sequence[Gauges], features: int
) -> Iterator[tuple[int, Frames, Gauged, F32]]:
    """Yield the block, frames, levels and changes. With several gauges, each block has its own."""
    starts, gauger = block_starts(shelf.frames), Gauger(gauges, features)
    for start, frames in shelf.chunks(starts):
        block = int(np.searchsorted(starts, start, "right")) - 1
        frames = frames._replace(network=frames.network + block % len(gauges))
        changes = np.empty((len(frames.stream), len(gauges[0].features)), np.float32)
        yield (
            block,
            frames,
            gauger.follow(frames, np.zeros(len(changes), np.uint16), changes),
            changes,
        )


def _scaled(shelf: Shelf, gauges: Gauges, features: int) -> Gauges:
    blocks = len(block_starts(shelf.frames))
    sums, squares = np.zeros((blocks, len(gauges.features))), np.zeros((2, len(gauges.features)))
    for block, _, found, changes in _followed(shelf, [gauges], features):
        sums[block] += found.levels.sum(axis=0, dtype=float)
        squares += [np.square(own, dtype=float).sum(axis=0) for own in (found.levels, changes)]
    variances = squares / shelf.frames + _RIDGE
    variances[0] += _DRIFT * ((sums * blocks / shelf.frames) ** 2).mean(axis=0)
    levels, changes = (variances**-0.5).astype(np.float32)
    return gauges._replace(level_factors=levels, change_factors=changes)


def _peaks(shelf: Shelf, gauges: Gauges, features: int) -> tuple[F32, F64]:
    """Give each block's largest level of each gauge, and of all of them pooled."""
    blocks = len(block_starts(shelf.frames))
    peaks, pooled = np.zeros((blocks, len(gauges.features)), np.float32), np.zeros(blocks)
    for block, _, found, _ in _followed(shelf, [gauges], features):
        peaks[block] = np.maximum(peaks[block], np.abs(found.levels.T, order="C").max(axis=1))
        pooled[block] = max(pooled[block], np.sqrt((found.levels**2).mean(axis=1).max()))
    return peaks, pooled

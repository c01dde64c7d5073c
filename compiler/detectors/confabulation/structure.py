"""Self-structuring (Chen et al., section IV): which lexicons a network has, and their links."""

import math
from collections.abc import Iterable
from itertools import combinations, zip_longest
from typing import NamedTuple

import numpy as np

from anrad.compiler.detectors.confabulation.information import joint_counts
from anrad.compiler.detectors.confabulation.links import select_links
from anrad.compiler.detectors.confabulation.pooling import pool
from anrad.compiler.detectors.confabulation.reduction import reduce_nodes
from anrad.compiler.detectors.confabulation.sample import Parts, Sample, shifted
from anrad.compiler.settings import Settings
from anrad.model_format.arrays import F64, I64
from anrad.model_format.detectors.confabulation import (
    MAX_KEY_SPACE,
    MAX_LEXICONS,
    MAX_SYMBOLS,
    Cell,
    radix,
)
from anrad.model_format.model import FIRST_VALUE

_SYMBOL_BYTES = 10  # a key and a prior
_LINK_BYTES = 4  # a target and a weight


class Node(NamedTuple):
    parts: Parts
    supports: Parts


def learn_structure(sample: Sample, settings: Settings) -> list[Node]:
    """Pool and reduce across features, then pool across time, and keep what the budget holds."""
    features = len(sample.features)
    most = max(math.ceil(settings.composites_per_feature * features), settings.temporal_order)
    # Without history, the room for patterns in time goes to more across features. With it, gauges
    # see most of what composites of numbers would.
    is_gauged = settings.has_gauges and all(feature.numeric for feature in sample.features)
    across = 2 * most if sample.window == 1 else max(most // 3, 4) if is_gauged else most
    spatial = _across_features(sample, settings, across)
    temporal = _across_time(spatial, sample, settings, most)
    nodes: list[Node] = []
    room = float(settings.table_bytes)
    for parts in sorted([*spatial, *temporal], key=len)[: MAX_LEXICONS - features]:
        node = Node(parts, select_links(parts, sample, settings))
        size = _expected_bytes(node, sample)
        if len(parts) == 1 or size <= room:
            nodes.append(node)
            room -= size
    covered = {part.feature for node in nodes for part in node.parts}
    dropped = [(Cell(feature),) for feature in range(features) if feature not in covered]
    return [Node(parts, select_links(parts, sample, settings)) for parts in dropped] + nodes


def _across_features(sample: Sample, settings: Settings, most: int) -> list[Parts]:
    primaries: list[Parts] = [(Cell(feature),) for feature in range(len(sample.features))]
    shortlist = [
        {c.feature for c in sample.candidates(n) if not c.lag} for n in range(len(primaries))
    ]

    def similarity(first: int, second: int) -> float:
        is_shortlisted = second in shortlist[first] or first in shortlist[second]
        return sample.similarity(primaries[first], primaries[second]) if is_shortlisted else 0.0

    levels = pool(
        len(primaries),
        similarity,
        settings.pool_above,
        settings.feature_order,
        most,
    )
    pooled = [_composite(map(Cell, members), sample, settings) for members in _in_turn(levels)]
    candidates = [parts for parts in pooled if _generalises(parts, sample, settings)]
    if not settings.keep_primaries:
        candidates = primaries + candidates
    kept = [
        candidates[i] for i in reduce_nodes(_distances(candidates, sample), settings.neighbours)
    ]
    singles = primaries if settings.keep_primaries else [parts for parts in kept if len(parts) == 1]
    return singles + [parts for parts in kept if len(parts) > 1][:most]


def _across_time(keys: list[Parts], sample: Sample, settings: Settings, most: int) -> list[Parts]:
    """Keep each key's best pattern of each order. The window is too short to need reducing."""

    def patterns(key: Parts) -> list[Parts]:
        levels = pool(
            sample.window,
            lambda first, second: sample.similarity(shifted(key, first), shifted(key, second)),
            settings.pool_above,
            settings.temporal_order,
            sample.window**2,
            anchored=True,
        )
        best = ([cell for lag in level[0] for cell in shifted(key, lag)] for level in levels)
        composites = (_composite(cells, sample, settings) for cells in best)
        return [parts for parts in composites if _generalises(parts, sample, settings)]

    if sample.window < 2:
        return []
    if settings.has_gauges:  # which follow numbers through time better than their bins can
        keys = [key for key in keys if not any(sample.features[c.feature].numeric for c in key)]
    steadiest = sorted(keys, key=lambda key: -sample.similarity(key, shifted(key, 1)))[:most]
    return _in_turn(map(patterns, steadiest))[:most]


def _in_turn[Item](groups: Iterable[list[Item]]) -> list[Item]:
    """Take the first of each group, then the second of each, and so on."""
    return [item for rank in zip_longest(*groups) for item in rank if item is not None]


def _composite(cells: Iterable[Cell], sample: Sample, settings: Settings) -> Parts:
    """Order cells oldest first, with bins twice as wide for each order above the first."""
    ordered = sorted(cells, key=lambda cell: (-cell.lag, cell.feature))

    def coarseness(feature: int) -> int:
        if not sample.features[feature].numeric:
            return 0
        bins = sample.counts[feature] - FIRST_VALUE
        halvings = (bins // settings.fewest_coarse_bins).bit_length() - 1
        return max(0, min(len(ordered) - 1, halvings))

    return tuple(cell._replace(coarseness=coarseness(cell.feature)) for cell in ordered)


def _generalises(parts: Parts, sample: Sample, settings: Settings) -> bool:
    """A lexicon whose symbols keep being new says nothing when it meets another (Good-Turing)."""
    if math.prod(radix(part, sample.counts) for part in parts) > MAX_KEY_SPACE:
        return False
    counts = sample.variable(parts).counts
    novelty = int(np.count_nonzero(counts == 1)) / sample.frames
    return novelty <= settings.most_novelty and _expected_kinds(counts, sample) <= MAX_SYMBOLS


def _distances(candidates: list[Parts], sample: Sample) -> F64:
    """Composites with no feature in common test different things, however alike they run."""
    distances = np.ones((len(candidates), len(candidates)))
    features = [{part.feature for part in parts} for parts in candidates]
    for (i, first), (j, second) in combinations(enumerate(candidates), 2):
        if len(first) == len(second) == 1 or not features[i].isdisjoint(features[j]):
            distances[i, j] = distances[j, i] = 1 - sample.similarity(first, second)
    return distances


def _expected_bytes(node: Node, sample: Sample) -> float:
    key = sample.variable(node.parts)
    supports = [sample.variable((cell,)) for cell in node.supports]
    links = sum(_expected_kinds(joint_counts(key, s, s.codes), sample) for s in supports)
    return _SYMBOL_BYTES * _expected_kinds(key.counts, sample) + _LINK_BYTES * links


def _expected_kinds(counts: I64, sample: Sample) -> float:
    """Guess how many kinds all the data holds: Heaps' law, with the share of kinds seen once as
    its exponent, and no more than Chao's estimate of all that there are."""
    kinds, once, twice = (np.count_nonzero(c) for c in (counts, counts == 1, counts == 2))
    by_growth = kinds * (1 / sample.share) ** (once / kinds)
    return float(min(by_growth, kinds + once * (once - 1) / (2 * (twice + 1))))

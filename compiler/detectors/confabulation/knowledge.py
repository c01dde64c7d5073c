"""Counts to excitations (Chen et al., section IV-E)."""

import math
from collections.abc import Sequence

import numpy as np

from anrad.compiler.detectors.confabulation.structure import Node
from anrad.compiler.detectors.confabulation.tally import Tally
from anrad.model_format.arrays import Array
from anrad.model_format.detectors.confabulation import MAX_WEIGHT, Facts, Knowledge


def close_episode(tally: Tally, node: Node, counts: Sequence[int], p0: float, gap: float) -> Tally:
    """Turn an episode's counts into links (equation 7), with `gap` the band gap B."""
    rows, targets = np.divmod(tally.pairs, max(len(tally.keys), 1))
    row_ends = np.cumsum([counts[support.feature] for support in node.supports])
    # p(s|t) is among the frames that had this support: an absent one is no evidence against s.
    group = np.searchsorted(row_ends, rows, side="right") * len(tally.keys) + targets
    probability = tally.pair_counts / np.bincount(group, tally.pair_counts)[group]
    links = np.where(probability > p0, np.log(probability / p0) + gap, 0.0)
    return tally._replace(episodes=np.ones(len(tally.keys), np.int64), excitations=links)


def knowledge_of(tally: Tally, p0: float) -> Knowledge:
    """A link is its mean over the closed episodes that had its target (equation 6), so an episode
    that lacks a symbol does not weaken it."""

    def facts(means: Array, episodes: Array) -> Facts:
        idle = np.zeros(len(means), np.float32)
        return Facts(means.astype(np.float32), episodes.astype(np.float32), idle)

    episodes = tally.episodes[tally.pairs % max(len(tally.keys), 1)]
    priors = np.log(tally.counts / np.maximum(tally.counts.sum(), 1) / p0).clip(min=0)
    links = facts(tally.excitations / episodes, episodes)
    return Knowledge(tally.keys, facts(priors, tally.episodes), tally.pairs, links)


def excitation_scale(p0: float, gap: float) -> float:
    """Integer steps in one unit of excitation."""
    return MAX_WEIGHT / (gap - math.log(p0))

"""Plain references for counting and judging mixes, and work whose mix can go wrong."""

from collections import Counter

import numpy as np

from anrad.model_format.detectors.rsrng import DISCRIMINANT, EXCESS, MIX_WIDTH
from support.data import REQUESTS

LOOKUP = "socket connect close"


def work_with_lookups(requests, seed=0):
    """Now and then a few lookups in a row, so that a flood of them holds no new order of calls."""
    random = np.random.default_rng(seed)
    kinds = [*REQUESTS, " ".join([LOOKUP] * 4)]
    picks = random.choice(len(kinds), requests, p=[0.33, 0.33, 0.33, 0.01])
    return " ".join(kinds[pick] for pick in picks).split()


def flood(lookups):
    return LOOKUP.split() * lookups


def as_streams(traces):
    lengths = [len(trace) for trace in traces]
    return {"call": np.concatenate(traces)}, np.repeat(np.arange(len(traces)), lengths)


def plain_recent_mixes(symbols):
    """The position and counts of each recent mix of one process with no clock."""
    ends = {32, 64, 128, *range(250, len(symbols), 250), len(symbols)}
    return [
        (end, Counter(symbols[max((end - 1) // 250 - 1, 0) * 250 : end]))
        for end in sorted(ends)
        if end <= len(symbols)
    ]


def plain_score(judge, counts):
    counts = np.where(np.isin(np.arange(MIX_WIDTH), judge.ignored), 0, counts).astype(float)
    if counts.sum() <= judge.doubt:
        return 0.0
    mix = counts ** (0.5**judge.roots)
    mix /= np.linalg.norm(mix)
    relevance = np.full(MIX_WIDTH, judge.other_relevance)
    relevance[judge.symbols] = judge.relevance
    prototypes = np.zeros((len(judge.terms), MIX_WIDTH))
    prototypes[:, judge.symbols] = judge.prototypes.reshape(len(judge.symbols), -1).T
    squared = (mix - prototypes) ** 2 @ relevance
    handicapped = squared / 2 + judge.terms
    rises = np.maximum(mix - prototypes[handicapped.argmin()], 0) ** 2 @ relevance
    if judge.readout == DISCRIMINANT:
        score = np.sqrt(squared + 1e-4) @ judge.terms + judge.bias
    else:
        score = rises if judge.readout == EXCESS else handicapped.min() - 0.95 * rises / 2
    return score * (1 - judge.doubt / counts.sum())

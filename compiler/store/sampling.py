"""Samples of bounded size, which do not depend on how the frames are cut into chunks."""

import numpy as np

from anrad.model_format.arrays import I64, Array


def picks(frames: int, most: int) -> I64:
    # RandomState, because numpy promises its numbers for good. Every n-th frame would lock on to
    # periodic input, so one is drawn from each of `most` stretches.
    if frames <= most:
        return np.arange(frames)
    bounds = np.arange(most + 1) * frames // most
    return np.random.RandomState(0).randint(bounds[:-1], bounds[1:]).astype(np.int64)


def picks_among(chosen: I64, start: int, count: int) -> I64:
    first, last = np.searchsorted(chosen, [start, start + count])
    return chosen[first:last] - start


def strongest(most: int, *strengths: Array) -> I64:
    """Give the indexes of the strongest, in order. The last strength counts first."""
    if len(strengths[0]) <= most:
        return np.arange(len(strengths[0]))
    return np.sort(np.lexsort([-strength for strength in strengths])[:most])

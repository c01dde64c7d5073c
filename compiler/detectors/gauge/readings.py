"""What gauges read off the training frames."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anrad.compiler.store.frames import ContextFrames
from anrad.compiler.store.sampling import picks, picks_among
from anrad.model_format.arrays import F32, I64, Array
from anrad.model_format.detectors.gauge import Gauges
from anrad.runtime_c.detectors.gauge.gauger import Gauger
from anrad.runtime_c.native import Frames

_SAMPLE_CELLS, _FEWEST_FRAMES, _MOST_FRAMES = 1_000_000, 2000, 100_000


class Chunk(NamedTuple):
    frames: Frames  # whose contexts are their blocks
    readings: F32
    sampled: I64  # indexes of a bounded sample


def chunks_of(stored: ContextFrames, folds: Sequence[Gauges], features: int) -> Iterator[Chunk]:
    """`folds` has the gauges for each block."""
    most = min(max(_SAMPLE_CELLS // len(folds[0].features), _FEWEST_FRAMES), _MOST_FRAMES)
    gauger, chosen, start = Gauger(folds, features, is_in_blocks=True), picks(stored.count, most), 0
    for frames in stored.in_blocks():
        size = len(frames.stream)
        yield Chunk(frames, gauger.follow(frames)[0].readings, picks_among(chosen, start, size))
        start += size


def quantiles(sample: Array, shares: Sequence[float]) -> Array:
    """Give rows of each column's quantiles, less its empty cells. With none left, they are 0."""
    ordered = np.sort(np.ascontiguousarray(sample.T))  # numpy is slow to sort down short rows
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 0)
    places = np.rint(np.outer(last, shares)).astype(int)
    return np.asarray(np.nan_to_num(np.take_along_axis(ordered, places, 1).T))

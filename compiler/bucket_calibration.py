"""The leak and capacity of an envelope or of gauges, from held-out scores."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from anrad.compiler.array_file import ArrayFile
from anrad.compiler.calibration import CLEARANCE
from anrad.model_format.arrays import F32
from anrad.runtime_c.buckets import Buckets
from anrad.runtime_c.native import Frames

HeldOut = Callable[[], Iterable[tuple[Frames, F32, F32]]]  # with their scores and weights

_LEAK_OVER_TYPICAL = 3
_HIGHEST_LEAK = 0.75
_TRUE_INCIDENTS = 0.005  # of runs: real training data holds some, such as a detour
_STEP = 0.95
_BOTTOMLESS = 1e9


def replayed(file: ArrayFile) -> Iterator[tuple[Frames, F32, F32]]:
    """Read held-out pieces, each written as its streams, flags, scores and weights."""
    for first in range(0, len(file), 4):
        stream, flags, scores, weights = (file[index] for index in range(first, first + 4))
        unused = np.zeros(len(stream))
        frames = Frames(stream, stream, flags, unused, unused.astype(np.int64), unused)
        yield frames, scores, weights


def leak_for(held_out: HeldOut, least: float) -> float:
    total = known = 0.0
    for _, scores, _ in held_out():
        total, known = total + float(np.nansum(scores)), known + int((scores >= 0).sum())
    return min(max(least, _LEAK_OVER_TYPICAL * total / max(known, 1)), _HIGHEST_LEAK)


def calibrate_bucket(
    held_out: HeldOut, leak: float, floor: float, allowed: int
) -> tuple[float, int]:
    """Give the capacity, and how many of the `allowed` held-out alerts it raises."""
    runs = sum(int(np.count_nonzero(frames.flags)) for frames, _, _ in held_out())

    def replay(capacity: float, most: int) -> tuple[int, Buckets]:
        buckets = Buckets([leak], [capacity])
        alerts = (
            alert
            for frames, scores, weights in held_out()
            for alert in buckets.fill(frames, scores, weights, np.zeros(len(scores), np.uint8))
        )
        return len(list(islice(alerts, most + 1))), buckets

    def lowest_with(most: int, floor: float) -> float:
        # From the top, since a low capacity can merge many alerts into a few endless incidents.
        capacity = highest
        while most and capacity > floor and replay(capacity * _STEP, most)[0] <= most:
            capacity *= _STEP
        return capacity

    highest = 1.001 * _BOTTOMLESS * replay(_BOTTOMLESS, 0)[1].fullest
    if allowed:
        capacity = max(lowest_with(allowed, floor), floor)
    else:
        usual = lowest_with(int(_TRUE_INCIDENTS * runs), max(highest, floor) / CLEARANCE)
        capacity = max(CLEARANCE * usual, highest, floor)
    alerts = replay(capacity, allowed)[0] if allowed else 0
    return capacity, alerts

"""A judge's thresholds, from held-out scores. Only the highest are kept."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from anrad.compiler.calibration import CLEARANCE
from anrad.model_format.arrays import F32, Bool
from anrad.model_format.mixing import Alarm, Judge

_FEWEST_SETTLED_MIXES = 20


class Bounds(NamedTuple):
    lowest: float  # threshold
    widest: float  # clearance


def calibrated(
    judge: Judge, held_out: Iterable[tuple[F32, Bool]], bounds: Bounds, allowed: int, known: int = 0
) -> tuple[Alarm, int]:
    """`held_out` gives scores, and whether their process had settled. `known` counts earlier mixes.
    Also give how many of the `allowed` alerts are used."""
    allowed //= 2
    highest = [np.zeros(0, np.float32)] * 2  # of the unsettled, and of the settled
    counts, total = [0, 0], 0.0
    for scores, is_settled in held_out:
        total += float(scores.sum(dtype=np.float64))
        for kind, own in enumerate([scores[~is_settled], scores[is_settled]]):
            highest[kind] = np.sort(np.append(highest[kind], own))[-1 - allowed :]
            counts[kind] += len(own)

    def threshold(scores: F32, count: int) -> float:
        """Let some held-out scores pass or, with none, stand clear of them all."""
        passing = min(allowed, count // 10)
        level = float(np.sort(scores)[-1 - passing]) if count else 0.0
        if not passing:
            level = min(CLEARANCE * level, level + bounds.widest)
        # A few mixes show little of the spread.
        return max(level, bounds.lowest) + 1 / (known + count + 1)

    settled = unsettled = threshold(np.concatenate(highest), sum(counts))
    if known + counts[1] >= _FEWEST_SETTLED_MIXES:
        settled = min(threshold(highest[1], counts[1]), unsettled)
    alerts = int((highest[0] > unsettled).sum() + (highest[1] > settled).sum())
    return Alarm(judge, unsettled, settled, max(total / max(sum(counts), 1), 0.0)), alerts

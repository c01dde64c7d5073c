"""An envelope's leak and capacity, from its held-out scores. See docs/envelopes.md."""

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from anrad.compiler.calibration import CLEARANCE
from anrad.model_format.arrays import F32
from anrad.model_format.envelopes import Envelope
from anrad.runtime_c.envelopes import Buckets
from anrad.runtime_c.native import Frames

HeldOut = Callable[[], Iterable[tuple[Frames, F32, F32]]]  # with their scores and weights

_LEAK_OVER_TYPICAL = 3
_HIGHEST_LEAK = 0.75
_TRUE_INCIDENTS = 0.005  # of runs: real training data holds some, such as a detour
_STEP = 0.95
_BOTTOMLESS = 1e9


def calibrate_envelope(envelope: Envelope, held_out: HeldOut, allowed: int) -> tuple[Envelope, int]:
    """Give the envelope, and how many of the `allowed` held-out alerts it raises."""
    total = known = runs = 0.0
    for frames, scores, _ in held_out():
        total, known = total + float(np.nansum(scores)), known + int((scores >= 0).sum())
        runs += int(np.count_nonzero(frames.flags))
    leak = min(max(envelope.rule.leak, _LEAK_OVER_TYPICAL * total / max(known, 1)), _HIGHEST_LEAK)

    def replay(capacity: float, most: int) -> tuple[int, Buckets]:
        buckets = Buckets([envelope._replace(leak=leak, capacity=capacity)])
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

    buckets = replay(_BOTTOMLESS, 0)[1]
    highest = 1.001 * _BOTTOMLESS * float(buckets.close(range(len(buckets.levels))).max(initial=0))
    floor = envelope.rule.fewest_frames
    if allowed:
        capacity = max(lowest_with(allowed, floor), floor)
    else:
        usual = lowest_with(int(_TRUE_INCIDENTS * runs), max(highest, floor) / CLEARANCE)
        capacity = max(CLEARANCE * usual, highest, floor)
    alerts = replay(capacity, allowed)[0] if allowed else 0
    return envelope._replace(leak=leak, capacity=capacity), alerts

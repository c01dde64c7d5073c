"""Thresholds from held-out scores, set to a false-alarm budget. See docs/method.md."""

import math
import tempfile
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from anrad.model_format.arrays import U16
from anrad.model_format.model import MAX_CAPACITY, SCORE_ONE, Bucket, Decision
from anrad.model_format.training import Calibration
from anrad.runtime_c.decision import Decider
from anrad.runtime_c.native import Frames

# Each bucket's leak, as a share of the way from the typical score to 1. A small leak notices a
# slight rise that lasts; a large one notices a sharp rise at once.
_LEAK_SHARES = (1 / 8, 1 / 3, 2 / 3)
_CLEARANCE = 1.5  # times the highest held-out level
_FEWEST_FRAMES_TO_ALERT = 3
_CALM_FRAMES = 64
_PAPER_BUCKET = Bucket(leak=SCORE_ONE // 2 + 1, capacity=2 * SCORE_ONE)
_SCALE_STEPS = 64
_RECORD = np.dtype([("stream", np.int32), ("score", np.uint16), ("flags", np.uint8)])
_REPLAY_FRAMES = 1 << 20


class HeldOut:
    """Scores of frames that their network had not seen, on disk, to replay under any decision."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._sum = self._frames = 0

    def close(self) -> None:
        self._file.close()

    def add(self, frames: Frames, scores: U16) -> None:
        records = np.empty(len(scores), _RECORD)
        records["stream"], records["score"], records["flags"] = frames.stream, scores, frames.flags
        self._file.write(records.tobytes())
        self._sum += int(scores.sum(dtype=np.int64))
        self._frames += len(scores)

    @property
    def typical(self) -> int:
        return self._sum // self._frames

    def replay(self, decision: Decision, most_alerts: int = 0) -> tuple[int, list[int]]:
        """Count alerts, giving up past `most_alerts`, and find each bucket's highest level."""
        decider, alerts = Decider([decision]), 0
        for frames, scores in self._chunks():
            for _ in decider.alerts(frames, scores, None):
                alerts += 1
                if alerts > most_alerts:
                    return alerts, []
        return alerts, decider.highest_levels[: len(decision.buckets)]

    def _chunks(self) -> Iterator[tuple[Frames, U16]]:
        self._file.seek(0)
        while data := self._file.read(_REPLAY_FRAMES * _RECORD.itemsize):
            records = np.frombuffer(data, _RECORD)
            frames = Frames.for_training(records["stream"], records["flags"], np.zeros(0))
            yield frames, records["score"].copy()


def upper_bound(alerts: int) -> float:
    """The Poisson mean that gives so few alerts one time in twenty (Wilson and Hilferty)."""
    shape = alerts + 1
    return shape * (1 - 1 / (9 * shape) + 1.645 / (3 * math.sqrt(shape))) ** 3


def calibrate(held_out: HeldOut, budget: float, paper: bool) -> tuple[Decision, Calibration]:
    """`budget` is the alerts allowed in as much data as was held out."""
    # Too little data to show the budgeted rate makes this -1: then stand clear of all of it.
    allowed = bisect_left(range(math.ceil(budget)), True, key=lambda n: upper_bound(n) > budget) - 1
    decision = (_paper_decision if paper else _graded_decision)(held_out, allowed)
    alerts, levels = held_out.replay(decision, max(allowed, 0))
    return decision, Calibration(alerts, tuple(levels))


def _graded_decision(held_out: HeldOut, allowed: int) -> Decision:
    typical = held_out.typical
    leaks = [typical + round(share * (SCORE_ONE - typical)) for share in _LEAK_SHARES]
    bottomless = tuple(Bucket(leak, MAX_CAPACITY) for leak in leaks)
    _, highest = held_out.replay(Decision(bottomless, None, typical, _CALM_FRAMES))

    def scaled(step: int) -> Decision:
        buckets = tuple(
            Bucket(
                leak,
                max(
                    math.ceil(_CLEARANCE * level * step / _SCALE_STEPS),
                    (_FEWEST_FRAMES_TO_ALERT - 1) * (SCORE_ONE - leak),
                ),
            )
            for leak, level in zip(leaks, highest, strict=True)
        )
        return Decision(buckets, None, typical, _CALM_FRAMES)

    # A low threshold can merge many alerts into a few endless incidents, so go down from the top.
    step = _SCALE_STEPS
    while allowed > 0 and step > 1 and held_out.replay(scaled(step - 1), allowed)[0] <= allowed:
        step -= 1
    return scaled(step)


def _paper_decision(held_out: HeldOut, allowed: int) -> Decision:
    def gated(gate: int) -> Decision:
        return Decision((_PAPER_BUCKET,), gate, held_out.typical, _CALM_FRAMES)

    def is_quiet(gate: int) -> bool:
        return held_out.replay(gated(gate), max(allowed, 0))[0] <= max(allowed, 0)

    gates = range(held_out.typical, SCORE_ONE)
    return gated(held_out.typical + bisect_left(gates, True, key=is_quiet))

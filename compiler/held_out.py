"""Scores of frames that their network had not seen, kept on disk to replay under any decision."""

from collections.abc import Iterator

import numpy as np

from anrad.compiler.array_file import ArrayFile
from anrad.model_format.arrays import U16
from anrad.model_format.model import FIRST_VALUE, MAX_VALUES, Decision
from anrad.runtime_c.decision import Decider
from anrad.runtime_c.native import Frames
from anrad.runtime_c.windows import START

_RECORD = np.dtype(
    [("stream", np.int32), ("score", np.uint16), ("symbol", np.uint16), ("flags", np.uint8)]
)


class HeldOut:
    def __init__(self) -> None:
        self._file = ArrayFile()
        self._sum = self.frames = self.runs = 0
        self.symbol_counts = np.zeros(FIRST_VALUE + MAX_VALUES, np.int64)  # of the first feature

    def close(self) -> None:
        self._file.close()

    def add(self, frames: Frames, scores: U16, symbols: U16) -> None:
        records = np.empty(len(scores), _RECORD)
        records["stream"], records["score"], records["flags"] = frames.stream, scores, frames.flags
        records["symbol"] = symbols
        self.symbol_counts += np.bincount(symbols, minlength=len(self.symbol_counts))[
            : len(self.symbol_counts)
        ]
        self._file.append(records)
        self._sum += int(scores.sum(dtype=np.int64))
        self.frames += len(scores)
        self.runs += int(np.count_nonzero(frames.flags & START))

    @property
    def typical(self) -> int:
        return self._sum // self.frames

    def replay(self, decision: Decision, most_alerts: int = 0) -> tuple[int, list[int]]:
        """Count alerts, giving up past `most_alerts`, and find each bucket's highest level."""
        decider, alerts = Decider([decision]), 0
        for frames, scores in self._chunks():
            for _ in decider.alerts(frames, scores, None):
                alerts += 1
                if alerts > most_alerts:
                    return alerts, []
        return alerts, decider.highest_levels[: len(decision.buckets)]

    def places_met(self, decision: Decision) -> list[tuple[int, set[int]]]:
        """Replay a guard that never alerts, to see what it meets at each place."""
        decider = Decider([decision])
        for frames, scores in self._chunks():
            next(decider.alerts(frames, scores, None), None)
        return decider.places_met()

    def _chunks(self) -> Iterator[tuple[Frames, U16]]:
        for records in self._file.arrays():
            frames = Frames.for_training(records["stream"], records["flags"], records["symbol"])
            yield frames, records["score"].copy()

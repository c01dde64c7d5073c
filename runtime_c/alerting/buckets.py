"""A detector's leaky buckets, for every open stream, and the evidence that they give."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from anrad.model_format.arrays import F32, F64, Array
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.alerting.alert import Evidence, Explanation, Kind
from anrad.runtime_c.alerting.pace import LASTING_SECONDS, Pace
from anrad.runtime_c.native import grown, pointer, struct_dtype

OVERFLOW = struct_dtype(ffi.typeof("anrad_evidence"))
LASTING: int = lib.ANRAD_LASTING
_ENOUGH = 1024


class Buckets:
    def __init__(
        self,
        thresholds: F64,
        width: int,
        pace: Pace,
        is_survey: bool = False,
        stops_at_each: bool = False,
    ) -> None:
        """`thresholds` are contexts by signals. A survey has one row, which may rise as it goes."""
        self.thresholds = thresholds
        self._found = np.zeros(_ENOUGH + width, OVERFLOW)
        self._buckets = np.zeros((0, width), struct_dtype(ffi.typeof("anrad_bucket")))
        self._fullest = np.zeros(0, np.float32)
        self.struct = ffi.new("anrad_buckets *")
        self.struct.thresholds, self.struct.signals = pointer(thresholds), thresholds.shape[-1]
        self.struct.found = ffi.from_buffer("anrad_evidence[]", self._found)
        self.struct.width, self.struct.enough, self.struct.is_survey = width, _ENOUGH, is_survey
        self.struct.lasting_frames, self.struct.lasting_seconds = (
            pace.lasting_frames,
            LASTING_SECONDS,
        )
        self.struct.frame_seconds, self.struct.merges = pace.frame_seconds, not pace.is_calls
        self.struct.stops_at_each = stops_at_each

    def reserve(self, streams: int) -> None:
        if streams > len(self._fullest):
            self._buckets, self._fullest = (
                grown(self._buckets, streams),
                grown(self._fullest, streams),
            )
            self.struct.buckets = ffi.from_buffer("anrad_bucket[]", self._buckets)
            self.struct.fullest = pointer(self._fullest)

    def fill(self, advance: Callable[[int], int], frames: int) -> Iterator[Array]:
        """Run a detector's C function over its frames, and yield what overflows."""
        self.struct.next = 0
        while self.struct.next < frames:
            if advance(self.struct.next):
                yield self.take()

    def take(self) -> Array:
        count, self.struct.count = self.struct.count, 0
        return self._found[:count].copy()

    def close(self, streams: Sequence[int]) -> F32:
        """Give how full each stream's buckets have been, and empty them."""
        self.reserve(max(streams, default=0) + 1)
        slots = np.asarray(streams, np.intp)
        fullest: F32 = self._fullest[slots]
        self._buckets["level"][slots] = self._fullest[slots] = 0
        return fullest

    def means(self, overflow: Any, leak: float) -> tuple[float, float]:
        """Give the mean fill of the frames, and the most that so many may have."""
        levels = overflow["level"], self.thresholds[overflow["context"], overflow["signal"]]
        score, limit = (float(leak + n * (1 - leak) / (overflow["weight"] or 1)) for n in levels)
        return score, limit


def evidence_of(
    overflow: Any,
    detector: str,
    cause: str,
    severity: str,
    explain: Callable[[], Explanation] = Explanation,
) -> Evidence:
    frame, *span, _, _, frames, later, slot, _, _, _, _, state = overflow.item()
    states = Kind.ANOMALY, state == LASTING, state == lib.ANRAD_ESCALATED, "", later
    fields: list[Any] = [detector, cause, severity, frame, slot, frames, *span, explain, *states]
    return Evidence(*fields)

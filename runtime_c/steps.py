"""Finds the gaps in a table's streams, and turns its counters into rates, before any detector."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from anrad.model_format.model import Series
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.native import Frames, grown, pointer


class Stepper:
    def __init__(self, series: Sequence[Series], features: int) -> None:
        """`series` has an entry for each context."""
        self.is_needed = any(one.interval or one.counters for one in series)
        self._counters = [pointer(np.array(one.counters, np.uint16)) for one in series]
        pairs = zip(series, self._counters, strict=True)
        self._series = ffi.new(
            "anrad_series[]", [(one.interval, len(one.counters), found) for one, found in pairs]
        )
        width = 2 + 3 * max(len(one.counters) for one in series)
        self._stepper = ffi.new("anrad_stepper *", (features, width, self._series))
        self._memories = np.zeros((0, width))

    def step(self, frames: Frames) -> Frames:
        """The values are changed in place."""
        if not self.is_needed:
            return frames
        self._reserve(int(frames.stream.max(initial=0)))
        frames = frames._replace(flags=frames.flags.copy())
        self.bound(frames, frames.as_struct())()
        return frames

    def bound(self, frames: Frames, struct: Any) -> Callable[[], None]:
        outputs = pointer(frames.flags), pointer(frames.values)
        return partial(lib.anrad_take_steps, self._stepper, struct, *outputs)

    def forget(self, streams: Sequence[int]) -> None:
        if self.is_needed:
            self._reserve(max(streams, default=0))
            self._memories[np.asarray(streams, np.intp)] = np.nan

    def _reserve(self, stream: int) -> None:
        if stream >= len(self._memories):
            self._memories = grown(self._memories, stream + 1, np.nan)
            self._stepper.memories = pointer(self._memories)

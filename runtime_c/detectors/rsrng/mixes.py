"""Counts each process's calls, and gives out its mixes as they fall due."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.arrays import I32, U16, Array, Bool
from anrad.model_format.detectors.rsrng import MIX_WIDTH
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.native import Frames, grown, pointer, struct_dtype

WHOLE: int = lib.ANRAD_MIX_WHOLE
SETTLED: int = lib.ANRAD_MIX_SETTLED
LAST: int = lib.ANRAD_MIX_LAST
GLANCE: int = lib.ANRAD_MIX_GLANCE
FEWEST_CALLS: int = lib.ANRAD_MIX_FEWEST_CALLS
RECENT_CALLS: int = 2 * lib.ANRAD_MIX_STEP

_MIXES_AT_ONCE = 512


class Mixes(NamedTuple):
    """Valid until the counter goes on."""

    about: Array  # anrad_mix records
    counts: U16  # mixes by symbols


def are_due(about: Array) -> Bool:
    """Mark the mixes that can give evidence."""
    return np.asarray((about["flags"] & (WHOLE | GLANCE) == 0) & (about["calls"] >= FEWEST_CALLS))


class MixCounter:
    """The threads of one owner are one process, until they end or change their context."""

    def __init__(self, *, glances: bool = False) -> None:
        self._counter = ffi.new("anrad_counter *", {"glances": glances})
        self._threads = np.zeros(0, struct_dtype(ffi.typeof("anrad_thread")))
        self._processes = np.zeros(0, struct_dtype(ffi.typeof("anrad_process")))
        self._mixes = np.zeros(_MIXES_AT_ONCE, struct_dtype(ffi.typeof("anrad_mix")))
        self._counts = np.zeros((_MIXES_AT_ONCE, MIX_WIDTH), np.uint16)
        self._counter.mixes = ffi.from_buffer("anrad_mix[]", self._mixes)
        self._counter.counts, self._counter.mix_room = pointer(self._counts), _MIXES_AT_ONCE

    @property
    def frames(self) -> int:
        return int(self._counter.frames)

    @property
    def open_streams(self) -> list[int]:
        return [*np.flatnonzero(self._threads["process"]).tolist()]

    def count(self, frames: Frames, owner: I32) -> Iterator[Mixes]:
        self._reserve_threads(int(frames.stream.max(initial=0)))
        stop = len(owner)
        arguments = self._counter, frames.as_struct(), pointer(np.ascontiguousarray(owner))
        return self._drained(lambda at: lib.anrad_count(*arguments, at, stop), stop)

    def bound(self, frames: Any, owner: I32) -> Callable[[], bool]:
        """Give `count` on fixed buffers of one frame, for a stream that keeps its process. It says
        whether mixes are due."""
        counter, owners = self._counter, pointer(owner)
        return lambda: lib.anrad_count(counter, frames, owners, 0, 1) and counter.mix_count

    def due(self) -> Mixes:
        given, self._counter.mix_count = self._counter.mix_count, 0
        return Mixes(self._mixes[:given], self._counts[:given])

    def end(self, streams: Sequence[int]) -> Iterator[Mixes]:
        self._reserve_threads(max(streams, default=0))
        arguments = self._counter, ffi.new("int32_t[]", list(streams))
        stop = len(streams)
        return self._drained(lambda at: lib.anrad_end_threads(*arguments, at, stop), stop)

    def _drained(self, advance: Callable[[int], int], stop: int) -> Iterator[Mixes]:
        counter, at = self._counter, 0
        while at < stop:
            if counter.processes_used + 1 >= counter.process_room:
                self._processes = grown(self._processes, len(self._processes) + 16)
                counter.processes = ffi.from_buffer("anrad_process[]", self._processes)
                counter.process_room = len(self._processes)
            at = advance(at)
            if counter.mix_count:
                yield self.due()

    def _reserve_threads(self, stream: int) -> None:
        if stream >= len(self._threads):
            self._threads = grown(self._threads, stream + 1)
            self._counter.threads = ffi.from_buffer("anrad_thread[]", self._threads)

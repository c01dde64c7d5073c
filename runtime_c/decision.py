"""The last stage: scores to alerts, and each stream's totals."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.arrays import F64, I64, U16
from anrad.model_format.model import MAX_BUCKETS, SCORE_ONE, Decision, Guard
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.native import Frames, grown, pointer, pointers, struct_dtype
from anrad.runtime_c.windows import Windows

# A stream's score counts this many typical frames beside its own, so that a very short stream
# does not top the ranking by chance.
_TYPICAL_FRAMES = 16


class Stretch(NamedTuple):
    """The frames that made a bucket overflow, with the worst of them as evidence."""

    frames: int
    first_row: int
    first_time: float
    score: float  # their mean
    threshold: float  # the mean that so many frames may reach
    peak_row: int
    peak_window: U16
    peak_values: F64


class Totals(NamedTuple):
    frames: I64
    scores: F64
    alerts: I64


class Decider:
    """Keeps the buckets of every open stream."""

    def __init__(self, decisions: Sequence[Decision], features: int = 0, window: int = 0) -> None:
        """`features` and `window` give the size of the evidence, if any is to be kept."""
        self._decisions = decisions
        self._borrowed = [_rule(decision) for decision in decisions]  # C points into these
        self._rules = ffi.new("anrad_rule[]", self._borrowed)
        self._decider = ffi.new("anrad_decider *", (features, window, self._rules))
        self._streams = np.zeros(0, struct_dtype(ffi.typeof("anrad_stream")))
        self._peak_windows = np.zeros((0, MAX_BUCKETS, window, features), np.uint16)
        self._peak_values = np.zeros((0, MAX_BUCKETS, features))

    @property
    def highest_levels(self) -> list[int]:
        return list(self._decider.highest_level)

    def alerts(self, frames: Frames, scores: U16, windows: Windows | None) -> Iterator[int]:
        """Yield each frame that raises an alert. Its `stretch` can be read until the next."""
        self._reserve(int(frames.stream.max(initial=0)) + 1)
        evidence = [ffi.NULL] * 2 if windows is None else [pointer(array) for array in windows]
        arguments = self._decider, frames.as_struct(), pointer(scores), *evidence
        index = lib.anrad_decide(*arguments, 0)
        while index < len(scores):
            yield index
            index = lib.anrad_decide(*arguments, index + 1)

    def bound(self, frames: Any, scores: U16, windows: Windows) -> Callable[[], int]:
        """Give the first of `alerts` on fixed buffers, for streams that it has met."""
        return partial(lib.anrad_decide, self._decider, frames, *pointers([scores, *windows]), 0)

    def stretch(self, stream: int) -> Stretch:
        state, which = self._decider.streams[stream], self._decider.overflowed
        found, bucket = state.stretches[which], self._decisions[state.network].buckets[which]
        return Stretch(
            found.frames,
            found.first_row,
            found.first_time,
            (bucket.leak + found.level / found.frames) / SCORE_ONE,
            (bucket.leak + found.capacity / found.frames) / SCORE_ONE,
            found.peak_row,
            self._peak_windows[stream, which].copy(),
            self._peak_values[stream, which].copy(),
        )

    def places_met(self) -> list[tuple[int, set[int]]]:
        """Give, for each place of the first guard, its highest level and the symbols that were out
        of place there."""
        own, guard = self._rules[0].guard, self._decisions[0].guard
        met = list(enumerate(own.met[0 : own.symbol_count]))
        return [
            (own.highest_levels[place], {symbol for symbol, bits in met if bits >> place & 1})
            for place in range(len(guard.places) if guard else 0)
        ]

    def count_alerts(self, streams: Iterable[int]) -> None:
        for stream in streams:
            self._decider.streams[stream].alerts += 1

    def close(self, streams: Sequence[int]) -> Totals:
        """Total up streams that have ended, and free their places."""
        self._reserve(max(streams, default=0) + 1)
        slots = np.asarray(streams, np.intp)
        states = self._streams[slots]
        self._streams[slots] = 0
        frames = states["frames"]
        padding = _TYPICAL_FRAMES * states["typical_sum"] / np.maximum(frames, 1)
        scores = (states["score_sum"] + padding) / (frames + _TYPICAL_FRAMES) / SCORE_ONE
        return Totals(frames, scores, states["alerts"])

    def _reserve(self, streams: int) -> None:
        if streams > len(self._streams):
            self._streams = grown(self._streams, streams)
            self._peak_windows = grown(self._peak_windows, streams)
            self._peak_values = grown(self._peak_values, streams)
            self._decider.streams = ffi.from_buffer("anrad_stream[]", self._streams)
            self._decider.peak_windows = pointer(self._peak_windows)
            self._decider.peak_values = pointer(self._peak_values)


def _rule(decision: Decision) -> dict[str, object]:
    return {
        "bucket_count": len(decision.buckets),
        "gate": -1 if decision.gate is None else decision.gate,
        "typical": decision.typical,
        "calm_frames": decision.calm_frames,
        "leak": [bucket.leak for bucket in decision.buckets],
        "capacity": [bucket.capacity for bucket in decision.buckets],
        "guard": _guard_rule(decision.guard) if decision.guard else {},
    }


def _guard_rule(guard: Guard) -> dict[str, object]:
    symbols = guard.symbols
    first_place, forbidden = np.zeros(symbols, np.uint8), np.zeros(symbols, np.uint32)
    first_place[list(guard.inputs)] = range(1, len(guard.places), guard.reach)
    for index, place in enumerate(guard.places):
        forbidden[list(place.forbidden)] |= 1 << index
    return {
        "symbol_count": symbols,
        "reach": guard.reach,
        "settling_frames": guard.settling_frames,
        "out_of_place": guard.out_of_place,
        "calm_seconds": guard.calm_seconds,
        "first_place": pointer(first_place),
        "forbidden": pointer(forbidden),
        "capacities": ffi.new("int64_t[]", [place.capacity for place in guard.places]),
        "met": ffi.new("uint32_t[]", symbols),
        "highest_levels": ffi.new("int64_t[]", len(guard.places)),
    }

"""The network's buckets. decide.c fills them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from anrad.model_format.arrays import F64, U16, Array
from anrad.model_format.detectors.confabulation import Network
from anrad.model_format.frames import is_calls
from anrad.model_format.model import FIRST_VALUE, SCORE_ONE, Model
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.alerting.buckets import Buckets
from anrad.runtime_c.alerting.pace import pace_of
from anrad.runtime_c.detectors.confabulation.ranks import Ranker
from anrad.runtime_c.detectors.confabulation.windows import Windows
from anrad.runtime_c.native import Frames, grown, pointer, pointers, struct_dtype

SINGLE: int = lib.ANRAD_SINGLE
PAPER_CAPACITY = 4.0  # frames: 2 units, at a leak of half a unit

# Each bucket's leak, as a share of the way from the typical score to 1. A small leak notices a
# slight rise that lasts; a large one notices a sharp rise at once. The last is the guard's.
_LEAK_SHARES = 1 / 8, 1 / 3, 2 / 3, 1 / 2
# A stream's score counts this many typical frames beside its own, so that a very short stream
# does not top the ranking by chance.
_TYPICAL_FRAMES = 16
_NEW_STREAM = np.zeros(1, struct_dtype(ffi.typeof("anrad_stream")))


def leaks_of(typical: int) -> list[int]:
    return [min(typical + round(s * (SCORE_ONE - typical)), SCORE_ONE - 1) for s in _LEAK_SHARES]


def _scale(leak: int) -> float:
    return float(np.nextafter(np.float32(1 / (SCORE_ONE - leak)), np.float32(0)))


def _outside(model: Model, network: Network) -> Any:
    pairs = zip(model.features, network.edges, strict=True)
    firsts = [FIRST_VALUE + max(len(e) - 1, 0) if f.numeric else SCORE_ONE for f, e in pairs]
    return pointer(np.array(firsts, np.uint16))


class Decider:
    def __init__(
        self,
        model: Model,
        networks: Sequence[Network],
        names: Sequence[str],
        thresholds: F64,
        gates: Sequence[int] = (),
        is_survey: bool = False,
        leaves_ranges: bool = False,
    ) -> None:
        """`names` are the first feature's, and may grow. With `gates`, the paper's rule holds."""
        # Scoring stops at each overflow, while the window of its worst frame is still there.
        self.buckets = Buckets(
            thresholds, lib.ANRAD_BUCKETS, pace_of(model), is_survey, not is_survey
        )
        self.leaks = [[SCORE_ONE // 2 + 1] * 4 if gates else leaks_of(n.typical) for n in networks]
        self._ranker = Ranker(model, networks, names, is_plain=bool(gates))
        self._outside = [_outside(model, n) if leaves_ranges else ffi.NULL for n in networks]
        figures = gates or [-1] * len(networks), self.leaks, self._ranker.rules, self._outside
        rules = zip(networks, *figures, strict=True)
        self._rules = ffi.new(
            "anrad_rule[]",
            [
                (network.typical, gate, leaks, list(map(_scale, leaks)), *ranks, outside)
                for network, gate, leaks, ranks, outside in rules
            ],
        )
        features, window = len(model.features), model.window
        known = (
            SCORE_ONE if f.numeric else FIRST_VALUE + len(f.vocabulary) for f in model.features
        )
        self._known = np.fromiter(known, np.uint16)
        self._decider = ffi.new("anrad_decider *", (features, window, self._rules))
        if is_calls(model.features):
            self._decider.roles, self._decider.new_ranks = pointers(self._ranker.tables)
        self._decider.known, self._decider.buckets = pointer(self._known), self.buckets.struct
        self._streams = _NEW_STREAM[:0]
        self._peak_windows = np.zeros((0, lib.ANRAD_BUCKETS, window, features), np.uint16)
        self._peak_values = np.zeros((0, lib.ANRAD_BUCKETS, features))

    def decide(self, frames: Frames, scores: U16, windows: Windows) -> Iterator[Array]:
        """Yield what overflows. Its `peak` can be read until the next."""
        self._reserve(int(frames.stream.max(initial=0)) + 1)
        self._ranker.catch_up()
        return self.buckets.fill(self.bound(frames.as_struct(), scores, windows), len(scores))

    def bound(self, frames: Any, scores: U16, windows: Windows) -> Callable[[int], int]:
        return partial(lib.anrad_decide, self._decider, frames, *pointers([scores, *windows]))

    def peak(self, stream: int, bucket: int) -> tuple[int, U16, F64]:
        """Give the row, the window and the values of the frame that a stretch is blamed on."""
        row: int = self._decider.streams[stream].peaks[bucket].row
        return (
            row,
            self._peak_windows[stream, bucket].copy(),
            self._peak_values[stream, bucket].copy(),
        )

    def close(self, streams: Sequence[int]) -> F64:
        """Give the mean scores of streams that have ended, and free their places."""
        self._reserve(max(streams, default=0) + 1)
        self.buckets.close(streams)
        slots = np.asarray(streams, np.intp)
        ended = self._streams.take(slots)
        sums, typical, frames = ended["score_sum"], ended["typical_sum"], ended["frames"]
        self._streams.put(slots, _NEW_STREAM)
        padding = _TYPICAL_FRAMES * typical / np.maximum(frames, 1)
        return np.asarray((sums + padding) / (frames + _TYPICAL_FRAMES) / SCORE_ONE)

    def _reserve(self, streams: int) -> None:
        if streams > len(self._streams):
            self.buckets.reserve(streams)
            self._streams = grown(self._streams, streams)
            self._peak_windows = grown(self._peak_windows, streams)
            self._peak_values = grown(self._peak_values, streams)
            self._decider.streams = ffi.from_buffer("anrad_stream[]", self._streams)
            self._decider.peak_windows = pointer(self._peak_windows)
            self._decider.peak_values = pointer(self._peak_values)

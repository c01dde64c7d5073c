"""Values to symbols, each frame with its stream's history."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.arrays import F64, U16, U32, U64
from anrad.model_format.detectors.confabulation import Cell, radix
from anrad.model_format.model import ABSENT, EMPTY, Feature
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.native import Frames, grown, pointer, pointers

KEY_UNSEEN: int = lib.ANRAD_KEY_UNSEEN  # this key and the one above it name no symbol


def cell_structs(cells: Sequence[Cell], counts: Sequence[int]) -> Any:
    return ffi.new(
        "anrad_cell[]",
        [
            (cell_offset(cell, counts), counts[cell.feature], cell.coarseness, radix(cell, counts))
            for cell in cells
        ],
    )


def cell_offset(cell: Cell, counts: Sequence[int]) -> int:
    """Where a cell stands on the tape, from its frame's position."""
    return cell.feature - cell.lag * len(counts)


class Windows(NamedTuple):
    """Rows of symbols on a tape. Each frame's row has its history just before it, and the
    positions rise."""

    tape: U16
    positions: U32

    def keys(self, parts: Sequence[Cell], counts: Sequence[int]) -> U64:
        """Give each frame's combination of `parts` as a lexicon's key."""
        keys = np.empty(len(self.positions), np.uint64)
        tape, positions = pointer(self.tape), pointer(self.positions)
        cells = cell_structs(parts, counts)
        lib.anrad_keys(cells, len(parts), tape, positions, len(keys), pointer(keys))
        return keys

    def copied(self, features: int, window: int) -> U16:
        """Copy out each frame's window: frames by lags, oldest first, by features."""
        span = np.arange((1 - window) * features, features)
        windows: U16 = self.tape[self.positions[:, None] + span]
        return windows.reshape(-1, window, features)

    @classmethod
    def of(cls, windows: U16) -> "Windows":
        """Undo `copied`."""
        count, window, features = windows.shape
        margin = np.zeros(lib.ANRAD_TAPE_MARGIN, np.uint16)
        ends = len(margin) + np.arange(1, count + 1) * window * features
        return cls(np.append(margin, windows), (ends - features).astype(np.uint32))


class Windower:
    """Keeps the recent symbols of every open stream."""

    def __init__(
        self, features: Sequence[Feature], window: int, edges: Sequence[Sequence[F64]]
    ) -> None:
        """`edges` holds each network's bin edges, for each feature."""
        self._edges = edges
        self._bins = ffi.new(
            "anrad_bins[]",
            [
                (
                    pointer(bins) if feature.numeric else ffi.NULL,
                    len(bins),
                    ABSENT if feature.is_optional else EMPTY,
                )
                for network in edges
                for feature, bins in zip(features, network, strict=True)
            ],
        )
        self._windower = ffi.new("anrad_windower *", (len(features), window, self._bins))
        self._window_symbols = window * len(features)
        self._history = np.zeros((0, (window - 1) * len(features)), np.uint16)
        self._last_context = np.zeros(0, np.int32)

    def lay(self, frames: Frames) -> Windows:
        streams = int(frames.stream.max(initial=0)) + 1
        if streams > len(self._last_context):
            self._history = grown(self._history, streams)
            self._last_context = grown(self._last_context, streams, fill=-1)
            self._windower.history = pointer(self._history)
            self._windower.last_context = pointer(self._last_context)
        count = len(frames.stream)
        tape = np.empty(lib.ANRAD_TAPE_MARGIN + count * self._window_symbols, np.uint16)
        positions = np.empty(count, np.uint32)
        lib.anrad_lay_windows(self._windower, frames.as_struct(), pointer(tape), pointer(positions))
        return Windows(tape, positions)

    def bound(self, frames: Any, windows: Windows) -> Callable[[], None]:
        """Give `lay` on fixed buffers, for streams that it has met."""
        return partial(lib.anrad_lay_windows, self._windower, frames, *pointers(windows))

    def forget(self, streams: Sequence[int]) -> None:
        self._last_context[[slot for slot in streams if slot < len(self._last_context)]] = -1

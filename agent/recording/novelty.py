"""Counts how often each pattern of calls has been seen, in a table of fixed size."""

import zlib
from typing import NamedTuple

import numpy as np

from anrad.agent.recording.rare_effects import RareEffects
from anrad.feeds.job import CALL_FEATURES
from anrad.model_format.arrays import I32, Bool
from anrad.model_format.detectors.confabulation import Cell
from anrad.model_format.frames import Batch, next_frame_of
from anrad.model_format.model import FIRST_VALUE
from anrad.runtime_c.detectors.confabulation.windows import Windower, Windows
from anrad.runtime_c.encoder import MAX_NAMES, Encoder
from anrad.runtime_c.native import GAP, Frames

WINDOW = 6  # as the compiler's
_PARTS = [Cell(0, lag) for lag in range(4)]  # its longest lexicon
_COUNTS = [FIRST_VALUE + MAX_NAMES + 1]
_TABLE_BITS = 20
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash
_RARE_BELOW = 32  # sightings; enough for each block of the compiler's calibration to get some


class Judged(NamedTuple):
    is_rare: Bool
    windows: Windows


class Novelty:
    """A pattern is a program and four calls in a row. Two may share a place in the table."""

    def __init__(self) -> None:
        self.encoder = Encoder(CALL_FEATURES)
        self._windower = Windower(CALL_FEATURES, WINDOW, [[np.zeros(0)]])
        self._sightings = np.zeros(1 << _TABLE_BITS, np.uint8)
        self._effects = RareEffects()
        self.patterns = 0

    def judge(self, batch: Batch) -> Judged:
        values = self.encoder.encode(batch.columns, len(batch.stream))
        flags = batch.gap.view(np.uint8)
        frames = Frames.bare(batch.stream, flags, values)
        for sighting in batch.sightings:  # a window does not reach back across an exec
            if sighting.is_exec:
                first = next_frame_of(batch, sighting.stream, sighting.frame)
                if first is not None:
                    frames.flags[first] = GAP
        windows = self._windower.lay(frames)
        self._windower.forget(batch.ended)
        places = self._places(windows, batch)
        is_rare = self._sightings.take(places) < _RARE_BELOW
        rare, counts = np.unique(places[is_rare], return_counts=True)
        self.patterns += int(np.count_nonzero(self._sightings[rare] == 0))
        self._sightings[rare] = np.minimum(self._sightings[rare] + counts, _RARE_BELOW)
        known = self._effects.count
        is_rare[self._effects.frames(batch)] = True
        self.patterns += self._effects.count - known
        return Judged(is_rare, windows)

    def make_rare_again(self) -> None:
        np.minimum(self._sightings, 1, out=self._sightings)
        self._effects.make_rare_again()

    def _places(self, windows: Windows, batch: Batch) -> I32:
        names = [zlib.crc32(name.encode()) for name in batch.context.names]
        keys = windows.keys(_PARTS, _COUNTS) * _GOLDEN_RATIO
        keys ^= np.array(names, np.uint64).take(batch.context.codes)
        keys *= _GOLDEN_RATIO
        return (keys >> np.uint64(64 - _TABLE_BITS)).astype(np.int32)

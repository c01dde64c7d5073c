"""The highest levels that each signal reached on blocks that its detector had not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import Array, firsts
from anrad.runtime_c.alerting.buckets import OVERFLOW

CLEARANCE = 1.5
_PEAKS_AN_ALERT, _FEWEST_PEAKS, _MOST_PEAKS = 8, 32, 20_000


class Signal(NamedTuple):
    """One of a detector's measures, which gets a threshold of its own."""

    name: str
    floor: float  # the least threshold, where no alert can be spent
    clearance: float = CLEARANCE  # times the highest held-out level, where no alert can be spent
    is_switch: bool = False  # its level is always the same, so to stand clear of it is to be blind
    has_new_scale: bool = False  # so that its earlier threshold says nothing
    is_firm: bool = False  # it spends none of the budget and, as a switch, never goes off
    stands_alone: bool = False  # as in Evidence


class Survey:
    """One detector's peaks in one context, as overflow records whose `context` is the block."""

    def __init__(
        self, detector: str, context: int | None, signals: Sequence[Signal], most: int
    ) -> None:
        self.detector, self.context, self.signals, self._most = detector, context, signals, most
        self.is_counted = True
        # Peaks below these can move no threshold. They rise as higher ones are found.
        self.bars = np.array([signal.floor / signal.clearance for signal in signals])
        self._pieces: list[Array] = [np.zeros(0, OVERFLOW)]

    def add(self, peaks: Array) -> None:
        self._pieces.append(peaks[peaks["level"] > self.bars[peaks["signal"]]])
        if sum(map(len, self._pieces[1:])) > len(self._pieces[0]):
            self.prune()

    def prune(self) -> None:
        self._pieces = [np.concatenate(self.peaks())]

    def blank(self) -> "Survey":
        """Give one for a shard to fill."""
        return Survey(self.detector, self.context, self.signals, self._most)

    def absorb(self, other: "Survey") -> None:
        np.maximum(self.bars, other.bars, out=self.bars)
        self._pieces = [kept[kept["level"] > self.bars[kept["signal"]]] for kept in self._pieces]
        self.add(np.concatenate(other._pieces))

    def peaks(self) -> list[Array]:
        """Give each signal's, highest first. A stretch counts once, at its highest."""
        peaks = np.concatenate(self._pieces)
        peaks = peaks[
            np.lexsort((-peaks["level"], peaks["first_row"], peaks["bucket"], peaks["signal"]))
        ]
        peaks = peaks[
            firsts(peaks["first_row"]) | firsts(peaks["bucket"]) | firsts(peaks["signal"])
        ]
        peaks = peaks[np.lexsort((-peaks["level"], peaks["signal"]))]
        found = np.split(peaks, peaks["signal"].searchsorted(np.arange(1, len(self.signals))))
        for index, highest in enumerate(found):
            if len(highest) > self._most and not self.signals[index].is_switch:
                self.bars[index] = highest["level"][self._most]
                found[index] = highest[highest["level"] > self.bars[index]]
        return found


class HeldOut:
    def __init__(self, allowed: int, counts_general: bool) -> None:
        """If every frame has its own context, the general one only sees them all again."""
        self.allowed, self._counts_general = allowed, counts_general
        self.most_peaks = min(_FEWEST_PEAKS + _PEAKS_AN_ALERT * allowed, _MOST_PEAKS)
        self.surveys: list[Survey] = []

    def blank(self) -> "HeldOut":
        return HeldOut(self.allowed, self._counts_general)

    def survey(self, detector: str, context: int | None, signals: Sequence[Signal]) -> Survey:
        """With no `context`, the thresholds serve all."""
        self.surveys.append(survey := Survey(detector, context, signals, self.most_peaks))
        survey.is_counted = context != 0 or self._counts_general
        return survey

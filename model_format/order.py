"""Puts rows that have a clock into its order."""

import numpy as np

from anrad.model_format.arrays import F64, I32, I64

# Clocks jitter and are set back, and files are joined, so a few steps may go against the rest.
_STRAY_SHARE = 0.25


def time_order(stream: I32, time: F64) -> I64 | None:
    """Give the indexes of the rows, oldest first; None if each stream is that way already."""
    if not (time[1:] < time[:-1]).any():
        return None
    by_stream = stream.argsort(kind="stable")
    steps = np.diff(time[by_stream])[np.diff(stream[by_stream]) == 0]
    back, forth = np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)
    if back <= _STRAY_SHARE * (back + forth):
        return None
    if forth <= _STRAY_SHARE * (back + forth):  # a sort would mix the hour that comes twice
        return np.arange(len(time))[::-1]
    return time.argsort(kind="stable")

"""Finds how far apart a table's rows come, and which of its numbers are counters."""

from collections.abc import Iterable, Sequence

import numpy as np

from anrad.model_format.model import Feature, Series
from anrad.runtime_c.native import START, Frames

_USUAL_SHARE = 0.95  # of the steps between rows are within the interval
_MOST_STEPS = 100_000
_FEWEST_RISES = 5
_RISES_A_RESTART, _EARLY_RESTARTS, _RISES_AN_EARLY_RESTART = 200, 2, 50


def survey_series(chunks: Iterable[Frames], features: Sequence[Feature], has_clock: bool) -> Series:
    numeric = np.flatnonzero([feature.numeric for feature in features])
    (rises, restarts, falls), seconds = np.zeros((3, len(numeric)), int), np.zeros(0)
    for frames in chunks:
        order = frames.stream.argsort(kind="stable")
        goes_on = (np.diff(frames.stream[order]) == 0) & (frames.flags[order][1:] & START == 0)
        if len(seconds) < _MOST_STEPS:
            steps = np.diff(frames.time[order])[goes_on]
            seconds = np.append(seconds, steps[(steps > 0) & (steps < 1e12)])
        for gauge in np.flatnonzero(falls == 0).tolist():
            values = frames.values[order, numeric[gauge]]
            is_filled = ~np.isnan(values)
            same = np.diff(np.append(False, ~goes_on).cumsum()[is_filled]) == 0
            before, after = values[is_filled][:-1][same], values[is_filled][1:][same]
            is_restart = (after >= 0) & (after < before / 2)
            rises[gauge] += np.count_nonzero(after > before)
            restarts[gauge] += np.count_nonzero(is_restart)
            falls[gauge] += np.count_nonzero((after < before) & ~is_restart)
    # A tank that is emptied every hour is no counter: its level matters.
    early = np.minimum(rises // _RISES_AN_EARLY_RESTART, _EARLY_RESTARTS)
    is_counter = (falls == 0) & (rises >= _FEWEST_RISES)
    is_counter &= restarts <= early + rises // _RISES_A_RESTART
    interval = float(np.quantile(seconds, _USUAL_SHARE)) if has_clock and len(seconds) else 0.0
    return Series(interval, tuple(numeric[is_counter].tolist()))

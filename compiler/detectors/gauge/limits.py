"""Sets each column's control limits, clear of all that training showed."""

from collections.abc import Sequence

import numpy as np

from anrad.compiler.detectors.gauge.readings import chunks_of, quantiles
from anrad.compiler.episode import Episode
from anrad.compiler.store.folds import BLOCKS, members
from anrad.compiler.store.frames import ContextFrames
from anrad.model_format.arrays import F32, Array
from anrad.model_format.detectors.gauge import (
    CHARTS,
    HOUR,
    NOISY,
    QUIET,
    SHIFT,
    STUCK,
    UNLIMITED,
    Gauges,
)
from anrad.runtime_c.detectors.gauge.gauger import DEVIATIONS, LEVEL

_USUAL = 0.95  # a limit passes the peak by the peak's lead on this quantile
_RESTS = 5  # times the longest in training
_LEAST_SPREADS = 8  # of a shift
_LEAST = {NOISY: 2, QUIET: 4, STUCK: 15}
_LONGEST_REST = 0.1  # of training. What stood still for longer is a setting, and may again.
_LEAST_LEVEL, _CAP = 5.0, 4  # so that one wild cell cannot lift a frame's score for long
_ACCEPTED_JUMP = 1.25


def with_limits(
    stored: ContextFrames,
    folds: Sequence[Gauges],
    features: int,
    has_empties: Array,
    old: Gauges | None,
    episode: Episode,
    frames: int,
) -> list[Gauges]:
    """Limit the gauges that have not seen each block by the other blocks, and the last by all."""
    peaks, sample = _peaks(stored, folds[:BLOCKS], features)
    usual = quantiles(sample.reshape(len(sample), -1), [_USUAL]).reshape(sample.shape[1:])
    least = np.zeros_like(usual)
    spreads = np.sqrt(np.square(sample[:, SHIFT]).mean(axis=0, dtype=float))
    least[SHIFT] = 0 if old else _LEAST_SPREADS * np.maximum(spreads, _least_spread(folds[-1]))
    least[HOUR] = (
        np.minimum(folds[-1].charts.usual_widths, UNLIMITED) + folds[-1].charts.usual_steps
    )
    least[list(_LEAST)] = np.array([*_LEAST.values()])[:, None]

    def limited(without: int) -> Gauges:
        gauges = folds[without]
        highest = peaks[(np.arange(BLOCKS) != without) | episode.is_accepted].max(axis=0)
        charted = highest[: len(CHARTS)]
        # The further a peak lies from what is usual, the further the next one will.
        limits = charted + np.maximum(charted - usual, 0)
        limits[NOISY], limits[QUIET] = charted[NOISY] ** 2, charted[QUIET] ** 3
        limits[STUCK] = _RESTS * charted[STUCK]
        limits[STUCK, charted[STUCK] > max(_LONGEST_REST * frames, _LEAST[STUCK])] = UNLIMITED
        limits = np.maximum(limits, least).clip(1e-6, UNLIMITED).astype(np.float32).ravel()
        caps = _CAP * np.maximum(highest[LEVEL], _LEAST_LEVEL) / gauges.level_factors
        caps, jumps = episode.threshold(old.caps if old else None, caps), gauges.jumps
        if episode.is_accepted:  # these columns may jump so far; the others need not go unheard
            gates = np.maximum(jumps.gates, _ACCEPTED_JUMP * highest[DEVIATIONS].ravel())
            jumps = jumps._replace(gates=gates)
        return gauges._replace(
            caps=caps,
            empties=np.where(has_empties, 0, caps),
            charts=gauges.charts._replace(
                limits=episode.threshold(old.charts.limits if old else None, limits)
            ),
            jumps=jumps,
        )

    return list(map(limited, range(BLOCKS + 1)))


def _least_spread(gauges: Gauges) -> F32:
    """Give the spread that the running mean of unrelated residuals would have."""
    rate = gauges.charts.shift_rate
    return np.asarray(gauges.charts.spreads * (rate / (2 - rate)) ** 0.5)


def _peaks(stored: ContextFrames, folds: Sequence[Gauges], features: int) -> tuple[F32, F32]:
    """Give each block's largest readings, and a sample of those of the charts."""
    peaks, pieces = None, []
    for frames, readings, sampled in chunks_of(stored, folds, features):
        np.abs(readings, out=readings)
        peaks = np.zeros((BLOCKS, *readings.shape[1:]), np.float32) if peaks is None else peaks
        for block, among in members(frames.context):
            peaks[block] = np.maximum(peaks[block], readings[among].max(axis=0))
        pieces.append(readings[sampled, : len(CHARTS)])
    assert peaks is not None
    return peaks, np.concatenate(pieces)

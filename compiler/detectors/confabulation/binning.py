"""Bins for a numeric feature (Chen et al., section IV-A). Values outside them are unseen."""

import numpy as np

from anrad.compiler.detectors.confabulation.information import entropy_of_counts
from anrad.compiler.settings import Settings
from anrad.compiler.store.numbers import usable
from anrad.model_format.arrays import F64, firsts

# A log scale has to spread the sample over half as many bins again to be chosen.
_LOG_SCALE_GAIN = float(np.log(1.5))


def fit_edges(sample: F64, low: float, high: float, settings: Settings) -> F64:
    """Cover `low` to `high`, the range of all the training data, both included."""
    if np.isnan(low):
        return np.zeros(0)
    edges = np.linspace(low, high, settings.bins + 1)
    if settings.fit_bins and low < high:
        sample = np.sort(sample[~np.isnan(usable(sample))])
        distinct = np.concatenate([[low], sample, [high]])
        distinct = distinct[firsts(distinct)]
        if len(distinct) <= settings.bins and 10 * len(distinct) < len(sample):
            edges = np.concatenate([[low], distinct[:-1] / 2 + distinct[1:] / 2, [high]])
        elif len(sample):
            centres = low, float(sample[(len(sample) - 1) // 2] + sample[len(sample) // 2]) / 2
            choices = [_log_edges(distinct, centre, settings.bins) for centre in centres]
            spreads = [_spread(sample, choice) for choice in choices]
            if max(spreads) > _spread(sample, edges) + _LOG_SCALE_GAIN:
                edges = choices[spreads.index(max(spreads))]
    inner = edges[1:-1].clip(low, high)
    return np.unique(np.concatenate([[low], inner, [np.nextafter(high, np.inf)]]))


def _log_edges(distinct: F64, centre: float, bins: int) -> F64:
    """Space edges evenly in asinh around a centre: linear near it, logarithmic far from it."""
    distances = np.abs(distinct - centre)
    unit = max(float(np.quantile(distances[distances > 0], 0.05)), float(distances.max()) * 1e-9)
    low, high = np.arcsinh((distinct[[0, -1]] - centre) / unit)
    return np.asarray(centre + unit * np.sinh(np.linspace(low, high, bins + 1)))


def _spread(rising: F64, edges: F64) -> float:
    below = rising.searchsorted(edges[1:-1])
    return entropy_of_counts(np.diff(below, prepend=0, append=len(rising)), len(rising))


def widened(old: F64, new: F64, by_one_bin: bool) -> F64:
    """Stretch the outer bins over the range of `new`. The inner edges stay, since they have been
    learned from."""
    if not len(new) or (by_one_bin and len(old) < 3):
        return old
    if not len(old):
        return new
    low, high = min(old[0], new[0]), max(old[-1], new[-1])
    if by_one_bin:  # one wild value that raised no alert must not make all up to it normal
        reach = np.median(np.diff(old))
        low, high = max(low, old[0] - reach), min(high, old[-1] + reach)
    return np.concatenate([[low], old[1:-1], [high]])

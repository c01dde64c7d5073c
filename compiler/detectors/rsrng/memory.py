"""Merges an episode's sample of mixes into the sample that a model keeps."""

import numpy as np

from anrad.compiler.detectors.rsrng.gas import spread_out
from anrad.compiler.detectors.rsrng.novelty import View
from anrad.compiler.detectors.rsrng.sample import MixSample
from anrad.compiler.episode import FORGOTTEN_AGE, Episode
from anrad.model_format.arrays import Array
from anrad.runtime_c.detectors.rsrng.judges import directions

_SEEN_AGAIN = 0.95  # a cosine
_LEAST_WEIGHT = 0.01


def aged(old: MixSample, new: MixSample, view: View, episode: Episode) -> MixSample:
    """An old mix is seen again if a new one is close to it."""
    if not (len(old.counts) and len(new.counts)):
        return old
    before, now = np.split(_points(old.plus(new), view), [len(old.counts)])
    is_seen = (before @ now.T).max(axis=1) >= _SEEN_AGAIN
    old = old._replace(
        weights=np.maximum(old.weights * (1 - episode.share / 2), _LEAST_WEIGHT),
        episodes=episode.attested(old.episodes, is_seen),
        idle=np.where(is_seen, 0, old.idle + episode.age).astype(np.float32),
    )
    return old.take(old.idle <= FORGOTTEN_AGE)


def bounded(sample: MixSample, view: View, size: int) -> MixSample:
    """Keep the mixes that lie furthest apart. Each of the others joins the nearest."""
    if len(sample.counts) <= size:
        return sample
    points = _points(sample, view)
    chosen = np.sort(spread_out(points, size, np.random.default_rng(0)))
    nearest = (points @ points[chosen].T).argmax(axis=1)
    nearest[chosen] = np.arange(len(chosen))
    kept = sample.take(chosen)
    np.maximum.at(kept.episodes, nearest, sample.episodes)
    np.minimum.at(kept.idle, nearest, sample.idle)
    return kept._replace(weights=np.bincount(nearest, sample.weights).astype(np.float64))


def _points(sample: MixSample, view: View) -> Array:
    return directions(sample.counts, view.roots, view.ignored)[:, sample.counts.any(axis=0)]

"""Robust supervised relevance neural gas (Jia and Chen; Hammer, Strickert and Villmann, 2005).

Each sample pulls the prototypes of its class, the nearest hardest, and pushes the nearest rival
away. Dimensions that tell the classes apart gain relevance. With one class it is plain neural gas.
A step costs samples x prototypes x dimensions. It finds a local optimum, so the seeds matter.
"""

from typing import NamedTuple

import numpy as np

from anrad.compiler.settings import Schedule
from anrad.model_format.arrays import I64, Array, Bool

_LAST_REACH = 0.01
_LEAST_SQUARED = 1e-6  # of a plain distance; without a floor, duplicates would freeze learning


class Gas(NamedTuple):
    prototypes: Array
    classes: Bool
    relevance: Array  # adds up to 1

    @classmethod
    def seeded(cls, samples: Array, classes: Bool, size: int, seed: int = 0) -> "Gas":
        """Start with up to `size` samples of each class."""
        random = np.random.default_rng(seed)
        members = [np.flatnonzero(classes == label) for label in (False, True)]
        chosen = np.concatenate(
            [member[spread_out(samples[member], size, random)] for member in members if len(member)]
        )
        width = samples.shape[1]
        return cls(samples[chosen], classes[chosen], np.full(width, 1 / width, samples.dtype))

    def squared_distances(self, samples: Array) -> Array:
        weighted = self.prototypes * self.relevance
        sizes = (samples**2 @ self.relevance)[:, None] + (weighted * self.prototypes).sum(axis=1)
        return np.asarray(
            np.maximum(sizes - 2 * samples @ weighted.T, _LEAST_SQUARED / len(self.relevance))
        )


def spread_out(samples: Array, size: int, random: np.random.Generator) -> I64:
    """Pick samples that lie apart (k-means++). Any first few of them do too."""
    sizes = (samples**2).sum(axis=1)
    chosen = [int(random.integers(len(samples)))]
    nearest = np.full(len(samples), np.inf)
    while len(chosen) < size:
        latest = sizes + sizes[chosen[-1]] - 2 * (samples @ samples[chosen[-1]])
        nearest = np.minimum(nearest, np.where(latest > 10 * _LEAST_SQUARED, latest, 0))
        totals = nearest.cumsum()
        if not totals[-1]:
            break
        chosen.append(int(totals.searchsorted(random.random() * totals[-1], "right")))
    return np.array(chosen)


def train_gas(gas: Gas, samples: Array, classes: Bool, schedule: Schedule, seed: int = 0) -> Gas:
    random = np.random.default_rng(seed)
    for epoch in range(schedule.epochs):
        done = epoch / schedule.epochs
        now = schedule._replace(
            pull=schedule.pull * (1 - done),
            push=schedule.push * (1 - done),
            relevance_rate=schedule.relevance_rate * (1 - done),
            reach=schedule.reach ** (1 - done) * _LAST_REACH**done,
        )
        radii = harmonic_radii(gas, samples)
        order = random.permutation(len(samples))
        for start in range(0, len(order), schedule.batch):
            picked = order[start : start + schedule.batch]
            gas, radii = step(gas, radii, samples[picked], classes[picked], now)
    return gas


def harmonic_radii(gas: Gas, samples: Array) -> Array:
    return np.asarray(1 / (gas.squared_distances(samples) ** -0.5).mean(axis=0))


def step(gas: Gas, radii: Array, samples: Array, classes: Bool, now: Schedule) -> tuple[Gas, Array]:
    """Go down the cost's gradient once."""
    prototypes, _, relevance = gas
    squared = gas.squared_distances(samples)
    slopes = _cost_slopes(gas, squared, classes, now.reach)
    forces = slopes * np.where(slopes > 0, now.pull, now.push).astype(slopes.dtype)
    if now.robust:
        shrinkage, radii = _resist_outliers(np.sqrt(squared), radii, slopes)
        forces *= shrinkage
    moves = 2 * relevance * (forces.T @ samples - forces.sum(axis=0)[:, None] * prototypes)
    # Slopes are steep where both classes are near. No step may pass the samples that caused it.
    moves /= np.maximum(1, 2 * relevance.max() * np.abs(forces).sum(axis=0))[:, None]
    if now.relevance_rate and gas.classes.any():
        gradient = (
            slopes.sum(axis=1) @ samples**2
            - 2 * (slopes.T @ samples * prototypes).sum(axis=0)
            + slopes.sum(axis=0) @ prototypes**2
        )
        clipped = np.maximum(relevance - now.relevance_rate * gradient, 0)
        relevance = clipped / clipped.sum() if clipped.any() else relevance
    return Gas(prototypes + moves, gas.classes, relevance), radii


def _cost_slopes(gas: Gas, squared: Array, classes: Bool, reach: float) -> Array:
    """Differentiate the cost by each squared distance."""
    is_same_class = classes[:, None] == gas.classes
    rows = np.arange(len(squared))
    by_rank = np.exp(-np.arange(len(gas.classes)) / reach)
    closeness = np.empty_like(squared)
    # Tiny numbers would be denormal in single precision, and slow every product down.
    closeness[rows[:, None], np.where(is_same_class, squared, np.inf).argsort(axis=1)] = (
        by_rank.round(12)
    )
    closeness *= is_same_class
    closeness /= closeness.sum(axis=1, keepdims=True)
    if is_same_class.all():
        return closeness * (len(gas.relevance) / 2)  # of half the plain squared distance
    rivals = np.where(is_same_class, np.inf, squared).argmin(axis=1)
    rival = squared[rows, rivals, None]
    sigmoid = 1 / (1 + np.exp((rival - squared) / (squared + rival)))
    shared = closeness * sigmoid * (1 - sigmoid) * 2 / (squared + rival) ** 2
    slopes: Array = shared * rival
    slopes[rows, rivals] = -(shared * squared).sum(axis=1)
    return slopes


def _resist_outliers(distances: Array, radii: Array, slopes: Array) -> tuple[Array, Array]:
    """A sample beyond a prototype's radius acts as if it stood on it (Qin and Suganthan, 2004).

    Each radius then follows the sample that moved its prototype most.
    """
    met = distances[np.abs(slopes).argmax(axis=0), np.arange(len(radii))]
    followed = np.where(met >= radii, 2 / (1 / radii + 1 / met), (radii + met) / 2)
    limits = np.where(met >= radii, followed, radii)
    return np.minimum(1, limits / distances), np.where(slopes.any(axis=0), followed, radii)

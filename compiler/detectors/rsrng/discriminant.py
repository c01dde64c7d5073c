"""Fisher's discriminant on the distances to a trained gas's prototypes."""

from typing import NamedTuple

import numpy as np

from anrad.compiler.detectors.rsrng.gas import Gas
from anrad.model_format.arrays import F64, Array, Bool
from anrad.runtime_c.detectors.rsrng.judges import SOFTENING

_IRRELEVANT = 0.05  # of the mean relevance


class Discriminant(NamedTuple):
    """Gives 0 at the mean of the normal class, and 1 at that of the abnormal one."""

    weights: F64
    bias: float

    def of(self, points: Array) -> F64:
        return np.asarray(points @ self.weights + self.bias)


def fisher(points: Array, is_abnormal: Bool, shrinkage: float) -> Discriminant:
    """The paper's equation 6 is this less 1/2, once its bias has the sum of the means."""
    normal, abnormal = (points[is_abnormal == label].mean(0, np.float64) for label in (False, True))
    spread = points - np.where(is_abnormal[:, None], abnormal, normal)
    scatter = spread.T @ spread / len(points)
    # Neighbouring prototypes give nearly the same distances, so the scatter is near singular.
    scatter += np.eye(len(scatter)) * (shrinkage * np.trace(scatter) / len(scatter) + 1e-6)
    weights = np.linalg.solve(scatter, abnormal - normal)
    # Classes that are the same give weights near 0, not a quotient of two roundings.
    weights /= max(weights @ (abnormal - normal), 1e-3)
    return Discriminant(weights, float(-weights @ normal))


def pruned(gas: Gas) -> Gas:
    relevance = gas.relevance * (gas.relevance >= _IRRELEVANT * gas.relevance.mean())
    return gas._replace(relevance=relevance / relevance.sum())


def dissimilarities(gas: Gas, samples: Array) -> Array:
    """The paper's equation 5, with relevance scaled to a mean of 1."""
    return np.asarray(np.sqrt(gas.squared_distances(samples) * len(gas.relevance) + SOFTENING))

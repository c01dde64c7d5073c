"""k-NN node reduction (Chen et al., algorithm 2, after Mitra et al.).

The candidate with the tightest neighbourhood stands for its k neighbours. k then shrinks until
the next cluster is no wider than the first. The caller restores any feature that it drops.
"""

import numpy as np

from anrad.model_format.arrays import F64


def reduce_nodes(distances: F64, neighbours: int) -> list[int]:
    """Return the candidates to keep, in order. A distance of 1 means unrelated."""
    distances = distances + np.diag(np.full(len(distances), np.inf))
    kept = np.ones(len(distances), bool)
    may_lead = np.ones(len(distances), bool)
    k, widest = min(neighbours, len(distances) - 1), None
    while k >= 1:
        radii = np.where(may_lead, np.partition(distances, k - 1, axis=1)[:, k - 1], np.inf)
        centre = int(radii.argmin())
        if radii[centre] >= 1 or (widest is not None and radii[centre] > widest):
            k -= 1
            continue
        widest = radii[centre] if widest is None else widest
        dropped = np.argsort(distances[centre], kind="stable")[:k]
        kept[dropped] = may_lead[dropped] = may_lead[centre] = False
        distances[:, dropped] = distances[:, centre] = np.inf
    return np.flatnonzero(kept).tolist()

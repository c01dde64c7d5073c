"""Shortlists the cells that may be like each feature, so that not every pair need be measured.

Each feature's symbols are lumped into a few groups. One product of matrices then gives Pearson's
chi-squared for every pair.
"""

from collections.abc import Sequence

import numpy as np

from anrad.compiler.detectors.confabulation.information import Variable
from anrad.model_format.arrays import F32, I64

SHORTLIST = 48
_GROUPS = 4
_FEATURES_AT_ONCE = 128


def shortlists(features: Sequence[Variable], cells: Sequence[Variable]) -> I64:
    """Give, for each of `features`, the indexes of the `cells` most like it."""
    theirs, found = _by_group(cells), []
    for start in range(0, len(features), _FEATURES_AT_ONCE):
        block = _by_group(features[start : start + _FEATURES_AT_ONCE])
        products = (block @ theirs.T).reshape(_GROUPS, -1, _GROUPS, len(cells))
        squares = np.einsum("gfhc,gfhc->fc", products, products, dtype=float)
        found.append(np.argsort(-squares, kind="stable")[:, :SHORTLIST])
    return np.concatenate(found)


def _by_group(variables: Sequence[Variable]) -> F32:
    rows = np.stack(list(map(_indicators, variables)), axis=1)
    return rows.reshape(-1, rows.shape[2])


def _indicators(variable: Variable) -> F32:
    """Give a row for each group, centred and scaled. They are small whole numbers, so that the
    order of the additions cannot change the model."""
    middles = (variable.counts.cumsum() - variable.counts / 2) / len(variable.codes)
    is_in = (_GROUPS * middles).astype(int) == np.arange(_GROUPS)[:, None]
    shares = (is_in @ variable.counts / len(variable.codes))[:, None]
    levels = np.rint(32 * (is_in - shares) / np.sqrt(np.maximum(shares, 1e-9)))
    return np.asarray(levels, np.float32).take(variable.codes, 1)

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
    theirs, found = np.concatenate(list(map(_indicators, cells))), []
    for start in range(0, len(features), _FEATURES_AT_ONCE):
        block = np.concatenate(list(map(_indicators, features[start : start + _FEATURES_AT_ONCE])))
        squares = np.square(block @ theirs.T, dtype=float).reshape(-1, _GROUPS, len(cells), _GROUPS)
        found.append(np.argsort(-squares.sum(axis=(1, 3)), kind="stable")[:, :SHORTLIST])
    return np.concatenate(found)


def _indicators(variable: Variable) -> F32:
    """Give a row for each group, centred and scaled. They are small whole numbers, so that the
    order of the additions cannot change the model."""
    middles = (variable.counts.cumsum() - variable.counts / 2) / len(variable.codes)
    is_in = (_GROUPS * middles).astype(int)[variable.codes] == np.arange(_GROUPS)[:, None]
    shares = is_in.mean(axis=1, keepdims=True)
    return np.asarray(np.rint(32 * (is_in - shares) / np.sqrt(shares.clip(1e-9))), np.float32)

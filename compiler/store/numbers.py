"""The range of columns of numbers."""

import numpy as np

from anrad.model_format.arrays import F64, Array

_HUGE = 1e300  # leaves room to subtract any two values
_LONG_ROW = 64


def usable(values: F64) -> F64:
    """Turn what no bin can hold into NaN."""
    if values.size and -_HUGE < values.min() <= values.max() < _HUGE:
        return values
    return np.where(np.abs(values) < _HUGE, values, np.nan)


def usable_columns(values: F64, rising: Array) -> F64:
    return usable(values if len(rising) == values.shape[1] else values.take(rising, 1))


def extended(low: F64, high: F64, values: F64) -> tuple[F64, F64]:
    """Stretch each column's range over more rows."""
    # numpy is slow to reduce across short rows.
    columns = np.ascontiguousarray(values.T) if values.shape[1] < _LONG_ROW else values.T
    return np.fmin(low, np.fmin.reduce(columns, 1)), np.fmax(high, np.fmax.reduce(columns, 1))

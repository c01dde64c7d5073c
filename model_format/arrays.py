"""Names for the array types that cross module boundaries."""

from typing import Any

import numpy as np

# Spelled out because importing numpy.typing costs start-up time.
Array = np.ndarray[Any, np.dtype[Any]]
Bool = np.ndarray[Any, np.dtype[np.bool_]]
U8 = np.ndarray[Any, np.dtype[np.uint8]]
I16 = np.ndarray[Any, np.dtype[np.int16]]
U16 = np.ndarray[Any, np.dtype[np.uint16]]
I32 = np.ndarray[Any, np.dtype[np.int32]]
U32 = np.ndarray[Any, np.dtype[np.uint32]]
I64 = np.ndarray[Any, np.dtype[np.int64]]
U64 = np.ndarray[Any, np.dtype[np.uint64]]
F32 = np.ndarray[Any, np.dtype[np.float32]]
F64 = np.ndarray[Any, np.dtype[np.float64]]


def firsts(values: Array) -> Bool:
    """Mark the first of each run of equal values."""
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return is_first


def squashed(amounts: Array) -> F64:
    """Bring amounts of any size between 0 and 1."""
    return np.asarray(amounts / (1 + amounts), np.float64)

"""Fields at many places of a buffer at once."""

import numpy as np

from anrad.model_format.arrays import I64, Array

_WIDEST = 16


class Octets:
    """A place past the end reads as zeros, so lengths may be checked after the fields are read."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._padded = data + bytes(_WIDEST)

    def fields(self, places: I64, kind: str) -> Array:
        at_every_byte = np.ndarray(len(self.data) + 1, kind, self._padded, strides=(1,))
        return np.asarray(at_every_byte[np.minimum(places, len(self.data))])

    def numbers(self, places: I64, size: int = 1, order: str = ">") -> I64:
        return self.fields(places, f"{order}u{size}").astype(np.int64)

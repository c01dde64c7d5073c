"""Arrays kept in a temporary file, so that memory does not follow the input."""

import math
import os
import tempfile
from array import array as packed
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anrad.model_format.arrays import Array
from anrad.model_format.errors import AnradError


class ArrayFile:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        # Each array's offset, the number of its type, and its shape. A fleet has millions.
        self._facts, self._starts = packed("q"), packed("q", [0])
        self._types: list[np.dtype[np.generic]] = []
        self._size = 0

    def close(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> Array:
        offset, kind, *shape = self._facts[self._starts[index] : self._starts[index + 1]]
        dtype = self._types[kind]
        size = dtype.itemsize * math.prod(shape)
        return np.frombuffer(os.pread(self._file.fileno(), size, offset), dtype).reshape(shape)

    def arrays(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def append(self, array: Array) -> int:
        """Give the array's index."""
        if array.dtype not in self._types:
            self._types.append(array.dtype)
        self._facts.extend([self._size, self._types.index(array.dtype), *array.shape])
        self._starts.append(len(self._facts))
        try:
            self._size += self._file.write(
                np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            )
            self._file.flush()
        except OSError as error:
            folder = tempfile.gettempdir()
            raise AnradError(f"{folder}: {error.strerror}; point TMPDIR at more room") from error
        return len(self) - 1


class Arrays:
    """Some of a file's arrays. They are read as they are used, or sent to another process."""

    def __init__(self, file: ArrayFile, indexes: Sequence[int]) -> None:
        self._file, self._indexes = file, indexes

    def __iter__(self) -> Iterator[Array]:
        return map(self._file.__getitem__, self._indexes)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

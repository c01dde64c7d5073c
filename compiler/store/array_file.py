"""Arrays kept in a temporary file, so that memory does not follow the input."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anrad.model_format.arrays import Array
from anrad.model_format.errors import AnradError


class ArrayFile:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: list[tuple[int, np.dtype[np.generic], tuple[int, ...], int]] = []
        self._size = 0

    def close(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Array:
        offset, dtype, shape, size = self._places[index]
        return np.frombuffer(os.pread(self._file.fileno(), size, offset), dtype).reshape(shape)

    def arrays(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def append(self, array: Array) -> int:
        """Give the array's index."""
        self._places.append((self._size, array.dtype, array.shape, array.nbytes))
        try:
            self._size += self._file.write(
                np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            )
            self._file.flush()
        except OSError as error:
            folder = tempfile.gettempdir()
            raise AnradError(f"{folder}: {error.strerror}; point TMPDIR at more room") from error
        return len(self._places) - 1


class Arrays:
    """Some of a file's arrays. They are read as they are used, or sent to another process."""

    def __init__(self, file: ArrayFile, indexes: Sequence[int]) -> None:
        self._file, self._indexes = file, indexes

    def __iter__(self) -> Iterator[Array]:
        return map(self._file.__getitem__, self._indexes)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

"""Passing arrays and records to the C library."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, I32, I64, U8, Array
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch
from anrad.runtime_c._native import ffi, lib

GAP: int = lib.ANRAD_GAP
START: int = lib.ANRAD_START
INSTRUCTION_SETS = ("baseline", "avx2", "avx512")[: lib.anrad_best_instructions() + 1]

_UNWANTED = np.zeros(0, np.float32)
_FRAMES = ffi.typeof("anrad_frames *")
_FLOATS = {"float32": "float", "float64": "double"}


class Frames(NamedTuple):
    """A batch as the detectors read it: contiguous arrays, in the model's terms."""

    stream: I32
    context: I32  # an index into the model's
    flags: U8
    values: F64
    row: I64
    time: F64
    fullness: F32 = _UNWANTED  # written by the buckets, unless it is empty

    @classmethod
    def of(cls, batch: Batch, context: I32, values: F64) -> "Frames":
        arrays = batch.stream, context, batch.gap.view(np.uint8), values, batch.row, batch.time
        if any(len(array) != len(batch.owner) for array in arrays):
            raise InputError("the columns of a batch differ in length")
        return cls._make([*map(np.ascontiguousarray, arrays), _UNWANTED])

    @classmethod
    def bare(cls, stream: Array, flags: Array, values: Array) -> "Frames":
        """Make frames of one context, in rows from 1 and with no clock."""
        size = len(stream)
        context, rows, time = (
            np.zeros(size, np.int32),
            np.arange(1, size + 1),
            np.full(size, np.nan),
        )
        return cls(stream.astype(np.int32), context, flags.copy(), values.astype(float), rows, time)

    def in_one_context(self) -> "Frames":
        return self._replace(context=np.zeros_like(self.context))

    def part(self, span: slice) -> "Frames":
        return Frames._make(array[span] for array in self)

    def as_struct(self) -> Any:
        """Point a C record at the arrays. It is valid while `self` lives."""
        arrays: Iterable[Array] = self if len(self.fullness) else self[:-1]
        return ffi.new(_FRAMES, (len(self.stream), *map(pointer, arrays)))


def pointer(array: Array) -> Any:
    """Type the pointer by the array's dtype, so that cffi refuses an array of the wrong one."""
    return ffi.from_buffer(_c_array_type(array.dtype), array)


def pointers(arrays: Iterable[Array]) -> list[Any]:
    return [pointer(array) for array in arrays]


@cache
def _c_array_type(dtype: np.dtype[Any]) -> Any:
    return ffi.typeof(_FLOATS.get(dtype.name, f"{dtype.name}_t") + "[]")


@cache
def struct_dtype(c_type: Any) -> np.dtype[Any]:
    """Mirror a C type in numpy, so that its layout is written once."""
    if c_type.kind == "array":
        return np.dtype((struct_dtype(c_type.item), c_type.length))
    if c_type.kind == "struct":
        return np.dtype(
            [(name, struct_dtype(field.type)) for name, field in c_type.fields], align=True
        )
    name: str = c_type.cname
    return np.dtype("float32" if name == "float" else name.removesuffix("_t"))


def owned(handle: Any, free: Any) -> Any:
    """Tie a C object to the Python object that is returned."""
    if handle == ffi.NULL:
        raise MemoryError("the runtime could not allocate a model's indexes or caches")
    return ffi.gc(handle, free)


def grown(array: Array, length: int, fill: float = 0) -> Array:
    """Make room for `length` streams, doubling so that growth stays linear."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger

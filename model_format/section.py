"""One section of a model file: a msgpack header of records, then the arrays that it points to.

The records' annotations are the schema, so whatever is unpacked has exactly those types. A
record can gain a field: a reader passes over those that it does not know, and fills in defaults.
The values of a mapping are sections themselves, and stay packed until their reader is known.
"""

import struct
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from types import UnionType
from typing import Any, cast, get_args, get_origin

import msgpack
import numpy as np

from anrad.model_format.arrays import U8
from anrad.model_format.errors import MalformedError

ALIGNMENT = 64
MAX_HEADER_BYTES = 64 << 20
_HEADER_SIZE = struct.Struct("<Q")


def pack(record: tuple[Any, ...]) -> bytes:
    """Lay out a record. The length of the result is a multiple of the alignment."""
    return b"".join(pieces_of(record))


def pieces_of(record: tuple[Any, ...]) -> list[bytes | memoryview]:
    """Give what `pack` joins, with no copy of the arrays."""
    area: list[bytes | memoryview] = []
    size = 0

    def placed(pieces: list[bytes | memoryview]) -> int:
        nonlocal size
        offset, length = size, sum(map(len, pieces))
        area.extend([*pieces, bytes(-length % ALIGNMENT)])
        size += length + len(area[-1])
        return offset

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            little = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
            return [placed([little.reshape(-1).view(np.uint8).data]), len(value)]
        if isinstance(value, Mapping):
            return {name: nested(inner) for name, inner in value.items()}
        if hasattr(value, "_asdict"):
            return {name: plain(field) for name, field in value._asdict().items()}
        return list(map(plain, value)) if isinstance(value, tuple) else value

    def nested(inner: Any) -> Any:
        if isinstance(inner, np.ndarray):
            return plain(inner)
        pieces = pieces_of(inner)
        return [placed(pieces), sum(map(len, pieces))]

    header = msgpack.packb(plain(record))
    return [_padded(_HEADER_SIZE.pack(len(header)) + header), *area]


def unpack[Record: tuple[Any, ...]](
    kind: type[Record], data: bytes | U8, migrate: Callable[[Any], Any] = lambda header: header
) -> Record:
    """Read a record whose arrays are read-only views of `data`."""
    section = memoryview(data)
    header_size = int.from_bytes(section[: _HEADER_SIZE.size], "little")
    header_end = _HEADER_SIZE.size + header_size
    if header_size > MAX_HEADER_BYTES or header_end > len(section):
        raise MalformedError("the header's size is out of range")
    try:
        header = msgpack.unpackb(section[_HEADER_SIZE.size : header_end])
    except (ValueError, msgpack.UnpackException) as error:
        raise MalformedError("the header is not valid msgpack") from error
    area = _ArrayArea(section[header_end + -header_end % ALIGNMENT :])
    return cast(Record, _reader(kind, kind.__name__)(migrate(header), area))


def inflate(packed: bytes, most_bytes: int, what: str) -> bytes:
    """Undo zlib.compress, refusing to grow past a limit."""
    inflater = zlib.decompressobj()
    try:
        unpacked = inflater.decompress(packed, most_bytes)
    except zlib.error as error:
        raise MalformedError(f"{what} is not valid zlib data") from error
    if not inflater.eof:
        raise MalformedError(f"{what} is missing, cut short or too large")
    return unpacked


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % ALIGNMENT)


class _ArrayArea:
    """Hands out arrays in file order, so that a small file cannot stand for a huge model."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._used = 0

    def take(self, place: Any, dtype: np.dtype[Any], name: str) -> Any:
        if type(place) is not list or [type(number) for number in place] != [int, int]:
            raise MalformedError(f"{name} is not an offset and a length")
        offset, length = place
        end = offset + length * dtype.itemsize
        if offset % ALIGNMENT or not self._used <= offset <= end <= len(self._data):
            raise MalformedError(f"{name} is misaligned, overlaps or lies outside the file")
        self._used = end
        return np.frombuffer(self._data, dtype, length, offset)


@cache
def _reader(kind: Any, name: str) -> Callable[[Any, _ArrayArea], Any]:
    """Build the function that checks and converts a header value of one annotated type."""

    def checked(value: Any, expected: type) -> Any:
        if type(value) is not expected:
            raise MalformedError(f"{name} should be of type {expected.__name__}")
        return value

    origin, arguments = get_origin(kind), get_args(kind)
    if origin is np.ndarray:
        dtype = np.dtype(get_args(arguments[1])[0]).newbyteorder("<")
        return lambda value, area: area.take(value, dtype, name)
    if origin is UnionType:
        present = _reader(arguments[0], name)
        return lambda value, area: None if value is None else present(value, area)
    if origin is Mapping:
        inner = _reader(U8, name)
        return lambda value, area: {
            checked(key, str): inner(place, area) for key, place in checked(value, dict).items()
        }
    if origin is tuple:
        element = _reader(arguments[0], name)
        return lambda value, area: tuple([element(item, area) for item in checked(value, list)])
    if kind is float:
        return lambda value, _area: float(value) if type(value) is int else checked(value, float)
    if not hasattr(kind, "_fields"):
        return lambda value, _area: checked(value, kind)
    fields = {field: _reader(hint, field) for field, hint in kind.__annotations__.items()}
    needed = fields.keys() - kind._field_defaults.keys()

    def record(value: Any, area: _ArrayArea) -> Any:
        if not needed <= checked(value, dict).keys():
            raise MalformedError(f"{name} should have the fields {', '.join(sorted(needed))}")
        return kind(**{key: read(value[key], area) for key, read in fields.items() if key in value})

    return record

"""The thin layer over the C splitters, and their fields as Arrow columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds._native import ffi, lib
from anrad.feeds.job import Job
from anrad.feeds.source import Source
from anrad.model_format.arrays import F64, I32, I64, Bool

RECORD, ELEMENT, OBJECT = "the record", "the element", "the object"
VARINT, BYTES, FLOAT = lib.PROTOBUF_VARINT, lib.PROTOBUF_BYTES, lib.PROTOBUF_FLOAT
_MOST_RECORDS = 1 << 15

# A message's wanted fields by their numbers: each has a name, and a kind or fields of its own.
type Message = Mapping[int, tuple[str, int | Message]]


class Records(NamedTuple):
    text: bytes
    cells: Mapping[str, I64]  # see field_cell in splitter.h

    def take(self, places: Bool) -> "Records":
        if places.all():
            return self
        return Records(self.text, {name: cells[places] for name, cells in self.cells.items()})

    def has(self, field: str) -> Bool:
        return np.asarray(self.cells[field] != -1)

    def starts(self, field: str) -> I32:
        return self.cells[field].view(np.int32)[::2]

    def sizes(self, field: str) -> I32:
        return self.cells[field].view(np.int32)[1::2]

    def numbers(self, field: str) -> F64:
        return self.cells[field].view(np.float64)

    def binary(self, field: str) -> Any:
        cells = self.cells[field]
        offsets = np.empty(len(cells) + 1, np.int32)
        joined = np.empty(np.maximum(self.sizes(field), 0).sum(), np.uint8)
        spans = ffi.from_buffer("field_cell[]", cells), len(cells)
        outputs = ffi.from_buffer("int32_t[]", offsets), ffi.from_buffer("uint8_t[]", joined)
        lib.join_spans(self.text, *spans, *outputs)
        buffers = np.packbits(self.has(field), bitorder="little"), offsets, joined
        return pa.Array.from_buffers(pa.binary(), len(cells), list(map(pa.py_buffer, buffers)))

    def names(
        self,
        field: str,
        unescape: Callable[[str], str] = str,
        escape: bytes | None = None,
        encoding: str = "utf-8",
    ) -> Any:
        """Give text. What is not plain is decoded once for each different name."""
        binary = self.binary(field)
        joined = binary.buffers()[2].to_pybytes()
        if joined.isascii() and not (escape and escape in joined):
            return binary.view(pa.string())
        found = binary.dictionary_encode()
        names = (name.decode(encoding, "backslashreplace") for name in found.dictionary.to_pylist())
        plain = [unescape(name).encode(errors="backslashreplace") for name in names]
        return pa.array(plain, pa.string()).take(found.indices)

    def values(self, field: str, *types: Any) -> tuple[Any, Bool]:
        """Read text as the first type that fits. Mark what fits none, and give null for it."""
        values = cast_or_null(self.binary(field), types)
        return values, self.has(field) & values.is_null().to_numpy(zero_copy_only=False)


def cast_or_null(binary: Any, types: Sequence[Any]) -> Any:
    """Halve what Arrow refuses, down to the bad cells: it does not say where they are."""
    text = binary.view(pa.string())
    for kind in types:
        try:
            return text.cast(kind).view(types[0])
        except (pa.ArrowInvalid, UnicodeDecodeError):
            continue
    if not (trimmed := pc.ascii_trim_whitespace(text)).equals(text):
        return cast_or_null(trimmed, types)
    if len(text) == 1:
        return pa.nulls(1, types[0])
    halves = text[: len(text) // 2], text[len(text) // 2 :]
    return pa.concat_arrays([cast_or_null(half, types) for half in halves])


class Splitter:
    def __init__(self, split: Callable[[Any, bytes, int], None], fields: Sequence[str]) -> None:
        self._split, self._fields = split, fields
        self.state = ffi.new("field_splitter *", {"fields": len(fields)})

    def records(self, text: bytes) -> Iterator[Records]:
        """Afterwards `state` says how far the text was whole, and whether the rest is broken."""
        state = self.state
        state.at = state.count = state.room = 0
        while state.count == state.room:
            room = min(_MOST_RECORDS, (len(text) - state.at) // 2 + 1)
            cells = np.empty((len(self._fields), room), np.int64)
            state.count, state.room, state.cells = 0, room, ffi.from_buffer("field_cell[]", cells)
            self._split(state, text, len(text))
            if state.count:
                yield Records(text, dict(zip(self._fields, cells[:, : state.count], strict=True)))


def xml_splitter(*attributes: str) -> Splitter:
    return _by_name(lib.split_xml, ELEMENT, attributes)


def json_splitter(*members: str) -> Splitter:
    return _by_name(lib.split_json, OBJECT, members)


def _by_name(split: Any, second: str, names: Sequence[str]) -> Splitter:
    splitter = Splitter(split, [RECORD, second, *names])
    splitter.state.names = [0, 0, *(int.from_bytes(name.encode()) for name in names)]
    return splitter


def protobuf_splitter(record_number: int, record: Message) -> Splitter:
    """Fields of one name share their cell."""
    fields, kinds, children = [RECORD], [lib.PROTOBUF_MESSAGE], {}

    def add(parent: int, message: Message) -> None:
        for number, (name, kind) in message.items():
            if name not in fields:
                fields.append(name)
                kinds.append(kind if isinstance(kind, int) else lib.PROTOBUF_MESSAGE)
            children[parent, number] = fields.index(name)
            if not isinstance(kind, int):
                add(fields.index(name), kind)

    add(0, record)
    splitter = Splitter(lambda *given: lib.split_protobuf(*given, record_number), fields)
    splitter.state.kinds = kinds
    for (parent, number), field in children.items():
        splitter.state.children[parent][number] = field
    return splitter


def pass_over(job: Job, source: Source, unit: str, causes: Mapping[str, I64]) -> None:
    """Count the lines or entities of each cause, the earliest first."""
    for first, why, count in sorted((at[0], why, len(at)) for why, at in causes.items() if len(at)):
        job.pass_over(source, f"{unit} {first}: {why}", count)

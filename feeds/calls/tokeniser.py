"""The thin layer over the C tokeniser."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from anrad.feeds._native import ffi, lib
from anrad.feeds.source import Block
from anrad.model_format.arrays import F64, I32, U8
from anrad.model_format.errors import InputError

CALL_LINE: int = lib.LINE_CALL
NOTICE_LINE: int = lib.LINE_NOTICE


class Lines(NamedTuple):
    """One entry for each line that holds a call. See call_lines in tokeniser.h."""

    time: F64
    pid: I32
    code: I32
    line: I32
    offset: I32
    kind: U8


class Tokeniser:
    """Numbers the names of calls as they turn up, after the `known` ones."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._table = ffi.new("call_names *")
        self._fault = ffi.new("size_t *")
        self._names: list[str] = []
        self.words(Block("", " ".join([*known, ""]).encode(), 0))
        self._known = self._table.count

    @property
    def names(self) -> list[str]:
        for code in range(len(self._names), self._table.count):
            self._names.append(ffi.string(self._table.text[code]).decode())
        return self._names

    def words(self, block: Block) -> I32:
        text = block.text
        codes = np.empty(len(text) // 2, np.int32)
        out = ffi.from_buffer("int32_t[]", codes)
        count = lib.split_words(self._table, text, len(text), out, self._fault)
        return codes[: self._checked(count, block, "a call's name or number")]

    def pairs(self, block: Block) -> Lines:
        lines, out = _room_for_lines(block)
        count = lib.split_pairs(self._table, block.text, len(block.text), out, self._fault)
        count = self._checked(count, block, "a pid and a call")
        return Lines._make(column[:count] for column in lines)

    def strace(self, block: Block) -> Lines:
        lines, out = _room_for_lines(block)
        text = block.text
        count = lib.split_strace(self._table, self._known, text, len(text), out, self._fault)
        count = self._checked(count, block, "a line of strace")
        return Lines._make(column[:count] for column in lines)

    def _checked(self, count: int, block: Block, expected: str) -> int:
        if count >= 0:
            return count
        at = self._fault[0]
        line = block.lines_before + block.text.count(b"\n", 0, at) + 1
        found = block.text[at : at + 40].splitlines()[0].decode(errors="replace")
        if count == lib.SPLIT_TOO_MANY_NAMES:
            trouble = f"more than {lib.CALL_NAME_LIMIT} different calls"
        else:
            trouble = f"expected {expected}, found {found!r}"
        raise InputError(
            f"{block.file}: line {line}: {trouble}; mend the file or give its --format"
        )


def _room_for_lines(block: Block) -> tuple[Lines, Any]:
    most = len(block.text) // 3 + 1  # no shorter line holds a call
    types = np.float64, np.int32, np.int32, np.int32, np.int32, np.uint8
    lines = Lines._make(np.empty(most, dtype) for dtype in types)
    return lines, ffi.new("call_lines *", [ffi.cast("void *", ffi.from_buffer(c)) for c in lines])

"""Paths to files, and files to blocks of bytes."""

import codecs
import errno
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BufferedIOBase
from typing import NamedTuple

import numpy as np

from anrad.model_format.errors import InputError

STDIN = "-"
HEAD_BYTES = 1 << 16
BLOCK_BYTES = 1 << 20
_BLOCKS_A_BURST = 4
MAX_LINE_BYTES = 64 << 20
MAX_MESSAGE_BYTES = 256 << 20
# Two lines, one line of JSON, candump or NMEA, or the start of something binary.
_TELLS_ITS_FORMAT = re.compile(rb"(?s)\s*+[{($][^\n]*+\n|(?:\s*+[^\n]++\n){2}|(?=.{24}).{0,23}\0")
_GZIP = b"\x1f\x8b"


def expand(paths: Iterable[str]) -> list[str]:
    """List the files that paths stand for: folders recursively and sorted, less hidden files."""
    files = []
    for path in paths:
        if os.path.isdir(path):
            inside = list(_walk(path, frozenset()))
            if not inside:
                raise InputError(f"{path}: the folder holds no files")
            files += inside
        elif path == STDIN or os.path.exists(path):
            files.append(path)
        else:
            raise InputError(f"{path}: {os.strerror(errno.ENOENT)}")
    return files


def _walk(folder: str, ancestors: frozenset[str]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in ancestors:  # a link to a folder above
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, ancestors | {real})
        elif entry.is_file() or not os.path.exists(entry.path):  # a broken link is an error later
            yield entry.path


class Block(NamedTuple):
    file: str
    text: bytes
    lines_before: int


def line_feeds(text: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


class _Peekable(BufferedIOBase):
    """Reads whole amounts from a function that may give less, and can look ahead."""

    def __init__(self, path: str, read_some: Callable[[int], bytes]) -> None:
        self.path = path
        self._read_some = read_some
        self._pending = b""
        self._ended = False
        self._taken = 0

    def readable(self) -> bool:
        return True

    def peek(self, size: int) -> bytes:
        pieces, missing = [self._pending], size - len(self._pending)
        while missing > 0 and not self._ended:
            pieces.append(self._piece(min(missing, 16 * BLOCK_BYTES)))
            missing -= len(pieces[-1])
        self._pending = b"".join(pieces)
        return self._pending[:size]

    def _piece(self, most: int) -> bytes:
        try:
            piece = self._read_some(most)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.path}: cannot be read: {error}") from error
        self._ended = not piece
        return piece

    def read(self, size: int | None = -1) -> bytes:
        data = self.peek(BLOCK_BYTES if size is None or size < 0 else size)
        self._pending = self._pending[len(data) :]
        self._taken += len(data)
        return data


class Source(_Peekable):
    """Open input with its first bytes in `head`. Gzip and a byte-order mark are taken off."""

    _descriptor = -1
    sender = ""  # tells a live feed's sources apart, where there are several

    def __init__(
        self,
        path: str,
        arriving: Callable[[int], bytes] | None = None,
        skip_backlog: Callable[[int], bool] = lambda _taken: False,
    ) -> None:
        """Open a file, or take a live feed's bytes from `arriving`. Then `skip_backlog` is told,
        before the first block, how many were a header. It says whether it has skipped ahead."""
        self.is_live, self._skip_backlog = arriving is not None, skip_backlog
        if arriving is None:
            # A bare descriptor: a file object doubles the cost of a folder of small traces.
            self._descriptor = os.dup(0) if path == STDIN else os.open(path, os.O_RDONLY)
        super().__init__(path, arriving or partial(os.read, self._descriptor))
        self._read_head()
        self._is_zipped = self._pending.startswith(_GZIP)
        if self._is_zipped:
            import gzip

            zipped = _Peekable(path, self._read_some)
            zipped._pending = self._pending
            super().__init__(path, gzip.GzipFile(fileobj=zipped, mode="rb").read)
            self._read_head()
        is_text = b"\r" in self._pending and b"\0" not in self._pending
        if is_text and b"\n" not in self._pending:  # lines end as on old Macs
            read_some, self._pending = self._read_some, self._pending.replace(b"\r", b"\n")
            self._read_some = lambda size: read_some(size).replace(b"\r", b"\n")
        self.head = self._pending = self._pending.removeprefix(codecs.BOM_UTF8)

    def _read_head(self) -> None:
        if not self.is_live:
            self.peek(HEAD_BYTES)
        while len(self._pending) < HEAD_BYTES and not self._ended:
            if _TELLS_ITS_FORMAT.match(self._pending):
                return
            self._pending += self._piece(BLOCK_BYTES)

    @property
    def is_file(self) -> bool:
        return not self.is_live and self.path != STDIN and os.path.isfile(self.path)

    @property
    def seekable_path(self) -> str | None:
        return self.path if self.is_file and not self._is_zipped else None

    def some(self, scale: int = 1) -> bytes:
        """Give a block, or what has arrived of one; nothing only at the end."""
        size = scale * BLOCK_BYTES
        if self.is_live and not self._pending and not self._ended:
            self._pending = self._piece(_BLOCKS_A_BURST * size)
        return self.read(min(len(self._pending), size) if self.is_live else size)

    def rest(self) -> bytes:
        if len(data := self.read(MAX_MESSAGE_BYTES + 1)) > MAX_MESSAGE_BYTES:
            raise InputError(f"{self.path}: more than {MAX_MESSAGE_BYTES >> 20} MiB in one message")
        return data

    def replace(self, text: bytes) -> None:
        """Stand for what was made of the whole input."""
        self._pending, self._ended, self.head = text, True, text[:HEAD_BYTES]

    @property
    def stem(self) -> str:
        """The file's name without its folder and endings."""
        name = self.path.rpartition("/")[2].removesuffix(".gz")
        return self.sender or name.rpartition(".")[0] or name

    def blocks(self, ends: bytes = b"\n", scale: int = 1) -> Iterator[Block]:
        """Cut the text after any of the bytes in `ends`. The last block ends in a line feed."""
        rest, lines = b"", 0
        if self._skip_backlog(self._taken):
            self._pending = b""
        while data := self.some(scale):
            if not self.is_live and len(data) < scale * BLOCK_BYTES:
                break
            if cut := max(map(data.rfind, ends)) + 1:
                block = Block(self.path, rest + memoryview(data)[:cut], lines)
                yield block
                rest, lines = b"", lines + line_feeds(block.text)
            rest += data[cut:]
            if self.is_live and len(rest) > BLOCK_BYTES:
                rest = b'"\0'  # stands for the line's start, and is bad in every format
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(
                    f"{self.path}: line {lines + 1} is longer than {MAX_LINE_BYTES >> 20} MiB"
                )
        yield Block(self.path, rest + data + b"\n", lines)

    def parsed[Result](
        self, parse: Callable[[Block], Result], blocks: Iterable[Block]
    ) -> Iterator[tuple[Block, Result]]:
        """Parse this source's blocks on all cores; a live feed's, as far as they have arrived."""
        from anrad.feeds.workers import parsed_ahead  # late; an agent for calls needs no threads

        if not self.is_live:
            yield from parsed_ahead(parse, blocks, False)
            return
        burst = []
        for block in blocks:
            burst.append(block)
            if b"\n" not in self._pending:
                yield from parsed_ahead(parse, burst, len(burst) == 1)
                burst = []

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

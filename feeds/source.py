"""Paths to files, and files to blocks of bytes."""

import codecs
import errno
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BufferedIOBase
from typing import NamedTuple

from anrad.model_format.errors import InputError

STDIN = "-"
HEAD_BYTES = 1 << 16
BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 64 << 20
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


class _Peekable(BufferedIOBase):
    """Reads whole amounts from a function that may give less, and can look ahead."""

    def __init__(self, path: str, read_some: Callable[[int], bytes]) -> None:
        self.path = path
        self._read_some = read_some
        self._pending = b""
        self._ended = False

    def readable(self) -> bool:
        return True

    def peek(self, size: int) -> bytes:
        pieces, missing = [self._pending], size - len(self._pending)
        while missing > 0 and not self._ended:
            try:
                piece = self._read_some(missing)
            except (OSError, EOFError, zlib.error) as error:
                raise InputError(f"{self.path}: cannot be read: {error}") from error
            pieces.append(piece)
            missing -= len(piece)
            self._ended = not piece
        self._pending = b"".join(pieces)
        return self._pending[:size]

    def read(self, size: int | None = -1) -> bytes:
        data = self.peek(BLOCK_BYTES if size is None or size < 0 else size)
        self._pending = self._pending[len(data) :]
        return data


class Source(_Peekable):
    """An open file with its first bytes in `head`. Gzip and a byte-order mark are taken off."""

    _descriptor = -1

    def __init__(self, path: str) -> None:
        # A bare descriptor: a file object doubles the cost of a folder of small traces.
        self._descriptor = os.dup(0) if path == STDIN else os.open(path, os.O_RDONLY)
        super().__init__(path, partial(os.read, self._descriptor))
        if self.peek(HEAD_BYTES).startswith(_GZIP):
            import gzip

            zipped = _Peekable(path, self._read_some)
            zipped._pending = self._pending
            super().__init__(path, gzip.GzipFile(fileobj=zipped, mode="rb").read)
            self.peek(HEAD_BYTES)
        if b"\r" in self._pending and b"\n" not in self._pending:  # lines end as on old Macs
            read_some, self._pending = self._read_some, self._pending.replace(b"\r", b"\n")
            self._read_some = lambda size: read_some(size).replace(b"\r", b"\n")
        self.head = self._pending = self._pending.removeprefix(codecs.BOM_UTF8)

    @property
    def stem(self) -> str:
        """The file's name without its folder and endings."""
        name = self.path.rpartition("/")[2].removesuffix(".gz")
        return name.rpartition(".")[0] or name

    def blocks(self, ends: bytes = b"\n") -> Iterator[Block]:
        """Cut the text after any of the bytes in `ends`. The last block ends in a line feed."""
        rest, lines = b"", 0
        while len(data := self.read(BLOCK_BYTES)) == BLOCK_BYTES:
            cut = max(map(data.rfind, ends)) + 1
            if cut:
                block = Block(self.path, rest + data[:cut], lines)
                yield block
                rest, lines = b"", lines + block.text.count(b"\n")
            rest += data[cut:]
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(
                    f"{self.path}: line {lines + 1} is longer than {MAX_LINE_BYTES >> 20} MiB"
                )
        yield Block(self.path, rest + data + b"\n", lines)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

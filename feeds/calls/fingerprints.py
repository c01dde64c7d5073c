"""Knows a program's file by its content."""

import hashlib
import os
import stat
from contextlib import suppress

_MOST_KEPT = 4096
_DIGITS = 32
_digests: dict[tuple[int, ...], str] = {}  # by inode, and the time that no user can set


def fingerprint(path: str, pid: int, size: int, modified: int) -> str:
    """Give its size and, if the very file that the kernel told of can be read, its digest."""
    for name in f"/proc/{pid}/exe", f"/proc/{pid}/root{path}", path:
        with suppress(OSError, ValueError):
            found = os.stat(name)
            if stat.S_ISREG(found.st_mode) and (found.st_size, found[stat.ST_MTIME]) == (
                size,
                modified,
            ):
                return f"{size}:sha256:{_digest(name, found)}"
    return str(size)


def _digest(name: str, found: os.stat_result) -> str:
    key = found.st_dev, found.st_ino, found.st_ctime_ns
    if key not in _digests:
        with open(os.open(name, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if not os.path.samestat(os.fstat(file.fileno()), found):
                raise FileNotFoundError
            if len(_digests) == _MOST_KEPT:
                del _digests[next(iter(_digests))]
            _digests[key] = hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
    return _digests[key]

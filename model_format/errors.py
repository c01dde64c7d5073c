"""Errors that a user can mend, and how messages are shown."""

import os
import select
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

_may_wait = True


class AnradError(Exception):
    """A mistake in what the user gave. The message names the place and the mend."""


class InputError(AnradError):
    """Input that cannot be read as frames."""


class GpuError(AnradError):
    """The CUDA back end cannot be used."""


class ModelError(AnradError):
    """A model file that cannot be used."""


class NotAModelError(ModelError):
    """The file does not start like a model."""


class VersionError(ModelError):
    """The file has a format version that this release does not know."""


class SizeError(ModelError):
    """The file is shorter or longer than it says, or past a limit."""


class ChecksumError(ModelError):
    """The file changed after it was written."""


class MalformedError(ModelError):
    """The checksum holds, but the content breaks a rule of the format."""


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot forge a line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def write_what_fits(file: IO[Any], data: bytes, patience: float) -> bytes:
    """Give the rest. O_NONBLOCK will not do, since a traced command may share the descriptor."""
    while data and select.select([], [file], [], patience)[1]:
        data = data[os.write(file.fileno(), data[: select.PIPE_BUF]) :]
    return data


def never_wait_to_tell() -> None:
    global _may_wait
    _may_wait = False


def tell(message: str) -> None:
    """Write one line for the user on standard error."""
    with suppress(OSError):  # a closed terminal or a full disk must not stop the sensor
        if _may_wait:
            print(printable(message), file=sys.stderr, flush=True)
        else:  # nor a reader that has stalled
            write_what_fits(sys.stderr, f"{printable(message)}\n".encode(), 0.0)


def some(names: Sequence[str], most: int = 3) -> str:
    """List the first few, and count the rest."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")

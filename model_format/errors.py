"""Errors that a user can mend, and how the commands report them."""

import os
import sys
from collections.abc import Callable


class AnradError(Exception):
    """A mistake in what the user gave. The message names the place and the mend."""


class InputError(AnradError):
    """Input that cannot be read as frames."""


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


def tell(message: str) -> None:
    """Write one line for the user on standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def run_command(name: str, command: Callable[[], int]) -> int:
    """Run a command, turning what a user can mend into one message and an exit status."""
    # anrad makes no BLAS calls; its idle threads would only cost start-up time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        status = command()
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader left, as `head` does. Python flushes again on exit, so give that a sink.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except AnradError as error:
        tell(f"{name}: {error}")
        return 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        tell(f"{name}: {place}{error.strerror or error}")
        return 1
    return status

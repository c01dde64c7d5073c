"""Replacing a file so that readers see the old one or the new one, never a part."""

import os
import stat
from contextlib import suppress

from anrad.model_format.errors import AnradError

PathName = str | os.PathLike[str]
_DESCRIPTORS = "/proc/self/fd"


def check_writable(path: PathName) -> None:
    """Fail early on a path that `write_atomically` could not, or must not, replace."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise AnradError(f"{path}: not a regular file; give the name of a file to write")
    if not os.access(os.path.dirname(target), os.W_OK):
        raise AnradError(f"{path}: its folder is missing or not writable; choose another path")


def write_atomically(
    path: PathName,
    *pieces: bytes,
    durable: bool = True,
    is_exposed: bool = False,
    like: PathName | None = None,
    mode: int = 0o666,
) -> None:
    """Write beside the target and rename over it, with the permissions of `like` or an old file.

    A file that is not `durable` may be lost in a power cut, but never waits for the disk. If the
    folder `is_exposed` to another user, a link there is not followed, and the file is readable.
    Where there is no old file, it gets `mode`, less the umask.
    """
    check_writable(path)
    target = os.path.abspath(path) if is_exposed else os.path.realpath(path)
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".anrad-{os.urandom(6).hex()}")
    try:
        descriptor, is_named = _create(temporary, mode)
        with open(descriptor, "wb") as file:
            if is_exposed:
                os.fchmod(file.fileno(), 0o644)
            else:
                _copy_permissions(like or target, file.fileno())
            file.writelines(pieces)
            file.flush()
            if durable:
                os.fsync(file.fileno())
            if not is_named:
                _name(descriptor, temporary)
        os.replace(temporary, target)
    except OSError as error:
        raise AnradError(f"{path}: {error.strerror}; the file was left as it was") from error
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
    if durable:
        _sync(folder)


def _create(temporary: str, mode: int) -> tuple[int, bool]:
    """Where it can, make a file that has no name until it is whole, so that a kill leaves none."""
    with suppress(OSError):
        if os.path.isdir(_DESCRIPTORS):
            return os.open(os.path.dirname(temporary), os.O_TMPFILE | os.O_WRONLY, mode), False
    return os.open(temporary, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode), True


def _name(descriptor: int, path: str) -> None:
    folder = os.open(_DESCRIPTORS, os.O_PATH)
    try:
        os.link(str(descriptor), path, src_dir_fd=folder)  # which follows the link only with this
    finally:
        os.close(folder)


def _copy_permissions(source: PathName, target: int) -> None:
    with suppress(FileNotFoundError, PermissionError):
        old = os.stat(source)
        os.chmod(target, stat.S_IMODE(old.st_mode))
        os.chown(target, old.st_uid, old.st_gid)


def _sync(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

"""A trimmed copy of the Python that runs this, since Debian 12 has none that is new enough."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from staging import HOME, PYTHON, STDLIB, remove, run

_PREFIX = os.path.realpath(sys.base_prefix)
_UNUSED = """
    site-packages test config-* ensurepip venv idlelib tkinter turtle* curses dbm _pyrepl
    pydoc_data profiling wsgiref xmlrpc __phello__ *.orig *.json _sysconfigdata_*conda*
    **/__pycache__
"""
# Without _decimal, the same module in Python serves.
_UNUSED_EXTENSIONS = """
    *test* xx* _tkinter* _curses* readline* _dbm* _gdbm* _decimal* _remote_debugging*
    _lsprof*
"""
# A Python with its own OpenSSL and time zones must use the host's certificates and zones.
_MOVES = {"/ssl": "/etc/ssl", "/share/zoneinfo": "/usr/share/zoneinfo", "": f"/{HOME}"}


def copy_into(tree):
    """Give the licences of what was copied."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    shutil.copytree(
        stdlib, tree / STDLIB, ignore=shutil.ignore_patterns("site-packages", "__pycache__")
    )
    remove(tree / STDLIB, _UNUSED)
    remove(tree / STDLIB / "lib-dynload", _UNUSED_EXTENSIONS)
    (tree / PYTHON).parent.mkdir()
    shutil.copy(sys.executable, tree / PYTHON)
    originals = {tree / PYTHON: Path(sys.executable).resolve()}
    for extension in (tree / STDLIB).glob("lib-dynload/*.so"):
        originals[extension] = stdlib / "lib-dynload" / extension.name

    licences = {f"Python {sys.version.split()[0]}": (stdlib / "LICENSE.txt").read_text()}
    needed = {}
    for binary, original in originals.items():
        relocate(binary, tree)
        if not _host_libraries_serve(binary):
            needed |= _own_libraries(original)
    for name, original in sorted(needed.items()):
        relocate(Path(shutil.copy(original, tree / HOME / "lib" / name)), tree)
        if not name.startswith("libpython"):
            licences[name] = _debian_copyright(name)
    for settings in (tree / STDLIB).glob("_sysconfigdata*.py"):
        settings.write_text(_moved(settings.read_text()))
    return licences


def _moved(text):
    if _PREFIX in ("/usr", "/usr/local"):  # its libraries are the host's
        return text
    for old, new in _MOVES.items():
        text = text.replace(_PREFIX + old, new)
    return text


def relocate(binary, tree):
    """Strip a binary, and make it look in the package for what lay in this Python's prefix."""
    run("strip", "--strip-unneeded", "--remove-section=.comment", binary)
    if _PREFIX in run("patchelf", "--print-rpath", binary):
        folder = os.path.relpath(tree / HOME / "lib", binary.parent)
        run("patchelf", "--set-rpath", f"$ORIGIN/{folder}".removesuffix("/."), binary)

    def move(found):  # a C string may shrink in place, as when conda installs a binary
        new = _moved(found[0].decode("latin-1")).encode("latin-1")
        if len(new) > len(found[0]):
            sys.exit(f"build with a Python whose prefix is no shorter than /{HOME}")
        return new.ljust(len(found[0]), b"\0")

    binary.write_bytes(re.sub(re.escape(_PREFIX.encode()) + rb"[^\0]*", move, binary.read_bytes()))


def _host_libraries_serve(binary):
    """Debian's are better where they do, since they get its security updates."""
    done = subprocess.run(["ldd", "-r", binary], capture_output=True, text=True)
    return not re.search(r"not found|undefined symbol: (?!_?Py)", done.stdout + done.stderr)


def _own_libraries(binary):
    found = re.findall(r"(\S+) => (/\S+)", run("ldd", binary))
    return {name: path for name, path in found if Path(path).resolve().is_relative_to(_PREFIX)}


def _debian_copyright(library):
    """Python's prefix keeps no licence for its libraries. Debian's package of each does."""
    package = run("dpkg-query", "--search", f"*/{library}").partition(":")[0]
    return Path("/usr/share/doc", package, "copyright").read_text()

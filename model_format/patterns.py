"""The patterns of a profile, and which objects they match. See docs/effects.md."""

import ipaddress
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from anrad.model_format.effects import MASK

ANY_NAME, ANY_KIND, ANY_FOLDERS = "*", "*.*", "**"
HOST = "{host}"  # the name of the host that a process runs on
PORT_RANGES = 32768, 1024  # the kernel's passing ports, and all that anyone may use

# A server or a loader may run these, so they are never normal for being beside other files.
SCRIPT_KINDS = frozenset(
    f".{kind}"
    for kind in (
        *("php", "phtml", "phar", "jsp", "jspx", "war", "jar", "asp", "aspx", "cgi"),
        *("pl", "py", "pth", "rb", "lua", "sh", "so", "ko"),
    )
)

# Code and pages hold no secrets as a rule, and new ones are deployed beside the old.
PAGE_KINDS = SCRIPT_KINDS | {
    f".{kind}"
    for kind in (
        *("html", "htm", "css", "js", "mjs", "map", "pyc", "class", "woff", "ttf"),
        *("png", "jpg", "jpeg", "gif", "svg", "webp", "ico"),
    )
}

_WILDCARDS = str.maketrans("*?#", "___")
_NUMBER = re.compile(
    r"^[a-f]{1,2}$|(?<![a-z\d])(?:[a-f\d]{6,}|[a-f]*\d[a-f\d]*)(?![a-z\d])|\d+", re.I | re.A
)
_NUMBERS = re.compile(r"#(?:[-_.:T]?#|-[a-f]{4}\b)+", re.I)  # a date, a version or a UUID
_KIND = re.compile(r"(\.[a-z][a-z\d]{0,4})(?:[-._]\d[-._\d]*)?~?$", re.I | re.A)
_ADDRESS = re.compile(r"(?:\[([\da-f:.]+)\]|([\d.]+)):(\d{1,5})", re.A)


class Name(NamedTuple):
    shape: str  # with # for each number
    kind: str  # its extension, before any number that a rotation has added
    length: int

    @property
    def same_length(self) -> str:
        return "?" * (self.length - len(self.kind)) + self.kind

    @property
    def as_folder(self) -> tuple[str, ...]:
        """Give the patterns that match a folder of this name."""
        return self.shape, "?" * self.length, ANY_NAME


@lru_cache(4096)
def name_of(text: str) -> Name:
    shape = _NUMBERS.sub("#", _NUMBER.sub("#", literal(text.replace(MASK, "0"))))
    return Name(shape, kind_of(text), len(text))


def kind_of(text: str) -> str:
    match = _KIND.search(text)
    return match[1].lower().rstrip("0123456789") if match else ""


def literal(text: str) -> str:
    """A file's own name must not act as a wildcard."""
    return text.translate(_WILDCARDS)


def is_wild(pattern: str) -> bool:
    return literal(pattern) != pattern


def without_host(text: str, host: str) -> str:
    """Write HOST wherever a host's name, whole or up to its first dot, stands as a word."""
    return _host_name(host).sub(HOST, text) if host else text


def spellings(path: str, host: str) -> list[str]:
    """Give a path as it is, and as any host would have it."""
    if (general := without_host(path, host)) == path:
        return [path]
    # A host may be called like a folder that all have, as in /var/log/mail/mail.log.
    *_, last = _host_name(host).finditer(path)
    in_last = path[: last.start()] + HOST + path[last.end() :]
    return list(dict.fromkeys([path, general, in_last]))


@lru_cache(256)
def _host_name(host: str) -> re.Pattern[str]:
    names = host, host.partition(".")[0]
    words = "|".join(re.escape(name) for name in names if name.strip("0123456789.:"))
    return re.compile(rf"(?<![^\W_])(?:{words or '(?!)'})(?![^\W_])", re.I)


def shared_start(paths: Iterable[Sequence[str]]) -> list[str]:
    levels = zip(*paths, strict=False)
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]


class Address(NamedTuple):
    host: str
    network: str  # a public host's neighbours stand in for it
    scope: str
    port: int

    def patterns(self) -> list[str]:
        ports = [self.port, *(f"{start}+" for start in PORT_RANGES if self.port >= start)]
        return [f"{host}:{port}" for host in self[:3] for port in ports]


@lru_cache(1024)
def address_of(text: str) -> Address | None:
    try:
        match = _ADDRESS.fullmatch(text)
        address = ipaddress.ip_address(match[1] or match[2] if match else "")
    except ValueError:
        return None
    host, _, port = text.rpartition(":")
    if address.is_global:
        network = ipaddress.ip_network((address, 24 if address.version == 4 else 48), strict=False)
        return Address(host, str(network), "public", int(port))
    scope = "loopback" if address.is_loopback else host if address.is_unspecified else "private"
    return Address(host, host, scope, int(port))


class _Folder:
    __slots__ = "files", "folders", "pattern"

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.folders: dict[str, _Folder] = {}
        self.files: dict[str, str] = {}


class Patterns:
    """Those of one program, for one kind of access."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.all, self._root = frozenset(patterns), _Folder("")
        for pattern in patterns:
            *names, last = pattern.split("/")
            folder = self._root
            for name in names:
                if name not in folder.folders:
                    folder.folders[name] = _Folder(f"{folder.pattern}{name}/")
                folder = folder.folders[name]
            folder.files[last] = pattern

    def matching(self, path: str) -> Iterator[str]:
        """A folder matches if any pattern leads through it."""
        if path[:1] != "/" and (address := address_of(path)):
            yield from self.all.intersection(address.patterns())
            return
        *names, last = path.split("/")
        depth, folders = self._walk(names)
        if depth < len(names):
            return
        if not last:
            yield from (folder.files.get("", folder.pattern) for folder in folders)
        else:
            name = name_of(last)
            forms = [name.shape, name.same_length, ANY_NAME + name.kind]
            forms += [ANY_KIND] * (name.kind not in SCRIPT_KINDS)
            yield from (f.files[form] for f in folders for form in forms if form in f.files)

    def known_depth(self, path: str) -> int:
        """Count the folders at its start that some pattern leads through."""
        return self._walk(path.split("/")[:-1])[0]

    def beside(self, path: str) -> list[str]:
        """List the names that are allowed in its folder."""
        depth, folders = self._walk(names := path.split("/")[:-1])
        inside = folders if depth == len(names) else ()
        return sorted({name for folder in inside for name in folder.files if name})

    def _walk(self, names: Sequence[str]) -> tuple[int, list[_Folder]]:
        """Go down as far as there are folders. Give how far that was, and those."""
        folders = [self._root]
        for depth, name in enumerate(map(name_of, names)):
            forms = name.as_folder
            inner = [f.folders[form] for f in folders for form in forms if form in f.folders]
            inner += [f.folders[ANY_FOLDERS] for f in inner if ANY_FOLDERS in f.folders]
            inner += [f for f in folders if f.pattern.endswith("**/") and f not in inner]
            if not inner:
                return depth, folders
            folders = inner
        return len(names), folders

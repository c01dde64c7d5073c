"""Finds how open each folder and port is, from the blocks in which its names turned up.

Each function takes patterns with a bit for each block that had them. See docs/effects.md.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import reduce
from operator import or_

from anrad.compiler.store.folds import BLOCKS
from anrad.model_format.effects import LISTEN, READ, WRITE
from anrad.model_format.patterns import (
    ANY_FOLDERS,
    ANY_KIND,
    ANY_NAME,
    PAGE_KINDS,
    PORT_RANGES,
    SCRIPT_KINDS,
    address_of,
    is_wild,
    kind_of,
)

CLOSED_FOLDERS = "/", "/etc/"  # whose files have nothing to do with each other
ALL_BLOCKS = (1 << BLOCKS) - 1
SEVERAL, _MANY = 8, 32
_FEWEST_NEWCOMERS, _FEWEST_GROWING_BLOCKS = 5, 3
_FEWEST_PASSING_PORTS = _FEWEST_NETWORKS = 3
_ROUTED = "private", "public"

Seen = Mapping[str, int]


def generalised(access: str, seen: Seen) -> Iterator[str]:
    addresses = {text: seen[text] for text in seen if text[:1] != "/" and address_of(text)}
    found = set(_addresses(access, addresses))
    for text in found:  # less the single ports that a range covers
        host, _, port = text.rpartition(":")
        starts = [start for start in PORT_RANGES if port.isdecimal() and int(port) >= start]
        scope = (address := address_of(text)) and address.scope
        if found.isdisjoint(f"{name}:{start}+" for name in (host, scope) for start in starts):
            yield text
    yield from _folder(access, "", {text: seen[text] for text in seen if text not in addresses})


def is_steady(blocks: int) -> bool:
    return blocks.bit_count() >= BLOCKS - 1


def _union(blocks: Iterable[int]) -> int:
    return reduce(or_, blocks, 0)


def _keeps_growing(names: Collection[int]) -> bool:
    """Say whether a held-out block would have met new names here, whichever it was."""
    newcomers = [first for blocks in names if (first := blocks & -blocks) > 1]
    is_lasting = _union(newcomers).bit_count() >= _FEWEST_GROWING_BLOCKS
    return len(names) >= _MANY or (len(newcomers) >= _FEWEST_NEWCOMERS and is_lasting)


def _folder(access: str, path: str, seen: Seen) -> Iterator[str]:
    files: dict[str, int] = {}
    inner: dict[str, dict[str, int]] = defaultdict(dict)
    for pattern, blocks in seen.items():
        name, slash, rest = pattern.partition("/")
        if slash:
            inner[name][rest] = blocks
        else:
            files[name] = blocks
    is_closed = not path or path in CLOSED_FOLDERS
    yield from (path + name for name in (files if is_closed else _files(access, files)))
    if not is_closed:
        _open_folders(inner, is_below_open=path.endswith(f"/{ANY_NAME}/"))
    for name, below in inner.items():
        yield from _folder(access, f"{path}{name}/", below)


def _open_folders(inner: dict[str, dict[str, int]], is_below_open: bool) -> None:
    """Merge the folders that come and go, and those that are used alike, such as mailboxes."""
    masks = {name: _union(below.values()) for name, below in inner.items()}
    uses = Counter(map(frozenset, inner.values()))
    names = {name for name, below in inner.items() if uses[frozenset(below)] >= SEVERAL}
    is_growing = _keeps_growing(masks.values())
    if is_growing:
        names |= {name for name in masks if len(masks) >= _MANY or not is_steady(masks[name])}
    is_tree = is_growing and is_below_open  # it grows at two depths, and so at any
    for name in sorted(names - {ANY_NAME, ANY_FOLDERS}):
        merged = inner[ANY_FOLDERS if is_tree else ANY_NAME]
        for rest, blocks in inner.pop(name).items():
            kept = rest.rpartition("/")[2] if is_tree else rest
            merged[kept] = merged.get(kept, 0) | blocks


def _files(access: str, files: Seen) -> Iterator[str]:
    kinds: dict[str, dict[str, int]] = defaultdict(dict)
    for name, blocks in files.items():
        if name:
            kinds[kind_of(name.replace("#", "0"))][name] = blocks
    is_listed = "" in files
    yield from [""] * (is_listed and not kinds)
    if len(kinds) >= SEVERAL and _keeps_growing([_union(k.values()) for k in kinds.values()]):
        yield ANY_KIND
    for kind, names in kinds.items():
        is_open = ANY_NAME + kind in names or _keeps_growing(names.values())
        if kind and access == READ:
            # Content is read all day, and settings only at a start; or it reads all that is there.
            is_open |= is_steady(_union(names.values())) or len(files) >= SEVERAL or is_listed
            is_open |= kind in PAGE_KINDS
        is_open |= access == WRITE and kind not in {"", *SCRIPT_KINDS}
        if not is_open:
            yield from names
            continue
        yield ANY_NAME + kind
        # Its few fixed names stay, since only others may be deleted. Users' own names go.
        fixed = [name for name in names if not is_wild(name)]
        yield from fixed if len(names) < _FEWEST_NEWCOMERS else ()


def _addresses(access: str, seen: Seen) -> Iterator[str]:
    by_port: dict[tuple[str, int], dict[str, int]] = defaultdict(dict)
    by_host: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for text, blocks in seen.items():
        address = address_of(text)
        assert address
        hosts = by_port[address.scope, address.port]
        hosts[address.network] = hosts.get(address.network, 0) | blocks
        if address.port >= PORT_RANGES[-1] and not is_steady(blocks):
            by_host[address.scope, address.network][address.port] = blocks
    passing = {key: ports for key, ports in by_host.items() if len(ports) >= _FEWEST_PASSING_PORTS}
    for scope in {scope for scope, _ in by_host}:
        peers = [ports for (other, _), ports in by_host.items() if other == scope]
        if len(peers) >= SEVERAL and len(ports := reduce(or_, peers)) >= SEVERAL:
            passing[scope, scope] = ports
    for (_, host), ports in passing.items():
        # A few ports of servers may stand among them, and must not widen the range.
        high, low = (sum(port >= start for port in ports) for start in PORT_RANGES)
        if low - high >= SEVERAL or high >= _FEWEST_PASSING_PORTS:
            yield f"{host}:{PORT_RANGES[low - high >= SEVERAL]}+"
    for (scope, port), hosts in by_port.items():
        is_wide = len(hosts) >= (_FEWEST_NETWORKS if scope == "public" else SEVERAL)
        # The address that it listens on is its host's own, and differs on the next.
        if is_wide or _keeps_growing(hosts.values()) or (access == LISTEN and scope in _ROUTED):
            yield f"{scope}:{port}"
        else:
            yield from (f"{host}:{port}" for host in hosts)

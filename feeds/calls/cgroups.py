"""Finds the cgroups that match patterns. The probe matches those that are made later."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from anrad.feeds._probe import lib
from anrad.feeds.calls.kernel_probe import Probe
from anrad.feeds.live.targets import CgroupPattern
from anrad.model_format.errors import AnradError

_MOUNTS = ("/sys/fs/cgroup", "/sys/fs/cgroup/unified")


def unified_root() -> str:
    for mount in _MOUNTS:
        if os.path.exists(f"{mount}/cgroup.controllers"):
            return mount
    raise AnradError("cgroup v2 is not mounted; boot with systemd.unified_cgroup_hierarchy=1")


class Cgroups:
    def __init__(self, probe: Probe, patterns: Mapping[int, CgroupPattern]) -> None:
        """`patterns` are by the number of their target."""
        if len(patterns) > lib.PROBE_PATTERNS:
            raise AnradError(f"more than {lib.PROBE_PATTERNS} units and cgroups; use a pattern")
        self._probe, self._root = probe, unified_root()
        self._patterns = list(patterns.items())
        self._anchors: list[int | None] = []
        for index, (target, pattern) in enumerate(self._patterns):
            prefix, star, suffix = os.fsencode(pattern.name).partition(b"*")
            probe.globals.patterns[index] = (
                target,
                bool(star),
                len(prefix),
                len(suffix),
                prefix,
                suffix,
            )
            probe.globals.slice_patterns |= pattern.through_slices_only << index
        self.refresh()

    def refresh(self) -> None:
        """Enter the tree again if a pattern's folder has appeared or been made anew."""
        anchors = [_inode(self._root + pattern.folder) for _, pattern in self._patterns]
        if anchors != self._anchors:
            self._anchors = anchors
            for _ in self._walk(enter=True):
                pass

    def populated_targets(self) -> set[int]:
        """Say which targets have a process now, even one that is making no calls."""
        found = set()
        for target, path in self._walk(enter=False):
            with suppress(OSError), open(f"{path}/cgroup.events") as events:
                found |= {target} if "populated 1" in events.read() else set()
        return found

    def _walk(self, enter: bool) -> Iterator[tuple[int, str]]:
        waiting = [("", 0, 0, "")]
        while waiting:
            path, target, tried, name = waiting.pop()
            for index, (_, pattern) in enumerate(self._patterns):
                tried |= (pattern.folder == path) << index
            leads_on = any(pattern.folder.startswith(f"{path}/") for _, pattern in self._patterns)
            if not (target or tried or leads_on):
                continue
            with suppress(FileNotFoundError):  # it was removed meanwhile
                # Entered before it is listed, so that the probe catches what the listing misses.
                if enter and (target or tried):
                    self._probe.watch_cgroup(os.stat(self._root + path).st_ino, target, tried, name)
                for entry in os.scandir(self._root + path):
                    if entry.is_dir():
                        matched = (target, 0, name) if target else self._match(entry.name, tried)
                        waiting.append((f"{path}/{entry.name}", *matched))
            if target:
                yield target, self._root + path

    def _match(self, name: str, tried: int) -> tuple[int, int, str]:
        for index, (target, pattern) in enumerate(self._patterns):
            if tried >> index & 1 and pattern.matches(name):
                return target, 0, name
        stopped = 0 if name.endswith(".slice") else self._probe.globals.slice_patterns
        return 0, tried & ~stopped, name


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return None

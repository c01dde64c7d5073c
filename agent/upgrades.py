"""Marks the programs whose file or library dpkg has replaced since the model was made."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from anrad.model_format.detectors import lineage
from anrad.model_format.effects import READ
from anrad.model_format.frames import Batch, Process, Sighting, context_at
from anrad.model_format.model import Model

_LIBRARY = re.compile(r"\.(so(\.\d+)*|jar|py|pm|rb)$")


class Upgrades:
    def __init__(self, on_upgrade: Callable[[str, str], None]) -> None:
        """`on_upgrade` is told each program once, with its package."""
        self._folder = os.environ.get("DPKG_ADMINDIR", "/var/lib/dpkg")
        self._on_upgrade, self._owner = on_upgrade, lru_cache(1024)(self._look_up)
        self._processes: dict[int, Process] = {}  # by stream
        self.programs: dict[str, str] = {}

    def follow(self, model: Model, path: str) -> None:
        section = model.sections.get(lineage.NAME)
        self._files = lineage.KnownFiles(section.binaries if section else ())
        self._since, self.programs = changed_at(path), {}
        self._owner.cache_clear()

    def apply(self, batch: Batch) -> Batch:
        self._processes |= {sighting.stream: sighting.process for sighting in batch.sightings}
        before, sightings = len(self.programs), list(batch.sightings)
        if changed_at(f"{self._folder}/status") > self._since:
            self._look_at_libraries(batch)
        unexplained = {s.process for s in sightings if not self._is_explained(s.process)}
        if len(self.programs) > before:  # its streams that are open already
            told = {sighting.stream for sighting in sightings}
            others = (pair for pair in self._processes.items() if pair[0] not in told)
            sightings[:0] = (
                Sighting(0, slot, process, False)
                for slot, process in others
                if process.program in self.programs and self._is_explained(process)
            )
        for slot in batch.ended:
            self._processes.pop(slot, None)
        if not self.programs:
            return batch
        return batch._replace(
            sightings=[
                one if one.process in unexplained else self._marked(one) for one in sightings
            ]
        )

    def _marked(self, sighting: Sighting) -> Sighting:
        package = "" if sighting.process.container else self.programs.get(sighting.process.program)
        return sighting._replace(process=sighting.process._replace(upgrade=package or ""))

    def _look_at_libraries(self, batch: Batch) -> None:
        for frame, action, path, _, error, _ in batch.effects or ():
            if action == READ and not error and _LIBRARY.search(path):
                program, process = (
                    context_at(batch, frame),
                    self._processes.get(batch.stream[frame]),
                )
                if program in self.programs or not process or process.container:
                    continue
                if (changed := changed_at(path)) > self._since:
                    self._note(program, self._owner(path, changed, ""))

    def _is_explained(self, process: Process) -> bool:
        """Say whether its file is one from training, or a package's."""
        if not self._files.has_changed(process):
            return True
        if process.container:
            return False
        package = self._owner(process.program, changed_at(process.program), process.binary)
        self._note(process.program, package)
        return bool(package)

    def _note(self, program: str, package: str) -> None:
        if package and program not in self.programs:
            self.programs[program] = package
            self._on_upgrade(program, package)

    def _look_up(self, path: str, _version: float, fingerprint: str) -> str:
        """Find the package that lists this very content there. A library's must be a new one."""
        with suppress(OSError, ValueError), open(os.open(path, os.O_NONBLOCK), "rb") as file:
            md5, sha256 = hashlib.md5(usedforsecurity=False), hashlib.sha256()
            for _ in range(os.fstat(file.fileno()).st_size // (1 << 20) + 1):
                md5.update(piece := file.read(1 << 20))
                sha256.update(piece)
            digest = fingerprint.partition(":sha256:")[2]
            if fingerprint and not (digest and sha256.hexdigest().startswith(digest)):
                return ""  # another file ran
            # A package may list /usr/bin as /bin.
            lines = [
                os.fsencode(f"{md5.hexdigest()}  {name[1:]}\n")
                for name in (path, path.removeprefix("/usr"))
            ]
            for entry in os.scandir(f"{self._folder}/info"):
                name, is_sums, _ = entry.name.partition(".md5sums")
                if is_sums and (fingerprint or entry.stat().st_ctime > self._since):
                    with open(entry, "rb") as sums:
                        if any(map(sums.read().__contains__, lines)):
                            return name.partition(":")[0]
        return ""


def changed_at(path: str) -> float:
    """No user can set this time, and a copy gets its own."""
    try:
        return os.stat(path).st_ctime
    except (OSError, ValueError):
        return 0.0

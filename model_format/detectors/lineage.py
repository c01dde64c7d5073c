"""The part of a model that knows which program starts which. See docs/effects.md."""

from collections.abc import Iterable
from typing import NamedTuple

from anrad.model_format.frames import Process
from anrad.model_format.model import Model

NAME = "lineage"
SIGNALS = "new launch", "changed file"  # their level is 1; a launch's context is the parent's


class Launch(NamedTuple):
    parent: str
    program: str


class Binary(NamedTuple):
    program: str
    fingerprint: str


def is_same_file(one: str, other: str) -> bool:
    """Compare fingerprints by content if both tell it, and else by size."""
    if ":sha256:" in one and ":sha256:" in other:
        return one == other
    return one.partition(":")[0] == other.partition(":")[0]


class KnownFiles:
    def __init__(self, binaries: Iterable[Binary]) -> None:
        self._by_program: dict[str, list[str]] = {}
        for program, fingerprint in binaries:
            self._by_program.setdefault(program, []).append(fingerprint)

    def has_changed(self, process: Process) -> bool:
        """Say whether training saw its program, but only with other files."""
        known = self._by_program.get(process.program, ()) if process.binary else ()
        return bool(known) and not any(is_same_file(process.binary, other) for other in known)


class Section(NamedTuple):
    launches: tuple[Launch, ...]
    binaries: tuple[Binary, ...]


class State(NamedTuple):
    """The section holds all that an update needs."""


def validate(_section: Section, _model: Model) -> None:
    """Any names will do."""


def validate_state(_state: State, _section: Section, _model: Model) -> None:
    pass

"""The part of a model that knows which program starts which. See docs/effects.md."""

from typing import NamedTuple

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


class Section(NamedTuple):
    launches: tuple[Launch, ...]
    binaries: tuple[Binary, ...]


class State(NamedTuple):
    """The section holds all that an update needs."""


def validate(_section: Section, _model: Model) -> None:
    """Any names will do."""


def validate_state(_state: State, _section: Section, _model: Model) -> None:
    pass

"""The part of a model that knows which program starts which. See docs/lineage.md."""

from typing import NamedTuple

from anrad.model_format.model import Model

NAME = "lineage"
SIGNALS = ("new launch",)  # its level is 1, and its context the parent's


class Launch(NamedTuple):
    parent: str
    program: str


class Binary(NamedTuple):
    program: str
    fingerprint: str


class Section(NamedTuple):
    launches: tuple[Launch, ...]
    binaries: tuple[Binary, ...]


class State(NamedTuple):
    """The section holds all that an update needs."""


def validate(_section: Section, _model: Model) -> None:
    """Any names will do."""


def validate_state(_state: State, _section: Section, _model: Model) -> None:
    pass

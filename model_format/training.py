"""The training section: what an update needs in place of the old data. Scoring never loads it."""

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from anrad.model_format import section
from anrad.model_format.checks import in_range, require_fit
from anrad.model_format.detectors import format_of
from anrad.model_format.model import Model


class History(NamedTuple):
    """Of one context."""

    episodes: float
    idle: float = 0.0  # the age since it was last seen


class Training(NamedTuple):
    histories: tuple[History, ...]  # for each context
    states: Mapping[str, Any]  # by detector
    held_out_alerts: int
    exposure: float  # in the budget's unit
    updates: int = 0
    refined_until: float = 0.0  # the time up to which an agent's recent frames have been learned


def pack_training(training: Training) -> bytes:
    deflater = zlib.compressobj(level=1)
    return b"".join([*map(deflater.compress, section.pieces_of(training)), deflater.flush()])


def inflate_training(packed: bytes) -> bytes:
    return section.inflate(packed, 4 << 30, "the training section")


def unpack_training(packed: bytes, model: Model) -> Training:
    training = section.unpack(Training, inflate_training(packed))
    require_fit(len(training.histories) == len(model.contexts))
    require_fit(training.exposure > 1e-30 and min(training.held_out_alerts, training.updates) >= 0)
    for history, context in zip(training.histories, model.contexts, strict=True):
        require_fit(in_range(history.episodes, 1) and in_range(history.idle) and context.frames > 0)
    require_fit(training.states.keys() == model.sections.keys())
    states = {}
    for name, state in training.states.items():
        states[name] = section.unpack(format_of(name).State, state)
        format_of(name).validate_state(states[name], model.sections[name], model)
    return training._replace(states=states)

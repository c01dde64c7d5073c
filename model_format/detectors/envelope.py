"""The part of a model that knows what is usual at a place, or for an id. See docs/method.md."""

from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, I16, U32, U64
from anrad.model_format.checks import in_range, require, require_fit, rises, within
from anrad.model_format.detection import MEDIUM, SEVERITIES
from anrad.model_format.model import MAX_FEATURES, MAX_VALUES, Feature, Model

NAME = "envelope"

MAX_ENVELOPES = 32
MAX_AXES = 5
MAX_ZOOM = 16
SECTORS = 24  # of the compass
_SMALLEST, _LARGEST = 1e-9, 1e12

# What an envelope asks of a frame.
PRESENCE = 0  # training was here
RANGE = 1  # the target lies between a low and a high
COMPASS = 2  # the target, in degrees, is a direction taken here
NOVELTY = 3  # the last axis is a known member of the group that the others make


class Axis(NamedTuple):
    """Cuts one feature into cells."""

    feature: int
    step: float = 0.0  # 0 for names, whose cells have no neighbours
    zooms: bool = False


class Rule(NamedTuple):
    """What a feed knows to be worth learning."""

    name: str
    kind: int
    axes: tuple[Axis, ...]
    target: int = 0
    where: str = ""  # ends a reason, as in "expected 8 to 14 here"
    has_low: bool = True
    has_high: bool = True
    trim: float = 0.0  # the share of samples at each end that a range leaves out
    # Scoring starts one slack outside, and reaches 1 at two. A novelty scores 1 in a group that
    # had so many samples for each member.
    slack: float = 1.0
    relative_slack: float = 0.0
    fewest_samples: int = 1
    sample_seconds: float = 0.0  # a stream's frames in one cell and one such span are one sample
    leak: float = 1 / 3  # the least
    fewest_frames: float = 3.0  # that score 1, and do not yet alert
    severity: str = MEDIUM
    is_alone: bool = False  # frames do not add up; instead, a score may pass 1
    trigger: int | None = None  # a feature; where it is 0, a frame is scored but is no evidence
    # In these, $name stands for the frame's value in a column of names.
    words: str = ""  # start a reason, and may have $observed
    cause: str = ""  # if it is not the target
    scope: str = ""  # within which a cause is the same, if that is not the stream


class Cells(NamedTuple):
    """What training met in each cell."""

    keys: U64  # rising
    counts: U32
    lows: F32
    highs: F32
    sectors: U32  # a bit for each direction


NO_CELLS = Cells._make(np.zeros(0, dtype) for dtype in ("u8", "u4", "f4", "f4", "u4"))


class Envelope(NamedTuple):
    rule: Rule
    cells: Cells = NO_CELLS
    # By the first axis's symbol: steps that zoom are doubled so often. With -1 nothing is judged.
    zooms: I16 = np.zeros(0, np.int16)
    leak: float = 0.0


class Section(NamedTuple):
    """The envelopes, over features that the network need not have. Each is a signal."""

    features: tuple[Feature, ...]
    envelopes: tuple[Envelope, ...]
    weight: int | None = None  # the feature that says how much evidence a frame is, up to 1


class State(NamedTuple):
    cell_ages: tuple[F32, ...]  # for each envelope


def validate(section: Section, _model: Model) -> None:
    features = len(section.features)
    within("the number of the envelopes' features", features, 1, MAX_FEATURES)
    within("the number of envelopes", len(section.envelopes), 1, MAX_ENVELOPES)
    within("the feature of weights", section.weight or 0, 0, features - 1)
    for feature in section.features:
        within("the size of a vocabulary", len(feature.vocabulary), 0, MAX_VALUES)
    for envelope in section.envelopes:
        _validate_rule(envelope.rule, features)
        _validate_tables(envelope)


def _validate_rule(rule: Rule, features: int) -> None:
    within("an envelope's kind", rule.kind, 0, NOVELTY)
    within("the number of axes", len(rule.axes), 1, MAX_AXES)
    within("an envelope's target", rule.target, 0, features - 1)
    within("an envelope's trigger", rule.trigger or 0, 0, features - 1)
    within("fewest_samples", rule.fewest_samples, 1, 2**31)
    require(rule.severity in SEVERITIES, "a severity is not known")
    for axis in rule.axes:
        within("an axis's feature", axis.feature, 0, features - 1)
        require(not axis.step or _SMALLEST <= axis.step <= _LARGEST, "a step is out of range")
    is_sane = _SMALLEST <= rule.slack <= _LARGEST and 0 <= rule.relative_slack <= _LARGEST
    require(is_sane and (rule.kind != NOVELTY or rule.slack > 1), "a slack is out of range")


def _validate_tables(envelope: Envelope) -> None:
    cells, kind = envelope.cells, envelope.rule.kind
    require(rises(cells.keys), "cells must rise")
    lengths = [
        len(cells.keys) * has for has in (True, kind == RANGE, kind == RANGE, kind == COMPASS)
    ]
    require(list(map(len, cells[1:])) == lengths, "each cell needs its figures")
    within("a zoom", int(envelope.zooms.max(initial=0)), 0, MAX_ZOOM)
    require(0 <= envelope.leak <= 0.99, "an envelope's leak is out of range")


def validate_state(state: State, section: Section, _model: Model) -> None:
    sizes = [len(envelope.cells.keys) for envelope in section.envelopes]
    require_fit(list(map(len, state.cell_ages)) == sizes and all(map(in_range, state.cell_ages)))

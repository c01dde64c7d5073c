"""What a vehicle is judged by: the paper's ten features, and what is usual at each place."""

import numpy as np

from anrad.model_format.arrays import F64
from anrad.model_format.detection import HIGH, LOW
from anrad.model_format.detectors.envelope import (
    COMPASS,
    PRESENCE,
    RANGE,
    Axis,
    Envelope,
    Rule,
    Section,
)
from anrad.model_format.frames import TIME_OF_DAY, Labels
from anrad.model_format.model import Feature

# Names, not bins: north must not be cut in two at 0 and 360.
_COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905
_AROUND = [
    *("ahead", "ahead right", "right", "behind right"),
    *("behind", "behind left", "left", "ahead left"),
]


def network_features(in_degrees: bool) -> list[Feature]:
    place = ("latitude", "longitude") if in_degrees else ("x", "y")
    return [
        *(Feature(name, True) for name in place),
        Feature("speed", True, unit="m/s"),
        Feature("direction", False),
        Feature("type", False),
        # An empty road is no fault.
        Feature("neighbour's distance", True, unit="m", is_optional=True),
        Feature("neighbour's speed", True, unit="m/s", is_optional=True),
        Feature("neighbour's position", False, is_optional=True),
        Feature("neighbour's angle", True, unit="degrees", is_optional=True),
        Feature("neighbour's type", False, is_optional=True),
        TIME_OF_DAY,
    ]


def compass_names(degrees: F64) -> Labels:
    return _sectors(degrees, _COMPASS)


def names_around(degrees: F64) -> Labels:
    return _sectors(degrees, _AROUND)


def _sectors(degrees: F64, names: list[str]) -> Labels:
    """`degrees` are from 0 to 360."""
    codes = np.fmax(np.rint(degrees * len(names) / 360), -1).astype(np.int32)
    codes[codes == len(names)] = 0
    return Labels(codes, names)


_FEATURES = (
    Feature("course", False),
    Feature("east", True, unit="m"),
    Feature("north", True, unit="m"),
    Feature("heading", True, unit="degrees"),
    Feature("type", False),
    Feature("speed", True, unit="m/s"),
    Feature("acceleration", True, unit="m/s2"),
    Feature("gap ahead", True, unit="m"),
    Feature("weight", True),
)
_COURSE, _EAST, _NORTH, _HEADING, _TYPE, _SPEED, _ACCELERATION, _GAP, _WEIGHT = range(9)


def _place(step: float) -> tuple[Axis, ...]:
    return Axis(_COURSE), Axis(_EAST, step, zooms=True), Axis(_NORTH, step, zooms=True)


_RULES = (
    # Ordinary detours last up to five reports.
    Rule("path", PRESENCE, _place(4), fewest_frames=5),
    Rule(
        "heading",
        COMPASS,
        _place(8),
        _HEADING,
        "here",
        slack=35,
        fewest_samples=3,
        fewest_frames=4,
        severity=HIGH,
    ),
    Rule(
        "speed",
        RANGE,
        (*_place(16), Axis(_TYPE)),
        _SPEED,
        "here",
        slack=0.5,
        relative_slack=0.05,
        fewest_samples=60,
        sample_seconds=5,
    ),
    # Where too few have driven, the type's top speed still holds.
    Rule(
        "top speed",
        RANGE,
        (Axis(_TYPE),),
        _SPEED,
        "for its type",
        has_low=False,
        slack=0.5,
        relative_slack=0.05,
        fewest_samples=50,
        sample_seconds=5,
    ),
    Rule(
        "acceleration",
        RANGE,
        (Axis(_TYPE),),
        _ACCELERATION,
        has_high=False,
        trim=0.0005,
        slack=0.5,
        relative_slack=0.1,
        fewest_samples=1000,
        fewest_frames=0.9,
    ),
    Rule(
        "gap ahead",
        RANGE,
        (Axis(_SPEED, 1),),
        _GAP,
        "at this speed",
        has_high=False,
        trim=0.01,
        slack=0.5,
        relative_slack=0.1,
        fewest_samples=100,
        severity=LOW,
        sample_seconds=5,
    ),
)
BLANK_ENVELOPES = Section(_FEATURES, tuple(map(Envelope, _RULES)), _WEIGHT)

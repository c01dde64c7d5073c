"""What a model is. These records are also the file's schema: see docs/model-format.md."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.arrays import F64

# A feature's symbols. Any symbol past the last known one is a value that training never saw.
ABSENT = 0  # history that is not there yet
EMPTY = 1  # an empty cell
FIRST_VALUE = 2

# What the frames of a model are about. System calls are a table with one column.
TABLE, VEHICLES, CAN, PACKETS = SUBJECTS = "table", "vehicles", "can", "packets"

NEVER = 1e9  # a threshold that nothing reaches
SCORE_ONE = 65535  # scores are integers, so that every back end can agree exactly

LEARNING, PARTIAL, WHOLE = "learning", "partial", "whole"

MAX_FEATURES = 2048
MAX_VALUES = 8000  # names or bins of one feature
MAX_WINDOW = 32
MAX_CONTEXTS = 4096


class Feature(NamedTuple):
    """A column: a number, or one of the names in `vocabulary`."""

    name: str
    numeric: bool
    vocabulary: tuple[str, ...] = ()
    unit: str = ""
    is_optional: bool = False  # an empty cell is then absent, and not judged


class Role(NamedTuple):
    """What a column of a table of positions holds, such as the latitude."""

    role: str
    column: str


class Fleet(NamedTuple):
    """What training found out about reports of positions."""

    interval: float  # seconds between a vehicle's reports
    speed_unit: float  # metres a second in one unit of a table's speed column
    latitude: float  # where the map is true to scale


class Reading(NamedTuple):
    """How input is read: a forced format, and the columns that are not features."""

    format: str | None = None
    stream: str | None = None
    time: str | None = None
    context: str | None = None
    subject: str = TABLE
    day_first: bool | None = None  # how 01/02/2027 is read; None if nothing has told
    roles: tuple[Role, ...] = ()
    fleet: Fleet | None = None
    tags: tuple[str, ...] = ()  # columns that together name a row's stream and its context
    date: str | None = None  # the column beside a clock that has only the time of day
    has_dates: bool = False  # so a clock of 46101.5 or 20260320 is a date, and counts no seconds


class Series(NamedTuple):
    """What training found out about the steps between a table's rows."""

    interval: float = 0.0  # seconds that they seldom pass; 0 with no clock
    counters: tuple[int, ...] = ()  # features that are judged by their rate


class Context(NamedTuple):
    """A program, or a value of the context column, that has been learned by itself."""

    name: str
    frames: int  # seen in training
    series: Series = Series()


class Threshold(NamedTuple):
    """The level above which one of a detector's signals is evidence."""

    detector: str
    signal: str
    levels: F64  # for each context, or one for all


class Budget(NamedTuple):
    """False alarms, in alerts a day with a clock and alerts a million frames without."""

    clocked: bool
    wanted: float
    vouched: float  # upper 95% bound on the held-out rate
    held_out_alerts: int = 0

    @property
    def unit(self) -> str:
        return "a day" if self.clocked else "in a million frames"


class Progress(NamedTuple):
    """How far a model has come that learns on the host which it watches. See docs/deploying.md."""

    stage: str = ""  # LEARNING, PARTIAL or WHOLE; empty if a person chose its training data
    lacks: tuple[str, ...] = ()  # why it is not whole
    seconds: float = 0.0  # of work that it has learned
    has_start: bool = False  # of the service


class Model(NamedTuple):
    """What scoring loads. `contexts[0]` learned from all frames and serves unknown contexts."""

    reading: Reading
    features: tuple[Feature, ...]
    window: int
    contexts: tuple[Context, ...]
    preset: str
    budget: Budget
    sections: Mapping[str, Any]  # by detector
    thresholds: tuple[Threshold, ...]
    progress: Progress = Progress()

    def feature_in(self, context: int, index: int) -> Feature:
        """Give a feature with the unit that its values have in a context."""
        feature, (interval, counters) = self.features[index], self.contexts[context].series
        unit = f"{feature.unit} a {'second' if interval else 'row'}".strip()
        return feature._replace(unit=unit) if index in counters else feature

    def thresholds_of(self, detector: str, signals: Sequence[str]) -> F64:
        """Give contexts by signals. A signal that the model lacks never alerts."""
        table = np.full((len(self.contexts), len(signals)), NEVER)
        for threshold in self.thresholds:
            if threshold.detector == detector and threshold.signal in signals:
                table[:, signals.index(threshold.signal)] = threshold.levels
        return table


class ModelFile(NamedTuple):
    """A model with its packed training section, and its checksum once it has been loaded."""

    model: Model
    training: bytes = b""
    digest: str = ""
    version: int = 0  # of the file that it came from


def array_bytes(record: Any) -> int:
    """Add up the arrays in a record, at any depth."""
    if isinstance(record, tuple):
        return sum(map(array_bytes, record))
    return int(getattr(record, "nbytes", 0))


def scoring_bytes(model: Model) -> int:
    return array_bytes(tuple(model.sections.values()))

"""What detectors find, and what the tracker makes of it."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from anrad.model_format.detection import SEVERITIES
from anrad.model_format.effects import Effect
from anrad.model_format.frames import Batch, Process, Stream
from anrad.runtime_c.alerting.reasons import MOST_REASONS, Reason


class Kind(StrEnum):
    ANOMALY = "anomaly"
    NEW_LAUNCH = "new-launch"  # a program was started by one that never started it in training
    NEW_EFFECT = "new-effect"  # a program touched something that its profile lacks
    BURST = "burst"  # it touched far more files in a second than it ever did in training
    CHANGED_BINARY = "changed-binary"  # a program whose file has changed since, or an anomaly in it
    UNKNOWN_PROGRAM = "unknown-program"  # an anomaly in a program that was not there at all
    KNOWN_ATTACK = "known-attack"  # a mix of calls like that of the attacks given in training


# These say what was done, each more than the one before, and all more than an anomaly.
DEEDS = Kind.BURST, Kind.NEW_EFFECT, Kind.NEW_LAUNCH


class Moment(NamedTuple):
    time: float
    effect: Effect


class Explanation(NamedTuple):
    reasons: Sequence[Reason] = ()
    causes: Sequence[str] = ()  # that the reasons name
    score: float = 1.0
    threshold: float = 0.0
    typical: float = 0.0
    worst_row: int | None = None  # that the reasons are about, if it is not the last
    effect: Effect | None = None
    timeline: tuple[Moment, ...] = ()  # the stream's effects around then


class Evidence(NamedTuple):
    """Some frames of a stream that took one of a detector's signals over its threshold."""

    detector: str
    cause: str  # what is strange, such as a call or a column; empty for a row that stays odd
    severity: str
    frame: int  # the last, in its batch; negative for a process that had ended before that
    slot: int  # the stream's index in its batch
    frames: int
    first_row: int
    last_row: int
    first_time: float
    last_time: float
    explain: Callable[[], Explanation] = Explanation  # valid until the next batch
    kind: Kind = Kind.ANOMALY
    is_lasting: bool = False  # it only says that earlier evidence of this stream still holds
    has_escalated: bool = False
    context: str = ""  # if its frame is not in the batch
    position: int = 0  # of its last frame: from `frame` or, once placed, from the stream's start
    words: Callable[[], str] = str  # what was done, if that says more than the cause
    process: Process | None = None  # if it is not the one that made the frame
    stands_alone: bool = False  # its row is a case of its own, whatever the rows around it are
    interval: float = 0.0  # seconds between its stream's rows, where the model knows that
    scope: str = ""  # within which its cause is the same, if that is wider than its stream
    access: tuple[str, str, bool] = "", "", False  # of an effect: to what, and whether that matters

    @classmethod
    def at(cls, batch: Batch, frame: int, detector: str, cause: str, severity: str) -> "Evidence":
        slot, row, time = int(batch.stream[frame]), int(batch.row[frame]), float(batch.time[frame])
        return cls(detector, cause, severity, frame, slot, 1, row, row, time, time)


class Joined(NamedTuple):
    """A cause that an open incident has gained."""

    incident: int
    cause: str
    words: str


class Alert(NamedTuple):
    """The start of an incident, or a repeat of its cause."""

    frame: int
    slot: int
    stream: Stream
    context: str
    first_row: int
    last_row: int
    worst_row: int
    frames: int
    first_time: float
    last_time: float
    score: float
    threshold: float
    typical: float
    severity: str
    reasons: list[Reason]
    causes: tuple[str, ...]
    process: Process | None
    kind: Kind
    detector: str
    subject: str
    place: tuple[tuple[str, float], ...]  # a vehicle's latitude and longitude, or x and y
    incident: int  # counts up
    is_repeat: bool
    effect: Effect | None = None  # that raised it
    timeline: tuple[Moment, ...] = ()

    def led_by(self, reasons: Sequence[Reason], causes: Sequence[str], severity: str) -> "Alert":
        """Put another detector's plainer words first."""
        told = {reason.lexicon for reason in reasons}
        rest = (reason for reason in self.reasons if reason.lexicon not in told)
        return self._replace(
            reasons=[*reasons, *rest][:MOST_REASONS],
            causes=tuple(dict.fromkeys([*causes, *self.causes])),
            severity=max(self.severity, severity, key=SEVERITIES.index),
        )

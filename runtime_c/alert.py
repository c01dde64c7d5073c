"""What scoring says about an incident."""

from enum import StrEnum
from typing import NamedTuple

from anrad.model_format.frames import Process, Stream
from anrad.runtime_c.reasons import Reason


class Kind(StrEnum):
    ANOMALY = "anomaly"
    NEW_LAUNCH = "new-launch"  # a program was started by one that never started it in training
    CHANGED_BINARY = "changed-binary"  # an anomaly in a program whose file has changed since
    UNKNOWN_PROGRAM = "unknown-program"  # an anomaly in a program that was not there at all


class Alert(NamedTuple):
    """The start of one incident."""

    frame: int  # in its batch
    stream: Stream
    context: str
    first_row: int
    last_row: int
    worst_row: int  # the frame that the reasons are about
    frames: int
    first_time: float
    last_time: float
    score: float
    threshold: float
    typical: float
    severity: str
    reasons: list[Reason]
    process: Process | None = None
    kind: Kind = Kind.ANOMALY

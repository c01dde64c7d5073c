"""What scoring says about an incident."""

from enum import StrEnum
from typing import NamedTuple

from anrad.model_format.detection import Detection
from anrad.model_format.frames import Process, Stream
from anrad.model_format.model import TABLE
from anrad.runtime_c.reasons import Reason


class Kind(StrEnum):
    ANOMALY = "anomaly"
    NEW_LAUNCH = "new-launch"  # a program was started by one that never started it in training
    CHANGED_BINARY = "changed-binary"  # an anomaly in a program whose file has changed since
    UNKNOWN_PROGRAM = "unknown-program"  # an anomaly in a program that was not there at all
    KNOWN_ATTACK = "known-attack"  # a mix of calls like that of the attacks given in training


class Alert(NamedTuple):
    """The start of one incident."""

    frame: int  # in its batch; negative for a process that had made its last call before that
    slot: int  # the stream's index in its batch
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
    detector: str = Detection.CONFABULATION
    subject: str = TABLE
    place: tuple[tuple[str, float], ...] = ()  # a vehicle's latitude and longitude, or x and y


def severity(score: float, typical: float) -> str:
    """Say how far a score went from the typical one towards the highest."""
    share = (score - typical) / max(1 - typical, 1e-6)
    return "high" if share > 2 / 3 else "medium" if share > 1 / 3 else "low"

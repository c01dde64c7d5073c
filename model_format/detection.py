"""Which of a model's detectors give the verdict, on what, and how much it can matter."""

from enum import StrEnum

BACKENDS = "c", "cuda"

LOW, MEDIUM, HIGH = SEVERITIES = "low", "medium", "high"


class Detection(StrEnum):
    COMBINED = "combined"  # all that the model has
    CONFABULATION = "confabulation"  # the order of frames, and launches
    RSRNG = "rsrng"  # a process's mix of calls

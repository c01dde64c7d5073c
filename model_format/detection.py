"""Which of a model's detectors give the verdict."""

from enum import StrEnum

# These raise alerts only in the combined verdict.
ENVELOPE, GAUGE = "envelope", "gauge"


class Detection(StrEnum):
    COMBINED = "combined"  # all that the model has
    CONFABULATION = "confabulation"  # the order of frames
    RSRNG = "rsrng"  # a process's mix of calls

"""Which of a model's detectors give the verdict, and on what."""

from enum import StrEnum

BACKENDS = "c", "cuda"

# These raise alerts only in the combined verdict.
ENVELOPE, GAUGE = "envelope", "gauge"


class Detection(StrEnum):
    COMBINED = "combined"  # all that the model has
    CONFABULATION = "confabulation"  # the order of frames
    RSRNG = "rsrng"  # a process's mix of calls

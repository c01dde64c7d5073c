"""Which of a model's detectors give the verdict."""

from enum import StrEnum

ENVELOPE = "envelope"  # raises alerts in the combined verdict of a model that has envelopes


class Detection(StrEnum):
    COMBINED = "combined"  # all that the model has
    CONFABULATION = "confabulation"  # the order of frames
    RSRNG = "rsrng"  # a process's mix of calls

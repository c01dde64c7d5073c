"""The part of a model that knows what is usual at a place, or for an id. See docs/envelopes.md."""

from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, I16, U32, U64

MAX_ENVELOPES = 16
MAX_AXES = 5
MAX_ZOOM = 16
SECTORS = 24  # of the compass

# What an envelope asks of a frame.
PRESENCE = 0  # training was here
RANGE = 1  # the target lies between a low and a high
COMPASS = 2  # the target, in degrees, is a direction taken here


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
    slack: float = 1.0  # scoring starts one slack outside, and reaches 1 at two
    relative_slack: float = 0.0
    fewest_samples: int = 1
    sample_seconds: float = 0.0  # a stream's frames in one cell and one such span are one sample
    leak: float = 1 / 3  # the least
    fewest_frames: float = 3.0  # that score 1, and do not yet alert


class Cells(NamedTuple):
    """What training met in each cell."""

    keys: U64  # rising
    counts: U32
    lows: F32
    highs: F32
    sectors: U32  # a bit for each direction


NO_CELLS = Cells._make(np.zeros(0, own) for own in ("u8", "u4", "f4", "f4", "u4"))


class Envelope(NamedTuple):
    rule: Rule
    cells: Cells = NO_CELLS
    # By the first axis's symbol: steps that zoom are doubled so often. With -1 nothing is judged.
    zooms: I16 = np.zeros(0, np.int16)
    leak: float = 0.0
    capacity: float = 0.0


def envelope_bytes(envelope: Envelope) -> int:
    return envelope.zooms.nbytes + sum(array.nbytes for array in envelope.cells)

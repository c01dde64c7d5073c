"""The training section: full-precision counts and calibration, which scoring never loads."""

import zlib
from typing import NamedTuple

from anrad.model_format import section
from anrad.model_format.arrays import F64, I64, U64

MAX_UNPACKED_BYTES = 4 << 30


class Tally(NamedTuple):
    """What was counted for one lexicon. Tallies of the same lexicon add up."""

    keys: U64
    counts: I64
    episodes: I64  # closed episodes in which each symbol occurred
    pairs: I64  # row * len(keys) + symbol, rising
    pair_counts: I64
    excitations: F64  # each pair's link, summed over closed episodes


class Calibration(NamedTuple):
    """What one network did on data that it had not seen."""

    alerts: int
    highest_levels: tuple[int, ...]  # for each bucket


class NetworkTraining(NamedTuple):
    tallies: tuple[Tally, ...]
    calibration: Calibration


class Training(NamedTuple):
    p0: float
    band_gap: float
    networks: tuple[NetworkTraining, ...]


def pack_training(training: Training) -> bytes:
    return zlib.compress(section.pack(training), level=1)


def unpack_training(packed: bytes) -> Training:
    unpacked = section.inflate(packed, MAX_UNPACKED_BYTES, "the training section")
    return section.unpack(Training, unpacked)

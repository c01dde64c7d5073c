"""How surprising a new member is to its group, such as a new service to a server."""

import math

import numpy as np

from anrad.model_format.arrays import F32, I64, U64, Array, Bool, firsts
from anrad.model_format.detectors.envelope import Envelope
from anrad.runtime_c._native import lib

_MEMBER_BITS = np.uint64(lib.ANRAD_MEMBER_BITS)


class Groups:
    """A group that needed few members for many samples is unlikely to need another."""

    def __init__(self, envelope: Envelope) -> None:
        self._keys, groups = envelope.cells.keys, envelope.cells.keys >> _MEMBER_BITS
        starts = np.flatnonzero(firsts(groups))
        self._groups, self._members = groups[starts], np.diff(starts, append=len(groups))
        # The commonest member's, since those of several may be of the same time.
        self._samples = np.maximum.reduceat(envelope.cells.counts, starts)
        odds = np.maximum(self._samples / self._members, 1)
        self._surprises = np.append(np.log(odds) / math.log(envelope.rule.slack), [np.nan])

    def scores(self, keys: U64) -> F32:
        places, has_group = _find(self._groups, keys >> _MEMBER_BITS)
        surprises = self._surprises[np.where(has_group & (keys > 0), places, -1)]
        return np.asarray(np.where(_find(self._keys, keys)[1], 0, surprises), np.float32)

    def known(self, key: U64) -> tuple[int, int]:
        """Give the members and the samples of a known group."""
        (place,) = self._groups.searchsorted(key >> _MEMBER_BITS)
        return int(self._members[place]), int(self._samples[place])


def _find(rising: Array, keys: Array) -> tuple[I64, Bool]:
    places = rising.searchsorted(keys)
    return places, rising.searchsorted(keys, "right") > places

"""Ranks system calls by how much of an odd window can be blamed on each. See confabulation.h."""

from collections.abc import Sequence

import numpy as np

from anrad.model_format.arrays import U32
from anrad.model_format.detectors.confabulation import SIGNALS, SINGLE_CALLS, Network
from anrad.model_format.frames import is_calls, is_calls_by_name
from anrad.model_format.model import ABSENT, FIRST_VALUE, Model
from anrad.model_format.system_calls import HOUSEKEEPING_CALLS, READING_CALLS, RECEIVING_CALLS
from anrad.runtime_c._native import lib
from anrad.runtime_c.encoder import MAX_NAMES
from anrad.runtime_c.native import pointer

# A call is usual if training had it so often, and for such a share of its calls.
_USUAL_SIGHTINGS, _USUAL_SHARE = 20, 1e-4
_UNSEEN: int = lib.ANRAD_UNSEEN_RANK
_ROLES = (
    dict.fromkeys(RECEIVING_CALLS, lib.ANRAD_RECEIVING)
    | dict.fromkeys(READING_CALLS, lib.ANRAD_READING)
    | {call: SIGNALS.index(call) for call in SINGLE_CALLS}
)


def usual_sightings(network: Network) -> int:
    return max(_USUAL_SIGHTINGS, round(_USUAL_SHARE * float(network.calls.sum(dtype=float))))


class Ranker:
    def __init__(
        self, model: Model, networks: Sequence[Network], names: Sequence[str], is_plain: bool
    ) -> None:
        """`names` may grow. The paper `is_plain`: it knows nothing of any call."""
        size = (FIRST_VALUE + MAX_NAMES + 1) * is_calls(model.features)
        self._names, self._ranked = names if size and not is_plain else (), 0
        # Where calls have only numbers, any new one may be sensitive.
        self._is_nameless = not is_calls_by_name(model.features)
        self._roles = np.zeros(size, np.uint8)
        self._new_ranks = np.full(size, _UNSEEN * (1 + self._is_nameless), np.uint32)
        self._new_ranks[: ABSENT + 1] = 1
        self.tables = self._roles, self._new_ranks
        self.catch_up()
        self.rules = [
            (
                pointer(self._ranks(network)),
                len(network.calls),
                max(_UNSEEN - usual_sightings(network), 2),
            )
            for network in networks
        ]

    def catch_up(self) -> None:
        for symbol, name in enumerate(self._names[self._ranked :], FIRST_VALUE + self._ranked):
            self._roles[symbol] = _ROLES.get(name, 0)
            if name in SINGLE_CALLS or name in HOUSEKEEPING_CALLS:
                self._new_ranks[symbol] = 2 * _UNSEEN * (name in SINGLE_CALLS)
        self._ranked = len(self._names)

    def _ranks(self, network: Network) -> U32:
        counts, if_new = network.calls, self._new_ranks[: len(network.calls)]
        keeps_rank = (if_new < _UNSEEN) | (counts == 0)
        is_sensitive = (
            (if_new > _UNSEEN) & (counts < usual_sightings(network)) & (not self._is_nameless)
        )
        ranks = np.maximum(_UNSEEN - counts, 2) + _UNSEEN * is_sensitive
        return np.where(keeps_rank, if_new, ranks).astype(np.uint32)

"""Running totals by key in a table of fixed size, however the packets are cut into batches."""

import numpy as np

from anrad.model_format.arrays import I64, U64, Array, Bool, firsts

_SLOTS = 1 << 17


def key_of(*parts: Array) -> U64:
    """The finaliser of SplitMix64, over each part in turn. Models hold keys, so it must stay."""
    key: U64 = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        key = key + part.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        key = (key ^ key >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ key >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        key ^= key >> np.uint64(31)
    return key


class Tally:
    """A key picks a slot, whose totals start afresh whenever another tag comes to it."""

    def __init__(self, width: int) -> None:
        self._tags = np.zeros(_SLOTS, np.uint64)
        self._totals = np.zeros((width, _SLOTS), np.int64)

    def add(
        self, keys: U64, *amounts: Array, tags: U64 | None = None, restarts: Bool | None = None
    ) -> I64:
        """Give the totals after each packet, amounts by packets.

        Each key is its own tag by default, so keys that share a slot lose their totals. With
        the same tag, they share them.
        """
        slots = (keys & np.uint64(_SLOTS - 1)).astype(np.intp)
        # Several times as fast as a stable argsort.
        packed = np.sort(slots << 32 | np.arange(len(slots)))
        slots, order = packed >> 32, packed & 0xFFFF_FFFF
        tags = (keys if tags is None else tags)[order]
        is_first = firsts(slots)
        is_fresh = tags != np.where(is_first, self._tags[slots], np.roll(tags, 1))
        if restarts is not None:
            is_fresh |= restarts[order]
        added = np.array(amounts, np.int64)[:, order]
        added += self._totals[:, slots] * (is_first & ~is_fresh)
        starts = np.maximum.accumulate(np.arange(len(slots)) * (is_first | is_fresh))
        totals = added.cumsum(axis=1)
        totals -= (totals - added)[:, starts]
        is_last = np.roll(is_first, -1)
        self._tags[slots[is_last]] = tags[is_last]
        self._totals[:, slots[is_last]] = totals[:, is_last]
        added[:, order] = totals
        return added

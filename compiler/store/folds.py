"""Cuts frames into blocks, each of which is held out in turn."""

from collections.abc import Iterator

import numpy as np

from anrad.model_format.arrays import F64, I32, I64

BLOCKS = 5


class Folds:
    """Even blocks of time or, among equal times, of input order.

    Interleaved folds would promise far fewer false alarms than later data brings. Input order alone
    will not do, since a file may be sorted by route or by host.
    """

    def __init__(self, time: F64, row: I64) -> None:
        """Take a sample of the frames."""
        time = np.nan_to_num(time)
        order = np.lexsort((row, time))
        firsts = order[len(order) * np.arange(1, BLOCKS) // BLOCKS] if len(order) else order
        self._cuts = list(zip(time[firsts].tolist(), row[firsts].tolist(), strict=True))

    def blocks(self, time: F64, row: I64) -> I32:
        time, blocks = np.where(time == time, time, 0), np.zeros(len(row), np.int32)
        earliest, latest = time.min(initial=np.inf), time.max(initial=-np.inf)
        blocks += sum(first_time < earliest for first_time, _ in self._cuts)
        for first_time, first_row in self._cuts:
            if earliest <= first_time <= latest:
                blocks += (time > first_time) | (time == first_time) & (row >= first_row)
        return blocks


def members(blocks: I32) -> Iterator[tuple[int, I64 | slice]]:
    """Give each block that occurs, with its frames."""
    if len(blocks) and blocks.min() == blocks.max():
        yield int(blocks[0]), slice(None)
    else:
        found = ((n, np.flatnonzero(blocks == n)) for n in range(BLOCKS))
        yield from ((n, among) for n, among in found if len(among))

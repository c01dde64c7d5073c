"""What the makers of frames share: one file's named streams, and what is kept about each."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.streams import NamedStreams
from anrad.feeds.troubles import STREAMS_DROPPED
from anrad.model_format.arrays import F64, I32, firsts
from anrad.model_format.frames import Batch, Labels


class Recent:
    """A row of numbers for each stream; NaN until it has one."""

    def __init__(self, width: int) -> None:
        self._rows = np.zeros((0, width))

    def get(self, slots: I32) -> F64:
        if (needed := int(slots.max(initial=0)) + 1) > len(self._rows):
            more = np.full((max(needed, len(self._rows)), self._rows.shape[1]), np.nan)
            self._rows = np.concatenate([self._rows, more])
        return self._rows[slots]

    def keep(self, slots: I32, rows: F64) -> None:
        """Keep each stream's last row. `slots` are sorted, here and below."""
        is_last = np.roll(firsts(slots), -1)
        self._rows[slots[is_last]] = rows[is_last]

    def before(self, slots: I32, rows: F64) -> F64:
        """Give the row before each one in its stream, and keep the last."""
        earlier, is_first = np.roll(rows, 1, axis=0), firsts(slots)
        earlier[is_first] = self.get(slots[is_first])
        self.keep(slots, rows)
        return earlier

    def forget(self, slots: list[int]) -> None:
        self._rows[[slot for slot in slots if slot < len(self._rows)]] = np.nan


class SubjectFramer(ABC):
    def __init__(self, job: Job, file: str) -> None:
        self.job, self.file = job, file
        self._streams = NamedStreams(job.table, file)
        self._recents: list[Recent] = []

    @abstractmethod
    def add(self, row_group: RowGroup) -> Iterator[Batch]: ...

    def flush(self) -> Iterator[Batch]:
        return iter(())

    def end(self) -> Iterator[Batch]:
        yield from self.flush()
        self._streams.close()
        if self.job.features is not None:
            yield self.job.closing_batch()

    def recent(self, width: int) -> Recent:
        self._recents.append(Recent(width))
        return self._recents[-1]

    def slots(self, names: Labels) -> I32:
        """Open the streams of one batch. Past a live feed's limit, the longest silent ones end."""
        slots = self._streams.slots(names.names)
        for recent in self._recents:
            recent.forget(self._streams.opened)
        if self.job.most_streams and (active := self._streams.shrink(self.job.most_streams)):
            self.job.troubles.note(STREAMS_DROPPED, len(active), f"{active[0]}; raise max_streams")
        return slots[names.codes]

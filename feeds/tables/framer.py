"""The rows of a table of measurements, as frames."""

from collections.abc import Iterator

import numpy as np

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.subject import SubjectFramer
from anrad.feeds.tables.cells import Page, to_labels, to_numbers
from anrad.feeds.tables.columns import settle
from anrad.feeds.tables.sorting import Sorter
from anrad.feeds.tables.times import Calendar
from anrad.model_format.frames import Batch, Column, Labels, column_key, make_batch

_MOST_SPELLINGS = 10_000  # more streams than this were named by a machine


class TableFramer(SubjectFramer):
    def __init__(self, job: Job, file: str) -> None:
        super().__init__(job, file)
        self._calendar, self._sorter = Calendar(job), Sorter(file)
        self._spellings = {column_key(name): name for name in job.contexts}
        self._exact = frozenset(job.contexts)

    def add(self, row_group: RowGroup) -> Iterator[Batch]:
        job, page = self.job, Page(row_group, self.job.troubles)
        page.require(job.needed_columns())
        if job.features is None:
            settle(page, job, self._calendar)
        _, stream, time, context, *_ = reading = job.reading
        columns: dict[str, Column] = {
            feature.name: to_numbers(page[feature.name], feature.unit)
            if feature.numeric
            else to_labels(page[feature.name])
            for feature in job.features or ()
        }
        names = self._spelled_alike(page.stream_names(stream, reading.tags))
        seconds = self._calendar.seconds(page[time], reading.date) if time else None
        contexts = self._spelled_alike(to_labels(page[context])) if context else None
        contexts = contexts or (names if reading.tags else None)
        good = np.flatnonzero(~page.is_bad) if page.is_bad.any() else slice(None)
        batch = make_batch(
            {
                name: column.take(good) if isinstance(column, Labels) else column[good]
                for name, column in columns.items()
            },
            self.slots(names.take(good).used()),
            row_group.rows[good],
            job.table.streams,
            job.table.take_ended(),
            context=contexts.take(good) if contexts else None,
            time=None if seconds is None else seconds[good],
        )
        # A live feed cannot wait for its end.
        yield from [batch] if row_group.is_lenient else self._sorter.add(batch)

    def _spelled_alike(self, labels: Labels) -> Labels:
        """Give each name as the model has it, or as it came first."""
        if len(self._spellings) > _MOST_SPELLINGS:
            return labels
        first = self._spellings.setdefault
        names = [
            name if name in self._exact else first(column_key(name), name) for name in labels.names
        ]
        return labels._replace(names=names)

    def end(self) -> Iterator[Batch]:
        yield from self._sorter.take()
        yield from super().end()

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
from anrad.model_format.frames import Batch, Column, Labels, make_batch


class TableFramer(SubjectFramer):
    def __init__(self, job: Job, file: str) -> None:
        super().__init__(job, file)
        self._calendar, self._sorter = Calendar(job), Sorter(file)

    def add(self, row_group: RowGroup) -> Iterator[Batch]:
        job, page = self.job, Page(row_group, self.job.troubles)
        page.require(job.needed_columns())
        if job.features is None:
            settle(page, job, self._calendar)
        _, stream, time, context, *_ = reading = job.reading
        columns: dict[str, Column] = {
            feature.name: (to_numbers if feature.numeric else to_labels)(page[feature.name])
            for feature in job.features or ()
        }
        names = page.stream_names(stream, reading.tags)
        seconds = self._calendar.seconds(page[time]) if time else None
        contexts = to_labels(page[context]) if context else names if reading.tags else None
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

    def end(self) -> Iterator[Batch]:
        yield from self._sorter.take()
        yield from super().end()

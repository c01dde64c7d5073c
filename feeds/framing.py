"""Turns the sheets of any reader into batches, the same way stored and live."""

from collections.abc import Iterator
from importlib import import_module

from anrad.feeds.job import Job
from anrad.feeds.sheet import Sheet
from anrad.feeds.subject import Subject
from anrad.feeds.vehicle_columns import holds_positions
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch
from anrad.model_format.model import CAN, PACKETS, TABLE, VEHICLES

# Each module has a class called Frames.
_MODULES = {TABLE: "table_frames", VEHICLES: "vehicles", CAN: "can_frames", PACKETS: "packets"}
_WORDS = {TABLE: "a table", VEHICLES: "positions", CAN: "CAN frames", PACKETS: "packets"}


class Framer:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._subject: Subject | None = None
        self._last = "", 0

    def add(self, sheet: Sheet) -> Iterator[Batch]:
        if not len(sheet.rows):
            return
        if sheet.file != self._last[0] or sheet.rows[0] <= self._last[1]:
            yield from self.end()
        self._last = sheet.file, int(sheet.rows[-1])
        self._check_subject(sheet)
        if self._subject is None:
            module = import_module(f"anrad.feeds.{_MODULES[self._job.reading.subject]}")
            self._subject = module.Frames(self._job, sheet.file)
        yield from self._subject.add(sheet)

    def flush(self) -> Iterator[Batch]:
        """Give what has been held back for rows that are not coming."""
        return self._subject.flush() if self._subject else iter(())

    def end(self) -> Iterator[Batch]:
        subject, self._subject = self._subject, None
        return subject.end() if subject else iter(())

    def _check_subject(self, sheet: Sheet) -> None:
        job = self._job
        if job.features is None and self._subject is None:
            moves = sheet.subject == TABLE and holds_positions(sheet, job)
            found = job.hints.subject or (VEHICLES if moves else sheet.subject)
            job.reading = job.reading._replace(subject=found)
        wanted = job.reading.subject
        if sheet.subject != wanted and (sheet.subject, wanted) != (TABLE, VEHICLES):
            raise InputError(
                f"{sheet.file}: holds {_WORDS[sheet.subject]}, not {_WORDS[wanted]}; "
                "use one kind of input for a model"
            )

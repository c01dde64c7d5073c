"""Turns the rows of any reader into batches, the same way stored and live."""

from collections.abc import Iterator
from importlib import import_module

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.subject import SubjectFramer
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch
from anrad.model_format.model import CAN, PACKETS, TABLE, VEHICLES

# Each is imported only when its rows come.
_FRAMERS = {
    TABLE: ("tables", "TableFramer"),
    VEHICLES: ("vehicles", "VehicleFramer"),
    CAN: ("can", "CanFramer"),
    PACKETS: ("packets", "PacketFramer"),
}
_WORDS = {TABLE: "a table", VEHICLES: "positions", CAN: "CAN frames", PACKETS: "packets"}


class Framer:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._subject: SubjectFramer | None = None
        self._last = "", 0

    def add(self, row_group: RowGroup) -> Iterator[Batch]:
        if not len(row_group.rows):
            return
        if row_group.file != self._last[0] or row_group.rows[0] <= self._last[1]:
            yield from self.end()
        self._last = row_group.file, int(row_group.rows[-1])
        self._check_subject(row_group)
        if self._subject is None:
            package, name = _FRAMERS[self._job.reading.subject]
            self._subject = getattr(import_module(f"anrad.feeds.{package}.framer"), name)(
                self._job, row_group.file
            )
        yield from self._subject.add(row_group)

    def flush(self) -> Iterator[Batch]:
        """Give what has been held back for rows that are not coming."""
        return self._subject.flush() if self._subject else iter(())

    def end(self) -> Iterator[Batch]:
        subject, self._subject = self._subject, None
        return subject.end() if subject else iter(())

    def _check_subject(self, row_group: RowGroup) -> None:
        job = self._job
        if job.features is None and self._subject is None:
            from anrad.feeds.vehicles.columns import holds_positions  # late; only to compile

            moves = row_group.subject == TABLE and holds_positions(row_group, job)
            found = job.hints.subject or (VEHICLES if moves else row_group.subject)
            job.reading = job.reading._replace(subject=found)
        wanted = job.reading.subject
        if row_group.subject != wanted and (row_group.subject, wanted) != (TABLE, VEHICLES):
            raise InputError(
                f"{row_group.file}: holds {_WORDS[row_group.subject]}, not {_WORDS[wanted]}; "
                "use one kind of input for a model"
            )

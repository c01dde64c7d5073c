"""Reads recordings back into the batches that were recorded."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from anrad.feeds.job import Job
from anrad.feeds.recordings.format import CutShortError, Part, packed_chunks, unpack_chunk
from anrad.feeds.recordings.frames import batch_of
from anrad.feeds.source import Source
from anrad.model_format.errors import InputError, MalformedError
from anrad.model_format.frames import Batch, Stream

if TYPE_CHECKING:
    from anrad.feeds.row_group import RowGroup


def read(sources: Iterable[Source], job: Job) -> "Iterator[Batch | RowGroup]":
    for source in sources:
        rows = 0
        slots: dict[int, int] = {}  # by the recorder's numbers
        try:
            for chunk in map(unpack_chunk, packed_chunks(source.path, source.read)):
                if chunk.starts_over and slots:
                    yield _end_all(slots, job)
                for part in chunk.parts:
                    _check_kind(part, source.path, job)
                    yield _batch(part, source.path, slots, job)
                for group in chunk.row_groups:
                    from anrad.feeds.recordings.row_groups import (
                        restored,  # late, since Arrow is large
                    )

                    row_group = restored(group)
                    yield row_group._replace(file=source.path, rows=row_group.rows + rows)
                    rows += len(row_group.rows)
        except CutShortError as error:
            job.warn(str(error))
        except MalformedError as error:
            raise _damaged(source.path, error) from error
        if slots:
            yield _end_all(slots, job)


def alert_in(path: str) -> str:
    """Give the record of the alert whose evidence this is, if it tells."""
    with Source(path) as source:
        try:
            chunk = next(map(unpack_chunk, packed_chunks(path, source.read)), None)
        except MalformedError as error:
            raise _damaged(path, error) from error
    return chunk.alert if chunk else ""


def _damaged(path: str, error: MalformedError) -> InputError:
    return InputError(f"{path}: damaged recording: {error}")


def _check_kind(part: Part, file: str, job: Job) -> None:
    if not part.columns:
        job.expect_calls(file, next(iter(part.names), None))
    elif job.features is None:
        raise InputError(f"{file}: holds the frames that a model made of a feed; use --update")


def _end_all(slots: dict[int, int], job: Job) -> Batch:
    for slot in slots.values():
        job.table.close(slot)
    slots.clear()
    return job.closing_batch()


def _batch(part: Part, file: str, slots: dict[int, int], job: Job) -> Batch:
    for opening in part.opened:
        slot = slots[opening.stream] = job.table.open(file, opening.name)
        job.table.streams[slot] = Stream(file, opening.name, opening.host)
    try:
        streams = [slots[stream] for stream in part.stream.tolist()]
        sightings = [
            sighting._replace(stream=slots[sighting.stream]) for sighting in part.sightings
        ]
        for stream in part.ended:
            job.table.close(slots.pop(stream))
    except KeyError:
        raise MalformedError("it names a stream that is not open") from None
    return batch_of(part, streams, sightings, job.table.streams, job.table.take_ended())

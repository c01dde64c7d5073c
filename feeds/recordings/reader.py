"""Reads recordings back into the batches that were recorded."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from anrad.feeds.job import Job
from anrad.feeds.recordings.format import Chunk, CutShortError, Part, packed_chunks, unpack_chunk
from anrad.feeds.recordings.frames import Folded, Runs, batch_of, folded
from anrad.feeds.source import Source
from anrad.model_format.errors import InputError, MalformedError
from anrad.model_format.frames import CALL, Batch, Labels, Stream

if TYPE_CHECKING:
    from anrad.feeds.row_group import RowGroup

_CHUNKS_A_TASK, _BYTES_A_TASK = 32, 1 << 20

_Unpacked = tuple[Chunk, list[Part | Folded]]


def read(sources: Iterable[Source], job: Job) -> "Iterator[Batch | Runs | RowGroup]":
    rows = 0
    slots: dict[int, int] = {}  # by the recorder's numbers
    tasks = _tasks(sources, job)
    done = (
        job.workers.map(_unpacked, tasks) if job.workers else ((n, _unpacked(*a)) for n, a in tasks)
    )
    for (path, is_last), chunks in done:
        try:
            for chunk, parts in chunks:
                if chunk.starts_over and slots:
                    yield _end_all(slots, job)
                yield from (_restored(part, path, slots, job) for part in parts)
                for group in chunk.row_groups:
                    from anrad.feeds.recordings.row_groups import (
                        restored,  # late, since Arrow is large
                    )

                    row_group = restored(group)
                    yield row_group._replace(file=path, rows=row_group.rows + rows)
                    rows += len(row_group.rows)
        except MalformedError as error:
            raise _damaged(path, error) from error
        if is_last:
            rows = 0
            if slots:
                yield _end_all(slots, job)


def _tasks(
    sources: Iterable[Source], job: Job
) -> Iterator[tuple[tuple[str, bool], tuple[str, list[bytes], bool]]]:
    """Each is labelled with its file, and whether that ends with it."""
    folds = job.workers is not None
    for source in sources:
        path, chunks = source.path, []
        try:
            for packed in packed_chunks(path, source.read):
                chunks.append(packed)
                is_full = len(chunks) == _CHUNKS_A_TASK or sum(map(len, chunks)) >= _BYTES_A_TASK
                if is_full or not folds:
                    yield (path, False), (path, chunks, folds)
                    chunks = []
        except CutShortError as error:
            job.warn(str(error))
        yield (path, True), (path, chunks, folds)


def _unpacked(path: str, packed: list[bytes], folds: bool) -> list[_Unpacked]:
    try:
        chunks = list(map(unpack_chunk, packed))
    except MalformedError as error:
        raise _damaged(path, error) from error
    return [
        (c._replace(parts=()), [folded(p) if folds and not p.columns else p for p in c.parts])
        for c in chunks
    ]


def _restored(given: Part | Folded, file: str, slots: dict[int, int], job: Job) -> Batch | Runs:
    part = given.heads if isinstance(given, Folded) else given
    _check_kind(part, file, job)
    batch = _batch(part, file, slots, job)
    if isinstance(given, Folded):
        return Runs(batch, given.lengths, {CALL: Labels(given.calls.astype(np.int32), part.names)})
    return batch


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

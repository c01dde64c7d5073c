"""Batches as runs of one stream's consecutive frames, which is how system calls come."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.arrays import Array
from anrad.model_format.frames import CALL, Batch, Column, Labels, Sighting, Stream


class Run(NamedTuple):
    length: int
    slot: int
    context: int
    owner: int
    first_row: int
    time: float
    gap: bool


def batch_of_runs(
    runs: Sequence[tuple[int, int, int, int, int, float, bool]],
    calls: Labels,
    contexts: Sequence[str],
    sightings: Sequence[Sighting],
    streams: Sequence[Stream],
    ended: Sequence[int],
) -> Batch:
    """A run has the fields of `Run`, and is not empty."""
    fields = list(zip(*runs, strict=True)) or [()] * len(Run._fields)
    return expanded(fields, {CALL: calls}, contexts, sightings, streams, ended)


def expanded(
    fields: Sequence[Any],
    columns: Mapping[str, Column],
    contexts: Sequence[str],
    sightings: Sequence[Sighting],
    streams: Sequence[Stream],
    ended: Sequence[int],
) -> Batch:
    """`fields` has a column for each field of `Run`."""
    lengths = np.array(fields[0], np.int64)
    starts = lengths.cumsum() - lengths
    slot, context, owner = (np.array(field, np.int32).repeat(lengths) for field in fields[1:4])
    row = (np.array(fields[4], np.int64) - starts).repeat(lengths)
    row += np.arange(len(row))
    gap = np.zeros(len(row), bool)
    gap[starts] = fields[6]
    time = np.array(fields[5], np.float64).repeat(lengths)
    labels = Labels(context, contexts)
    return Batch(columns, slot, row, labels, owner, time, gap, streams, ended, sightings)


def run_fields(batch: Batch) -> list[Array]:
    """Undo `expanded`."""
    starts_run = batch.gap.copy()
    starts_run[:1] = True
    starts_run[1:] |= batch.row[1:] != batch.row[:-1] + 1
    # By their bits, so that unknown times are equal.
    for column in batch.stream, batch.context.codes, batch.owner, batch.time.view(np.int64):
        starts_run[1:] |= column[1:] != column[:-1]
    starts = np.flatnonzero(starts_run)
    columns = batch.stream, batch.context.codes, batch.owner, batch.row, batch.time, batch.gap
    return [np.diff(starts, append=len(starts_run)), *(column[starts] for column in columns)]


def runs_of(batch: Batch) -> list[Run]:
    return list(map(Run, *(field.tolist() for field in run_fields(batch))))

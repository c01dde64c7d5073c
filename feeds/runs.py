"""Batches of system calls, made from runs of one thread's consecutive calls."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anrad.model_format.frames import CALL, Batch, Labels, Sighting, Stream


class Run(NamedTuple):
    length: int
    slot: int
    context: int
    owner: int
    first_row: int
    time: float
    gap: bool


def batch_of_runs(
    runs: Sequence[Run],
    calls: Labels,
    contexts: Sequence[str],
    sightings: Sequence[Sighting],
    streams: Sequence[Stream],
    ended: Sequence[int],
) -> Batch:
    """No run may be empty."""
    columns = list(zip(*runs, strict=True)) or [()] * len(Run._fields)
    lengths = np.array(columns[0], np.int64)
    starts = lengths.cumsum() - lengths
    slot, context, owner = (np.array(c, np.int32).repeat(lengths) for c in columns[1:4])
    row = (np.array(columns[4], np.int64) - starts).repeat(lengths)
    row += np.arange(len(row))
    gap = np.zeros(len(row), bool)
    gap[starts] = columns[6]
    time = np.array(columns[5], np.float64).repeat(lengths)
    return Batch(
        {CALL: calls},
        slot,
        row,
        Labels(context, contexts),
        owner,
        time,
        gap,
        streams,
        ended,
        sightings,
    )


def runs_of(batch: Batch) -> list[Run]:
    """Undo `batch_of_runs`."""
    time = np.nan_to_num(batch.time)
    starts_run = batch.gap.copy()
    starts_run[:1] = True
    starts_run[1:] |= batch.row[1:] != batch.row[:-1] + 1
    for column in batch.stream, batch.context.codes, batch.owner, time:
        starts_run[1:] |= column[1:] != column[:-1]
    starts = np.flatnonzero(starts_run)
    columns = batch.stream, batch.context.codes, batch.owner, batch.row, batch.time, batch.gap
    lengths = np.diff(starts, append=len(time)).tolist()
    return list(map(Run, lengths, *(column[starts].tolist() for column in columns)))

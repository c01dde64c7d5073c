"""One process a file: call names or numbers between white space (ADFA-LD, PLAID)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from anrad.feeds.job import Job
from anrad.feeds.source import Source
from anrad.feeds.tokeniser import Tokeniser
from anrad.model_format.arrays import I32
from anrad.model_format.frames import CALL, Batch, Labels, make_batch

_BATCH_FRAMES = 1 << 16


class _Run(NamedTuple):
    slot: int
    first_row: int
    codes: I32


def read(sources: Iterable[Source], job: Job) -> Iterator[Batch]:
    """Gather small files into batches, and cut large ones."""
    tokeniser = Tokeniser()
    runs: list[_Run] = []
    waiting = 0
    for source in sources:
        slot, row = job.table.open(source.path, source.stem), 1
        for block in source.blocks(ends=b" \n\t\r"):
            codes = tokeniser.words(block)
            if row == 1 and len(codes):
                job.expect_calls(source.path, tokeniser.names[codes[0]])
            if waiting >= _BATCH_FRAMES:
                yield _batch(runs, tokeniser, job)
                runs, waiting = [], 0
            runs.append(_Run(slot, row, codes))
            row += len(codes)
            waiting += len(codes)
        job.table.close(slot)
    yield _batch(runs, tokeniser, job)


def _batch(runs: list[_Run], tokeniser: Tokeniser, job: Job) -> Batch:
    slots, first_rows, pieces = zip(*runs, strict=True)
    lengths = np.array([len(piece) for piece in pieces])
    row = np.repeat(np.array(first_rows) - (lengths.cumsum() - lengths), lengths)
    row += np.arange(len(row))
    calls = Labels(np.concatenate(pieces), tokeniser.names)
    stream = np.repeat(np.array(slots, np.int32), lengths)
    return make_batch({CALL: calls}, stream, row, job.table.streams, job.table.take_ended())

"""One process a file: call names or numbers between white space (ADFA-LD, PLAID)."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from anrad.feeds.calls.runs import Run, batch_of_runs
from anrad.feeds.calls.tokeniser import Tokeniser
from anrad.feeds.job import Job
from anrad.feeds.source import Source
from anrad.model_format.arrays import I32
from anrad.model_format.frames import Batch, Labels

_BATCH_FRAMES = 1 << 16


def read(sources: Iterable[Source], job: Job) -> Iterator[Batch]:
    """Gather small files into batches, and cut large ones."""
    tokeniser = Tokeniser()
    runs: list[Run] = []
    pieces: list[I32] = [np.zeros(0, np.int32)]
    waiting = 0
    for source in sources:
        slot, row = job.table.open(source.path, source.stem), 1
        for block in source.blocks(ends=b" \n\t\r"):
            codes = tokeniser.words(block)
            if row == 1 and len(codes):
                job.expect_calls(source.path, tokeniser.names[codes[0]])
            if waiting >= _BATCH_FRAMES:
                yield _batch(runs, pieces, tokeniser, job)
                runs, pieces, waiting = [], pieces[:1], 0
            if len(codes):
                runs.append(Run(len(codes), slot, 0, 0, row, math.nan, False))
                pieces.append(codes)
            row += len(codes)
            waiting += len(codes)
        job.table.close(slot)
    yield _batch(runs, pieces, tokeniser, job)


def _batch(runs: list[Run], pieces: list[I32], tokeniser: Tokeniser, job: Job) -> Batch:
    calls = Labels(np.concatenate(pieces), tokeniser.names)
    return batch_of_runs(runs, calls, [""], (), job.table.streams, job.table.take_ended())

"""Lines of `pid call`, with processes interleaved (UNM)."""

from collections.abc import Iterable, Iterator

import numpy as np

from anrad.feeds.calls.tokeniser import Tokeniser
from anrad.feeds.job import Job
from anrad.feeds.source import Source
from anrad.feeds.streams import NamedStreams
from anrad.model_format.frames import CALL, Batch, Labels, make_batch


def read(sources: Iterable[Source], job: Job) -> Iterator[Batch]:
    tokeniser = Tokeniser()
    for source in sources:
        processes = NamedStreams(job.table, source.path)
        for block in source.blocks():
            lines = tokeniser.pairs(block)
            if not len(lines.pid):
                continue
            job.expect_calls(source.path, tokeniser.names[lines.code[0]])
            starts = np.flatnonzero(np.diff(lines.pid, prepend=-1))
            slots = processes.slots(list(map(str, lines.pid[starts].tolist())))
            yield make_batch(
                {CALL: Labels(lines.code, tokeniser.names)},
                np.repeat(slots, np.diff(starts, append=len(lines.pid))),
                lines.line.astype(np.int64) + (block.lines_before + 1),
                job.table.streams,
                owner=lines.pid,
            )
        processes.close()
        yield job.closing_batch()

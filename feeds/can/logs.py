"""Picks the reader for a log of CAN frames other than candump's. A row is a frame."""

import re
from collections.abc import Iterable, Iterator

from anrad.feeds.can import asc, blf, savvycan
from anrad.feeds.formats import ASC, SAVVYCAN
from anrad.feeds.job import Job
from anrad.feeds.row_group import Numbering, RowGroup
from anrad.feeds.source import Source


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        if source.head.startswith(blf.MAGIC):
            row_groups = blf.read(source, job)
        elif re.match(SAVVYCAN, source.head):
            row_groups = savvycan.read(source, job)
        elif re.match(ASC, source.head) or source.path.lower().endswith((".asc", ".asc.gz")):
            row_groups = asc.read(source, job)
        else:
            from anrad.feeds.can import python_can  # late, since it is slow to import

            row_groups = python_can.read(source, job)
        yield from map(Numbering(source.path).of, row_groups)

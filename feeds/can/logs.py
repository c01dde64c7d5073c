"""The other logs of CAN frames that python-can reads, and its live buses."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import can

from anrad.feeds.can.framer import ERROR_FRAME, EXTENDED, SCHEMA
from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_groups_of_records
from anrad.feeds.source import Source
from anrad.model_format.errors import InputError
from anrad.model_format.model import CAN

logging.getLogger("can").addHandler(logging.NullHandler())


def read(sources: Iterable[Source], _job: Job) -> Iterator[RowGroup]:
    for source in sources:
        yield from row_groups_of_records(source, CAN, SCHEMA, _records(source))


def _records(source: Source) -> Iterator[tuple[Any, ...]]:
    if not source.is_file:
        raise InputError(f"{source.path}: python-can reads only files; pipe candump -L instead")
    try:
        with can.LogReader(source.path) as log:
            yield from map(record_of, range(1, 2**62), log)
    except Exception as error:  # each of its readers has errors of its own
        raise InputError(f"{source.path}: python-can cannot read it: {error}") from error


def record_of(row: int, message: can.Message) -> tuple[Any, ...]:
    identifier = message.arbitration_id | EXTENDED * message.is_extended_id
    payload = int.from_bytes(message.data[:8].ljust(8, b"\0"))
    identifier = ERROR_FRAME if message.is_error_frame else identifier
    return row, message.timestamp, identifier, len(message.data), payload

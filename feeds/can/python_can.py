"""The logs of CAN frames that are left to python-can, and its live buses."""

import logging
import re
from collections.abc import Iterator
from typing import Any

import can

from anrad.feeds.can.framer import ERROR_FRAME, EXTENDED, SCHEMA
from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_groups_of_records
from anrad.feeds.source import Source
from anrad.model_format.errors import InputError
from anrad.model_format.model import CAN

logging.getLogger("can").addHandler(logging.NullHandler())
_READERS_LOG = logging.getLogger("can.io")
_READERS_LOG.setLevel(logging.INFO)
_UNREAD_TYPE = re.compile(r"Unsupported type '(?!ST|EC|EV|Warng)")  # those are TRC's status lines


class _Skips(logging.Handler):
    """python-can tells only its logger of a record that it passes over."""

    def __init__(self, source: Source, job: Job) -> None:
        super().__init__()
        self._source, self._job = source, job
        self.frames = 0

    def emit(self, record: logging.LogRecord) -> None:
        said = record.getMessage()
        if record.levelno >= logging.WARNING or _UNREAD_TYPE.search(said):
            self._job.pass_over(self._source, f"after frame {self.frames}: {said}")


def read(source: Source, job: Job) -> Iterator[RowGroup]:
    return row_groups_of_records(source, CAN, SCHEMA, _records(source, _Skips(source, job)))


def _records(source: Source, skips: _Skips) -> Iterator[tuple[Any, ...]]:
    if not source.is_file:
        raise InputError(f"{source.path}: python-can reads only files; pipe candump -L instead")
    _READERS_LOG.addHandler(skips)
    try:
        with can.LogReader(source.path) as log:
            for message in log:
                skips.frames += 1
                yield record_of(skips.frames, message)
    except Exception as error:  # each of its readers has errors of its own
        raise InputError(f"{source.path}: python-can cannot read it: {error}") from error
    finally:
        _READERS_LOG.removeHandler(skips)


def record_of(row: int, message: can.Message) -> tuple[Any, ...]:
    identifier = message.arbitration_id | EXTENDED * message.is_extended_id
    payload = int.from_bytes(message.data[:8].ljust(8, b"\0"))
    identifier = ERROR_FRAME if message.is_error_frame else identifier
    return row, message.timestamp, identifier, len(message.data), payload

"""What every way in for a live feed shares."""

import os
import select
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol

from anrad.feeds.row_group import RowGroup
from anrad.feeds.source import Source

PATIENCE_SECONDS = 0.1  # between looks at whether to stop; and for a block to fill
CONNECT_SECONDS = 30.0


class StoppedError(Exception):
    """The agent is stopping. Unlike an end of input, this leaves a cut line unread."""


class FeedOptions(NamedTuple):
    format: str | None = None
    poll: float = 30.0
    key_file: str = ""
    key_header: str = ""


class RowSink(Protocol):
    stopping: threading.Event

    def read_source(self, label: str, source: Source, form: str | None = None) -> None: ...

    def put(self, label: str, row_group: RowGroup, *, may_wait: bool = True) -> None: ...

    def fail(self, label: str, why: str) -> None: ...


class Transport(ABC):
    is_finite = False  # the agent ends with it

    def __init__(self, label: str) -> None:
        self.label = label  # holds no secret

    def open(self) -> None:  # noqa: B027
        """Do what must not fail unnoticed, such as taking a port."""

    def close(self) -> None:  # noqa: B027
        pass

    @abstractmethod
    def serve(self, sink: RowSink) -> None:
        """Pass on what arrives. It is called again, after a pause, if it returns or fails."""


def arrivals(descriptor: int, stopping: threading.Event) -> Callable[[int], bytes]:
    """Make a function that waits for bytes, and a moment longer for more."""
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    has_stopped = False

    def read(most: int) -> bytes:
        nonlocal has_stopped
        pieces: list[bytes] = []
        size, deadline = 0, 0.0
        while size < most and not has_stopped and (not size or time.monotonic() < deadline):
            has_stopped = stopping.is_set()
            if poller.poll(PATIENCE_SECONDS * 1000):
                if not (piece := os.read(descriptor, most - size)):
                    return b"".join(pieces)
                deadline = deadline or time.monotonic() + PATIENCE_SECONDS
                pieces.append(piece)
                size += len(piece)
        if not size:
            raise StoppedError
        return b"".join(pieces)

    return read

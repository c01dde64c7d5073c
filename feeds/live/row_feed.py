"""A live feed of rows. Each way in is read on its own thread, by the readers of stored files."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from queue import Empty, Full, Queue

from anrad.feeds.formats import READERS, ROW_FORMATS, recognise
from anrad.feeds.job import Hints, Job
from anrad.feeds.live.addresses import transport_for
from anrad.feeds.live.targets import Losses
from anrad.feeds.live.transport import PATIENCE_SECONDS, FeedOptions, StoppedError, Transport
from anrad.feeds.row_group import Numbering, RowGroup
from anrad.feeds.source import Source
from anrad.feeds.troubles import FEED_FAILED
from anrad.model_format.backoff import Backoff
from anrad.model_format.errors import AnradError, InputError, tell
from anrad.model_format.model import Reading

_WAITING_GROUPS = 16
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_PARTING_SECONDS = 3.0


class RowFeed:
    name = "a feed"
    child = None

    def __init__(self, addresses: Sequence[str], options: FeedOptions) -> None:
        if options.format and options.format not in ROW_FORMATS:
            raise AnradError(f"a feed's format is one of {', '.join(ROW_FORMATS)}")
        self._transports = [transport_for(address, options) for address in addresses]
        self.label = ", ".join(transport.label for transport in self._transports)
        self.is_finite = all(transport.is_finite for transport in self._transports)
        self.job = Job([], Reading(options.format), None, Hints(), tell)
        self.stopping = threading.Event()
        self._forced = options.format
        self._last_format: str | None = None
        self._queue: Queue[RowGroup | Exception] = Queue(_WAITING_GROUPS)
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._numbering = Numbering(self.label)
        self._open: set[Transport] = set()
        self._lost = Losses()

    def start(self) -> None:
        for transport in self._transports:
            transport.open()
        self._open = set(self._transports)
        for transport in self._transports:
            threading.Thread(target=self._keep, args=[transport], daemon=True).start()

    def close(self) -> None:
        self.stopping.set()
        for transport in self._transports:
            transport.close()

    def fileno(self) -> int:
        return self._bell

    def read(self, *, sweep: bool = False) -> Iterator[RowGroup]:
        with suppress(BlockingIOError):
            os.eventfd_read(self._bell)
        with suppress(Empty):
            for _ in range(_WAITING_GROUPS):
                if isinstance(item := self._queue.get_nowait(), Exception):
                    raise item
                yield self._numbering.of(item)
        if not self._open:
            os.eventfd_write(self._bell, 1)  # as at the end of a file, a reader need not wait

    def finish(self) -> Iterator[RowGroup]:
        self.stopping.set()
        deadline = time.monotonic() + _PARTING_SECONDS
        while not self.is_over() and time.monotonic() < deadline:
            yield from self.read()
            time.sleep(PATIENCE_SECONDS / 10)

    def is_over(self) -> bool:
        return not self._open and self._queue.empty()

    def losses(self) -> Losses:
        return self._lost

    def matching(self) -> dict[str, bool]:
        return {transport.label: True for transport in self._transports}

    def read_source(self, label: str, source: Source, form: str | None = None) -> None:
        if len(self._transports) > 1:  # whose receivers and devices may have the same names
            source.sender = f"{label} {source.sender}".strip()
        if source.head.strip():
            reader = import_module(f"anrad.feeds.{READERS[form or self._format_of(source)]}")
            for row_group in reader.read([source], self.job):
                self.put(label, row_group)

    def put(self, label: str, row_group: RowGroup, *, may_wait: bool = True) -> None:
        if not len(row_group.rows):
            return
        try:
            self._queue.put(row_group._replace(origin=label), may_wait)
        except Full:
            self._lost = Losses(self._lost.calls + len(row_group.rows), self._lost.records + 1)
        os.eventfd_write(self._bell, 1)

    def fail(self, label: str, why: str) -> None:
        self.job.troubles.note(FEED_FAILED, 1, f"{label}: {why.removeprefix(f'{label}: ')}")

    def _format_of(self, source: Source) -> str:
        try:
            found = recognise(source.path, source.head, self._forced)
        except InputError:
            if not self._last_format:
                raise
            return self._last_format  # its first line may just be a bad one
        if found not in ROW_FORMATS:
            raise InputError(
                f"{source.path}: looks like {found}, which is not read live; give its --format"
            )
        self._last_format = found
        return found

    def _keep(self, transport: Transport) -> None:
        try:
            self._serve(transport)
        finally:
            self._open.remove(transport)
            os.eventfd_write(self._bell, 1)

    def _serve(self, transport: Transport) -> None:
        backoff = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
        while True:
            began = time.monotonic()
            try:
                transport.serve(self)
            except StoppedError:
                return
            except Exception as error:  # whatever a driver raises, say that the sensor is blind
                why = (error.strerror if isinstance(error, OSError) else None) or str(error)
                if transport.is_finite:
                    self._queue.put(AnradError(why))
                else:
                    self.fail(transport.label, why)
            if time.monotonic() - began > _LONGEST_PAUSE:
                backoff.reset()
            if transport.is_finite or self.stopping.wait(backoff.lengthen()):
                return

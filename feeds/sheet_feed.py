"""A live feed of rows. Each way in is read on its own thread, by the readers of stored files."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from queue import Empty, Full, Queue

from anrad.feeds.formats import READERS, SHEET_FORMATS, recognise
from anrad.feeds.inlet import PATIENCE_SECONDS, FeedOptions, Inlet, StoppedError
from anrad.feeds.inlets import inlet_for
from anrad.feeds.job import Hints, Job
from anrad.feeds.sheet import Numbering, Sheet
from anrad.feeds.source import Source
from anrad.feeds.targets import Losses
from anrad.feeds.troubles import FEED_FAILED
from anrad.model_format.errors import AnradError, InputError, tell
from anrad.model_format.model import Reading

_WAITING_SHEETS = 16
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_PARTING_SECONDS = 3.0


class SheetFeed:
    name = "a feed"
    child = None

    def __init__(self, addresses: Sequence[str], options: FeedOptions) -> None:
        if options.format and options.format not in SHEET_FORMATS:
            raise AnradError(f"a feed's format is one of {', '.join(SHEET_FORMATS)}")
        self._inlets = [inlet_for(address, options) for address in addresses]
        self.label = ", ".join(inlet.label for inlet in self._inlets)
        self.is_finite = all(inlet.is_finite for inlet in self._inlets)
        self.job = Job([], Reading(options.format), None, Hints(), tell)
        self.stopping = threading.Event()
        self._forced = options.format
        self._last_format: str | None = None
        self._queue: Queue[Sheet | Exception] = Queue(_WAITING_SHEETS)
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._numbering = Numbering(self.label)
        self._open: set[Inlet] = set()
        self._lost = Losses()

    def start(self) -> None:
        for inlet in self._inlets:
            inlet.open()
        self._open = set(self._inlets)
        for inlet in self._inlets:
            threading.Thread(target=self._keep, args=[inlet], daemon=True).start()

    def close(self) -> None:
        self.stopping.set()
        for inlet in self._inlets:
            inlet.close()

    def fileno(self) -> int:
        return self._bell

    def read(self, *, sweep: bool = False) -> Iterator[Sheet]:
        with suppress(BlockingIOError):
            os.eventfd_read(self._bell)
        with suppress(Empty):
            for _ in range(_WAITING_SHEETS):
                if isinstance(item := self._queue.get_nowait(), Exception):
                    raise item
                yield self._numbering.of(item)
        if not self._open:
            os.eventfd_write(self._bell, 1)  # as at the end of a file, a reader need not wait

    def finish(self) -> Iterator[Sheet]:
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
        return {self.label: True}

    def read_source(self, source: Source, form: str | None = None) -> None:
        if source.head.strip():
            reader = import_module(f"anrad.feeds.{READERS[form or self._format_of(source)]}")
            for sheet in reader.read([source], self.job):
                self.put(sheet)

    def put(self, sheet: Sheet, *, may_wait: bool = True) -> None:
        if not len(sheet.rows):
            return
        try:
            self._queue.put(sheet, may_wait)
        except Full:
            self._lost = Losses(self._lost.calls + len(sheet.rows), self._lost.records + 1)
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
        if found not in SHEET_FORMATS:
            raise InputError(
                f"{source.path}: looks like {found}, which is not read live; give its --format"
            )
        self._last_format = found
        return found

    def _keep(self, inlet: Inlet) -> None:
        try:
            self._serve(inlet)
        finally:
            self._open.remove(inlet)
            os.eventfd_write(self._bell, 1)

    def _serve(self, inlet: Inlet) -> None:
        pause = _FIRST_PAUSE
        while True:
            began = time.monotonic()
            try:
                inlet.serve(self)
            except StoppedError:
                return
            except Exception as error:  # whatever a driver raises, say that the sensor is blind
                why = (error.strerror if isinstance(error, OSError) else None) or str(error)
                if inlet.is_finite:
                    self._queue.put(AnradError(why))
                else:
                    self.fail(inlet.label, why)
            pause = _FIRST_PAUSE if time.monotonic() - began > _LONGEST_PAUSE else pause
            if inlet.is_finite or self.stopping.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_PAUSE)

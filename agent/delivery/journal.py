"""Numbers the agent's records, writes them to the log, and offers them to the forwarders.

The log is the record. Forwarders read behind it on their own threads, from memory or its files,
so a collector can never hold up scoring. While the disk is full, records wait in memory.
"""

import json
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from anrad.agent.config import Config
from anrad.agent.delivery.alert_log import AlertLog, latest_records, lines_after
from anrad.agent.delivery.counter import SequenceFile
from anrad.agent.delivery.records import Record, notice
from anrad.agent.delivery.stream import Stream
from anrad.model_format.atomic import write_atomically
from anrad.model_format.errors import AnradError, printable, tell

if TYPE_CHECKING:
    from anrad.agent.delivery.forwarder import Forwarder

_RECORDS_IN_MEMORY = 1000
_PARTING_SECONDS = 3.0


class Journal:
    def __init__(self, config: Config, may_wait: bool = True) -> None:
        path = "" if config.alerts == "-" else config.alerts
        is_stream = not path or path.startswith("/dev/std") or _is_special(path)
        self._log = None if is_stream else AlertLog(path, config.log_size, config.log_files)
        self._sink = self._log or Stream(path, may_wait)
        self.path = self._log.path if self._log else ""
        self._label = path or "standard output"
        self._recent: deque[tuple[int, bytes]] = deque(maxlen=_RECORDS_IN_MEMORY)
        self._lock = threading.Lock()
        self._cursors = self._read_cursors()
        logged = next(latest_records(self.path), None) if self._log else None
        self._counter = SequenceFile(self.path and f"{self.path}.sequence")
        self.was_closed = self._counter.was_closed  # by the agent's last run
        numbers = logged["event"]["sequence"] if logged else 0, self._counter.last
        self.sequence = max(*numbers, *self._cursors.values())
        self._counter.keep(self.sequence)
        self._agent = {
            "type": "anrad",
            "name": _name_of(path),
            "ephemeral_id": os.urandom(12).hex(),
        }
        self._written = self.sequence
        self.has_failed = False  # the log cannot be written just now
        self.unlogged = 0
        self.forwarders: list[Forwarder] = []
        if config.syslog:
            from anrad.agent.delivery.forwarder import forwarders_for

            self.forwarders = forwarders_for(config, self, self._cursors)
        self._save_cursors()

    def write(self, record: Record) -> int:
        with self._lock:
            self.sequence += 1
            self._counter.keep(self.sequence)
            record["agent"] = self._agent
            record["event"]["id"] = f"{self._agent['ephemeral_id']}-{self.sequence}"
            record["event"]["sequence"] = self.sequence
            self._recent.append((self.sequence, json.dumps(record).encode() + b"\n"))
        if not self.has_failed:
            self._catch_up()
        for forwarder in self.forwarders:
            forwarder.wake()
        return int(record["event"]["sequence"])

    def say(self, record: Record) -> None:
        """Write a notice, and show it on standard error too."""
        tell(record["message"])
        self.write(record)

    def lines_after(self, sequence: int) -> Iterator[bytes]:
        """Yield the later records that are still to be had, in order. Any thread may."""
        with self._lock:
            recent = [pair for pair in self._recent if pair[0] > sequence]
            is_behind = (recent[0][0] if recent else self.sequence + 1) > sequence + 1
        if is_behind and self.path:
            with suppress(OSError):
                yield from lines_after(self.path, sequence)
        yield from (line for _, line in recent)

    def keep_up(self) -> None:
        """Retry and sync the log, and report what the forwarders have met."""
        self._catch_up()
        for forwarder in self.forwarders:
            while forwarder.reports:
                self.say(forwarder.reports.popleft())
        self._save_cursors()
        try:
            self._sink.sync()
        except OSError as error:
            self._fail(error)

    def close(self) -> None:
        self.keep_up()
        deadline = time.monotonic() + _PARTING_SECONDS
        while self.has_failed and not self._log and time.monotonic() < deadline:
            self._catch_up()  # its reader may only be slow
        for forwarder in self.forwarders:
            forwarder.stop(_PARTING_SECONDS)
        self.keep_up()
        for forwarder in self.forwarders:
            if forwarder.delivered < self.sequence:
                fate = "will be sent at the next start" if self._log else "were not delivered"
                tell(
                    f"{forwarder.url}: records {forwarder.delivered + 1} to {self.sequence} {fate}"
                )
        if self._written < self.sequence:
            tell(f"records {self._written + 1} to {self.sequence} could not be logged:")
            for sequence, line in self._recent:
                if sequence > self._written:
                    tell(line.decode().rstrip())
        self._counter.close(self.sequence)
        self._sink.close()

    def _catch_up(self) -> None:
        waiting = min(self.sequence - self._written, len(self._recent))
        lost = range(0)
        for index in range(-waiting, 0):
            sequence, line = self._recent[index]
            try:
                self._sink.append(line)
            except OSError as error:
                self._fail(error)
                break
            lost = lost or range(self._written + 1, sequence)
            self._written = sequence
        else:
            if self.has_failed:
                self.has_failed = False
                self.say(notice("log-restored", f"{self._label} can be written again"))
        if lost:
            self.unlogged += len(lost)
            message = f"records {lost[0]} to {lost[-1]} never reached the log"
            self.say(notice("records-unlogged", message, "error", first=lost[0], last=lost[-1]))

    def _fail(self, error: OSError) -> None:
        if not self._log and not isinstance(error, BlockingIOError):
            raise error  # nobody reads standard output any more
        if not self.has_failed:
            self.has_failed = True
            message = (
                f"{self._label}: {error.strerror}; records wait in memory until it can be written"
            )
            self.say(notice("log-failed", message, "error"))

    def _read_cursors(self) -> dict[str, int]:
        with (
            suppress(OSError, ValueError, AttributeError, TypeError),
            open(self._cursor_path) as file,
        ):
            return {url: int(sequence) for url, sequence in json.load(file).items()}
        return {}

    def _save_cursors(self) -> None:
        cursors = self._cursors | {
            forwarder.url: forwarder.delivered for forwarder in self.forwarders
        }
        if self._log and cursors != self._cursors:
            with suppress(AnradError):  # at worst some records are sent twice
                write_atomically(self._cursor_path, json.dumps(cursors).encode(), durable=False)
                self._cursors = cursors

    @property
    def _cursor_path(self) -> str:
        return self.path and f"{self.path}.sent"


def _is_special(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def _name_of(log: str) -> str:
    """Tell a host's agents apart by their logs."""
    return printable(os.path.abspath(log)) if log else "-"

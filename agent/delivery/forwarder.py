"""Carries the journal's records to one collector, on a thread of its own, at least once each."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Protocol

from anrad.agent.config import Config
from anrad.agent.delivery.alert_log import is_muted, sequence_of
from anrad.agent.delivery.records import Record, notice
from anrad.agent.delivery.syslog import ClosedError, Connection
from anrad.model_format.backoff import Backoff

_FIRST_RETRY_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 10.0
# Long enough for a collector's refusal to come back, which it may do only after a record.
_SETTLE_SECONDS = 0.2
_IDLE_CHECK_SECONDS = 2.0
# A collector that dies takes with it what its host had acknowledged and it had not yet read.
_DOUBT_SECONDS = 300.0
_RECORDS_BETWEEN_CHECKS = 5000


class Records(Protocol):
    sequence: int

    def lines_after(self, sequence: int) -> Iterator[bytes]: ...


def forwarders_for(
    config: Config, records: Records, cursors: Mapping[str, int]
) -> list["Forwarder"]:
    """A collector that is new gets what is written from now on."""
    connections = {url: Connection(url, config) for url in config.syslog}
    return [
        Forwarder(url, connection, records, cursors.get(url, records.sequence))
        for url, connection in connections.items()
    ]


class Forwarder:
    def __init__(self, url: str, connection: Connection, records: Records, delivered: int) -> None:
        self.url, self._connection, self._records = url, connection, records
        self.delivered = self._sent = delivered
        self.undelivered = 0
        self.is_up = True
        self.reports: deque[Record] = deque()
        self._doubtful: deque[tuple[float, int]] = deque()  # when `delivered` left each value
        self._reported_missing = delivered
        self._wanted = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name=url, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._wanted.set()

    def stop(self, seconds: float) -> None:
        """Allow some time for what is left."""
        self._stopping.set()
        self._wanted.set()
        self._thread.join(seconds)

    def _work(self) -> None:
        backoff = Backoff(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
        while True:
            is_last_try = self._stopping.is_set()
            self._wanted.clear()
            try:
                self._deliver()
                backoff.reset()
            except OSError as error:
                self._fall_back(error)
                if is_last_try:
                    break
                self._stopping.wait(backoff.lengthen())
                continue
            if self.delivered == self._records.sequence:
                if is_last_try:
                    break
                self._wanted.wait(_IDLE_CHECK_SECONDS)
        self._connection.close()

    def _deliver(self) -> None:
        if self._connection.is_open:
            self._connection.has_taken_all()  # do not write into a connection that has closed
        if self.delivered == self._records.sequence:
            return
        if not self._connection.is_open:
            self._connection.open()
        self._send_some()
        time.sleep(_SETTLE_SECONDS)
        if not self._connection.has_taken_all():
            return
        now = time.monotonic()
        while self._doubtful and self._doubtful[0][0] < now - _DOUBT_SECONDS:
            self._doubtful.popleft()
        self._doubtful.append((now, self.delivered))
        self.delivered = self._sent
        if not self.is_up:
            self.is_up = True
            self.reports.append(notice("sink-restored", f"{self.url} is taking records again"))

    def _send_some(self) -> None:
        latest, budget = self._records.sequence, _RECORDS_BETWEEN_CHECKS
        for line in self._records.lines_after(self._sent) if self._sent < latest else ():
            sequence = sequence_of(line)
            if sequence > self._sent:
                self._skip_to(sequence - 1)
                if not is_muted(line):
                    self._connection.send(line)
                self._sent, budget = sequence, budget - 1
                if not budget:
                    return
        self._skip_to(latest)

    def _skip_to(self, last: int) -> None:
        """Report the records up to `last` that are neither sent nor still to be had."""
        first = max(self._sent, self._reported_missing) + 1
        self._sent = max(self._sent, last)
        if first <= last:
            self._reported_missing = last
            self.undelivered += last - first + 1
            message = f"{self.url}: records {first} to {last} could not be delivered, and are gone"
            self.reports.append(notice("undelivered", message, "error", first=first, last=last))

    def _fall_back(self, error: OSError) -> None:
        if not isinstance(error, ClosedError) and self._connection.can_lose_what_it_took:
            recent = time.monotonic() - _DOUBT_SECONDS
            self.delivered = next(
                (n for when, n in self._doubtful if when >= recent), self.delivered
            )
        self._connection.close()
        self._doubtful.clear()
        self._sent = self.delivered
        is_routine = isinstance(error, ClosedError) and self.delivered == self._records.sequence
        if self.is_up and not is_routine:
            self.is_up = False
            cause = getattr(error, "verify_message", None) or error.strerror or error
            message = f"{self.url}: {cause}; records from {self.delivered + 1} on will be retried"
            self.reports.append(notice("sink-failed", message, "error", first=self.delivered + 1))

"""Keeps frames beside the log: the evidence of alerts and, if asked, all the latest.

A failure here is reported, and never stops the scoring.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from anrad.agent.config import Config
from anrad.agent.delivery.journal import Journal
from anrad.agent.delivery.records import notice
from anrad.agent.evidence.capture import Evidence
from anrad.agent.evidence.recent import Recent
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Batch
from anrad.runtime_c.alerting.alert import Alert

_SECONDS_BETWEEN_COMPLAINTS = 3600.0


class Retention:
    def __init__(self, journal: Journal, config: Config) -> None:
        log = journal.path
        if config.recent_size and not log:
            raise AnradError("recent frames are kept beside the alert log; give --alerts FILE")
        self._journal = journal
        self._evidence = (
            Evidence(log, config.evidence_size) if log and config.evidence_size else None
        )
        self._recent = Recent(log, config.recent_size) if config.recent_size else None
        self._stores = [part for part in (self._evidence, self._recent) if part]
        self._complaint_due = 0.0

    def take(self, batch: Batch, numbered: Sequence[tuple[Alert, int]]) -> None:
        """Each alert comes with its id."""
        if not self._stores:
            return
        if (is_unknown := np.isnan(batch.time)).any():
            batch = batch._replace(time=np.where(is_unknown, time.time(), batch.time))
        if self._evidence:
            with self._reporting():
                self._evidence.take(batch, numbered)
        if self._recent:
            with self._reporting():
                self._recent.take(batch)

    def tick(self) -> None:
        for store in self._stores:
            with self._reporting():
                store.tick()

    def close(self) -> None:
        for store in self._stores:
            with self._reporting():
                store.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (AnradError, OSError) as error:
            if time.monotonic() >= self._complaint_due:
                self._complaint_due = time.monotonic() + _SECONDS_BETWEEN_COMPLAINTS
                message = f"frames cannot be kept: {error}"
                self._journal.say(notice("keeping-failed", message, "warning"))

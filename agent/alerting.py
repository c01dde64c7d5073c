"""Batches to alerts in the journal, the same way live and in replay."""

import math
import time

from anrad.agent.config import Config
from anrad.agent.delivery.journal import Journal
from anrad.agent.delivery.mute import Mute
from anrad.agent.delivery.records import headline_of, notice
from anrad.agent.delivery.reporter import Reporter
from anrad.agent.evidence.retention import Retention
from anrad.agent.service.health import OpenIncident
from anrad.model_format.errors import GpuError, tell
from anrad.model_format.frames import Batch
from anrad.model_format.model import Model, ModelFile
from anrad.runtime_c.alerting.alert import Joined
from anrad.runtime_c.alerting.tracker import Incident
from anrad.runtime_c.scorer import Scorer
from anrad.runtime_cuda.backends import open_recall


class Alerting:
    def __init__(self, stored: ModelFile, journal: Journal, config: Config) -> None:
        self._journal, self._wanted_backend = journal, config.backend
        self._policy = config.policy()
        self._gpu_failures: list[str] = []  # any thread may add one
        self.frames = self.alerts = 0
        self._scorer = self._scorer_on(config.backend, stored.model)
        self._reporter = Reporter(journal.write, stored.digest)
        self._heard = time.monotonic()
        self._retention = Retention(journal, config)
        self.mute = Mute(journal.path)

    @property
    def model(self) -> Model:
        return self._scorer.model

    @property
    def digest(self) -> str:
        return self._reporter.digest

    @property
    def backend(self) -> str:
        return self._scorer.recall.backend

    def prepare(self, stored: ModelFile) -> Scorer:
        """Do the slow part of taking a new model into use. Any thread may."""
        try:
            return self._scorer_on(self._wanted_backend, stored.model)
        except GpuError as error:
            self._gpu_failures.append(f"{error}; scoring goes on in C")
            return self._scorer_on("c", stored.model)

    def swap(self, scorer: Scorer, digest: str) -> None:
        scorer.take_over(self._scorer)
        self._reporter.flush()
        self._scorer, self._reporter.digest = scorer, digest
        self._report_gpu()

    def take(self, batch: Batch) -> None:
        scored, firsts = self._scorer.score(batch), []
        if len(batch.stream):
            self._heard = time.monotonic()
        self.frames += len(batch.stream)
        self.alerts += len(scored.alerts)
        joined: dict[int, list[Joined]] = {}
        for one in scored.joined:
            joined.setdefault(one.incident, []).append(one)
        for alert in scored.alerts:
            now = alert.last_time if math.isfinite(alert.last_time) else self._scorer.now
            if sequence := self._reporter.add(alert, now, joined.pop(alert.incident, ())):
                firsts.append((alert, sequence))
        for incident, causes in joined.items():
            self._reporter.join(incident, causes)
        self._retention.take(batch, firsts)
        self._report_gpu()

    def tick(self) -> None:
        """Do what time asks of a live agent."""
        if change := self.mute.change():
            self._reporter.flush()  # under the order that held when they came
            self._journal.say(self.mute.apply(change))
            self._reporter.is_muted = bool(change.until)
        self._reporter.release(self._open, self._now)
        self._reporter.advance(self._now)
        self._retention.tick()

    def close(self) -> None:
        self._reporter.flush()
        self._retention.close()

    def open_incidents(self) -> list[OpenIncident]:
        return [
            OpenIncident(
                self._reporter.sequence_of(incident.number),
                incident.severity,
                incident.count,
                headline_of(alert),
            )
            for incident in self._open()
            if (alert := incident.alert)
        ]

    @property
    def _now(self) -> float:
        """The frames' clock, run on since the last of them."""
        return self._scorer.now + time.monotonic() - self._heard

    def _open(self) -> list[Incident]:
        return self._scorer.tracker.open_incidents(self._now)

    def _scorer_on(self, backend: str, model: Model) -> Scorer:
        recall = open_recall(backend, model, self._gpu_failures.append, threads=1)
        return Scorer(model, recall=recall, warn=tell, policy=self._policy)

    def _report_gpu(self) -> None:
        while self._gpu_failures:
            self._journal.say(notice("gpu-failed", self._gpu_failures.pop(0), "error"))

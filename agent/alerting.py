"""Batches to alerts in the journal, the same way live and in replay."""

import time

from anrad.agent.config import Config
from anrad.agent.folding import Folder
from anrad.agent.journal import Journal
from anrad.agent.keeper import Keeper
from anrad.agent.mute import Mute
from anrad.agent.records import Record, notice
from anrad.model_format.errors import GpuError, tell
from anrad.model_format.frames import Batch
from anrad.model_format.model import Model, ModelFile
from anrad.runtime_c.scorer import Scorer
from anrad.runtime_cuda.backends import open_recall


class Alerting:
    def __init__(self, stored: ModelFile, journal: Journal, config: Config) -> None:
        self._journal, self._wanted_backend = journal, config.backend
        self._gpu_failures: list[str] = []  # any thread may add one
        self.digest = stored.digest
        self.frames = self.alerts = 0
        self._scorer = self._scorer_on(config.backend, stored.model)
        self._folder = Folder(self._write, stored.digest)
        self._keeper = Keeper(journal, config)
        self.mute = Mute(journal.path)

    @property
    def model(self) -> Model:
        return self._scorer.model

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
        self._folder.close()
        self._scorer, self.digest = scorer, digest
        self._folder = Folder(self._write, digest)
        self._report_gpu()

    def take(self, batch: Batch) -> None:
        self.frames += len(batch.stream)
        numbered = [(alert, *self._folder.add(alert)) for alert in self._scorer.score(batch).alerts]
        self.alerts += len(numbered)
        self._keeper.take(batch, numbered)
        self._report_gpu()

    def tick(self) -> None:
        """Do what time asks of a live agent."""
        if change := self.mute.change():
            self._folder.close()  # so that what goes on after a mute is told at once
            self._journal.say(self.mute.apply(change))
        self._folder.advance(time.time())
        self._keeper.tick()

    def close(self) -> None:
        self._folder.close()
        self._keeper.close()

    def _write(self, record: Record) -> int:
        if self.mute.until:
            record["anrad"]["muted"] = True
        return self._journal.write(record)

    def _scorer_on(self, backend: str, model: Model) -> Scorer:
        recall = open_recall(backend, model, self._gpu_failures.append, threads=1)
        return Scorer(model, recall=recall, warn=tell)

    def _report_gpu(self) -> None:
        while self._gpu_failures:
            self._journal.say(notice("gpu-failed", self._gpu_failures.pop(0), "error"))

"""Batches to alerts in the journal, the same way live and in replay."""

from anrad.agent.folding import Folder
from anrad.agent.journal import Journal
from anrad.model_format.errors import tell
from anrad.model_format.frames import Batch
from anrad.model_format.model import Model, ModelFile
from anrad.runtime_c.scorer import Scorer


class Alerting:
    def __init__(self, stored: ModelFile, journal: Journal) -> None:
        self._journal = journal
        self.digest = stored.digest
        self.frames = self.alerts = 0
        self._scorer = self.prepare(stored)
        self.folder = Folder(journal.write, stored.digest)

    @property
    def model(self) -> Model:
        return self._scorer.model

    @staticmethod
    def prepare(stored: ModelFile) -> Scorer:
        """Do the slow part of taking a model into use. Any thread may."""
        return Scorer(stored.model, threads=1, warn=tell)

    def swap(self, scorer: Scorer, digest: str) -> None:
        scorer.take_over(self._scorer)
        self.folder.close()
        self._scorer, self.digest = scorer, digest
        self.folder = Folder(self._journal.write, digest)

    def take(self, batch: Batch) -> None:
        self.frames += len(batch.stream)
        for alert in self._scorer.score(batch).alerts:
            self.alerts += 1
            self.folder.add(alert)

    def close(self) -> None:
        self.folder.close()

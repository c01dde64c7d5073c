"""Scoring arrays from Python on either back end. See docs/gpu.md."""

import warnings

from anrad.model_format.model import Model, ModelFile
from anrad.runtime_c import api
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_cuda.backends import open_recall


class Detector(api.Detector):
    """The C runtime's detector, with a choice of back end."""

    def __init__(
        self,
        stored: ModelFile,
        *,
        backend: str = "cuda",
        detector: str = "combined",
        threads: int | None = None,
    ) -> None:
        self._backend = backend
        super().__init__(stored, detector=detector, threads=threads)

    def _open_recall(self, model: Model, threads: int | None) -> Recall:
        return open_recall(self._backend, model, warnings.warn, threads)

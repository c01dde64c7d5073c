"""Recall on the GPU, checked against C at the start, and handed back to C if the GPU fails."""

import weakref
from collections.abc import Callable

import numpy as np

from anrad.model_format.arrays import I32, U16
from anrad.model_format.errors import GpuError
from anrad.model_format.model import Model
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.detectors.confabulation.windows import Windows
from anrad.runtime_cuda.gpu import OTHERWISE, Gpu
from anrad.runtime_cuda.pipeline import FEW_FRAMES, Pipeline
from anrad.runtime_cuda.probes import probe_frames

_PROBES = 256


class CudaRecall(Recall):
    """Only `score` runs on the GPU. Reasons are rare, and come from C."""

    def __init__(
        self, model: Model, on_failure: Callable[[str], None], threads: int | None = None
    ) -> None:
        super().__init__(model, threads)
        self._on_failure = on_failure
        self.gpu = gpu = Gpu()
        weakref.finalize(self, gpu.close)  # before the buffers, in whatever order Python frees them
        try:
            with gpu:
                self._pipeline = Pipeline(gpu, model, self)
                agrees = self._agrees_with_c(model)
        except gpu.driver.Error as error:
            gpu.close()
            cause = f"{gpu.name} failed ({error}); see nvidia-smi"
            if isinstance(error, gpu.driver.MemoryError):
                size = f"{self.image_bytes / 1e6:,.1f} MB"
                cause = f"{gpu.name} has too little free memory for a model of {size}; free some"
            raise GpuError(f"{cause}, {OTHERWISE}") from error
        if not agrees:
            gpu.close()
            raise GpuError(f"{gpu.name} and C score probe frames differently; use the c back end")

    @property
    def backend(self) -> str:
        return "cuda" if self.gpu.close.alive else "c"

    def score(self, windows: Windows, network: I32) -> U16:
        if self.gpu.close.alive:
            try:
                with self.gpu:
                    return self._pipeline.score(windows, network)
            except self.gpu.driver.Error as error:
                self.gpu.close()
                self._on_failure(f"{self.gpu.name} failed ({error}); scoring goes on in C")
        return super().score(windows, network)

    def _agrees_with_c(self, model: Model) -> bool:
        probes, network = probe_frames(model, _PROBES)
        for size in len(network), FEW_FRAMES, 1:  # both kernels, and scratch that has been used
            frames = Windows.of(probes[:size]), network[:size]
            if not np.array_equal(self._pipeline.score(*frames), super().score(*frames)):
                return False
        return True

"""A back end by its name. Nothing of CUDA is imported until it is asked for."""

from collections.abc import Callable

from anrad.model_format.detection import BACKENDS
from anrad.model_format.errors import InputError
from anrad.model_format.model import Model
from anrad.runtime_c.detectors.confabulation.recall import Recall


def open_recall(
    backend: str, model: Model, on_failure: Callable[[str], None], threads: int | None = None
) -> Recall:
    """`on_failure` is told if the GPU fails later on, and C takes over."""
    if backend not in BACKENDS:
        raise InputError(f"unknown back end {backend!r}; give one of {', '.join(BACKENDS)}")
    if backend == "c":
        return Recall(model, threads)
    from anrad.runtime_cuda.recall import CudaRecall

    return CudaRecall(model, on_failure, threads)

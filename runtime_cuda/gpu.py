"""A CUDA context with the kernels loaded, and plain words for whatever is missing."""

import os
import shutil
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from anrad.model_format.errors import GpuError

KERNELS = Path(__file__).with_name("recall.cu")
OTHERWISE = "or use the c back end"
_USUAL_TOOLKIT = "/usr/local/cuda/bin"


class Gpu:
    """Use PyCUDA only inside `with`. Any thread may, but one at a time."""

    def __init__(self) -> None:
        self.driver = driver = _driver()
        try:
            driver.init()
            device = driver.Device(0)
            self.name: str = device.name()
            cubin = _compiled("sm_{}{}".format(*device.compute_capability()))
            self._context = device.make_context()
            # Destroying the context frees all that was made in it, whichever thread is left to it.
            self.close = weakref.finalize(self, _destroy, driver, self._context)
            try:
                module = driver.module_from_buffer(cubin)
                self.recall_many = module.get_function("recall_many").prepare("PPIIP")
                self.recall_few = module.get_function("recall_few").prepare("PPIIPP")
                self._module = module
            finally:
                self._context.pop()
        except driver.MemoryError as error:
            raise GpuError(f"the GPU has too little free memory; free some, {OTHERWISE}") from error
        except driver.Error as error:
            raise GpuError(f"no GPU can be used ({error}); see nvidia-smi, {OTHERWISE}") from error

    def __enter__(self) -> None:
        self._context.push()

    def __exit__(self, *_: object) -> None:
        self._context.pop()


def _destroy(driver: Any, context: Any) -> None:
    with suppress(driver.Error):  # a context that has failed refuses everything
        context.push()
    context.detach()


def _driver() -> Any:
    try:
        from pycuda import driver
    except ModuleNotFoundError as error:
        raise GpuError(f"PyCUDA is not installed; add the extra `cuda`, {OTHERWISE}") from error
    except ImportError as error:
        raise GpuError(f"no NVIDIA driver was found ({error}); install one, {OTHERWISE}") from error
    return driver


def find_nvcc() -> str:
    nvcc = shutil.which("nvcc", path=os.pathsep.join([*os.get_exec_path(), _USUAL_TOOLKIT]))
    if not nvcc:
        raise GpuError(f"nvcc is not on PATH; install the CUDA toolkit, {OTHERWISE}")
    return nvcc


@cache
def _compiled(architecture: str) -> bytes:
    from pycuda import compiler, driver

    # Not its text: compiled in a temporary folder, that would look for its headers below /tmp.
    source, folders = f"#include <{KERNELS.name}>\n", [str(KERNELS.parent)]
    try:
        cubin: bytes = compiler.compile(
            source,
            find_nvcc(),
            ["-std=c++17"],
            no_extern_c=True,
            arch=architecture,
            cache_dir=False,
            include_dirs=folders,
        )
    except driver.CompileError as error:
        said = " ".join((error.stderr or error.stdout or "").split())[:300]
        raise GpuError(
            f"nvcc cannot compile for this GPU ({said}); mend it, {OTHERWISE}"
        ) from error
    return cubin

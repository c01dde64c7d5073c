"""The same tests run on a real GPU where there is one, and otherwise on cpu_driver/."""

import ctypes
import os
import subprocess
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

from anrad.runtime_cuda.gpu import find_nvcc
from support.commands import ROOT, require

HAS_GPU = os.path.exists("/dev/nvidiactl")
SANITISERS = ["-fsanitize=undefined", "-fno-sanitize-recover=all", "-fno-strict-aliasing"]


@pytest.fixture(scope="session")
def nvcc():
    """Prefer the test extra's toolkit, and put it on PATH."""
    folder = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield find_nvcc()


@pytest.fixture(scope="session")
def cpu_driver(nvcc, tmp_path_factory):
    """A libcuda.so.1 that runs the kernels on the CPU, and refuses every call that it lacks."""
    pycuda = find_spec("pycuda")
    require(pycuda, "PyCUDA, which `make test` builds")
    folder = tmp_path_factory.mktemp("driver")
    (binding,) = Path(pycuda.origin).parent.glob("_driver*.so")
    listed = subprocess.check_output(["nm", "-Dju", binding], text=True).split()
    (folder / "refusals.cpp").write_text(
        "".join(
            f'extern "C" __attribute__((weak)) int {name}() {{ return 801; }}\n'
            for name in listed
            if name.startswith("cu")
        )
    )
    sources = [*Path(__file__).parent.glob("cpu_driver/*.cpp"), folder / "refusals.cpp"]
    flags = ",".join(["-fPIC", "-Wno-deprecated-declarations", *SANITISERS])
    link = ["-shared", "-cudart=none", "-lubsan", "-Xlinker=-soname,libcuda.so.1"]
    library = folder / "libcuda.so.1"
    # nvcc hands these to g++, and knows where cuda.h is.
    build = [nvcc, "-std=c++17", "-O1", "-Xcompiler", flags, "-I", ROOT / "runtime_cuda"]
    subprocess.run([*build, *sources, *link, "-o", library], check=True)
    return library


@pytest.fixture(scope="session")
def gpu(request, nvcc):
    """Make the CUDA back end work in this process. Gives the environment for others."""
    if HAS_GPU:
        return dict(os.environ)
    library = request.getfixturevalue("cpu_driver")
    ctypes.CDLL(library)
    return os.environ | {"LD_LIBRARY_PATH": str(library.parent)}


@pytest.fixture
def faulty(cpu_driver):
    """Gives the environment of a process whose driver has a fault."""
    return lambda fault: (
        os.environ
        | {
            "LD_LIBRARY_PATH": str(cpu_driver.parent),
            "CPU_DRIVER_FAULT": str(fault),
        }
    )

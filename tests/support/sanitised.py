"""A copy of the package whose C parts are built with ASan and UBSan."""

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
from contextlib import chdir

import anrad
from support.commands import ROOT

SANITISERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g", "-O1"]


def sanitised_environment(folder, runtime=None):
    """Build the copy in `folder`, and give the environment of a Python that uses it. The
    sanitisers' `runtime` is gcc's unless another is given."""
    shutil.copytree(next(iter(anrad.__path__)), folder / "anrad")
    with chdir(ROOT):
        builders = runpy.run_path("native_build.py")
        for source, builder in (
            ("runtime_c", builders["runtime"]),
            ("feeds", builders["feeds"]),
        ):
            builder.emit_c_code(str(folder / "glue.c"))
            (library,) = (folder / "anrad" / source).glob("_native*.so")
            sources = [folder / "glue.c", *builders["sources_in"](source)]
            includes = ["-I", source, "-I", sysconfig.get_path("include")]
            build = ["gcc", "-shared", "-fPIC", *SANITISERS, *includes, *sources]
            subprocess.run(
                [*build, "-nodefaultlibs", "-lm", "-lc", "-lgcc", "-o", library], check=True
            )
    runtimes = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libubsan.so", "libstdc++.so")
    ]
    environment = os.environ | {
        "PYTHONPATH": str(folder),
        "PYTHONMALLOC": "malloc",  # or small buffers would lie in Python's own pools, unguarded
        "LD_PRELOAD": " ".join([runtime, runtimes[-1]] if runtime else runtimes),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python itself frees little at exit
    }
    where = "import anrad.runtime_c._native as native; print(native.__file__)"
    loaded = subprocess.check_output([sys.executable, "-c", where], env=environment, text=True)
    assert loaded.startswith(str(folder))
    return environment

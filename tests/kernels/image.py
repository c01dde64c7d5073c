"""Builds an initramfs of conda-forge's Python and this checkout, for either architecture."""

import os
import runpy
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_PYTHON = "{}.{}".format(*sys.version_info)
_PACKAGES = (
    "libstdc++6",
    "libbpf1",
    "liburing-dev",
    "busybox-static",
)
_WHEELS = "numpy", "cffi", "msgpack", "psutil", "system-calls"
_FOLDERS = "model_format", "feeds", "runtime_c", "runtime_cuda", "compiler", "agent"
_BUILT = "__pycache__", "_native.abi3.so", "_probe.abi3.so"
_INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
ip link set lo up
cd /tmp; /python/bin/python3 -u /guest.py
poweroff -f
"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, text=True, **options).stdout


class Archive:
    """One suite of the host's Debian mirror, with a state of its own."""

    def __init__(self, cache_folder, suite, architecture):
        self.folder = cache_folder / f"apt-{suite}-{architecture}"
        for name in "lists/partial", "archives/partial":
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        targets = "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"
        mirror = next(
            uri for uri in run(*targets, capture_output=True).split() if "secur" not in uri
        )
        (self.folder / "sources.list").write_text(f"deb {mirror} {suite} main\n")
        (self.folder / "status").touch()
        settings = {
            "Dir::State": self.folder,
            "Dir::State::status": self.folder / "status",
            "Dir::Cache": self.folder,
            "Dir::Etc::sourcelist": self.folder / "sources.list",
            "Dir::Etc::sourceparts": "-",
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": "root",
        }
        self._options = [f"-o{name}={value}" for name, value in settings.items()]
        self.apt("get", "-qq", "update")

    def apt(self, tool, *arguments, **options):
        return run(f"apt-{tool}", *self._options, *arguments, stdout=subprocess.PIPE, **options)

    def unpack(self, packages, target):
        self.apt("get", "-qqy", "--download-only", "--no-install-recommends", "install", *packages)
        for package in sorted(self.folder.glob("archives/*.deb")):
            run("dpkg", "-x", package, target)

    def kernel(self, meta):
        """Give the image of the kernel that a package stands for."""
        if not (found := list(self.folder.glob("kernel/**/vmlinuz*"))):
            name = meta
            while inner := self._kernel_below(name):
                name = inner
            self.apt("get", "-qq", "download", name, cwd=self.folder)
            run("dpkg", "-x", next(self.folder.glob(f"{name}_*.deb")), self.folder / "kernel")
            found = list(self.folder.glob("kernel/**/vmlinuz*"))
        return found[0]

    def _kernel_below(self, name):
        lines = map(str.split, self.apt("cache", "depends", name).splitlines())
        needed = (words[1] for words in lines if words[0].endswith("Depends:"))
        return next((n for n in needed if n.startswith(("linux-image-", "linux-binary-"))), None)


@cache
def initramfs(cache_folder, architecture):
    root, machine = cache_folder / f"root-{architecture}", MACHINES[architecture]
    site = root / f"python/lib/python{_PYTHON}/site-packages"
    if not (site / "numpy").exists():
        Archive(cache_folder, "bookworm", architecture).unpack(_PACKAGES, root)
        subdir = {"amd64": "linux-64", "arm64": "linux-aarch64"}[architecture]
        conda = "micromamba", "create", "-qy", "--always-copy", "-c", "conda-forge"
        run(*conda, "--platform", subdir, "-p", root / "python", f"python={_PYTHON}")
        platforms = [f"--platform=manylinux{tag}_{machine}" for tag in ("2014", "_2_28")]
        pip = sys.executable, "-m", "pip", "-q", "install", *platforms
        run(*pip, "--only-binary=:all:", "--upgrade", "--target", site, *_WHEELS)
    shutil.rmtree(site / "anrad", ignore_errors=True)
    for folder in _FOLDERS:
        shutil.copytree(ROOT / folder, site / "anrad" / folder, ignore=lambda *_: _BUILT)
    gcc = f"{machine}-linux-gnu-gcc", "-O2", "-w", f"-idirafter{root}/usr/include"
    _build_extensions(gcc, root, site)
    run(*gcc, "-static", "-pthread", ROOT / "tests/kernels/busy.c", "-o", root / "busy")
    uring = ROOT / "tests/support/uring.c", root / f"usr/lib/{machine}-linux-gnu/liburing.a"
    run(*gcc, "-static", "-D_GNU_SOURCE", *uring, "-o", root / "uring")
    shutil.copy(ROOT / "tests/kernels/guest.py", root)
    (root / "init").write_text(_INIT)
    (root / "init").chmod(0o755)
    for folder in "proc", "sys", "dev", "tmp":
        (root / folder).mkdir(exist_ok=True)
    run(sys.executable, "-m", "compileall", "-qq", "-x", "/tests/", site.parent)  # slow if emulated
    image = cache_folder / f"initramfs-{architecture}"
    skipped = "-path ./usr/share -prune -o -path ./usr/include -prune -o ! -name '*.a' -print"
    run("sh", "-c", f'find . {skipped} | cpio --quiet -o -H newc >"$0"', image, cwd=root)
    return image


def _build_extensions(gcc, root, site):
    os.chdir(ROOT)
    native = runpy.run_path("native_build.py")
    for builder in native["runtime"], native["feeds"], runpy.run_path("probe_build.py")["probe"]():
        name, _, _, options = builder._assigned_source
        builder.emit_c_code(str(source := root.with_suffix(".c")))
        folders = [*options["include_dirs"], root / f"python/include/python{_PYTHON}"]
        flags = [*options["extra_compile_args"], *(f"-I{folder}" for folder in folders)]
        library = site / f"{name.replace('.', '/')}.so"
        run(*gcc, "-shared", "-fPIC", *flags, source, *options["sources"], "-lm", "-o", library)

"""The checkout as users get it."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from support.commands import ROOT, program


class Packages(NamedTuple):
    git: str
    sdist: Path
    wheel: Path


def build_packages(folder):
    source = folder / "source"
    unwanted = shutil.ignore_patterns(".*", "build", "data", "wheels", "*.so", "*.egg-info")
    shutil.copytree(ROOT, source, ignore=unwanted)
    git = program("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"
    for step in "init -q", "add .", "commit -qm all":
        subprocess.run([*git, *step.split()], check=True)
    # It makes the wheel from the source distribution.
    subprocess.run([sys.executable, "-m", "build", "-o", folder, source], check=True)
    return Packages(f"git+{source.as_uri()}", *folder.glob("*.tar.gz"), *folder.glob("*.whl"))

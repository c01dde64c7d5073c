"""Where things lie in a package's tree, and the tools that put them there."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOME = Path("usr/lib/anrad")
PYTHON = HOME / "bin/python"
STDLIB = HOME / "lib/python{}.{}".format(*sys.version_info)
SITE = STDLIB / "site-packages"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), text=True, capture_output=True, **options)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}failed: {' '.join(done.args)}")
    return done.stdout


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def remove(folder, patterns):
    for pattern in patterns.split():
        for path in list(folder.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

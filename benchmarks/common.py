"""What the benchmarks share: running the commands, and reading folders of traces."""

import compileall
import csv
import subprocess
import sys
from pathlib import Path

import anrad

BIN = Path(sys.executable).parent
WINDOW = 6


def compile_bytecode():
    """Do what pip does on any install but an editable one."""
    for folder in anrad.__path__:
        compileall.compile_dir(folder, quiet=1)


def files_in(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


def read_traces(folder):
    return [path.read_text().split() for path in files_in(folder)]


def run(command, *arguments, output=subprocess.DEVNULL):
    done = subprocess.run(
        [BIN / command, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def scored_streams(model, folder):
    return list(
        csv.DictReader(run("anrad", "score", model, folder, output=subprocess.PIPE).splitlines())
    )

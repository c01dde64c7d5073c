"""Runs the installed commands as a user would."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.mapping import checked

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]


def attempt(command, *arguments, **options):
    line = [BIN / command, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=120, **options)


def run(command, *arguments, **options):
    done = attempt(command, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def refusal(command, *arguments, **options):
    """Return the one message that a user's mistake gets."""
    done = attempt(command, *arguments, **options)
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith(f"{command}: ")
    return done.stderr.splitlines()[-1]


def score(*arguments, **options):
    return list(csv.DictReader(run("anrad", "score", *arguments, **options).stdout.splitlines()))


def replay(model, path):
    """Return the agent's alerts, and its other records."""
    printed = run("anrad-agent", "run", model, "--replay", path).stdout
    records = [checked(json.loads(line)) for line in printed.splitlines()]
    return tuple(
        [record for record in records if record["event"]["kind"] == k] for k in ("alert", "state")
    )


def require(holds, what):
    """Skip a test on a machine that lacks something, but never in CI."""
    if not holds:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    require(path, name)
    return path

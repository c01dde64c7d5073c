"""What the benchmarks share: running the commands, and reading folders of traces."""

import compileall
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from sklearn.metrics import roc_auc_score

import anrad
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.scorer import Scorer

BIN = Path(sys.executable).parent
WINDOW = 6
DETECTORS = "combined", "confabulation", "rsrng"


def compile_bytecode():
    """Do what pip does on any install but an editable one."""
    for folder in anrad.__path__:
        compileall.compile_dir(folder, quiet=1)


def files_in(folder):
    return sorted(path for path in [Path(folder), *Path(folder).rglob("*")] if path.is_file())


def read_traces(folder):
    return [path.read_text().split() for path in files_in(folder)]


def pid_traces(folder):
    traces = defaultdict(list)
    for path in files_in(folder):
        for pid, call in filter(None, map(str.split, path.read_text().splitlines())):
            traces[path, pid].append(int(call))
    return list(traces.values())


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


def measured(command, *arguments, **options):
    """Give a command's seconds and its peak memory in bytes."""
    line = [BIN / command, *map(str, arguments)]
    with tempfile.NamedTemporaryFile() as peak:
        # Under `time`, since a child of this large process would be counted with its size.
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL} | options
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f%M", "-o", peak.name, *line], stderr=subprocess.PIPE, **options
        )
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(done.stderr.decode())
        return seconds, 1024 * int(peak.read())


def scored_streams(model, *arguments):
    printed = run("anrad", "score", model, *arguments, output=subprocess.PIPE)
    return list(csv.DictReader(printed.splitlines()))


def replayed(model, path):
    """Give the agent's alerts, and its other records."""
    printed = run("anrad-agent", "run", model, "--replay", path, output=subprocess.PIPE)
    records = list(map(json.loads, printed.splitlines()))
    alerts = [record for record in records if record["event"]["kind"] == "alert"]
    return alerts, [record for record in records if record["event"]["kind"] != "alert"]


def auc(normal, attack):
    return roc_auc_score([0] * len(normal) + [1] * len(attack), [*normal, *attack])


def best_seconds(work, prepare=lambda: None, repeats=7):
    times = []
    for _ in range(repeats):
        prepared = prepare()
        start = time.perf_counter()
        work(prepared)
        times.append(time.perf_counter() - start)
    return min(times)


def scorer_seconds(model, batches):
    def score_all(scorer):
        for batch in batches:
            scorer.score(batch)

    return best_seconds(score_all, lambda: Scorer(model, recall=Recall(model, 1)))


def verdicts(model, normal, attacks, detector):
    """Say how a detector ranks traces, and what it raises at its own thresholds."""
    normal, attack = (
        scored_streams(model, *paths, "--detector", detector) for paths in ([normal], attacks)
    )
    area = auc(*([float(row["score"]) for row in rows] for rows in (normal, attack)))
    million_frames = sum(int(row["frames"]) for row in normal) / 1e6
    false_alerts = sum(int(row["alerts"]) for row in normal)
    caught = sum(row["alerts"] != "0" for row in attack)
    return (
        f"{area:.3f}   {false_alerts / million_frames:.1f} false alerts a million frames, "
        f"{caught} of {len(attack)} attack traces alert"
    )

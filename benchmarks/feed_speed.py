"""Live vehicles and CAN frames, and recall on SMD, on one core. Usage: feed_speed.py DATA

The agent reads standard input. Its time is the whole command's, with start-up.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import coniferest.isoforest
import numpy as np
import pyarrow as pa
import sklearn.ensemble
import tl2cgen
import treelite
from common import BIN, best_seconds, compile_bytecode, run, scorer_seconds
from pyarrow import csv

from anrad.feeds.stored import StoredFeed
from anrad.model_format.storage import load
from anrad.runtime_c.api import Detector

VEHICLES, LANES, LANE_METRES = 50_000, 250, 10_000


def motorways(seconds, seed):
    """Lanes 30 m apart, with a vehicle every 50 m, each reporting once a second."""
    random, numbers = np.random.default_rng(seed), np.arange(VEHICLES)
    lane, speed = numbers % LANES, 20 + numbers % LANES % 7
    start = numbers // LANES * LANE_METRES * LANES / VEHICLES + random.uniform(0, 20, VEHICLES)
    time = np.arange(seconds)[:, None]
    north = (start + speed * time) % LANE_METRES
    east = 30 * lane + random.normal(0, 0.3, north.shape)
    columns = {
        "vehicle_id": np.tile([f"v{number}" for number in numbers], seconds),
        "timestamp": np.repeat(1_800_000_000 + time, VEHICLES),
        "latitude": (52 + north.ravel() / 111_195).round(7),
        "longitude": (13 + east.ravel() / 68_460).round(7),
        "speed": (speed + random.normal(0, 0.3, north.shape)).ravel().round(2),
    }
    return pa.table(columns)


def write_plain(table, path):
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))
    return path


def time_agent(title, model, path, frames):
    metrics = path.with_name("metrics")
    command = [BIN / "anrad-agent", "run", model, "--feed", "-", "--metrics", metrics]
    with open(path) as file:
        start = time.perf_counter()
        said = subprocess.run(
            command, stdin=file, capture_output=True, text=True, check=True
        ).stderr
        seconds = time.perf_counter() - start
    resident = int(metrics.read_text().split("anrad_resident_bytes")[-1].split()[1])
    last = said.splitlines()[-1]
    print(f"{title}: {frames / seconds:,.0f} a second; {resident / 1e6:.0f} MB; {last}")


def vehicles(scratch):
    run("anrad-compile", write_plain(motorways(30, 0), scratch / "normal"), "-o", scratch / "m")
    later = motorways(60, 1)
    time_agent("vehicles, CSV", scratch / "m", write_plain(later, scratch / "later"), len(later))
    with open(scratch / "later", "w") as file:
        form = "{{" + ", ".join(f'"{name}": {{!r}}' for name in later.column_names) + "}}\n"
        for rows in later.slice(0, len(later) // 3).to_batches(VEHICLES):
            lines = map(form.format, *(column.to_pylist() for column in rows.columns))
            file.write("".join(lines).replace("'", '"'))
    time_agent("vehicles, JSON Lines", scratch / "m", scratch / "later", len(later) // 3)


def can(folder, scratch):
    run("anrad-compile", folder / "train.log", "-o", scratch / "m")
    text = (folder / "test/clean.log").read_bytes() * 20
    (scratch / "later").write_bytes(text)
    time_agent("CAN, candump", scratch / "m", scratch / "later", text.count(b"\n"))


def forests(training, scratch):
    plain = sklearn.ensemble.IsolationForest(random_state=0).fit(training)
    conifer = coniferest.isoforest.IsolationForest(n_jobs=1, random_seed=0).fit(training)
    library = scratch / "forest.so"
    tl2cgen.export_lib(treelite.sklearn.import_model(plain), toolchain="gcc", libpath=library)
    compiled = tl2cgen.Predictor(library, nthread=1)
    return {
        "scikit-learn": plain.score_samples,
        "coniferest": conifer.score_samples,
        "TL2cgen": lambda rows: compiled.predict(tl2cgen.DMatrix(rows)),
    }


def fastest_forest(peers, rows, title):
    times = {
        name: best_seconds(lambda _, score=score: score(rows), repeats=2)
        for name, score in peers.items()
    }
    for name, seconds in times.items():
        report(f"{name}, {title}", seconds, len(rows))
    return min(times.values())


def report(title, seconds, rows, forest=None):
    ratio = f"{forest / seconds:6.1f}x the fastest forest" if forest else ""
    print(f"{title:46} {seconds:7.3f} s {seconds / rows * 1e9:7.1f} ns a row {ratio}")


def smd(folder, scratch):
    for training in sorted(folder.glob("*/train.csv")):
        run("anrad-compile", training, "-o", scratch / "m")
        stored = load(scratch / "m")
        names = [feature.name for feature in stored.model.features]
        test = training.with_name("test.csv")
        rows = [
            np.column_stack([np.array(table[name], float) for name in names])
            for table in map(csv.read_csv, (training, test))
        ]
        forest = fastest_forest(forests(rows[0], scratch), rows[1], training.parent.name)
        batches = list(StoredFeed.for_model([str(test)], stored.model, None, print))
        report(
            f"anrad scorer, {len(names)} columns",
            scorer_seconds(stored.model, batches),
            len(rows[1]),
            forest,
        )
        columns = dict(zip(names, rows[1].T, strict=True))
        seconds = best_seconds(
            lambda d, given=columns: d.score(given), lambda model_file=stored: Detector(model_file)
        )
        report("Detector.score", seconds, len(rows[1]), forest)


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    compile_bytecode()
    with tempfile.TemporaryDirectory() as temporary:
        data, scratch = Path(sys.argv[1]), Path(temporary)
        can(data / "can", scratch)
        vehicles(scratch)
        smd(data / "smd", scratch)

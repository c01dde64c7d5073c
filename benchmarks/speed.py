"""Speed on ADFA-LD, on one core, beside three isolation forests. Usage: speed.py DATA

Every anrad run starts with a new scorer and so with empty caches. Each time is the best of a few.
"""

import os
import sys
import tempfile
from pathlib import Path

import coniferest.isoforest
import numpy as np
import sklearn.ensemble
import tl2cgen
import treelite
from common import WINDOW, best_seconds, compile_bytecode, read_traces, run

from anrad.feeds.stored import StoredFeed
from anrad.model_format.frames import CALL, Labels
from anrad.model_format.model import scoring_bytes
from anrad.model_format.storage import load
from anrad.runtime_c.api import Detector
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.scorer import Scorer


def windows_of(traces):
    padded = [np.array([0] * (WINDOW - 1) + trace, np.float64) for trace in traces]
    return np.concatenate([np.lib.stride_tricks.sliding_window_view(p, WINDOW) for p in padded])


def forests(training, scratch):
    plain = sklearn.ensemble.IsolationForest(random_state=0).fit(training)
    conifer = coniferest.isoforest.IsolationForest(n_jobs=1, random_seed=0).fit(training)
    library = scratch / "forest.so"
    tl2cgen.export_lib(treelite.sklearn.import_model(plain), toolchain="gcc", libpath=library)
    compiled = tl2cgen.Predictor(library, nthread=1)
    return {
        "scikit-learn": plain.score_samples,
        "coniferest": conifer.score_samples,
        "TL2cgen": lambda windows: compiled.predict(tl2cgen.DMatrix(windows)),
    }


def fastest_forest(peers, windows, title):
    times = {
        name: best_seconds(lambda _, score=score: score(windows), repeats=2)
        for name, score in peers.items()
    }
    for name, seconds in times.items():
        report(f"{name}, {title}", seconds, len(windows))
    return min(times.values())


def scorer_seconds(model, batches):
    def score_all(scorer):
        for batch in batches:
            scorer.score(batch)

    return best_seconds(score_all, lambda: Scorer(model, recall=Recall(model, 1)))


def with_calls(batches, names, codes):
    pieces = np.split(codes.astype(np.int32), np.cumsum([len(b.stream) for b in batches])[:-1])
    pairs = zip(batches, pieces, strict=True)
    return [batch._replace(columns={CALL: Labels(calls, names)}) for batch, calls in pairs]


def report(title, seconds, windows, forest=None):
    ratio = f"{forest / seconds:6.1f}x the fastest forest" if forest else ""
    print(f"{title:46} {seconds:7.3f} s {seconds / windows * 1e9:7.1f} ns a window {ratio}")


def main(folder, scratch):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    compile_bytecode()
    path, test = scratch / "model", folder / "test"
    seconds = best_seconds(lambda _: run("anrad-compile", folder / "train", "-o", path), repeats=3)
    stored = load(path)
    model = stored.model
    size = scoring_bytes(model)
    print(f"anrad-compile: {seconds:.2f} s, {size:,} bytes of scoring tables")

    peers = forests(windows_of(read_traces(folder / "train")), scratch)
    traces = read_traces(test)
    windows = windows_of(traces)
    count = len(windows)
    batches = list(StoredFeed.for_model([str(test)], model, None, print))
    forest = fastest_forest(peers, windows, "test folder")
    report("anrad scorer, test folder", scorer_seconds(model, batches), count, forest)
    calls = {CALL: windows[:, -1].astype(int)}
    stream = np.repeat(np.arange(len(traces)), [len(trace) for trace in traces])
    seconds = best_seconds(lambda d: d.score(calls, stream=stream), lambda: Detector(stored))
    report("Detector.score", seconds, count, forest)
    for per in "stream", "frame":
        seconds = best_seconds(lambda _, per=per: run("anrad", "score", path, test, "--per", per))
        report(f"anrad score --per {per}, whole command", seconds, count, forest)
    replay = "run", path, "--replay", test, "--alerts", scratch / "alerts"
    seconds = best_seconds(lambda _: run("anrad-agent", *replay))
    report("anrad-agent run --replay, whole command", seconds, count, forest)

    names = model.features[0].vocabulary
    random = np.random.default_rng(0)
    numbers = np.array(names, int)
    code_of = np.zeros(int(windows.max()) + 1, int)
    code_of[numbers] = np.arange(len(names))
    for title, codes in [
        ("uniformly random calls", random.integers(len(names), size=count)),
        # Common calls in a new order are known to more lexicons, and so cost more.
        ("shuffled calls", random.permutation(code_of[calls[CALL]])),
    ]:
        forest = fastest_forest(peers, windows_of([numbers[codes].tolist()]), title)
        seconds = scorer_seconds(model, with_calls(batches, names, codes))
        report(f"anrad scorer, {title}", seconds, count, forest)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1], "adfa-ld"), Path(temporary))

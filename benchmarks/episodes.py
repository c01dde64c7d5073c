"""The paper's figure 7 on ADFA-LD, and a model's size over many updates. Usage: episodes.py DATA

The first model learns 83 normal traces with two runs of each attack as if all were normal. The
other 750 normal traces follow in ten episodes. The attacks' other runs are tested.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import DETECTORS, auc, files_in, read_traces, run, scored_streams

from anrad.compiler.api import compile_arrays, update_arrays
from anrad.model_format.model import scoring_bytes


def main(folder, model):
    normal = files_in(folder / "train")
    first, *episodes = np.array_split(np.random.default_rng(0).permutation(normal), 11)
    runs = sorted((folder / "test/attack").iterdir())
    given = [run for run in runs if run.name[-1] in "12"]
    tested = folder / "test/normal", [run for run in runs if run not in given]
    for title, start in ("contaminated", [*first, *given]), ("clean", first):
        print(f"{title} start; ROC AUC of {', '.join(DETECTORS)}")
        run("anrad-compile", *start, "-o", model)
        for number, episode in enumerate([None, *episodes]):
            if number:
                run("anrad-compile", *episode, "--update", model, "-o", model)
            areas = (area(model, tested[0], tested[1], detector) for detector in DETECTORS)
            print(f"  {number:2}", *(f"{area:.3f}" for area in areas), flush=True)


def growth(folder):
    """Each episode is ten traces with one call in twenty changed, so that there is always news."""
    traces = [np.array(trace) for trace in read_traces(folder / "train")]
    random, stored = np.random.default_rng(0), None
    for number in range(1001):
        chosen = [traces[index] for index in random.integers(len(traces), size=10)]
        calls, stream = np.concatenate(chosen), np.repeat(range(10), list(map(len, chosen)))
        calls[random.integers(len(calls), size=len(calls) // 20)] = random.choice(
            calls, len(calls) // 20
        )
        # With a clock, and one episode an hour, hardly anything fades: the worst case.
        given = {"stream": stream, "time": 3600 * (number + np.linspace(0, 1, len(calls)))}
        learn = partial(update_arrays, stored) if stored else compile_arrays
        stored = learn({"call": calls}, **given)
        if number in (0, 10, 100, 500, 1000):
            sizes = scoring_bytes(stored.model), len(stored.training)
            print(f"{number} updates: {sizes[0]:,} bytes to score, {sizes[1]:,} to update")


def area(model, normal, attacks, detector):
    streams = (
        scored_streams(model, *paths, "--detector", detector) for paths in ([normal], attacks)
    )
    return auc(*([float(row["score"]) for row in rows] for rows in streams))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1], "adfa-ld"), Path(temporary, "model"))
    growth(Path(sys.argv[1], "adfa-ld"))

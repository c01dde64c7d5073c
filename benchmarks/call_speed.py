"""Scoring system calls on one core, beside STIDE in numpy. Usage: call_speed.py DATA

Every anrad run starts with a new scorer and so with empty caches. Each time is the best of a few.
"""

import os
import sys
from pathlib import Path

import numpy as np
import stide
from common import best_seconds, read_traces, scorer_seconds
from door_inputs import calls

from anrad.compiler.api import compile_arrays
from anrad.model_format.frames import CALL
from anrad.model_format.from_arrays import batch_from_arrays
from anrad.runtime_c.api import Detector


def public(folder):
    """Give the calls and the streams of training, and of the test."""
    names, halves = [], []
    for traces in read_traces(folder / "train"), read_traces(folder / "test"):
        codes, names = stide.numbered([call for trace in traces for call in trace], names)
        halves.append((codes, np.arange(len(traces)).repeat([*map(len, traces)])))
    return halves


def compare(title, training, test):
    known, (codes, stream) = stide.fit(training[0]), test
    stored = compile_arrays({CALL: training[0]}, categorical=[CALL], stream=training[1])
    batch = batch_from_arrays({CALL: codes}, stored.model.features, stream, None, None)
    batch = batch._replace(ended=range(len(batch.streams)))
    peer = best_seconds(lambda _: stide.score(known, codes))
    times = {
        "the scorer": scorer_seconds(stored.model, [batch]),
        "Detector.score": best_seconds(
            lambda detector: detector.score({CALL: codes}, stream=stream), lambda: Detector(stored)
        ),
    }
    each = 1e9 / len(codes)
    cells = (f"{name} {time * each:.0f} ({peer / time:.2f}x)" for name, time in times.items())
    print(f"{title:22} ns a call: STIDE {peer * each:.0f}", *cells, sep=", ", flush=True)


def main(data):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    compare("a steady service", (calls(500_000, 1), None), (calls(2_000_000, 2), None))
    compare("PLAID", *public(data / "plaid"))
    training, (codes, stream) = public(data / "adfa-ld")
    compare("ADFA-LD", training, (codes, stream))
    # Common calls in a new order are known to more lexicons than random ones, and so cost most.
    compare("ADFA-LD, shuffled", training, (np.random.default_rng(0).permutation(codes), stream))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

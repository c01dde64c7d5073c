"""The CUDA back end's tests, compute-sanitizer and its speed, in one table. Usage: gpu.py [DATA]

Without DATA, a generated table of 38 columns stands in for SMD. Times include all transfers.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from array_recall import ArrayRecall

from anrad.compiler.settings import DEFAULT
from anrad.compiler.training import train
from anrad.model_format.detectors.confabulation import networks_of
from anrad.model_format.errors import GpuError
from anrad.model_format.from_arrays import batch_from_arrays, infer_features, named_columns
from anrad.model_format.model import Reading
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.detectors.confabulation.windows import Windower, Windows
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.native import Frames
from anrad.runtime_cuda.gpu import find_nvcc
from anrad.runtime_cuda.recall import CudaRecall

FRAMES = 1_000_000
SECONDS = 0.5  # for each measurement
ROOT = Path(__file__).parents[1]
PAPER_SIZE = DEFAULT._replace(has_gauges=False, composites_per_feature=2.75, table_bytes=16_000_000)


def generated(columns):
    """Give training and test rows that follow a few slow hidden causes."""
    random = np.random.default_rng(0)
    causes = np.sin(np.cumsum(random.normal(0, 0.05, (120_000, 6)), axis=0))
    shares = random.normal(size=(6, columns)) * (random.random((6, columns)) < 0.3)
    return np.split(causes @ shares + random.normal(0, 0.03, (len(causes), columns)), [20_000])


def smd(data):
    machine = min((data / "smd").iterdir())
    files = machine / "train.csv", machine / "test.csv"
    return [np.loadtxt(file, delimiter=",", skiprows=1, usecols=range(38)) for file in files]


def prepared(training, test, settings):
    features = infer_features(named_columns(training), ())

    def batch(rows):
        return batch_from_arrays(named_columns(rows), features, None, None, None)

    model = train([batch(training)], features, Reading(), settings, 1.0).model
    rows, network = batch(np.resize(test, (FRAMES, test.shape[1]))), np.zeros(FRAMES, np.int32)
    frames = Frames.of(rows, network, Encoder(model.features).encode(rows.columns, FRAMES))
    windower = Windower(model.features, model.window, [networks_of(model)[0].edges])
    return model, windower.lay(frames), network


def seconds(recall, windows, network, size):
    """Give the median time of a batch. Each call takes other frames."""
    times, start, end = [], 0, time.perf_counter() + SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        given = Windows(windows.tape, windows.positions[start : start + size]), network[:size]
        before = time.perf_counter()
        recall.score(*given)
        times.append(time.perf_counter() - before)
        start = (start + size) % (FRAMES - size + 1)
    return statistics.median(times)


def measured(model, *frames):
    gpu, core = CudaRecall(model, sys.exit), Recall(model, 1)
    gpu_seconds = seconds(gpu, *frames, FRAMES)
    figures = {
        "device": gpu.gpu.name,
        "features, lexicons": f"{len(model.features)}, {len(networks_of(model)[0].lexicons)}",
        "ns a frame": f"{gpu_seconds / FRAMES * 1e9:.1f}",
    }
    peers = {
        "one core (aim: 20x)": core,
        f"{len(os.sched_getaffinity(0))} cores (aim: 2x)": Recall(model),
    }
    if find_spec("cupy"):
        import cupy

        peers["CuPy (aim: 2x)"] = ArrayRecall(model, cupy)
    for name, peer in peers.items():
        if not np.array_equal(peer.score(*frames), gpu.score(*frames)):
            sys.exit(f"the scores differ from those of {name}")
        figures[name] = f"{seconds(peer, *frames, FRAMES) / gpu_seconds:.3g}x"
    figures.setdefault("CuPy (aim: 2x)", "not installed")
    figures["one frame (aim: 50 us)"] = f"{seconds(gpu, *frames, 1) * 1e6:.1f} us"
    figures["beats one core from"] = "never"
    for size in (1 << bits for bits in reversed(range(min(FRAMES.bit_length(), 17)))):
        if seconds(gpu, *frames, size) > seconds(core, *frames, size):
            break
        figures["beats one core from"] = f"{size:,} frames"
    return figures


def verdicts():
    def verdict(*command):
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            print((done.stdout + done.stderr)[-3000:], file=sys.stderr)
        return "FAILED" if done.returncode else "passed"

    pytest = sys.executable, "-m", "pytest", "-q", "-x"
    found = {"tests": verdict(*pytest, "tests/runtime_cuda")}
    name = "compute-sanitizer"
    sanitizer = shutil.which(name) or shutil.which(name, path=Path(find_nvcc()).parent)
    for tool in "memcheck", "racecheck", "synccheck", "initcheck":
        command = sanitizer, "--tool", tool, "--error-exitcode", "1", *pytest
        parity = "tests/runtime_cuda/test_parity.py"
        found[f"{name} {tool}"] = verdict(*command, parity) if sanitizer else "not installed"
    return found


def main(data):
    cases = {"DARPA's size": (*generated(21), PAPER_SIZE)}
    cases["SMD" if data else "SMD's size"] = (*(smd(data) if data else generated(38)), DEFAULT)
    columns, checks = [measured(*prepared(*case)) for case in cases.values()], verdicts()
    rows = [("", *cases), *((name, *(column[name] for column in columns)) for name in columns[0])]
    for name, *cells in [*rows, *checks.items()]:
        print(f"{name:30}" + "".join(f"{cell:26}" for cell in cells))
    return set(checks.values()) != {"passed"}


if __name__ == "__main__":
    try:
        sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else None))
    except GpuError as error:
        sys.exit(str(error))

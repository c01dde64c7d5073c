"""RSRNG-DA on ADFA-LD, on one core, beside a random forest. Usage: supervised.py DATA"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import DETECTORS, auc, best_seconds, read_traces, run, verdicts
from sklearn.ensemble import RandomForestClassifier

from anrad.model_format.detectors.rsrng import MIX_WIDTH
from anrad.model_format.model import FIRST_VALUE
from anrad.model_format.storage import load
from anrad.runtime_c.detectors.rsrng.judges import Judges

SPLITS = ("123", "45"), ("345", "12"), ("135", "24")
MOST_CALLS = 4000  # of one mix
BATCH = 50_000


def counts_of(folders, symbols, most=None):
    traces = [trace[:most] for folder in folders for trace in read_traces(folder)]
    numbered = (
        [symbols.setdefault(call, FIRST_VALUE + len(symbols)) for call in trace] for trace in traces
    )
    return np.array([np.bincount(trace, minlength=MIX_WIDTH) for trace in numbered], np.uint16)


def root_frequencies(counts, width):
    return np.sqrt(counts[:, :width] / counts.sum(axis=1, keepdims=True), dtype=np.float32)


def compile_with(folder, attacks, model, *options):
    taught = [word for attack in attacks for word in ("--attacks", attack)]
    run("anrad-compile", folder / "train", "-o", model, *taught, *options)


def compare(folder, model, taught, hidden):
    normal = folder / "test/normal"
    seconds = best_seconds(lambda _: compile_with(folder, taught, model), repeats=1)
    print(f"  {'anrad-compile':14} {seconds:.1f} s")
    for detector in DETECTORS:
        print(f"  {detector:14} {verdicts(model, normal, hidden, detector)}")
    stored = load(model).model
    symbols = {
        name: symbol for symbol, name in enumerate(stored.features[0].vocabulary, FIRST_VALUE)
    }
    width = FIRST_VALUE + len(symbols)
    sets = [
        root_frequencies(counts_of(paths, symbols), width)
        for paths in ([folder / "train"], taught, [normal], hidden)
    ]
    forest = RandomForestClassifier(random_state=0)
    forest.fit(np.vstack(sets[:2]), [0] * len(sets[0]) + [1] * len(sets[1]))
    print(f"  {'random forest':14} {auc(*(forest.predict_proba(x)[:, 1] for x in sets[2:])):.3f}")
    tested = counts_of([normal, *hidden], symbols, MOST_CALLS)
    return stored.sections["rsrng"].mixings[0], forest, tested, FIRST_VALUE + len(symbols)


def time_verdicts(mixing, forest, counts, width):
    """The forest gets its vectors ready-made; anrad starts from the counts."""
    vectors = root_frequencies(counts, forest.n_features_in_)
    peer = best_seconds(lambda _: forest.predict_proba(vectors), repeats=5) / len(counts)
    print(f"  {len(counts):,} mixes: the forest takes {peer * 1e9:.0f} ns each")
    judges = Judges([mixing.attacks, mixing.kinds])
    for title, chosen in ("RSRNG-DA", [0]), ("with the novelty score", [0, 1]):
        seconds = best_seconds(
            lambda _, asked=chosen: [judges.score(counts, j, width) for j in asked]
        )
        seconds /= len(counts)
        print(f"    {title}: {seconds * 1e9:.0f} ns, {peer / seconds:.1f}x")


def main(folder, model):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    attacks = folder / "test/attack"
    for number, runs in enumerate(SPLITS):
        print("trained with attack runs {}, tested on {}".format(*runs))
        taught, hidden = (sorted(attacks.glob(f"*_[{run}]")) for run in runs)
        mixing, forest, counts, width = compare(folder, model, taught, hidden)
        if not number:
            time_verdicts(mixing, forest, counts, width)
            time_verdicts(mixing, forest, np.resize(counts, (BATCH, MIX_WIDTH)), width)
            compile_with(folder, taught, model, "--preset", "paper")
            result = verdicts(model, folder / "test/normal", hidden, "rsrng")
            print(f"  {'paper, rsrng':14} {result}")
    print("trained with one run of one kind of attack, tested on the other kinds")
    others = [path for path in sorted(attacks.iterdir()) if not path.name.startswith("Web_Shell")]
    compare(folder, model, [attacks / "Web_Shell_1"], others)
    run("anrad-compile", folder / "train", "-o", model)
    print(f"  {'no attacks':14} {verdicts(model, folder / 'test/normal', others, 'combined')}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1], "adfa-ld"), Path(scratch, "model"))

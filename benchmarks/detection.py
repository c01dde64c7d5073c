"""ROC AUC by trace on ADFA-LD and PLAID, with STIDE beside it. Usage: detection.py DATA"""

import sys
import tempfile
from pathlib import Path

from common import DETECTORS, WINDOW, auc, read_traces, run, verdicts


def grams(trace):
    return list(zip(*(trace[shift:] for shift in range(WINDOW)), strict=False))


def stide(folder):
    known = {gram for trace in read_traces(folder / "train") for gram in grams(trace)}

    def share_unseen(trace):
        return sum(gram not in known for gram in grams(trace)) / max(len(grams(trace)), 1)

    kinds = (read_traces(folder / "test" / kind) for kind in ("normal", "attack"))
    return auc(*([share_unseen(trace) for trace in traces] for traces in kinds))


def main(data):
    with tempfile.TemporaryDirectory() as scratch:
        for name in "adfa-ld", "plaid":
            model, test = Path(scratch, "model"), data / name / "test"
            for preset in "default", "paper":
                run("anrad-compile", data / name / "train", "-o", model, "--preset", preset)
                for detector in DETECTORS:
                    result = verdicts(model, test / "normal", [test / "attack"], detector)
                    print(f"{name:8} {preset:8} {detector:14} {result}")
            print(f"{name:8} {'STIDE':23} {stide(data / name):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

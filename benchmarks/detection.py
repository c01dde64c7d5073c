"""ROC AUC by trace on ADFA-LD and PLAID, with STIDE beside it. Usage: detection.py DATA"""

import sys
import tempfile
from pathlib import Path

from common import WINDOW, read_traces, run, scored_streams
from sklearn.metrics import roc_auc_score


def grams(trace):
    return list(zip(*(trace[shift:] for shift in range(WINDOW)), strict=False))


def auc(normal, attack):
    return roc_auc_score([0] * len(normal) + [1] * len(attack), normal + attack)


def stide(folder):
    known = {gram for trace in read_traces(folder / "train") for gram in grams(trace)}

    def share_unseen(trace):
        return sum(gram not in known for gram in grams(trace)) / max(len(grams(trace)), 1)

    kinds = (read_traces(folder / "test" / kind) for kind in ("normal", "attack"))
    return auc(*([share_unseen(trace) for trace in traces] for traces in kinds))


def anrad(folder, preset, model):
    run("anrad-compile", folder / "train", "-o", model, "--preset", preset)
    normal, attack = (scored_streams(model, folder / "test" / k) for k in ("normal", "attack"))
    area = auc(*([float(row["score"]) for row in rows] for rows in (normal, attack)))
    million_frames = sum(int(row["frames"]) for row in normal) / 1e6
    false_alerts = sum(int(row["alerts"]) for row in normal)
    caught = sum(row["alerts"] != "0" for row in attack)
    return (
        f"{area:.3f}   {false_alerts / million_frames:.1f} false alerts a million frames, "
        f"{caught} of {len(attack)} attack traces alert"
    )


def main(data):
    with tempfile.TemporaryDirectory() as scratch:
        for name in "adfa-ld", "plaid":
            for preset in "default", "paper":
                result = anrad(data / name, preset, Path(scratch, "model"))
                print(f"{name:8} anrad, {preset:8} {result}")
            print(f"{name:8} {'STIDE':15} {stide(data / name):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

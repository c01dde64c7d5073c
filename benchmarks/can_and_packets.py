"""Attacks on a CAN bus, and the DARPA 1998 sample. Usage: can_and_packets.py DATA"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import replayed, run
from labelled_sets import darpa_halves


def can(folder, model):
    run("anrad-compile", folder / "train.log", "-o", model)
    for log in sorted(folder.glob("test/*.log")):
        alerts, _ = replayed(model, log)
        labels = log.with_suffix(".labels")
        forged = np.flatnonzero(np.loadtxt(labels)) + 1 if labels.exists() else []
        lines = log.read_text().splitlines()
        ids = {"0x" + lines[row - 1].split()[2][:3] for row in forged}
        true = [alert for alert in alerts if any(can_id in alert["message"] for can_id in ids)]
        print(
            f"{log.stem}: {len(true)} alerts name an attacked id, {len(alerts) - len(true)} another"
        )
        if true:
            before = np.searchsorted(forged, true[0]["anrad"]["frames"]["last"], "right")
            print(f"  after {before} of {len(forged)} forged frames: {true[0]['message']}")


def darpa(data, model, scratch):
    for case, kinds in darpa_halves(data, scratch):
        run("anrad-compile", case.training, "-o", model)
        print(f"darpa-1998, the half with {', '.join(sorted(set(kinds) - {''}))}")
        for alert in replayed(model, case.test)[0]:
            during = kinds[alert["anrad"]["frames"]["last"]] or "normal traffic"
            print(f"  during {during}: {alert['message']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        data, scratch = Path(sys.argv[1]), Path(temporary)
        can(data / "can", scratch / "model")
        darpa(data, scratch / "model", scratch)

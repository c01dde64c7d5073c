"""Attacks on a CAN bus, and the DARPA 1998 sample. Usage: can_and_packets.py DATA"""

import sys
import tempfile
from pathlib import Path

import dpkt
import numpy as np
from common import replayed, run
from labelled_sets import darpa_kinds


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


def darpa(folder, model, scratch):
    """Train on the capture less its attacks, up to the scan. Then score all of it."""
    capture = folder / "sample_data01.tcpdump"
    packets = list(darpa_kinds(folder))
    kinds = [kind for _, _, kind in packets]
    before = packets[: kinds.index("port-scan")]
    with open(scratch / "normal.pcap", "wb") as file:
        dpkt.pcap.Writer(file).writepkts([(time, data) for time, data, kind in before if not kind])
    run("anrad-compile", scratch / "normal.pcap", "-o", model)
    alerts, _ = replayed(model, capture)
    print(f"darpa-1998: {len(alerts)} alerts")
    for alert in alerts:
        frames = alert["anrad"]["frames"]
        during = set(kinds[frames["first"] - 1 : frames["last"]]) - {None}
        print(f"  during {', '.join(during) or 'normal traffic'}: {alert['message']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        data, scratch = Path(sys.argv[1]), Path(temporary)
        can(data / "can", scratch / "model")
        darpa(data / "darpa-1998", scratch / "model", scratch)

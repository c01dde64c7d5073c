"""Attacks on a CAN bus, and the DARPA 1998 sample. Usage: can_and_packets.py DATA"""

import socket
import sys
import tempfile
from pathlib import Path

import dpkt
import numpy as np
from common import replayed, run


def can(folder, model):
    run("anrad-compile", folder / "train.log", "-o", model)
    for log in sorted(folder.glob("test/*.log")):
        alerts, _ = replayed(model, log)
        labels = log.with_suffix(".labels")
        forged = np.flatnonzero(np.loadtxt(labels)) + 1 if labels.exists() else []
        lines = log.read_text().splitlines()
        ids = {"0x" + lines[row - 1].split()[2][:3] for row in forged}
        true = [alert for alert in alerts if any(own in alert["message"] for own in ids)]
        print(
            f"{log.stem}: {len(true)} alerts name an attacked id, {len(alerts) - len(true)} another"
        )
        if true:
            before = np.searchsorted(forged, true[0]["anrad"]["frames"]["last"], "right")
            print(f"  after {before} of {len(forged)} forged frames: {true[0]['message']}")


def darpa(folder, model, scratch):
    """Train on the capture less its attacks, up to the scan. Then score all of it."""
    capture = folder / "sample_data01.tcpdump"
    listed = [line.split() for line in (folder / "tcpdump.list").read_text().splitlines()[1:]]
    attacks = {
        frozenset([(own[7], int(own[5])), (own[8], int(own[6]))]): own[10]
        for own in listed
        if own[9] == "1"
    }
    kinds, has_scanned = [], False
    with open(capture, "rb") as file, open(scratch / "normal.pcap", "wb") as normal:
        writer = dpkt.pcap.Writer(normal)
        for time, data in dpkt.pcap.Reader(file):
            packet, kind = dpkt.ethernet.Ethernet(data).data, None
            if isinstance(packet, dpkt.ip.IP) and isinstance(packet.data, dpkt.tcp.TCP):
                addresses = map(socket.inet_ntoa, (packet.src, packet.dst))
                ports = packet.data.sport, packet.data.dport
                kind = attacks.get(frozenset(zip(addresses, ports, strict=True)))
            kinds.append(kind)
            has_scanned |= kind == "port-scan"
            if kind is None and not has_scanned:
                writer.writepkt(data, time)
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

"""The labelled sets, each as cases of files that the commands can take."""

import socket
from pathlib import Path
from typing import NamedTuple

import dpkt
from common import pid_traces


class Case(NamedTuple):
    training: Path
    test: Path
    label: str | None = None  # a column; without one, labels are folders or files beside the input
    ignored: tuple[str, ...] = ()


def traces(name):
    return lambda data, _scratch: [Case(data / name / "train", data / name / "test")]


def unm(data, scratch):
    """Every second distinct normal trace trains."""
    normal, abnormal = (distinct_unm(data / "unm" / kind) for kind in ("normal", "intrusion"))
    kinds = {"train": normal[::2], "test/normal": normal[1::2]}
    for folder, members in (kinds | {"test/attack": sorted(set(abnormal) - set(normal))}).items():
        (scratch / folder).mkdir(parents=True)
        for number, trace in enumerate(members):
            (scratch / folder / f"{number:03}").write_text(" ".join(map(str, trace)))
    return [Case(scratch / "train", scratch / "test")]


def distinct_unm(folder):
    return sorted(set(map(tuple, pid_traces(folder))))


def smd(data, _scratch):
    return [
        Case(path / "train.csv", path / "test.csv", "label")
        for path in sorted((data / "smd").iterdir())
    ]


def skab(data, scratch):
    cases = []
    for number, path in enumerate(sorted(data.glob("skab/[ov]*/*.csv"))):
        header, *rows = path.read_text().splitlines(keepends=True)
        files = scratch / f"{number}-train.csv", scratch / f"{number}-test.csv"
        for file, lines in zip(files, (rows[:400], rows[400:]), strict=True):
            file.write_text(header + "".join(lines))
        cases.append(Case(*files, "anomaly", ("anomaly", "changepoint")))
    return cases


def nsl_kdd(data, _scratch):
    return [Case(data / "nsl-kdd/train.csv", data / "nsl-kdd/test.csv", "label")]


def can(data, scratch):
    """The first 20,000 frames of each attack, since some peers are slow."""
    for path in data.glob("can/test/*"):
        (scratch / path.name).write_text(
            "".join(path.read_text().splitlines(keepends=True)[:20_000])
        )
    logs = sorted(path.with_suffix(".log") for path in scratch.glob("*.labels"))
    return [Case(data / "can/train.log", log) for log in logs]


def darpa_kinds(folder):
    """Yield each packet, with the attack that the list gives for its connection or None."""
    listed = [line.split() for line in (folder / "tcpdump.list").read_text().splitlines()[1:]]
    attacks = {
        frozenset([(fields[7], int(fields[5])), (fields[8], int(fields[6]))]): fields[10]
        for fields in listed
        if fields[9] == "1"
    }
    with open(folder / "sample_data01.tcpdump", "rb") as file:
        for time, data in dpkt.pcap.Reader(file):
            packet, kind = dpkt.ethernet.Ethernet(data).data, None
            if isinstance(packet, dpkt.ip.IP) and isinstance(packet.data, dpkt.tcp.TCP):
                addresses = map(socket.inet_ntoa, (packet.src, packet.dst))
                ports = packet.data.sport, packet.data.dport
                kind = attacks.get(frozenset(zip(addresses, ports, strict=True)))
            yield time, data, kind


def darpa(data, scratch):
    """The first half trains, less its attacks, and the second is tested."""
    packets = list(darpa_kinds(data / "darpa-1998"))
    first, second = packets[: len(packets) // 2], packets[len(packets) // 2 :]
    for name, half in ("train.pcap", [p for p in first if not p[2]]), ("test.pcap", second):
        with open(scratch / name, "wb") as file:
            dpkt.pcap.Writer(file).writepkts([(time, data) for time, data, _ in half])
    (scratch / "test.labels").write_text("".join(f"{int(bool(packet[2]))}\n" for packet in second))
    return [Case(scratch / "train.pcap", scratch / "test.pcap")]


SETS = {
    "adfa-ld": (traces("adfa-ld"), "roc_auc"),
    "plaid": (traces("plaid"), "roc_auc"),
    "unm": (unm, "roc_auc"),
    "smd": (smd, "average_precision"),
    "skab": (skab, "roc_auc"),
    "nsl-kdd": (nsl_kdd, "average_precision"),
    "can": (can, "average_precision"),
    "darpa-1998": (darpa, "roc_auc"),
}

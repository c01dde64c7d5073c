"""The labelled sets, each as cases of files that the commands can take."""

import math
import socket
from collections import defaultdict
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import dpkt
import numpy as np
from common import pid_traces

MIDNIGHT = 1_800_057_600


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


def with_clock(path, copy, start):
    header, *rows = path.read_text().splitlines()
    timed = (f"{start + 60 * minute},{row}" for minute, row in enumerate(rows))
    copy.write_text("\n".join([f"timestamp,{header}", *timed, ""]))
    return copy, start + 60 * len(rows)


def with_clocks(cases, scratch):
    """Give each case a clock of one row a minute, which runs on from training into the test."""
    timed = []
    for number, case in enumerate(cases):
        training, end = with_clock(case.training, scratch / f"{number}-train.csv", MIDNIGHT)
        test, _ = with_clock(case.test, scratch / f"{number}.csv", end)
        timed.append(case._replace(training=training, test=test))
    return timed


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


def kinds_of_frames(packets):
    """Give each packet the attack that has most packets in its frame, if any has."""
    frames = [(math.floor(time / 0.3), *sorted([d[26:30], d[30:34]])) for time, d, _ in packets]
    kinds = defaultdict(list)
    for frame, (_, _, kind) in zip(frames, packets, strict=True):
        kinds[frame] += [kind] * bool(kind)
    return [mode(kinds[frame] or [""]) for frame in frames]


def darpa_halves(data, scratch):
    """Each half of the capture trains, less its attacks, for the other. Yield each case, with the
    attack of each tested row."""
    packets = list(darpa_kinds(data / "darpa-1998"))
    halves = packets[: len(packets) // 2], packets[len(packets) // 2 :]
    for number, (training, test) in enumerate([halves, halves[::-1]]):
        case = Case(scratch / f"train-{number}.pcap", scratch / f"test-{number}.pcap")
        for path, half in (case.training, [p for p in training if not p[2]]), (case.test, test):
            with open(path, "wb") as file:
                dpkt.pcap.Writer(file).writepkts([(time, data) for time, data, _ in half])
        case.test.with_suffix(".labels").write_text("".join(f"{bool(p[2]):d}\n" for p in test))
        yield case, np.array(["", *kinds_of_frames(test)])


def darpa(half):
    return lambda data, scratch: [list(darpa_halves(data, scratch))[half][0]]


SETS = {
    "adfa-ld": (traces("adfa-ld"), "roc_auc"),
    "plaid": (traces("plaid"), "roc_auc"),
    "unm": (unm, "roc_auc"),
    "smd": (smd, "average_precision"),
    "skab": (skab, "roc_auc"),
    "nsl-kdd": (nsl_kdd, "average_precision"),
    "can": (can, "average_precision"),
    "darpa-1998": (darpa(0), "roc_auc"),
    "darpa-1998-reversed": (darpa(1), "roc_auc"),
}

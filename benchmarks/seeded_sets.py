"""Generated sets that need no outside data. They guard against regressions, and prove little."""

import numpy as np
from common import read_traces
from labelled_sets import Case
from side_by_side import on_rows, on_traces

REQUESTS = [
    "accept4 recvfrom stat openat fstat sendfile close write close",
    "accept4 recvfrom stat sendto write close",
    "accept4 recvfrom socket connect sendto recvfrom close sendto write close",
    "epoll_wait clock_gettime epoll_wait",
]
HOUSEKEEPING = ["futex", "brk", "mprotect", "madvise", "mmap munmap", "sched_yield futex futex"]
STAND_INS = [
    "pipe2 clone wait4 dup2 dup2 execve",
    "openat getdents64 " + "openat read close " * 10,
    "socket connect dup2 dup2 dup2",
    "openat write close chmod",
    "mkdir unlink " * 10,
    "stat stat fstat stat write write " * 4,
]
MIDNIGHT = 1_800_057_600
FAULT_ROWS = 60


def thread_calls(random, requests, contention, stand_in=""):
    """Requests, among which a runtime makes its own calls. A stand-in runs in the middle one."""
    calls = []
    for number in range(requests):
        request = str(random.choice(REQUESTS)).split()
        if stand_in and number == requests // 2:
            request = ["accept4", "recvfrom", *stand_in.split(), "close"]
        for call in request:
            calls.append(call)
            if random.random() < contention:
                calls += str(random.choice(HOUSEKEEPING)).split()
    return calls


def threaded_server(scratch):
    """It is watched under five times the contention of its training."""
    random = np.random.default_rng(0)
    folders = {
        "train": [thread_calls(random, 100, 0.002) for _ in range(100)],
        "normal": [thread_calls(random, 100, 0.01) for _ in range(200)],
        "attack": [thread_calls(random, 100, 0.01, calls) for calls in STAND_INS * 5],
    }
    for folder, traces in folders.items():
        (scratch / folder).mkdir()
        for number, trace in enumerate(traces):
            (scratch / folder / f"{number:03}").write_text(" ".join(trace))
    return on_traces(*(scratch / name for name in folders), scratch / "model", read_traces)


def pump_columns(random, minutes):
    demand = 50 + 20 * np.sin(minutes * 2 * np.pi / 1440) + random.normal(0, 3, len(minutes))
    laws = {"speed": (30, 20), "flow": (2, 1.5), "power": (0.4, 0.5), "heat": (0.3, 0.6)}
    return {
        name: gain * demand + random.normal(0, noise, len(minutes))
        for name, (gain, noise) in laws.items()
    }


def pump(scratch):
    """A row a minute: two weeks train. Then come 24 ever fainter faults, of an hour each."""
    random, fortnight = np.random.default_rng(0), 14 * 1440
    for name, start in ("train", 0), ("test", fortnight):
        minutes = np.arange(start, start + fortnight)
        columns, label = pump_columns(random, minutes), np.zeros(fortnight)
        for number in range(24 if start else 0):
            rows = slice(800 * number + 400, 800 * number + 400 + FAULT_ROWS)
            values = [*columns.values()][number % len(columns)]
            values[rows] *= 1 + (-1) ** number * 0.5 / (1 + number)
            label[rows] = 1
        table = np.column_stack([MIDNIGHT + 60 * minutes, *columns.values(), label])
        header = ",".join(["timestamp", *columns, "label"])
        np.savetxt(scratch / f"{name}.csv", table, "%.12g", ",", header=header, comments="")
    case = Case(scratch / "train.csv", scratch / "test.csv", "label", ("label",))
    return on_rows([case], scratch / "model")


SETS = {"seeded-server": threaded_server, "seeded-pump": pump}

"""False alerts and detection on real services, live, for quality.py. See docs/benchmarks.md."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime

import numpy as np
import peers
from common import BIN
from counting import Figures, best_on_traces, compiled
from real_services import HERE, SERVICES
from side_by_side import vouched_for

from anrad.feeds.stored import StoredFeed
from anrad.model_format.frames import CALL
from anrad.model_format.model import Reading

ATTACKED = "nginx", "postgres", "python"  # the others are trained briefly, and only watched
CALLS = 10_000_000
PAYLOADS = {
    "s": "a spawned shell",
    "f": "a sweep of files",
    "c": "an outbound connection",
    "d": "a dropped executable",
    "t": "twenty calls, then blocked",
}
# Clients, the weights of the kinds of request, and each client's pause in milliseconds.
TRAINING_LOADS = [(8, (6, 1, 1, 2), 0), (4, (6, 1, 1, 2), 5)]
BRIEF_LOAD, TWICE_THAT = (4, (6, 1, 1, 2), 5), (8, (6, 1, 1, 2), 5)
TEST_LOADS = [(24, (1, 3, 4, 1), 0), (2, (2, 1, 1, 6), 20), (12, (12, 1, 1, 1), 0)]


@contextmanager
def agent(*arguments):
    process = subprocess.Popen([BIN / "anrad-agent", *map(str, arguments)], stderr=subprocess.PIPE)
    process.stderr.readline()  # it has started
    try:
        yield
    finally:
        process.terminate()
        process.communicate()


def work(service, loads, seconds):
    chores = [service.rotate_log, service.reload, service.restart, lambda: None]
    for chore in chores:
        for load in loads:
            service.load(seconds, *load)
        chore()
        time.sleep(1)


def alerts_in(log):
    records = map(json.loads, log.read_text().splitlines())
    return [r for r in records if r["event"]["kind"] == "alert" and "repeat_of" not in r["anrad"]]


def metric(path, name):
    return int(re.search(rf"^anrad_{name}\S* (\d+)", path.read_text(), re.M)[1])


def is_caught(service, log, letter):
    before, start = len(alerts_in(log)), time.time()
    client = service.exploit(letter)
    time.sleep(2.5)
    client.close() if isinstance(client, socket.socket) else client.wait()
    if raised := alerts_in(log)[before:]:
        delay = datetime.fromisoformat(raised[0]["event"]["created"]).timestamp() - start
        say(f"{PAYLOADS[letter]}: {len(raised)} in {delay:.2f} s: {raised[0]['event']['reason']}")
    return bool(raised)


def say(text):
    print(f"    {text}", file=sys.stderr, flush=True)


def threads_of(path):
    """Give each thread's calls, as hashes of their names."""
    threads, calls = [], []
    for batch in StoredFeed([str(path)], Reading(), lambda _: None):
        codes, names = batch.columns[CALL]
        threads.append(np.array([hash(stream.name) for stream in batch.streams])[batch.stream])
        calls.append(np.array(list(map(hash, names)))[codes])
    threads = np.concatenate(threads)
    order = np.argsort(threads, kind="stable")
    return np.split(np.concatenate(calls)[order], np.flatnonzero(np.diff(threads[order])) + 1)


def by_stide(folder, most_false):
    known, normal, *attacks = (
        threads_of(folder / f"{name}.rec") for name in ["training", "test", *PAYLOADS]
    )
    seen = peers.hashed_grams(known)
    worst = [max(peers.most_mismatches(seen, threads)) for threads in attacks]
    return best_on_traces(peers.most_mismatches(seen, normal), worst, most_false)


def watch(service, folder):
    model, log, metrics = folder / "model", folder / "alerts.jsonl", folder / "anrad.prom"
    target, is_attacked, caught = ("--cgroup", service.cgroup), service.name in ATTACKED, []
    with agent("record", "-o", folder / "training.rec", *target):
        work(service, TRAINING_LOADS, 8) if is_attacked else service.load(30, *BRIEF_LOAD)
    budget = compiled(folder / "training.rec", model)
    with agent("run", model, *target, "--alerts", log, "--metrics", metrics):
        with agent("record", "-o", folder / "test.rec", *target):
            work(service, TEST_LOADS, 4) if is_attacked else service.load(60, *TWICE_THAT)
            while is_attacked and metric(metrics, "frames_total") < CALLS:
                service.load(10, *TEST_LOADS[0])
        time.sleep(1)
        false = alerts_in(log)
        for letter in PAYLOADS if is_attacked else ():
            with agent("record", "-o", folder / f"{letter}.rec", *target):
                service.load(1, *TEST_LOADS[1])
                caught.append(is_caught(service, log, letter))
    calls, resident = metric(metrics, "frames_total"), metric(metrics, "resident_bytes")
    say(f"{service.name}: {calls:,} calls were watched, in {resident / 1e6:.0f} MB")
    for alert in false:
        say(f"false: {alert['message']}")
    vouched = vouched_for(budget, model, folder / "test.rec")
    others = {"STIDE, locality frames": by_stide(folder, len(false))} if caught else {}
    return Figures(sum(caught), len(caught), len(false), vouched), others


def measure(name, scratch):
    scratch.chmod(0o777)
    library, files = scratch / "payloads.so", scratch / "files"
    build = ["gcc", "-shared", "-fPIC", "-w", HERE / "payloads.c", "-o", library]
    subprocess.run(build, check=True)
    files.mkdir()
    for number in range(30):
        (files / str(number)).write_text("a document")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        environment = {
            "PATH": os.environ["PATH"],
            "LD_PRELOAD": str(library) * (name in ATTACKED),
            "PAYLOAD_FILES": str(files),
            "PAYLOAD_PORT": str(listener.getsockname()[1]),
            "PAYLOAD_DROP": str(scratch / "dropped"),
        }
        service = SERVICES[name](scratch / name, environment)
        service.start()
        try:
            return watch(service, scratch / name)
        finally:
            service.stop()

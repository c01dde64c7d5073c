"""False alerts and detection on real services, live, with default settings. Run it as root.

Usage: services.py [--keep FOLDER] [SERVICE...]

Training sees one restart, one reload and one log rotation. The test has another mix and rate of
load, those three again, and at least ten million calls; then each stand-in for an intrusion.
"""

import argparse
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from common import BIN, run
from real_services import HERE, SERVICES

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


def calls_scored(metrics):
    return int(re.search(r"^anrad_frames_total\S* (\d+)", metrics.read_text(), re.M)[1])


def seconds_to_alert(service, log, letter):
    before, start = len(alerts_in(log)), time.time()
    client = service.exploit(letter)
    time.sleep(2.5)
    client.close() if isinstance(client, socket.socket) else client.wait()
    raised = alerts_in(log)[before:]
    if not raised:
        return "MISSED"
    delay = datetime.fromisoformat(raised[0]["event"]["created"]).timestamp() - start
    return f"{delay:.2f} s, {len(raised)} alert(s): {raised[0]['event']['reason']}"


def measure(service, folder, keep):
    recording, model = folder / "training.rec", folder / "model"
    log, metrics = folder / "alerts.jsonl", folder / "anrad.prom"
    with agent("record", "-o", recording, "--cgroup", service.cgroup):
        work(service, TRAINING_LOADS, 8)
    run("anrad-compile", recording, "-o", model)
    trained = json.loads(run("anrad", "inspect", model, "--json", output=subprocess.PIPE))
    print(f"{service.name}: trained on {trained['networks'][0]['frames']:,} calls", flush=True)

    with agent("run", model, "--cgroup", service.cgroup, "--alerts", log, "--metrics", metrics):
        with agent("record", "-o", folder / "test.rec", "--cgroup", service.cgroup):
            work(service, TEST_LOADS, 4)
            while calls_scored(metrics) < CALLS:
                service.load(10, *TEST_LOADS[0])
        false_alerts = alerts_in(log)
        print(f"  {len(false_alerts)} false alerts in {calls_scored(metrics):,} calls")
        for alert in false_alerts:
            print(f"    {alert['message']}")
        with agent("record", "-o", folder / "attacks.rec", "--cgroup", service.cgroup):
            for letter, payload in PAYLOADS.items():
                service.load(1, *TEST_LOADS[1])
                print(f"  {payload}: {seconds_to_alert(service, log, letter)}", flush=True)
    for name in ("training", "test", "attacks") if keep else ():
        (keep / f"{service.name}-{name}.rec").write_bytes((folder / f"{name}.rec").read_bytes())


def main(names, keep, scratch):
    scratch.chmod(0o777)
    library, files = scratch / "payloads.so", scratch / "files"
    build = ["gcc", "-shared", "-fPIC", "-w", HERE / "payloads.c", "-o", library]
    subprocess.run(build, check=True)
    files.mkdir()
    for number in range(30):
        (files / str(number)).write_text("a document")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for name in names or SERVICES:
            environment = {
                "PATH": os.environ["PATH"],
                "LD_PRELOAD": str(library),
                "PAYLOAD_FILES": str(files),
                "PAYLOAD_PORT": str(listener.getsockname()[1]),
                "PAYLOAD_DROP": str(scratch / f"dropped-by-{name}"),
            }
            service = SERVICES[name](scratch / name, environment)
            service.start()
            try:
                measure(service, scratch / name, keep)
            finally:
                service.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", metavar="SERVICE")
    parser.add_argument("--keep", type=Path, help="copy the recordings here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(options.names, options.keep, Path(temporary))

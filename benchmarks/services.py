"""False alerts and detection on real services, live, as root. See docs/benchmarks.md."""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from common import BIN
from counting import Figures, compiled
from real_services import FOR_DEFAULTS, HELD_OUT, SERVICES
from real_services.load import load
from service_peers import by_allow_list, by_stide
from side_by_side import vouched_for

CLIENTS = 4  # in training
TRAINING_SECONDS = 56  # which leaves time to finish within a minute
DAY_SECONDS = 45  # in which each chore is done once
DEADLINE_SECONDS = 1  # for an alert
APART_SECONDS = 3  # from the end of a stand-in to the next
COLUMNS = (
    "Service | Calls watched | Caught | Slowest | False alerts | Vouched for"
    " | Allow-list catches | Allow-list flags falsely | STIDE catches | Memory"
)


class Outcome(NamedTuple):
    figures: Figures
    calls: int
    delays: list  # of those that were caught
    resident_bytes: int
    allow_list_caught: int
    allow_list_false: int
    stide_caught: int


def say(text):
    print(f"    {text}", file=sys.stderr, flush=True)


def sleep_until(moment):
    time.sleep(max(moment - time.time(), 0))


@contextmanager
def agent(service, *arguments):
    command = [BIN / "anrad-agent", *map(str, arguments), "--cgroup", service.cgroup]
    # A pipe could fill in a long run.
    with tempfile.NamedTemporaryFile("r") as said, open(said.name, "a") as errors:
        process = subprocess.Popen(command, stderr=errors)
        try:
            while not os.path.getsize(said.name) and process.poll() is None:
                time.sleep(0.02)  # it speaks once it has started
            if process.poll() is None:
                yield
        finally:
            process.terminate()
            if process.wait() not in (0, -signal.SIGTERM):
                sys.exit(f"anrad-agent failed: {said.read()}")


def recording(service, folder, name):
    return agent(service, "record", "-o", folder / f"{name}.rec", "--max-size", "1G")


def alerts_in(log):
    whole_lines = log.read_text().split("\n")[:-1]
    return [record for record in map(json.loads, whole_lines) if record["event"]["kind"] == "alert"]


def metric(path, name):
    return int(re.search(rf"^anrad_{name}\S* (\d+)", path.read_text(), re.M)[1])


def spread(chores, seconds):
    """Do the chores at even intervals, with as long before the first and after the last."""
    start, step = time.time(), seconds / (len(chores) + 1)
    for number, chore in enumerate(chores, 1):
        sleep_until(start + number * step)
        chore()
    sleep_until(start + seconds)


def train(service, folder):
    with recording(service, folder, "training"):
        start = time.time()
        with load(service, CLIENTS, "before the restart"):
            spread([service.rotate_log, service.reload], TRAINING_SECONDS * 2 / 3)
        service.restart()
        with load(service, CLIENTS, "after the restart"):
            sleep_until(start + TRAINING_SECONDS)
    recorded = time.time()
    budget = compiled(folder / "training.rec", folder / "model")
    say(f"recorded for {recorded - start:.0f} s, compiled in {time.time() - recorded:.1f} s")
    return budget


def work_normally(service, folder, seconds):
    days = max(round(seconds / DAY_SECONDS), 1)
    with recording(service, folder, "test"), load(service, 2 * CLIENTS, "test"):
        for _ in range(days):
            spread([service.next_day, service.reload, service.rotate_log], seconds / days)
    time.sleep(DEADLINE_SECONDS)


def intrude(service, folder, method):
    """Give a stand-in's name, the text that its alert must name, and when it began and ended."""
    name, steps = method.replace("_", "-"), getattr(service, method)(service.aside(method))
    text = str(next(steps))
    with recording(service, folder, name):
        time.sleep(0.5)
        start = time.time()
        next(steps, None)
        time.sleep(APART_SECONDS - 0.5)
    return name, text, start, time.time()


def delay_of(alerts, name, text, start, end):
    """Give the delay of the first alert that catches a stand-in, or None."""
    timed = [(datetime.fromisoformat(a["event"]["created"]).timestamp(), a) for a in alerts]
    raised = [(at - start, alert["message"]) for at, alert in timed if start - 0.001 <= at <= end]
    naming = [(delay, message) for delay, message in raised if text in message]
    is_caught = bool(naming) and naming[0][0] <= DEADLINE_SECONDS
    verdict = "caught" if is_caught else f"MISSED {text}"
    shown = "; after {:.2f} s: {}".format(*(naming or raised)[0]) if raised else ""
    say(f"{name}: {verdict}; {len(raised)} alerts{shown}")
    return naming[0][0] if is_caught else None


def watch(service, folder, seconds):
    model, log, metrics = folder / "model", folder / "alerts.jsonl", folder / "anrad.prom"
    budget = train(service, folder)
    with agent(service, "run", model, "--alerts", log, "--metrics", metrics):
        work_normally(service, folder, seconds)
        false = alerts_in(log)
        for alert in false:
            say(f"false: {alert['message']}")
        with load(service, 1, "light", may_fail=True):  # some stand-ins disturb the service
            intrusions = [intrude(service, folder, method) for method in service.stand_ins]
        resident = metric(metrics, "resident_bytes")
    stand_ins = {name: text for name, text, *_ in intrusions}
    (folder / "stand-ins.json").write_text(json.dumps(stand_ins, indent=2) + "\n")

    alerts, calls = alerts_in(log), metric(metrics, "frames_total")
    delays = [delay for each in intrusions if (delay := delay_of(alerts, *each)) is not None]
    say(f"{calls:,} calls were watched, in {resident / 1e6:.0f} MB")
    incidents = sum("repeat_of" not in alert["anrad"] for alert in false)
    vouched = vouched_for(budget, model, folder / "test.rec")
    return Outcome(
        Figures(len(delays), len(stand_ins), incidents, vouched),
        calls,
        delays,
        resident,
        *by_allow_list(folder, stand_ins),
        by_stide(folder, stand_ins, incidents),
    )


def outcome_of(name, scratch, seconds=DAY_SECONDS):
    say(f"{name}:")
    scratch.chmod(0o755)  # the services have users of their own
    (scratch / "results").mkdir()
    with SERVICES[name](scratch).running() as service:
        return watch(service, scratch / "results", seconds)


def measure(name, scratch):
    outcome = outcome_of(name, scratch)
    return outcome.figures, {
        "STIDE, locality frames": outcome.stide_caught,
        f"exact allow-list, with {outcome.allow_list_false:,} false": outcome.allow_list_caught,
    }


def row(name, outcome):
    caught, incidents, false, vouched = outcome.figures
    slowest = f"{max(outcome.delays):.2f} s" if outcome.delays else ""
    return (
        f"| {name} | {outcome.calls:,} | {caught} of {incidents} | {slowest} | {false:,}"
        f" | {vouched:,.1f} | {outcome.allow_list_caught} | {outcome.allow_list_false:,}"
        f" | {outcome.stide_caught} | {outcome.resident_bytes / 1e6:.0f} MB |"
    )


def main(options):
    if unknown := set(options.names) - SERVICES.keys():
        sys.exit(f"no service is {', '.join(sorted(unknown))}; there are {', '.join(SERVICES)}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the service is stopped too
    print(f"| {COLUMNS} |\n{'|---' * len(COLUMNS.split('|'))}|", flush=True)
    for name in options.names or SERVICES:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                print(row(name, outcome_of(name, Path(scratch), options.watch)), flush=True)
            finally:
                if options.keep:
                    results = Path(scratch, "results")
                    shutil.copytree(results, options.keep / name, dirs_exist_ok=True)


if __name__ == "__main__":
    groups = f"For choosing defaults: {', '.join(FOR_DEFAULTS)}. Held out: {', '.join(HELD_OUT)}."
    parser = argparse.ArgumentParser(description=__doc__, epilog=groups)
    parser.add_argument("names", nargs="*", metavar="NAME", help="(default: all)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for recordings and alerts")
    parser.add_argument(
        "--watch", type=float, default=DAY_SECONDS, metavar="SECONDS", help="of normal work"
    )
    main(parser.parse_args())

"""anrad-agent status: what is watched, by which model, and the latest alerts."""

import argparse
import glob
import json
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import psutil

from anrad.agent.config import CONFIG_FOLDER, path_of, read_config
from anrad.agent.delivery.alert_log import headline, latest_records
from anrad.agent.service.health import progress_words, status_facts
from anrad.model_format.errors import AnradError, printable, some

_LATEST_ALERTS = 5
_STALE_SECONDS = 30
_NOT_RUNNING = 3  # as systemctl's


def status(options: argparse.Namespace) -> int:
    configs = [path_of(name) for name in options.names]
    configs += [options.config] if options.config else []
    if not configs and not options.alerts:
        configs = sorted(glob.glob(f"{CONFIG_FOLDER}/*.toml"))
    logs = {
        path: read_config(path).alerts if path.endswith(".toml") or path == options.config else path
        for path in configs
    }
    logs |= {options.alerts: options.alerts} if options.alerts else {}
    if not logs:
        raise AnradError(f"{CONFIG_FOLDER} has no configuration; give an agent's log with --alerts")
    all_run, all_well, everything = True, True, []
    for title, log in logs.items():
        facts = status_facts(log)
        state = _state(facts) if facts else "has not run yet, or has no alert log"
        all_run &= state.startswith("running")
        all_well &= not (facts and facts.get("reload_error"))
        if options.json:
            own = {"agent": title, "log": log, "is_running": state.startswith("running")}
            everything.append(own | {"state": state, "stage": ""} | (facts or {}))
        else:
            details = [*_describe(facts), *_latest_alerts(log)] if facts else []
            print("\n  ".join(map(printable, [f"{title}: {state}", *details])))
    if options.json:
        print(json.dumps(everything, indent=2))
    return int(not all_well) if all_run else _NOT_RUNNING


def _state(facts: dict[str, Any]) -> str:
    age = time.time() - facts["updated"]
    try:
        # A pid that was taken over by a later process does not count.
        exists = psutil.Process(facts["pid"]).create_time() <= facts["updated"] + 1
    except psutil.Error:
        exists = False
    if not exists:
        return f"NOT RUNNING since {_moment(facts['updated'])}"
    if age > _STALE_SECONDS:
        return f"SILENT for {age:.0f} s, though pid {facts['pid']} exists; is its disk full?"
    return f"running as pid {facts['pid']} since {_moment(facts['started'])}"


def _describe(facts: dict[str, Any]) -> Iterator[str]:
    yield f"model    {facts['model_path']} ({facts['model'][:12]}), in {facts['backend'].upper()}"
    if stage := facts.get("stage"):
        yield f"stage    {progress_words(stage, facts['lacks'])}"
    if programs := facts.get("upgraded"):
        yield f"UPGRADED since training, so their order of calls hardly counts: {some(programs)}"
    if error := facts.get("reload_error"):
        yield f"RELOAD   FAILED: {error}"
    for label, matches in facts["targets"].items():
        yield f"watches  {label} with {facts['tracer']}" + ("" if matches else ": NOTHING HEARD")
    yield f"frames   {facts['frames']:,} scored, {facts['lost_frames']:,} lost"
    if lost := facts.get("lost_effects"):
        yield f"effects  {lost:,} lost"
    for what in facts.get("blind_to", ()):
        yield f"BLIND    to {what}"
    for cause, count in facts["troubles"].items():
        yield f"trouble  {cause}: {count:,}"
    for url, sink in facts["sinks"].items():
        state = "up" if sink["is_up"] else f"DOWN, {sink['waiting']:,} records waiting"
        yield f"syslog   {url}: {state}"
    if facts["muted_until"]:
        yield f"MUTED    until {_moment(facts['muted_until'])}"
    if count := facts.get("open_incidents"):
        yield f"OPEN     incidents: {count:,}"
        for incident in facts["incidents"]:
            yield "  #{id} {severity}, {alerts:,} x: {summary}".format(**incident)
    yield f"alerts   {facts['alerts']:,} since it started"


def _latest_alerts(log: str) -> list[str]:
    alerts = (record for record in latest_records(log) if record["event"]["kind"] == "alert")
    return [f"  {headline(record)}" for record in reversed(list(islice(alerts, _LATEST_ALERTS)))]


def _moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))

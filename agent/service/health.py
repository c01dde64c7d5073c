"""The agent's state for others to read: a status file and Prometheus metrics."""

import json
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import psutil

from anrad.model_format.atomic import write_atomically
from anrad.model_format.detection import SEVERITIES

_MOST_INCIDENTS_LISTED = 10
_STAGES = {
    "learning": "LEARNING: only objects that matter are watched",
    "partial": "PARTIAL: new files, addresses and launches alert, but the model is not whole",
    "whole": "whole: all is judged, and learning has ended",
}


class Sink(NamedTuple):
    is_up: bool
    waiting: int
    undelivered: int


class OpenIncident(NamedTuple):
    id: int  # of its first record
    severity: str
    alerts: int  # with repeats
    summary: str


class Health(NamedTuple):
    model_path: str
    model: str
    backend: str
    muted_until: float  # 0 if it is not
    tracer: str
    targets: dict[str, bool]
    frames: int
    alerts: int
    lost_frames: int
    lost_records: int
    lost_effects: int
    log_is_writable: bool
    unlogged: int
    sinks: dict[str, Sink]
    troubles: dict[str, int]  # of a feed of rows, by cause
    incidents: list[OpenIncident]
    blind_to: list[str]
    reload_error: str  # why the latest reload failed
    stage: str  # of a model that learns on this host
    lacks: list[str]
    upgraded: list[str]  # programs whose order of calls the model no longer knows

    def plain(self) -> dict[str, Any]:
        worst = sorted(self.incidents, key=lambda i: (-SEVERITIES.index(i.severity), -i.id))
        return self._asdict() | {
            "sinks": {url: sink._asdict() for url, sink in self.sinks.items()},
            "open_incidents": len(worst),
            "incidents": [incident._asdict() for incident in worst[:_MOST_INCIDENTS_LISTED]],
        }

    def fields(self) -> dict[str, Any]:
        """For a record, where a field has one type and no user's text is a field's name."""
        facts = self.plain()
        facts["scored"] = facts.pop("frames")
        facts["targets"] = [{"name": name, "is_up": up} for name, up in self.targets.items()]
        facts["sinks"] = [{"url": url, **sink} for url, sink in facts["sinks"].items()]
        return facts


def progress_words(stage: str, lacks: Sequence[str]) -> str:
    meaning = _STAGES.get(stage, stage)
    return f"{meaning}, since {', and '.join(lacks)}" if lacks else meaning


def status_path(log: str) -> str:
    return f"{log}.status"


def status_facts(log: str) -> dict[str, Any] | None:
    try:
        with open(status_path(log)) as file:
            return dict(json.load(file))
    except (FileNotFoundError, ValueError):
        return None


def write_status(log: str, health: Health, has_stopped: bool) -> None:
    process = psutil.Process()
    facts = {"pid": process.pid, "started": process.create_time(), "updated": time.time()}
    text = json.dumps(facts | {"has_stopped": has_stopped} | health.plain())
    write_atomically(status_path(log), text.encode(), durable=False, mode=0o600)


def write_metrics(path: str, name: str, health: Health) -> None:
    """Write for node_exporter's textfile collector. `name` tells one host's agents apart."""
    process = psutil.Process()
    cpu = process.cpu_times()
    lines = []

    def add(metric: str, meaning: str, values: float | dict[str, float], label: str = "") -> None:
        kind = "counter" if metric.endswith("_total") else "gauge"
        lines.extend([f"# HELP anrad_{metric} {meaning}", f"# TYPE anrad_{metric} {kind}"])
        for key, value in values.items() if isinstance(values, dict) else [("", values)]:
            labels = f"agent={_quoted(name)}" + (f",{label}={_quoted(key)}" if label else "")
            lines.append(f"anrad_{metric}{{{labels}}} {value + 0}")

    sinks = health.sinks.items()
    add("frames_total", "Frames scored.", health.frames)
    add("lost_frames_total", "Frames lost before scoring.", health.lost_frames)
    add("lost_effects_total", "Effects lost before scoring.", health.lost_effects)
    add("blind", "What the sensor cannot judge.", dict.fromkeys(health.blind_to, 1), "to")
    add("alerts_total", "Alerts raised, repeats included.", health.alerts)
    severities = [incident.severity for incident in health.incidents]
    add(
        "open_incidents",
        "Incidents that are open.",
        {s: severities.count(s) for s in SEVERITIES},
        "severity",
    )
    add(
        "target_up",
        "Whether a process matches, or a feed is heard.",
        dict(health.targets),
        "target",
    )
    add("feed_troubles_total", "Bad rows and failures.", dict(health.troubles), "cause")
    add("log_up", "Whether the alert log can be written.", health.log_is_writable)
    add("unlogged_total", "Records that never reached the log.", health.unlogged)
    add("sink_up", "Whether the collector takes records.", {u: s.is_up for u, s in sinks}, "sink")
    add("sink_waiting", "Records yet to be delivered.", {u: s.waiting for u, s in sinks}, "sink")
    add("undelivered_total", "Records given up.", {u: s.undelivered for u, s in sinks}, "sink")
    add("reload_failed", "Whether the latest reload failed.", bool(health.reload_error))
    add("model_info", "The model in use.", {health.model: 1}, "sha256")
    add("learning", "Whether the model is not yet whole.", bool(health.lacks))
    add("backend_info", "What is scoring.", {health.backend: 1}, "backend")
    add("muted", "Whether alerts are kept from the collectors.", health.muted_until > 0)
    add("cpu_seconds_total", "The agent's own CPU time.", round(cpu.user + cpu.system, 2))
    add("resident_bytes", "The agent's own memory.", process.memory_info().rss)
    add("updated_seconds", "When this file was written.", round(time.time()))
    write_atomically(path, "\n".join([*lines, ""]).encode(errors="replace"), durable=False)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

"""The alerting rules, as Prometheus itself reads them."""

import json
import re
import subprocess

import pytest

from anrad.agent.service.health import Health, write_metrics
from support.commands import ROOT, program

RULES = ROOT / "systemd/prometheus-rules.yml"
LABELS = {"agent": "nginx", "instance": "hermes:9100"}
ALIVE = {"updated_seconds": "0+60x60", "lost_frames_total": "7x60", "muted": "0x60"}
INCIDENT = {'open_incidents severity="high"': "0x20 1x40", 'open_incidents severity="low"': "0x60"}

# A value for each minute; then the alerts at minute 30, with their severities.
CASES = {
    "healthy": (ALIVE, {}),
    "restarted": (ALIVE | {"lost_frames_total": "7x25 0x35"}, {}),
    "hangs": (ALIVE | {"updated_seconds": "0+60x20 1200x40"}, {"AnradAgentStale": "high"}),
    "gone": (
        {"updated_seconds": "0+60x20 stale"},
        {"AnradAgentGone": "high", "AnradNoAgents": "high"},
    ),
    "lost calls": (ALIVE | {"lost_frames_total": "7x25 90x35"}, {"AnradCallsLost": "medium"}),
    "lost effects": (ALIVE | {"lost_effects_total": "0x25 1x35"}, {"AnradCallsLost": "medium"}),
    "incident": (ALIVE | INCIDENT, {"AnradIncidentOpen": "high"}),
    "muted incident": (ALIVE | INCIDENT | {"muted": "1x60"}, {}),
}


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def series(metric, *labels):
    return f"{metric}{{{','.join(labels)}}}"


def test_the_rules_are_valid_and_use_only_metrics_that_the_agent_writes(tmp_path):
    promtool("check", "rules", RULES)
    health = Health("", "", "c", 0, "", {}, 0, 0, 0, 0, 0, True, 0, {}, {}, [], [], "")
    write_metrics(str(tmp_path / "metrics"), "nginx", health)
    used, written = (
        set(re.findall(r"anrad_\w+", path.read_text())) for path in (RULES, tmp_path / "metrics")
    )
    assert set() < used <= written


@pytest.mark.parametrize("case", CASES)
def test_just_the_right_rules_fire(case, tmp_path):
    metrics, firing = CASES[case]
    own = [f'{name}="{value}"' for name, value in LABELS.items()]
    inputs = [
        {"series": series(*f"anrad_{name}".split(), *own), "values": values}
        for name, values in metrics.items()
    ]
    samples = [
        series(
            "ALERTS",
            f'alertname="{name}"',
            'alertstate="firing"',
            f'severity="{severity}"',
            *own * (name != "AnradNoAgents"),
        )
        for name, severity in firing.items()
    ]
    check = {
        "expr": "ALERTS",
        "eval_time": "30m",
        "exp_samples": [{"labels": labels, "value": 1} for labels in samples],
    }
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")

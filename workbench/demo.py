"""anrad demo: learn a small server from a recording, then replay a run with an intrusion."""

import argparse
import json
import tempfile
from pathlib import Path

from anrad.agent.cli import main as agent
from anrad.compiler.cli import main as compiler
from anrad.model_format.errors import AnradError, tell

# The calls of demo_server.py, taken with strace: three normal runs, and one with --misbehave.
_NORMAL = Path(__file__).with_name("demo_normal.calls")
_INTRUDED = Path(__file__).with_name("demo_intruded.calls")


def run(_options: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory() as folder:
        model, alerts = Path(folder, "server.anrad"), Path(folder, "alerts.jsonl")
        tell("1. Learning from a recording of a small file server.")
        if status := compiler([str(_NORMAL), "-o", str(model)]):
            return status
        tell("2. Replaying another run, in which one request makes it snoop and hide a file.")
        if status := agent(
            ["run", str(model), "--replay", str(_INTRUDED), "--alerts", str(alerts)]
        ):
            return status
        records = [json.loads(line) for line in alerts.read_text().splitlines()]
    if not records:
        raise AnradError("the intrusion raised no alert")
    for record in records:
        print(f"ALERT {record['message']}")
    return 0

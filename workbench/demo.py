"""anrad demo: record a small server, learn it, make it misbehave, and print the alerts."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from anrad.compiler.cli import main as compile_model
from anrad.model_format.errors import AnradError, tell

_SERVER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("demo_server.py"))]
# The same server's calls, taken with strace, for a machine where nothing may be traced.
_NORMAL = Path(__file__).with_name("demo_normal.calls")
_INTRUDED = Path(__file__).with_name("demo_intruded.calls")


def run(_options: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory() as folder:
        recording, model, log = (f"{folder}/{name}" for name in ("calls", "model", "alerts"))
        tell("1. Recording three runs of a small file server.")
        is_live = all(
            _agent("record", "-o", recording, "--", *_SERVER, requests)
            for requests in ("500", "300", "400")
        )
        if not is_live:
            tell("Nothing can be traced here, so recordings that come with anrad stand in.")
        tell("2. Learning from that.")
        if status := compile_model([recording if is_live else str(_NORMAL), "-o", model]):
            return status
        tell("3. Watching another run, in which one request makes it snoop and hide a file.")
        feed = ["--", *_SERVER, "200", "--misbehave"] if is_live else ["--replay", str(_INTRUDED)]
        if not _agent("run", model, "--alerts", log, *feed):
            return 1
        records = [json.loads(line) for line in Path(log).read_text().splitlines()]
    alerts = [record["message"] for record in records if record["event"]["kind"] == "alert"]
    if not alerts:
        raise AnradError("the intrusion raised no alert")
    print("\n".join(f"ALERT {alert}" for alert in alerts))
    return 0


def _agent(*arguments: str) -> bool:
    command = [sys.executable, "-P", "-m", "anrad.agent", *arguments]
    return subprocess.run(command, check=False).returncode == 0

"""Runs as the only job of a kernel under QEMU, and prints PASSED if the probe does its work."""

import json
import socket
import subprocess
import sys
from pathlib import Path

from anrad.compiler.cli import main as compile_model

CALLS = 50_000
AGENT = [sys.executable, "-m", "anrad.agent"]


def records_in(log):
    return list(map(json.loads, Path(log).read_text().splitlines()))


def check_counts():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["/busy", str(CALLS)], **pipes) as busy:
        busy.stdout.readline()
        command = [*AGENT, "run", "model", "--alerts", "busy.jsonl", "--pid", str(busy.pid)]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as agent:
            print(agent.stderr.readline().decode().strip())
            busy.communicate(b"x")
            agent.communicate()
    totals = records_in("busy.jsonl")[-1]["anrad"]
    made, scored, lost = 4 * CALLS + 2, totals["scored"], totals["lost_frames"]
    print(f"calls made: {made:,}; scored: {scored:,}; reported lost: {lost:,}")
    assert scored + lost == made


def check_effects():
    Path("file").touch()
    Path("link").symlink_to("file")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        script = (
            f"/uring /tmp {port}; sleep 3; echo >/tmp/dropped; sleep 3; mv /tmp/dropped /tmp/a.sh"
        )
        watch = [*AGENT, "run", "model", "--alerts", "log", "--", "/bin/sh", "-c", script]
        subprocess.run(watch, check=True)
    records = [record for record in records_in("log") if record["event"]["kind"] == "alert"]
    print(*(record["message"] for record in records), sep="\n")
    told = " ".join(record["message"] for record in records)
    for words in "read /tmp/file", "wrote /tmp/made", f"connected to 127.0.0.1:{port}":
        assert words in told
    assert "wrote /tmp/dropped" in told
    assert "renamed /tmp/dropped to /tmp/a.sh" in told


script = "/uring; sleep 0; mv 2>&-; true"
subprocess.run([*AGENT, "record", "-o", "normal", "--", "/bin/sh", "-c", script], check=True)
assert compile_model(["normal", "-o", "model"]) == 0
check_counts()
check_effects()
print("PASSED")

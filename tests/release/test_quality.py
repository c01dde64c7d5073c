"""`make quality` must be able to fail."""

import json
import subprocess
import sys

from support.commands import ROOT


def test_it_fails_when_a_figure_has_got_worse(tmp_path):
    figures = tmp_path / "figures.json"
    command = [sys.executable, ROOT / "benchmarks/quality.py", "seeded-pump", "--figures", figures]
    figures.write_text("{}")
    subprocess.run([*command, "--accept"], check=True, capture_output=True)
    kept = json.loads(figures.read_text())["seeded-pump"]
    for change, status in ({}, 0), ({"caught": kept["caught"] + 1}, 1), ({"false": -1}, 1):
        figures.write_text(json.dumps({"seeded-pump": kept | change}))
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, "was better" in done.stderr) == (status, bool(status))

"""The manual's examples."""

import re
import shlex
import subprocess
from functools import cache

import pytest

from support import fleet, wires
from support.calls import process_batch, write_recording
from support.commands import BIN, ROOT, run
from support.data import INTRUSION, machine_rows, service_calls, write_csv

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a service, a device or a cluster, and have tests of their own.
_NOT_ON_FILES = re.compile(
    r"nginx|--feed|--backend|--scheduler|anrad-agent (?!run)|van\.anrad|buses\.rec|\["
)


def commands_in(page):
    return re.findall(r"(?m)^    (anrad(?:-\w+)? (?!->).*?)(?: +#.*)?$", page.read_text())


@cache
def help_of(*command):
    return run(*command, "--help").stdout


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in page.read_text()])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
    assert any("assert" in example for example in examples)
    exec("".join(examples), {})


def test_the_examples_on_files_run(tmp_path):
    labelled = machine_rows(400, 1) | {"fault": [0] * 300 + [1] * 100}
    labelled["heat"][300:] += 99
    for name in "today.csv", "test.csv", "pump.csv":
        write_csv(tmp_path / name, labelled)
    write_csv(tmp_path / "normal.csv", machine_rows(2000))
    for name in "monday.csv", "tuesday.csv":
        fleet.write_reports(tmp_path / name, fleet.traffic(10))
    (tmp_path / "drive.log").write_text(wires.candump_text(wires.can_frames(5)))
    wires.write_capture(tmp_path / "week.pcap", wires.browsing(50))
    for name in "normal", "today", "monday", "recordings/a", "test/normal/a":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write_recording(tmp_path / f"{name}.rec", [process_batch(service_calls(500))])
    (tmp_path / "test/attack").mkdir()
    for name in "exploit", "test/attack/a":
        write_recording(tmp_path / f"{name}.rec", [process_batch(INTRUSION * 20)])
    run("anrad-compile", "normal.rec", "-o", "web.anrad", cwd=tmp_path)
    lines = [line for page in PAGES for line in commands_in(page) if not _NOT_ON_FILES.search(line)]
    assert len(lines) > 15
    script = "\n".join([f"PATH={shlex.quote(str(BIN))}:$PATH", *lines])
    done = subprocess.run(["sh", "-ex"], input=script, text=True, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]


def test_every_example_has_only_options_that_exist():
    for line in (
        command for page in PAGES for part in commands_in(page) for command in part.split("; ")
    ):
        words = line.split()
        known = help_of(*words[: 1 if words[0] == "anrad-compile" else 2])
        assert [flag for flag in re.findall(r"--\w[\w-]*", line) if flag not in known] == [], line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (name or page.name)).read_text())
        anchors = [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]
        assert anchor in ["", *anchors], name


def test_every_page_that_the_source_names_exists():
    folders = "agent compiler feeds model_format packaging runtime_c runtime_cuda systemd workbench"
    files = [ROOT / "Makefile", *(f for name in folders.split() for f in (ROOT / name).rglob("*"))]
    named = {
        page.decode()
        for file in files
        if file.is_file() and file.suffix not in (".pyc", ".so")
        for page in re.findall(rb"docs/[\w-]+\.md", file.read_bytes())
    }
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []

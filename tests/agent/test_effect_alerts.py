"""From a real process's effect to the alert's record, its evidence, and accepting it."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from anrad.agent.config import read_config
from anrad.model_format.errors import AnradError
from support.commands import BIN, program, replay, run
from support.effects import build_uring, effects_in, python
from support.live import Puppet, agent, alerts_in, wait_for, wait_for_action, with_action

SERVER = """
while order := os.read(0, 4096):
    with suppress(OSError):
        exec(order)
    os.write(1, b"done\\n")
"""
SPINNER = "void _start(void) { for (;;) {} }"


class Site:
    def __init__(self, folder):
        self.folder, self.log, self.config = folder, folder / "alerts.jsonl", folder / "agent.toml"
        self.config.write_text('model = "model"\nalerts = "alerts.jsonl"\n')
        for name in "html", "uploads", "private":
            (folder / name).mkdir()
            (folder / name / "index.html").touch()
        self.visits = 0
        with self.running("record", "-o", folder / "normal.rec") as server:
            self.visit(server, 300)
        run("anrad-compile", folder / "normal.rec", "-o", folder / "model")

    def visit(self, server, count=20):
        for self.visits in range(self.visits + 1, self.visits + count + 1):  # noqa: B020
            server.do("open('html/index.html').close()")
            if self.visits % 5 == 0:
                server.do(f"open('uploads/{self.visits}.jpg', 'w').close()")

    @contextmanager
    def running(self, *arguments):
        with Puppet(python(SERVER), cwd=self.folder) as server:
            server.do("1")
            with agent(*arguments, "--pid", server.pid):
                yield server

    def alerts_of(self, *orders):
        known = len(alerts_in(self.log))
        with self.running("run", "--config", self.config) as server:
            self.visit(server)
            server.do(*orders)
            self.visit(server)
        return alerts_in(self.log)[known:]

    def run(self, command, alert, *more):
        return run("anrad", command, self.config, alert["event"]["sequence"], *more).stdout


@pytest.fixture
def site(as_root, tmp_path):
    return Site(tmp_path)


def test_an_alert_can_be_judged_from_its_text_and_has_ecs_fields(site):
    (alert,) = site.alerts_of("open('uploads/../html/a.php', 'w').close()")
    process, path = alert["process"], f"{site.folder}/html/a.php"
    assert alert["message"].startswith(f"high: {process['name']} (pid {process['pid']}, root")
    assert alert["message"].endswith(
        f") wrote {path}; in training it wrote only below {site.folder}/uploads"
    )
    assert (alert["event"]["action"], alert["anrad"]["detector"]) == ("new-effect", "effects")
    assert alert["file"] == {
        "path": path,
        "directory": f"{site.folder}/html",
        "name": "a.php",
        "extension": "php",
    }
    assert process["args"][:3] == [sys.executable, "-I", "-S"]
    assert alert["anrad"]["ancestors"][0]["pid"] == process["parent"]["pid"]
    assert f"wrote {path}" in [moment["text"] for moment in alert["anrad"]["timeline"]]
    marked = [line for line in site.run("evidence", alert).splitlines() if line.startswith(">")]
    assert marked[0].endswith(f"wrote {path}")
    run("anrad", "report", site.log, "-o", site.folder / "report.html")
    assert f" wrote {path}<li>" in (site.folder / "report.html").read_text().replace(
        "</ol>", "<li>"
    )
    assert (site.folder / "alerts.jsonl.status").stat().st_mode & 0o777 == 0o600


def test_a_connection_names_its_destination(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        (alert,) = site.alerts_of(f"socket.socket().connect(('127.0.0.1', {port}))")
    assert alert["destination"] == {"address": "127.0.0.1", "ip": "127.0.0.1", "port": port}


def test_a_path_stays_text(site):
    (alert,) = site.alerts_of(r"open(b'html/\n\x1b[2J<img src=x>\xff.php', 'w').close()")
    assert alert["file"]["name"] == r"\n\x1b[2J<img src=x>\xff.php"
    assert alert["message"].isprintable()
    assert "\x1b" not in site.run("evidence", alert) + site.run("accept", alert, "-y")
    assert "\x1b" not in run("anrad", "inspect", site.folder / "model").stdout
    run("anrad", "report", site.log, "-o", site.folder / "report.html")
    assert "<img" not in (site.folder / "report.html").read_text()


def test_accepting_learns_just_that_effect_or_its_pattern_and_shows_which(site):
    def read(name):
        (site.folder / "private" / name).touch()
        return f"open('private/{name}').close()"

    (alert,) = site.alerts_of(read("report-2027.csv"))
    assert "/private/report-#.csv\n" in site.run("accept", alert, "-y")
    assert not site.alerts_of(read("report-2028.csv"))
    (alert,) = site.alerts_of(read("salaries.csv"))
    assert "/private/*.csv" in site.run("accept", alert, "-y", "--pattern")
    assert not site.alerts_of(read("any.csv"))
    assert site.alerts_of(read("index.html"))


def test_accepting_leaves_a_later_effect_of_the_same_thread(site):
    orders = "open('private/index.html').close()", "open('html/a.php', 'w').close()"
    first, _ = site.alerts_of(*orders)
    site.run("accept", first, "-y")
    (alert,) = site.alerts_of(*orders)
    assert alert["file"]["name"] == "a.php"


def test_a_further_effect_is_told_while_the_agent_runs(site):
    with site.running("run", "--config", site.config) as server:
        server.do("open('html/a.php', 'w'); open('private/b.sh', 'w')")
        wait_for(lambda: f"also wrote {site.folder}/private/b.sh" in site.log.read_text())
    assert len(alerts_in(site.log)) == 1


def test_a_burst_of_known_kinds_alerts(site):
    order = "for n in range(3000): open(f'uploads/{n}.jpg', 'w').close()"
    (alert,) = site.alerts_of(order)
    assert alert["event"]["action"] == "burst"
    assert f"files within a second, such as {site.folder}/uploads/" in alert["message"]


def test_a_launch_alerts_though_it_makes_no_call_and_shows_no_secret(site):
    spinner = site.folder / "spinner"
    build = ["gcc", "-static", "-nostdlib", "-xc", "-", "-o", spinner]
    subprocess.run(build, input=SPINNER, text=True, check=True)
    with site.running("run", "--config", site.config) as server:
        server.do("child = os.posix_spawn('./spinner', ['spinner', '--token', 'hunter2'], {})")
        try:
            alert = wait_for_action(site.log, "new-launch")
        finally:
            server.do("os.kill(child, 9); os.wait()")
    assert alert["process"]["executable"] == str(spinner)
    assert alert["message"].count("its command line: spinner --token '***'") == 1
    assert "hunter2" not in site.log.read_text()


def test_a_failed_launch_alerts_and_a_search_of_path_does_not_hide_a_real_one(site):
    (alert,) = site.alerts_of("os.posix_spawn('/nowhere/nc', ['nc'], {})")
    assert (alert["event"]["action"], alert["event"]["outcome"]) == ("new-launch", "failure")
    assert "tried to run /nowhere/nc" in alert["message"]
    order = (
        "os.environ['PATH'] = '/nowhere:/usr/bin'; os.posix_spawnp('true', ['true'], {}); os.wait()"
    )
    launch = next(a for a in site.alerts_of(order) if a["anrad"]["detector"] == "lineage")
    site.run("accept", launch, "-y")
    assert not [a for a in site.alerts_of(order) if a["event"]["action"] != "anomaly"]


def test_an_odd_order_of_calls_names_what_was_touched_around_it(site):
    (site.folder / "html/about.html").touch()
    (alert,) = site.alerts_of("open('html/about.html'); [os.getsid(0) for _ in range(100)]")
    assert alert["event"]["action"] == "anomaly"
    assert f"read {site.folder}/html/about.html" in alert["message"].partition("around then it")[2]


def test_the_configuration_reaches_the_live_agent(site):
    with site.config.open("a") as config:
        config.write(f'sensitive = ["{site.folder}/html/admin.html"]\n[excused]\n')
        config.write(f'"**/python*" = ["read {site.folder}/private/"]\n')
    (site.folder / "html/admin.html").touch()
    orders = "open('private/index.html').close()", "open('html/admin.html').close()"
    (alert,) = site.alerts_of(*orders)
    assert (alert["file"]["name"], alert["anrad"]["severity"]) == ("admin.html", "high")
    site.run("accept", alert, "-y")
    assert not site.alerts_of(*orders)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[excused]\n"/bin/a" = ["open /x"]', "should start with read, write"),
        ('[excused]\n"nginx" = ["read /x"]', "give a whole path"),
        ('[excused]\nmodel = "m"', "move it above"),
        ('excused = ["read /x"]', "should be a table"),
        ('sensitive = ["/a/{b"]', "braces"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(tmp_path, text, complaint):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(AnradError, match=complaint):
        read_config(str(tmp_path / "a.toml"))


def test_a_thinned_recording_keeps_a_rare_effect_with_its_call(site):
    recording = site.folder / "thin.rec"
    with site.running("record", "-o", recording, "--max-size", "64K") as server:
        while recording.stat().st_size < 24_000:
            server.do(
                "for n in range(500): open(f'uploads/{os.urandom(9).hex()}.jpg', 'w').close()"
            )
        server.do("open('private/index.html').close()")
    assert f"read {site.folder}/private/index.html" in [e.words() for e in effects_in(recording)]
    assert any("private/index" in a["message"] for a in replay(site.folder / "model", recording)[0])


def test_a_sensor_that_cannot_see_io_uring_or_effects_says_so(site, service_file, log):
    without_bpf = [program("setpriv"), "--bounding-set=-bpf,-perfmon,-sys_admin"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [build_uring(site.folder), site.folder, str(server.getsockname()[1])]
        watch = [BIN / "anrad-agent", "run", service_file, "--alerts", log, "--", *command]
        subprocess.run([*without_bpf, *watch], check=True, capture_output=True)
        assert with_action(log, "stopped")[0]["anrad"]["blind_to"] == ["effects", "io_uring"]
        subprocess.run(watch, check=True, capture_output=True)
    assert [r["anrad"]["blind_to"] for r in with_action(log, "blind")] == [
        ["effects"],
        ["io_uring"],
        ["effects"],
    ]

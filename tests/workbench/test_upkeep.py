"""Evidence, accept, confirm and refine, on recordings that an agent has scored."""

import subprocess
import time
from contextlib import closing

import numpy as np
import pytest

from anrad.agent.alerting import Alerting
from anrad.agent.config import Config
from anrad.agent.delivery.journal import Journal
from anrad.feeds.stored import StoredFeed
from anrad.model_format.storage import load, save
from anrad.workbench.feedback.frame_filter import FrameFilter
from support import fleet
from support.calls import process_batch, write_recording
from support.commands import refusal, replay, run
from support.data import INTRUSION, machine_rows, service_calls, write_csv
from support.live import alerts_in
from support.models import thresholds

YESTERDAY = time.time() - 86_400
WORK = service_calls(60, seed=1)
REPORT = ["openat", "getdents64", "lstat", "pread64", "fsync", "rename", "close"] * 6
SHELL = ["brk", "read", "wait4", "exit_group"]


class Host:
    """An agent's files, filled by the agent's own scoring from input with made-up times."""

    def __init__(self, folder, model):
        self.folder, self.model, self.log = folder, folder / "model", folder / "alerts.jsonl"
        self.config = folder / "agent.toml"
        self.config.write_text('model = "model"\nalerts = "alerts.jsonl"\n')
        save(model, self.model)

    def sees(self, given, recent_size=0):
        """Give the new alerts."""
        known, stored = len(alerts_in(self.log)), load(self.model)
        if not isinstance(given, list):
            given = StoredFeed.for_model([str(given)], stored.model, None, print)
        config = Config(alerts=str(self.log), recent_size=recent_size)
        with (
            closing(Journal(config)) as journal,
            closing(Alerting(stored, journal, config)) as alerting,
        ):
            for batch in given:
                alerting.take(batch)
        return alerts_in(self.log)[known:]

    def run(self, command, *arguments):
        return run("anrad", command, self.config, *arguments, stdin=subprocess.DEVNULL)


def web(*calls, at=0, pid=10, **details):
    return process_batch([*WORK, *calls, *WORK], pid=pid, time=YESTERDAY + at, **details)


def shell(at=0, pid=99):
    return process_batch(SHELL, "/bin/sh", pid, YESTERDAY + at, "/bin/web")


def id_of(alert):
    return alert["event"]["sequence"]


@pytest.fixture(scope="module")
def web_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    week = [process_batch(service_calls(300, n), time=YESTERDAY - 60 * n) for n in range(10)]
    run("anrad-compile", write_recording(folder / "normal", week), "-o", folder / "model")
    return load(folder / "model")


@pytest.fixture
def host(web_model, tmp_path):
    return Host(tmp_path, web_model)


def test_evidence_shows_the_alerts_own_frames_and_no_others(host):
    (alert,) = host.sees([web(pid=9), web(*INTRUSION, "\x1b[2J")])
    lines = host.run("evidence", id_of(alert)).stdout.splitlines()
    assert alert["message"] in lines[0]
    rows = [line.split() for line in lines[4:]]
    marked = [row[-1] for row in rows if row[0].startswith(">")]
    assert marked == INTRUSION[3 : 3 + alert["anrad"]["frames"]["count"]]
    assert {row[-5] for row in rows} == {"10"}
    assert "\\x1b[2J" in [row[-1] for row in rows]
    file = host.folder / f"alerts.jsonl.evidence/{id_of(alert)}.rec"
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert replay(host.model, file)[0][0]["event"]["reason"] == alert["event"]["reason"]
    assert "has no alert 77" in refusal("anrad", "evidence", host.config, 77)
    file.unlink()
    assert "were not kept" in refusal("anrad", "evidence", host.config, id_of(alert))


def test_accepting_one_alert_leaves_the_next_one_in_its_stream(host):
    false, true = host.sees([web(*REPORT, *WORK * 6, *INTRUSION * 2)])
    before = host.model.read_bytes()
    shown = host.run("accept", id_of(false))
    assert false["message"] in shown.stdout
    assert "execve" not in shown.stdout
    assert "nothing was changed" in shown.stderr
    assert host.model.read_bytes() == before
    assert "warning" not in host.run("accept", id_of(false), "--yes").stderr
    assert (host.folder / "model.previous").read_bytes() == before
    assert not host.sees([web(*REPORT, at=9000), web(*REPORT, *WORK, *REPORT, at=9000), web()])
    (again,) = host.sees([web(*INTRUSION * 2, at=9000)])
    assert again["event"]["reason"] == true["event"]["reason"]


def test_an_accepted_launch_excuses_no_other(host):
    (alert,) = host.sees([shell()])
    assert "/bin/web starts /bin/sh" in host.run("accept", id_of(alert), "-y").stdout
    assert not host.sees([shell(9000)])
    assert host.sees([process_batch(SHELL, "/bin/nc", started_by="/bin/web")])


def test_an_accepted_mix_is_quiet_and_another_is_not(lookup_model, tmp_path):
    host, lookups = Host(tmp_path, lookup_model), ["socket", "connect", "close"] * 300
    alerts = host.sees([web(*lookups)])
    assert [alert["anrad"]["detector"] for alert in alerts] == ["rsrng"]
    host.run("accept", id_of(alerts[0]), "-y")
    assert not host.sees([web(*lookups, at=9000)])
    old, new = (
        thresholds(stored.model)["settled shares"] for stored in (lookup_model, load(host.model))
    )
    assert new < old + 0.02
    assert host.sees([web(*INTRUSION * 2, at=9000)])


def test_a_span_of_time_is_accepted_but_for_what_is_left_out(host):
    deploy = [web(*REPORT, at=1000), shell(1001), web(*INTRUSION * 2, at=1002, pid=11)]
    outside = web(*["ptrace"] * 12, at=2000, pid=12)
    alerts = host.sees([*deploy, outside], recent_size=1 << 20)
    span = [time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(YESTERDAY + s)) for s in (900, 1100)]
    arguments = "--from", span[0], "--to", span[1], "--except", id_of(alerts[2])
    shown = host.run("accept", *arguments, "-y").stdout
    assert [alert["message"] in shown for alert in alerts] == [True, True, False, False]
    assert [alert["process"]["pid"] for alert in host.sees([*deploy, outside])] == [11, 12]
    assert "no frames" in refusal("anrad", "accept", host.config, "--from", "5m")
    assert "give a time" in refusal("anrad", "accept", host.config, "--from", "noon")


@pytest.mark.parametrize("recent_size", [0, 1 << 20])
def test_an_upgrade_is_accepted_whole_but_not_its_shell(host, recent_size):
    works = [[f"new{number}", "read", f"new{number}"] * 9 for number in range(4)]
    upgraded = [web(*work, binary="v2", pid=20 + n, at=n) for n, work in enumerate(works)]
    old = web(*INTRUSION * 2, at=5)
    alerts = host.sees([*upgraded, shell(4), old], recent_size)
    assert alerts[0]["event"]["action"] == "changed-binary"
    host.run("accept", id_of(alerts[0]), "-y")
    later = host.sees([*upgraded, shell(), web(*INTRUSION * 2, binary="v2")])
    assert [alert["event"]["action"] for alert in later] == ["new-launch", "anomaly"]


def test_a_confirmed_attack_is_known_again(host):
    (alert,) = host.sees([web(*INTRUSION * 60)])
    assert "prototypes against attacks 0 to" in host.run("confirm", id_of(alert), "-y").stdout
    recording = write_recording(host.folder / "again", [web(*INTRUSION * 40), web(*WORK * 9)])
    scored = run("anrad", "score", host.model, recording, "--detector", "rsrng").stdout
    assert [line[-1] for line in scored.splitlines()[1:]] == ["1", "0"]
    again = host.sees([process_batch(INTRUSION * 40)])
    assert again


def test_an_intrusion_repeated_through_ten_refinements_still_alerts(host):
    frames = []
    for hour in range(11):
        at = 3600 * hour
        quiet = [web(at=at + 10 * n, pid=1000 + n + 100 * hour) for n in range(30)]
        intruder = [web(*INTRUSION * 2, at=at + 900, pid=hour + 10), shell(at + 900, hour + 50)]
        alerts = host.sees([*quiet, *intruder], recent_size=1 << 20)
        assert [alert["event"]["action"] for alert in alerts] == ["anomaly", "new-launch"]
        if hour % 2:
            host.log.write_text("")  # the replay alone must find them
        host.run("refine")
        frames.append(load(host.model).model.contexts[0].frames)
    assert set(np.diff(frames)) == {30 * 2 * len(WORK)}
    assert "nothing was changed" in host.run("refine").stderr
    assert "execve" not in run("anrad", "inspect", host.model).stdout.split("relevan")[-1]


def test_refining_never_raises_a_threshold(host):
    """Each hour strays a little further, as an intruder who is boiling the frog would."""
    old = load(host.model).model
    for hour in range(3):
        strays = [web(f"odd{hour}{n}", at=3600 * hour + n, pid=n + 1) for n in range(20)]
        assert not host.sees(strays, recent_size=1 << 20)
        host.run("refine")
    new = load(host.model).model
    assert new.contexts[0].frames > old.contexts[0].frames
    assert all(level <= thresholds(old)[signal] for signal, level in thresholds(new).items())


def test_a_tables_alert_is_shown_accepted_and_refined_around(machine_model, tmp_path):
    def rows(seed, column=None):
        columns = machine_rows(1500, seed)
        if column:
            columns[column][700:740] += 200
        return write_csv(tmp_path / f"{seed}.csv", columns)

    host = Host(tmp_path, machine_model)
    host.config.write_text(host.config.read_text() + 'refine_margin = "0.1s"\n')
    (alert,) = host.sees(rows(1, "heat"), 1 << 20)
    assert not host.sees(rows(2), 1 << 20)
    assert "heat" in host.run("evidence", id_of(alert)).stdout.splitlines()[3]
    assert "learned from 1,500 new frames" in host.run("refine").stdout
    assert host.sees(rows(3, "heat"))
    host.run("accept", id_of(alert), "-y")
    assert not host.sees(rows(1, "heat"))
    assert host.sees(rows(4, "noise"))
    assert "only a model of system calls" in refusal("anrad", "confirm", host.config, id_of(alert))


def test_an_accepted_detour_excuses_no_other(fleet_model, tmp_path):
    def detour(first, offset):
        return fleet.write_reports(
            tmp_path / "r.csv", fleet.traffic(30, first=first, offset=offset)
        )

    host = Host(tmp_path, load(fleet_model))
    host.run("accept", *map(id_of, host.sees(detour(300, 300))), "-y")
    assert not host.sees(detour(360, 300))
    assert host.sees(detour(360, 900))


def test_the_frame_filter_marks_gaps_and_tells_a_launch_only_with_its_first_frame():
    batch = process_batch(SHELL * 2, started_by="/bin/init")
    for keep, gaps, is_exec in ("11011001", "00101", True), ("01100000", "10", False):
        filtered = FrameFilter().apply(batch, np.array(list(keep)) == "1")
        assert filtered.gap.tolist() == [gap == "1" for gap in gaps]
        assert [(sighting.frame, sighting.is_exec) for sighting in filtered.sightings] == [
            (0, is_exec)
        ]


def test_an_exception_covers_the_repeats_of_its_alert(host):
    seen = [web(*REPORT, at=10), shell(20, pid=98), shell(30, pid=99), web(at=40, pid=11)]
    _, launch, repeat = host.sees(seen, recent_size=1 << 20)
    assert repeat["anrad"]["repeat_of"] == id_of(launch)
    host.run("accept", "--from", "2d", "--except", id_of(launch), "-y")
    assert not host.sees([web(*REPORT, at=9000)])
    assert host.sees([shell(9000)])


def test_accepting_a_changed_file_leaves_an_intrusion_in_it(host):
    seen = [web(*REPORT, binary="v2"), web(*INTRUSION * 2, at=60, pid=11, binary="v2")]
    changed, *_ = host.sees(seen, recent_size=1 << 20)
    assert changed["anrad"]["detector"] == "lineage"
    host.run("accept", id_of(changed), "-y")
    assert not host.sees([web(*REPORT, at=9000, binary="v2")])
    assert host.sees([web(*INTRUSION * 2, at=9000, binary="v2")])

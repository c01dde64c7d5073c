"""Lineage, repeats and aliases, on made-up recordings."""

import time
from contextlib import closing

import pytest

from anrad.agent.alerting import Alerting
from anrad.agent.config import Config
from anrad.agent.delivery.journal import Journal
from anrad.model_format.storage import load
from support.calls import NOON, process_batch, write_recording
from support.commands import run, score
from support.data import INTRUSION, service_calls
from support.live import alerts_in

WORK = service_calls(30, seed=1)
SHELL = ["brk", "read", "wait4", "exit_group"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("incidents")
    day = [
        process_batch(service_calls(300)),
        process_batch(SHELL, "/bin/sh", started_by="/bin/logrotate"),
    ]
    run("anrad-compile", write_recording(folder / "normal", day * 10), "-o", folder / "model")
    return folder / "model"


@pytest.fixture
def replay(model, tmp_path, log):
    def alerts(*batches, more=()):
        recording = write_recording(tmp_path / "r", batches)
        run("anrad-agent", "run", model, "--replay", recording, "--alerts", log, *more)
        return alerts_in(log)

    return alerts


def counts(alerts):
    return [(alert["event"]["action"], alert["anrad"]["count"]) for alert in alerts]


def test_logrotates_shell_does_not_excuse_a_workers(replay, model, tmp_path):
    (alert,) = replay(
        process_batch(SHELL, "/bin/sh", pid=20, started_by="/bin/logrotate"),
        process_batch(SHELL, "/bin/sh", pid=21, started_by="/bin/web", unit="web.service"),
    )
    assert alert["event"]["reason"] == "/bin/web started /bin/sh, which it never did in training"
    assert alert["process"]["pid"] == 21
    assert alert["process"]["parent"] == {"pid": 1, "executable": "/bin/web"}
    assert (alert["user"], alert["service"]) == (
        {"id": "0", "name": "root"},
        {"name": "web.service"},
    )
    assert [line["alerts"] for line in score(model, tmp_path / "r")] == ["0", "1"]


def test_a_new_program_that_starts_strangely_is_one_alert_that_lists_its_causes(replay):
    (alert,) = replay(process_batch(INTRUSION + WORK, "/tmp/tool", started_by="/bin/web"))
    assert (alert["event"]["action"], alert["anrad"]["detector"]) == ("new-launch", "lineage")
    assert "execve" in alert["anrad"]["causes"]
    assert "it also involves" in alert["message"]


def test_each_new_cause_in_an_unknown_program_is_an_alert_and_an_old_one_is_a_count(replay):
    calls = [call for name in "abcaa" for call in WORK * 2 + [f"new_{name}"] * 9]
    alerts = replay(process_batch(calls, "/opt/v2/web", started_by="/bin/sh"))
    assert counts(alerts) == [("new-launch", 1), *[("unknown-program", n) for n in (1, 1, 1, 2)]]
    assert [alert["anrad"]["causes"][0][-1] for alert in alerts[1:]] == list("abca")


def test_repeats_are_folded_with_a_count(replay):
    first, *later = replay(
        *(process_batch(WORK + INTRUSION, pid=n + 2, time=NOON + n) for n in range(200))
    )
    assert [alert["anrad"]["count"] for alert in later] == [59, 120, 20]
    assert {alert["anrad"]["repeat_of"] for alert in later} == {first["event"]["sequence"]}


def test_an_alert_that_returns_after_a_quiet_time_is_told_again(replay):
    times = NOON, NOON + 3600
    alerts = replay(*(process_batch(WORK + INTRUSION, time=time) for time in times))
    assert ["repeat_of" in alert["anrad"] for alert in alerts] == [False, False]


def test_folding_never_hides_a_different_incident(replay):
    alerts = replay(
        process_batch(WORK + INTRUSION, pid=11),
        process_batch(WORK + ["ptrace"] * 9, pid=12),
        process_batch(WORK + INTRUSION, pid=13, user=33),
        process_batch(WORK + INTRUSION, pid=14, container="c" * 64),
        process_batch(WORK + INTRUSION, pid=99),
    )
    assert ["repeat_of" in alert["anrad"] for alert in alerts] == [False] * 4 + [True]
    assert alerts[3]["container"] == {"id": "c" * 64}


def test_a_changed_binary_says_so_and_hides_no_later_intrusion(replay):
    storm = [process_batch(WORK + ["statx"] * 9, pid=n + 2, binary="v2") for n in range(50)]
    alerts = replay(*storm, process_batch(WORK + INTRUSION, pid=99, binary="v2"))
    assert counts(alerts) == [("changed-binary", n) for n in (1, 1, 1, 49)]
    assert "file has changed since training" in alerts[1]["message"]
    assert [alert["anrad"]["severity"] for alert in alerts[:3]] == ["medium", "medium", "high"]


def test_a_cause_that_keeps_returning_in_a_process_hides_no_other(replay):
    usual = [process_batch(WORK + ["statx"] * 9, time=NOON + n) for n in range(20)]
    alerts = replay(*usual, process_batch(WORK + ["uname"] * 9, time=NOON + 19))
    assert [(a["anrad"]["causes"], a["anrad"]["count"]) for a in alerts] == [
        (["statx"], 1),
        (["uname"], 1),
        (["statx"], 19),
    ]


def test_a_changed_binary_that_behaves_as_before_is_told_once(replay):
    (alert,) = replay(*(process_batch(WORK, pid=n + 2, binary="v2") for n in range(5)))
    assert (alert["event"]["action"], alert["anrad"]["detector"]) == ("changed-binary", "lineage")


def test_an_alias_names_a_path_that_carries_a_version(replay, tmp_path):
    (tmp_path / "a.toml").write_text('[aliases]\n"/opt/sh-*/sh" = "/bin/sh"\n')
    paths = "/opt/sh-2.1/sh", "/opt/sh-2.1/uploads/sh"
    batches = (process_batch(SHELL, path, started_by="/bin/logrotate") for path in paths)
    (alert,) = replay(*batches, more=["--config", tmp_path / "a.toml"])
    assert alert["process"]["executable"] == paths[1]


def test_a_live_agent_folds_repeats_though_the_frames_clock_is_hours_behind(model, log):
    config, behind = Config(alerts=str(log)), time.time() - 3 * 3600
    with (
        closing(Journal(config)) as journal,
        closing(Alerting(load(model), journal, config)) as agent,
    ):
        for n in range(20):
            agent.take(process_batch(WORK + INTRUSION, pid=n + 2, time=behind + n))
            agent.tick()
        assert [incident.alerts for incident in agent.open_incidents()] == [20]
    assert counts(alerts_in(log)) == [("anomaly", 1), ("anomaly", 19)]

"""Lineage, folding and aliases, on made-up recordings."""

import pytest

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


def test_a_new_program_that_starts_strangely_is_one_alert(replay):
    tool = process_batch(INTRUSION + WORK + INTRUSION, "/tmp/tool", started_by="/bin/web")
    assert counts(replay(tool)) == [("new-launch", 1)]


def test_a_new_program_that_stays_is_still_watched_as_one_incident(replay):
    calls = [call for number in range(5) for call in WORK * 2 + [f"new{number}"] * 9]
    alerts = replay(process_batch(calls, "/opt/v2/web", started_by="/bin/sh"))
    assert counts(alerts) == [("new-launch", 1), ("unknown-program", 1), ("unknown-program", 4)]


def test_repeats_are_folded_with_a_count(replay):
    first, *later = replay(
        *(process_batch(WORK + INTRUSION, pid=n + 1, time=NOON + n) for n in range(200))
    )
    assert [alert["anrad"]["count"] for alert in later] == [59, 120, 20]
    assert {alert["anrad"]["repeat_of"] for alert in later} == {first["event"]["sequence"]}


def test_an_alert_that_returns_after_a_quiet_time_is_told_again(replay):
    times = NOON, NOON + 3600
    alerts = replay(*(process_batch(WORK + INTRUSION, time=time) for time in times))
    assert ["repeat_of" in alert["anrad"] for alert in alerts] == [False, False]


def test_folding_never_hides_a_different_incident(replay):
    alerts = replay(
        process_batch(WORK + INTRUSION),
        process_batch(WORK + ["ptrace"] * 9),
        process_batch(WORK + INTRUSION, user=33),
        process_batch(WORK + INTRUSION, container="c" * 64),
        process_batch(WORK + INTRUSION, pid=99),
    )
    assert ["repeat_of" in alert["anrad"] for alert in alerts] == [False] * 4 + [True]
    assert alerts[3]["container"] == {"id": "c" * 64}


def test_a_storm_after_a_binary_has_changed_is_one_incident_that_says_so(replay):
    storm = [process_batch(WORK + [f"new{n}"] * 9, pid=n + 1, binary="v2") for n in range(50)]
    shell = process_batch(SHELL, "/bin/sh", started_by="/bin/web")
    alerts = replay(*storm, shell)
    assert counts(alerts) == [("changed-binary", 1), ("new-launch", 1), ("changed-binary", 49)]
    assert "file has changed since training" in alerts[0]["message"]


def test_a_changed_binary_that_behaves_as_before_is_quiet(replay):
    assert replay(process_batch(WORK, binary="v2")) == []


def test_an_alias_names_a_path_that_carries_a_version(replay, tmp_path):
    (tmp_path / "a.toml").write_text('[aliases]\n"/opt/sh-*/sh" = "/bin/sh"\n')
    paths = "/opt/sh-2.1/sh", "/opt/sh-2.1/uploads/sh"
    batches = (process_batch(SHELL, path, started_by="/bin/logrotate") for path in paths)
    (alert,) = replay(*batches, more=["--config", tmp_path / "a.toml"])
    assert alert["process"]["executable"] == paths[1]

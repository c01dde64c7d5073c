"""anrad-agent run on real processes."""

import os
import re
import shutil
import signal

import pytest

from anrad.agent.service.health import status_facts
from anrad.model_format.storage import load, save
from support.commands import BIN, attempt, refusal, run
from support.live import (
    Puppet,
    agent,
    alerts_in,
    inside,
    records_in,
    wait_for,
    wait_for_action,
    with_action,
)


def essentials(log):
    """A cause that joins an alert stands in its record or a later one, as the batches fell."""
    alerts = alerts_in(log, 0)
    told = [
        (alert["event"]["reason"], alert["process"], alert["anrad"] | {"causes": 0, "timeline": 0})
        for alert in alerts
        if "repeat_of" not in alert["anrad"]
    ]
    causes = {cause for alert in alerts for cause in alert["anrad"]["causes"]}
    return told, causes, sum(alert["anrad"]["count"] for alert in alerts)


def test_a_live_run_and_the_replay_of_its_recording_raise_the_same_alerts(
    puppet_model, puppet, log, tmp_path
):
    recording, replayed = tmp_path / "r", tmp_path / "replayed"
    with (
        agent("run", puppet_model, "--pid", puppet.pid, "--alerts", log),
        agent("record", "-o", recording, "--pid", puppet.pid),
    ):
        puppet.do("work 5000", "spawn /bin/true", "spawn /bin/sh")
        for call in "getsid", "getpgid", "getsid":
            puppet.misbehave(call)
    run("anrad-agent", "run", puppet_model, "--replay", recording, "--alerts", replayed)
    assert essentials(log) == essentials(replayed)
    assert {"getsid", "getpgid"} < essentials(log)[1]


def test_a_few_calls_in_a_thread_that_then_blocks_alert_with_who_made_them(
    puppet_model, puppet, puppet_path, log
):
    with agent("run", puppet_model, "--pid", puppet.pid, "--alerts", log):
        puppet.do("user 65534", "odd 999")
        (alert,) = wait_for(lambda: alerts_in(log))
    assert alert["event"]["reason"] == "became user 65534; it never did in training"
    assert (alert["process"]["pid"], alert["process"]["parent"]["pid"]) == (puppet.pid, os.getpid())
    assert alert["process"]["executable"] == str(puppet_path)
    assert alert["user"] == {"id": "65534", "name": "nobody"}
    assert alert["process"]["parent"]["executable"] == os.readlink("/proc/self/exe")
    assert alert["anrad"]["model"] == load(puppet_model).digest


def test_a_commands_end_flushes_and_gives_its_status(puppet_model, puppet_path, log):
    with Puppet(
        [BIN / "anrad-agent", "run", puppet_model, "--alerts", log, "--", puppet_path]
    ) as process:
        process.misbehave()
        process.stdin.write(b"exit 42")
    assert process.returncode == 42
    assert [record["event"]["action"] for record in records_in(log)] == [
        "started",
        "anomaly",
        "stopped",
    ]


def test_a_command_gets_the_environment_that_the_agent_got(puppet_model, log):
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
    done = run("anrad-agent", "run", puppet_model, "--alerts", log, "--", "env", env=environment)
    assert dict(line.split("=", 1) for line in done.stdout.splitlines()) == environment


def test_a_command_is_not_started_if_the_agent_cannot_watch_it(as_root, tmp_path, machine_model):
    save(machine_model, tmp_path / "model")
    message = refusal("anrad-agent", "run", tmp_path / "model", "--", "touch", tmp_path / "ran")
    assert "not of system calls" in message
    assert not (tmp_path / "ran").exists()


def test_lost_calls_are_counted_and_raise_no_false_alert(puppet_model, puppet, log, tmp_path):
    with agent("run", puppet_model, "--pid", puppet.pid, "--alerts", log) as process:
        for _ in range(3):
            process.send_signal(signal.SIGSTOP)
            puppet.do("work 400000")
            process.send_signal(signal.SIGCONT)
            puppet.do("work 1000")
        wait_for_action(log, "events-lost")
    final = with_action(log, "stopped")[0]["anrad"]
    assert (
        sum(record["anrad"]["lost"] for record in with_action(log, "events-lost"))
        == final["lost_frames"]
    )
    assert final["scored"] + final["lost_frames"] == pytest.approx(3 * 401_000 * 3.5, 0.001)
    assert alerts_in(log) == []


def test_a_launch_is_not_missed_because_its_records_were_lost(puppet_model, puppet_path, log):
    command = ["/bin/sh", "-c", f"read _; {puppet_path}; exec {puppet_path}"]
    with (
        Puppet(command) as shell,
        agent("run", puppet_model, "--pid", shell.pid, "--alerts", log) as process,
    ):
        process.send_signal(signal.SIGSTOP)
        shell.stdin.write(b"\n")
        shell.do("work 400000")
        shell.stdin.write(b"exit 0")
        wait_for(lambda: os.readlink(f"/proc/{shell.pid}/exe") == str(puppet_path))
        shell.do("work 1")
        process.send_signal(signal.SIGCONT)
        wait_for_action(log, "events-lost")
    launches = with_action(log, "new-launch")
    assert launches[-1]["process"]["pid"] == shell.pid


def test_reload_swaps_the_model_without_losing_a_call_and_keeps_it_if_the_new_one_is_bad(
    puppet_model, puppet, log, tmp_path
):
    model, stored = shutil.copy(puppet_model, tmp_path / "model"), load(puppet_model)
    with (
        agent("run", model, "--pid", puppet.pid, "--alerts", log) as process,
        agent("record", "-o", tmp_path / "r", "--pid", puppet.pid) as recorder,
    ):
        save(stored._replace(model=stored.model._replace(preset="other")), model)
        digest = load(model).digest
        process.send_signal(signal.SIGHUP)
        wait_for(lambda: puppet.do("work 100") or with_action(log, "reloaded"))
        model.write_text("rubbish")
        process.send_signal(signal.SIGHUP)
        assert "old model stays" in wait_for_action(log, "reload-failed")["message"]
        puppet.misbehave()
        puppet.rest()
    (alert,) = alerts_in(log)
    assert (alert["anrad"]["model"], alert["process"]["pid"]) == (digest, puppet.pid)
    assert f"recorded {with_action(log, 'stopped')[0]['anrad']['scored']:,} calls" in recorder.said


def test_a_target_that_matches_nothing_is_reported_and_then_found(
    puppet_model, puppet_path, own_cgroup, log
):
    place = own_cgroup / "later/web"
    watch = "--cgroup", f"/{own_cgroup.name}/later/w*", "--heartbeat", "0.2s"
    with agent("run", puppet_model, *watch, "--alerts", log):
        wait_for_action(log, "target-missing")
        assert "nothing from cgroup" in wait_for_action(log, "heartbeat")["message"]
        place.mkdir(parents=True)
        with Puppet(inside(place, puppet_path)) as process:
            wait_for_action(log, "target-found")
            process.misbehave()
            assert wait_for(lambda: with_action(log, "anomaly"))[0]["service"] == {"name": "web"}
    assert len(with_action(log, "target-missing")) == 1


def test_status_and_metrics_show_the_running_agent(puppet_model, puppet, log, tmp_path):
    metrics = tmp_path / "web.prom"
    config = tmp_path / "web.toml"
    config.write_text(
        f'model = "{puppet_model}"\npids = [{puppet.pid}]\nalerts = "{log.name}"\n'
        'metrics = "web.prom"\nheartbeat = "0.2s"\n'
    )
    with agent("run", "--config", config):
        puppet.misbehave()
        wait_for(lambda: metrics.exists() and 'alerts_total{agent="web"} 1' in metrics.read_text())
        status = run("anrad-agent", "status", "--config", config).stdout
        assert "ok      targets" in run("anrad-agent", "doctor", "--config", config).stdout
    for expected in (
        f"pid {puppet.pid} with eBPF",
        load(puppet_model).digest[:12],
        "saw getsid",
    ):
        assert expected in status
    values = dict(re.findall(r"(?m)^anrad_(\w+)\{.*\} ([\d.]+)$", metrics.read_text()))
    assert int(values["frames_total"]) > 300
    assert values["lost_frames_total"] == "0"
    assert float(values["cpu_seconds_total"]) > 0
    assert int(values["resident_bytes"]) > 10_000_000
    stopped = attempt("anrad-agent", "status", "--alerts", log)
    assert (stopped.returncode, "NOT RUNNING" in stopped.stdout) == (3, True)


def test_the_time_that_a_killed_agent_missed_is_reported_by_the_next(puppet_model, puppet, log):
    for is_killed in False, True, False, False:
        with agent("run", puppet_model, "--pid", puppet.pid, "--alerts", log) as process:
            wait_for(lambda: (status_facts(log) or {}).get("pid") == process.pid)
            if is_killed:
                process.kill()
    actions = " ".join(record["event"]["action"] for record in records_in(log))
    assert actions == "started stopped started started interrupted stopped started stopped"

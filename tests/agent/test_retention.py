"""What a live agent keeps beside its log, its mute, and an upgrade from alert to quiet."""

import json
import re
import shutil
import socket
import time

from system_calls import syscalls

from anrad.agent.delivery.mute import Mute
from anrad.agent.evidence.folder import recordings_in
from anrad.agent.evidence.recent import Recent, recent_folder
from anrad.feeds.stored import StoredFeed
from anrad.model_format.model import Reading
from support.calls import process_batch, write_recording
from support.commands import attempt, refusal, run
from support.data import INTRUSION, service_calls
from support.live import Puppet, agent, alerts_in, inside, wait_for, wait_for_action, with_action


def test_an_upgrade_is_an_alert_a_cause_and_quiet_once_it_is_accepted(
    puppet_path, own_cgroup, tmp_path, log
):
    service, model, recording = tmp_path / "service", tmp_path / "model", tmp_path / "normal"
    shutil.copy(puppet_path, service)
    start, target = inside(own_cgroup, service), ("--cgroup", f"/{own_cgroup.name}")
    usual = ["work 100", "work 3", "work 20"] * 20
    with agent("record", "-o", recording, *target):
        for _ in range(3):
            with Puppet(start) as process:
                process.do(*usual)
    run("anrad-compile", recording, "-o", model)
    service.unlink()
    shutil.copy(puppet_path, service)
    with service.open("ab") as file:
        file.write(b"version 2")
    new_work = [f"odd {syscalls()[name]}" for name in ("getsid", "geteuid", "getegid")]
    day = [order for novelty in new_work * 5 for order in ("work 100", novelty)]

    with agent("run", model, "--alerts", log, "--recent", "1M", *target):
        with Puppet(start) as process:
            process.do("work 100")
            time.sleep(2.1)  # or another thread's alert of the new file would take in the next
            process.do(*day)
        incident = wait_for_action(log, "changed-binary")["event"]["sequence"]
        recent = recent_folder(str(log))
        wait_for(lambda: run_frames(model, recent) > 15 * 300)
        said = run("anrad", "accept", log, incident, "--model", model, "--yes")
        assert f"new files of: {service}" in said.stdout
        wait_for_action(log, "reloaded")
        before = alerts_in(log)
        with Puppet(start) as process:
            process.do(*usual, *reversed(day), "work 100", "spawn /bin/sh")
    firsts = [alert["anrad"]["causes"][0] for alert in before if "repeat_of" not in alert["anrad"]]
    assert [cause.split()[0] for cause in firsts] == ["new", "getsid", "geteuid", "getegid"]
    later = alerts_in(log)[len(before) :]
    (shell,) = (alert for alert in later if alert["event"]["action"] == "new-launch")
    assert shell["process"]["executable"].endswith("sh")
    # The service's own fork is news too; nothing before it is.
    assert all(
        alert["anrad"]["frames"]["first"] > 12_000
        or alert["process"]["pid"] == shell["process"]["pid"]
        for alert in later
    )


def run_frames(model, folder):
    done = attempt("anrad", "score", model, folder)
    return sum(int(line.split(",")[2]) for line in done.stdout.splitlines()[1:])


def test_muted_alerts_are_only_logged_and_one_that_outlasts_the_mute_is_sent_then(
    puppet_model, puppet, log
):
    with socket.socket(type=socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", 0))
        collector.settimeout(60)
        url = f"udp://127.0.0.1:{collector.getsockname()[1]}"
        with agent("run", puppet_model, "--pid", puppet.pid, "--alerts", log, "--syslog", url):
            run("anrad-agent", "mute", log, "1h", "--reason", "a deploy")
            assert wait_for_action(log, "muted")["message"].endswith(": a deploy")
            puppet.misbehave()
            first = wait_for_action(log, "anomaly")
            assert first["anrad"]["muted"]
            assert "MUTED" in wait_for(lambda: run("anrad-agent", "status", "--alerts", log).stdout)
            puppet.misbehave()
            run("anrad-agent", "mute", log, "0.5s")
            wait_for(lambda: "outlasted" in alerts_in(log, 0)[-1]["message"])
        sent = []
        while not sent or sent[-1]["event"]["action"] != "stopped":
            line = collector.recv(65536)
            sent.append(json.loads(line[line.index(b"{") :]))
    assert [record["event"]["action"] for record in sent[-3:]] == ["unmuted", "anomaly", "stopped"]
    (alert,) = (record for record in sent if record["event"]["kind"] == "alert")
    assert alert["message"].startswith(f"alert {first['event']['sequence']} has outlasted the mute")
    assert "saw getsid" in alert["message"]
    assert "at most 7d" in refusal("anrad-agent", "mute", log, "8d")


def test_open_incidents_show_in_the_status_the_heartbeat_and_the_metrics(
    puppet_model, puppet, log, tmp_path
):
    metrics = tmp_path / "web.prom"
    sinks = "--alerts", log, "--metrics", metrics, "--heartbeat", "0.2s"
    with agent("run", puppet_model, "--pid", puppet.pid, *sinks):
        assert wait_for_action(log, "heartbeat")["anrad"]["open_incidents"] == 0
        puppet.misbehave()
        sequence = wait_for_action(log, "anomaly")["event"]["sequence"]
        wait_for(lambda: with_action(log, "heartbeat")[-1]["anrad"]["open_incidents"] == 1)
        wait_for(lambda: re.search(r'anrad_open_incidents\S*"medium"\S* 1', metrics.read_text()))
        shown = wait_for(
            lambda: re.search("OPEN.*\n.*", run("anrad-agent", "status", "--alerts", log).stdout)
        )
    assert re.search(rf"\b{sequence}\b.*getsid", shown[0])


def test_a_bad_or_endless_mute_is_none_and_a_link_is_not_followed(log, tmp_path):
    file, now = tmp_path / "alerts.jsonl.mute", time.time()
    orders = [(now, now + 1e9), (now + 500, now + 600), ("x", None)]
    for text in "", "[]", *(json.dumps({"start": s, "until": u, "reason": ""}) for s, u in orders):
        file.write_text(text)
        assert Mute(str(log)).change() is None
    log.touch()
    file.unlink()
    (tmp_path / "precious").write_text("kept")
    file.symlink_to(tmp_path / "precious")
    run("anrad-agent", "mute", log, "1h")
    assert (tmp_path / "precious").read_text() == "kept"
    assert Mute(str(log)).change().until > now


def test_the_rolling_recording_stays_bounded_and_each_file_knows_its_processes(service_file, log):
    size, first = 64 << 10, process_batch(service_calls(2000))._replace(ended=[])
    for _ in range(2):  # and across a restart
        recent = Recent(str(log), size)
        recent.take(first)
        for seed in range(60):
            recent.take(process_batch(service_calls(2000, seed))._replace(sightings=[], ended=[]))
            recent._flush_due = 0
            recent.tick()
        recent.close()
    files = recordings_in(recent_folder(str(log)))
    assert size / 2 < sum(file.stat().st_size for file in files) <= size
    (batch, *_) = StoredFeed([str(files[0])], Reading(), print)
    assert [sighting.process.pid for sighting in batch.sightings] == [10]


def test_evidence_stays_bounded_and_a_failure_to_keep_it_stops_nothing(service_file, log, tmp_path):
    work = service_calls(30)
    batches = [
        process_batch([*work, *INTRUSION, *[f"odd{n}"] * 9], pid=n + 2, user=n) for n in range(12)
    ]
    (tmp_path / "agent.toml").write_text('evidence_size = "16K"')
    replay = (
        "anrad-agent",
        "run",
        service_file,
        "--alerts",
        log,
        "--config",
        tmp_path / "agent.toml",
    )
    replay += "--replay", write_recording(tmp_path / "r", batches)
    run(*replay)
    folder = tmp_path / "alerts.jsonl.evidence"
    assert [path.stem for path in recordings_in(str(folder))] == ["9", "10", "11", "12"]
    shutil.rmtree(folder)
    folder.touch()
    run(*replay)
    assert (len(alerts_in(log)), len(with_action(log, "keeping-failed"))) == (24, 1)

"""The agent says when it is blind or unwell, and nothing around it makes it so."""

import gzip
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from anrad.agent.config import Config
from anrad.agent.delivery.journal import Journal
from anrad.agent.delivery.records import notice
from anrad.agent.delivery.syslog import Connection
from anrad.feeds.calls import kernel_probe
from anrad.feeds.calls.kernel_feed import KernelFeed
from anrad.feeds.live.targets import Target
from anrad.feeds.stored import StoredFeed
from anrad.model_format.model import Reading
from anrad.model_format.storage import save
from support.commands import BIN, attempt, program, run
from support.data import machine_rows, read_frames, write_csv
from support.live import (
    Puppet,
    agent,
    alerts_in,
    inside,
    loopback_tls,
    records_in,
    wait_for,
    wait_for_action,
    wait_for_frames,
    with_action,
)
from support.mapping import TEMPLATE
from support.puppets import learn_puppet


def test_every_copy_of_the_probe_together_counts_each_call_once(puppet, monkeypatch):
    monkeypatch.setattr(kernel_probe, "copies_needed", lambda: 6)
    puppet.rest()
    with closing(KernelFeed([Target.of_pid(puppet.pid)])) as feed:
        feed.start()
        puppet.do("work 1000", "spawn /bin/true")
        batches = list(feed.finish())
    calls = [b.columns["call"].names[code] for b in batches for code in b.columns["call"].codes]
    assert (calls.count("getppid"), calls.count("execve"), calls.count("exit_group")) == (
        1000,
        1,
        1,
    )
    assert sum(sighting.is_exec for batch in batches for sighting in batch.sightings) == 1
    assert feed.losses() == (0, 0, 0)


def test_a_file_is_known_by_its_content_and_a_new_one_is_told_when_it_runs(
    puppet_path, tmp_path, log
):
    path = tmp_path / "puppet"
    shutil.copy(puppet_path, path)
    model = learn_puppet(path)

    def alerts():
        watch = [BIN / "anrad-agent", "run", model, "--alerts", log, "--", path]
        with Puppet(watch) as process:
            process.do("work 20")
        return alerts_in(log)

    os.utime(path, (1, 1))
    assert not alerts()
    path.write_bytes(path.read_bytes().replace(b"user %ld", b"USER %ld"))
    os.utime(path, (1, 1))
    (alert,) = alerts()
    assert alert["event"]["action"] == "changed-binary"
    assert "replaced since training" in alert["message"]
    run("anrad", "accept", log, alert["event"]["sequence"], "--model", model, "-y")
    assert alerts() == [alert]


def test_a_pods_slice_keeps_the_containers_id(own_cgroup, puppet_path, tmp_path):
    container, pattern = "ab" * 32, f"/{own_cgroup.name}/kubepods-*.slice"
    scope = own_cgroup / f"kubepods-burstable.slice/pod.slice/cri-containerd-{container}.scope"
    scope.mkdir(parents=True)
    with (
        agent("record", "-o", tmp_path / "rec", "--cgroup", pattern),
        Puppet(inside(scope, puppet_path)) as member,
    ):
        member.do("work 1")
    batches = StoredFeed([str(tmp_path / "rec")], Reading(), print)
    assert {s.process.container for batch in batches for s in batch.sightings} == {container}


def test_a_time_namespace_shifts_no_time(as_root, tmp_path):
    shifted = [program("unshare"), "--time", "--fork", "--boottime", "900000"]
    record = [BIN / "anrad-agent", "record", "-o", tmp_path / "rec", "--", "/bin/true"]
    subprocess.run([*shifted, *record], check=True)
    assert read_frames(tmp_path / "rec")[0]["time"] == pytest.approx(time.time(), abs=3600)


def test_an_old_kernel_is_named(monkeypatch):
    monkeypatch.setattr(kernel_probe, "_release", lambda: (5, 10))
    with pytest.raises(kernel_probe.ProbeError, match=r"needs Linux 5\.1[58] or later"):
        kernel_probe._check(-22)


def test_no_id_or_number_is_used_twice(log, tmp_path):
    def write(path):
        with closing(Journal(Config(alerts=str(path)))) as journal:
            journal.write(notice("test", "x"))
        return records_in(path)[-1]

    first, other = write(log), write(tmp_path / "other")
    (tmp_path / "alerts.jsonl.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    records = first, other, write(log)
    assert [record["event"]["sequence"] for record in records] == [1, 1, 2]
    assert len({record["event"]["id"] for record in records}) == 3
    assert [record["agent"]["name"] == str(log) for record in records] == [True, False, True]


def test_a_clean_stop_on_a_full_disk_is_no_crash(puppet_model, puppet, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", disk], check=True)
    try:
        watch = "run", puppet_model, "--pid", puppet.pid, "--alerts", disk / "log"
        with agent(*watch, "--heartbeat", "0.1") as process:
            wait_for_action(disk / "log", "heartbeat")
            with suppress(OSError):
                (disk / "filler").write_bytes(bytes(1 << 20))
            assert "No space" in process.stderr.readline()
        unlogged = [json.loads(line) for line in process.said.splitlines() if line[0] == "{"]
        (disk / "filler").unlink()
        with agent(*watch):
            started = wait_for_action(disk / "log", "started", 2)
        assert started["event"]["sequence"] == unlogged[-1]["event"]["sequence"] + 1
        assert not with_action(disk / "log", "interrupted")
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_status_tells_of_a_failed_reload_until_one_works(puppet_model, puppet, log, tmp_path):
    config, model = tmp_path / "agent.toml", tmp_path / "model"
    config.write_text(f'model = "model"\npids = [{puppet.pid}]\nalerts = "{log.name}"\n')
    shutil.copy(puppet_model, model)
    with agent("run", "--config", config) as process:
        for content, status in (b"rubbish", 1), (puppet_model.read_bytes(), 0):
            model.write_bytes(content)
            process.send_signal(signal.SIGHUP)
            wait_for(lambda n=status: attempt("anrad-agent", "status", config).returncode == n)
            assert ("RELOAD   FAILED" in attempt("anrad-agent", "status", log).stdout) == status


def test_a_stalled_reader_holds_up_neither_scoring_nor_stopping(puppet_model, puppet, tmp_path):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while os.write(writer, b"\n" * 4096):
            pass
    os.set_blocking(writer, True)
    metrics = tmp_path / "a.prom"
    watch = "run", puppet_model, "--pid", str(puppet.pid), "--metrics", metrics
    with subprocess.Popen([BIN / "anrad-agent", *watch], stdout=writer, stderr=writer) as process:
        try:
            wait_for(metrics.exists)
            puppet.misbehave()
            wait_for(lambda: 'alerts_total{agent="a"} 1' in metrics.read_text())
            assert 'log_up{agent="a"} 0' in metrics.read_text()
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()
    os.close(reader)
    os.close(writer)


@pytest.fixture
def pump(machine_model, tmp_path):
    save(machine_model, tmp_path / "pump")
    return tmp_path / "pump"


def test_one_dead_feed_of_two_is_reported(pump, tmp_path, log):
    header, *rows = write_csv(tmp_path / "rows", machine_rows(2000)).read_text().splitlines(True)
    for name in "alive", "dead":
        (tmp_path / name).write_text(header)
    feeds = [f"--feed={tmp_path / name}" for name in ("alive", "dead")]
    metrics = tmp_path / "a.prom"
    more = "--alerts", log, "--silence", "2", "--metrics", metrics, "--heartbeat", "0.2"

    def is_told():
        with (tmp_path / "alive").open("a") as file:
            file.write(rows.pop(0))
        return metrics.exists() and 'dead"} 0' in metrics.read_text() and metrics.read_text()

    with agent("run", pump, *feeds, *more):
        assert 'alive"} 1' in wait_for(is_told)
    assert with_action(log, "feed-silent")[0]["anrad"]["target"] == str(tmp_path / "dead")


def test_a_longer_file_copied_over_a_followed_one_is_read_from_its_start(pump, tmp_path, log):
    followed = write_csv(tmp_path / "followed", machine_rows(50))
    more = "--alerts", log, "--heartbeat", "0.1"
    with agent("run", pump, "--feed", followed, *more) as process:
        wait_for_action(log, "heartbeat", 2)
        process.send_signal(signal.SIGSTOP)  # so that it never sees the file short
        shutil.copyfile(write_csv(tmp_path / "longer", machine_rows(80, 1)), followed)
        process.send_signal(signal.SIGCONT)
        wait_for_frames(log, 80)


def test_a_kill_while_a_model_is_written_leaves_nothing(tmp_path):
    code = (
        "import os; from anrad.model_format.atomic import write_atomically as write\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); write('model', b'x')"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -9
    assert not list(tmp_path.iterdir())


def test_the_template_is_printed():
    assert json.loads(run("anrad-agent", "template").stdout) == TEMPLATE


def test_a_reader_that_comes_back_gets_every_record_whole(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    journal, text = Journal(Config(alerts=str(tmp_path / "pipe")), may_wait=False), b""
    for _ in range(20):
        journal.write(notice("test", "x" * 9000))
    assert journal.has_failed
    while b"log-restored" not in text:
        text += os.read(reader, 1 << 20)
        journal.keep_up()
    journal.close()
    os.close(reader)
    assert [json.loads(line)["event"]["sequence"] for line in text.splitlines()] == [*range(1, 23)]


def test_tls_ends_with_close_notify(tmp_path):
    tls = loopback_tls(tmp_path / "pem")
    tls.num_tickets = 0  # which would lie unread, and make the kernel reset the connection
    tls.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)

    def last_read(server):
        accepted = server.accept()[0]
        with tls.wrap_socket(accepted, server_side=True, suppress_ragged_eofs=False) as channel:
            return channel.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        read, url = pool.submit(last_read, server), f"tls://127.0.0.1:{server.getsockname()[1]}"
        with closing(Connection(url, Config(syslog_ca=str(tmp_path / "pem")))) as connection:
            connection.open()
        assert read.result() == b""

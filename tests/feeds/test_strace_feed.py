"""An agent that may not use BPF."""

import subprocess
from collections import Counter

import psutil
import pytest

from support.commands import BIN, attempt, program
from support.data import read_frames
from support.live import Puppet, alerts_in, wait_for


@pytest.fixture
def without_bpf(as_root):
    drop = "-bpf,-perfmon,-sys_admin"
    return [program("setpriv"), f"--bounding-set={drop}", BIN / "anrad-agent"]


def finished(command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def test_a_command_is_traced_with_strace_as_the_probe_would(without_bpf, family, tmp_path):
    def calls(name):
        frames = read_frames(tmp_path / name)
        return Counter((f["call"], f["context"]) for f in frames if f["call"] != "futex")

    done = finished([*without_bpf, "record", "-o", tmp_path / "slow", "--", "./first"], cwd=family)
    attempt("anrad-agent", "record", "-o", tmp_path / "fast", "--", "./first", cwd=family)
    assert done.returncode == 7
    assert "BPF is not permitted" in done.stderr
    assert "with strace" in done.stderr
    assert "Broken pipe" not in done.stderr
    assert calls("slow") == calls("fast")


def test_a_model_from_the_probe_alerts_under_strace(without_bpf, puppet_model, puppet_path, log):
    with Puppet([*without_bpf, "run", puppet_model, "--alerts", log, "--", puppet_path]) as puppet:
        puppet.do("work 50", "spawn /bin/true", "spawn /bin/sh")
        puppet.misbehave()
    assert [alert["event"]["action"] for alert in alerts_in(log)] == ["new-launch", "anomaly"]


def test_a_running_process_is_never_slowed_unasked(without_bpf, puppet, tmp_path):
    done = finished([*without_bpf, "record", "-o", tmp_path / "calls", "--pid", str(puppet.pid)])
    assert done.returncode == 1
    assert "CAP_BPF and CAP_PERFMON" in done.stderr
    assert "strace" not in done.stderr


def test_a_daemon_that_the_command_leaves_is_let_go(without_bpf, tmp_path):
    script = f"sleep 100 >/dev/null 2>&1 & echo $! > {tmp_path}/pid; sleep 0.2"
    command = [*without_bpf, "record", "-o", tmp_path / "calls", "--", "sh", "-c", script]
    subprocess.run(command, check=True, timeout=120)
    daemon = psutil.Process(int((tmp_path / "pid").read_text()))
    try:
        with open(f"/proc/{daemon.pid}/status") as status:
            wait_for(lambda: status.seek(0) or "TracerPid:\t0\n" in status.read())
        assert daemon.is_running()
    finally:
        daemon.kill()


def test_the_doctor_says_how_to_mend_it(without_bpf):
    done = finished([*without_bpf, "doctor"])
    assert done.returncode == 1
    assert done.stdout.startswith(
        "MISSING eBPF: BPF is not permitted; run as root, or with CAP_BPF"
    )

"""The units, installed from a wheel, under a real systemd."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from anrad.agent.config import read_config
from anrad.feeds.live.addresses import transport_for
from anrad.feeds.live.transport import FeedOptions
from support.commands import ROOT, program, refusal, run
from support.live import alerts_in, records_in, remove_cgroup

UNITS = sorted(path.name for path in (ROOT / "systemd").glob("*.service"))


@pytest.mark.parametrize("backend", ["c", "cuda"])
@pytest.mark.parametrize("unit", UNITS)
def test_every_unit_is_valid_and_hardened(tmp_path, unit, backend):
    run("anrad-agent", "install", "web", "--backend", backend, "--root", tmp_path)
    assert read_config(tmp_path / "etc/anrad/web.toml").backend == backend
    folder = tmp_path / "etc/systemd/system"
    instance = shutil.copy(folder / unit, folder / unit.replace("@", "@web"))
    analyze = program("systemd-analyze")
    verified = subprocess.run([analyze, "verify", instance], capture_output=True, text=True)
    assert (verified.returncode, "anrad" in verified.stderr) == (0, False), verified.stderr
    report = subprocess.check_output([analyze, "security", "--offline=true", instance], text=True)
    has_devices = "potentially has access to hardware devices" in report
    assert has_devices == (backend == "cuda" and "agent" in unit)
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1]) <= 2.5


PYTHON = Path(sys.executable).resolve()


def test_install_never_overwrites_a_configuration(tmp_path):
    run("anrad-agent", "install", "web", "--cgroup", "/docker/*", "--root", tmp_path)
    config = tmp_path / "etc/anrad/web.toml"
    first = config.read_text()
    assert 'units = []\ncgroups = ["/docker/*"]' in first
    run("anrad-agent", "install", "web", "--unit", "other", "--root", tmp_path)
    assert config.read_text() == first
    assert "a name has" in refusal("anrad-agent", "install", "../web", "--root", tmp_path)


def lay_out_machine(root, packages):
    """The host's /usr, an empty /etc, and anrad from a wheel in this Python."""
    for folder in "usr/lib/systemd", "etc/systemd/system", "opt", "out":
        (root / folder).mkdir(parents=True)
    for folder in "bin", "sbin", "lib", "lib64":
        (root / folder).symlink_to(f"usr/{folder}")
    shutil.copy("/usr/lib/os-release", root / "etc")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    subprocess.run([program("systemd-machine-id-setup"), f"--root={root}"], check=True)
    # nspawn reads systemd's version from this name; without it units get no version 2 cgroup.
    (library,) = Path("/usr/lib").glob("**/systemd/libsystemd-shared-*.so")
    (root / "usr/lib/systemd" / library.name).touch()

    subprocess.run([PYTHON, "-m", "venv", root / "opt/anrad"], check=True)
    subprocess.run([root / "opt/anrad/bin/pip", "--quiet", "install", packages.wheel], check=True)


def boot(root):
    hierarchies = [Path("/sys/fs/cgroup", name) for name in ("systemd", "unified")]
    hierarchies = [path for path in hierarchies if path.is_dir()] or [Path("/sys/fs/cgroup")]
    groups = [path / f"anrad-test-{os.getpid()}" for path in hierarchies]
    enter = "".join(f"mkdir {group}; echo $$ > {group}/cgroup.procs; " for group in groups)
    nspawn = [
        program("systemd-nspawn"),
        *f"-q -D {root} --bind-ro=/usr --register=no --keep-unit --private-network".split(),
        *[
            f"--bind-ro={PYTHON.parents[1]}",
            "--link-journal=no",
            "--console=pipe",
            "--capability=CAP_BPF,CAP_PERFMON",
        ],
        *["--system-call-filter=bpf", "--boot", "--"],
        *["systemd.unit=test.service", "systemd.firstboot=off"],
    ]
    try:
        command = ["sh", "-c", enter + 'exec "$@"', "sh", *nspawn]
        return subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode
    finally:
        for group in groups:
            remove_cgroup(group)


@pytest.fixture
def machine(puppet_path, packages, tmp_path):
    """Boots into a script, and gives the folder of its findings."""

    def running(script):
        root, out = tmp_path / "root", tmp_path / "root/out"
        lay_out_machine(root, packages)
        shutil.copy(puppet_path, root / "opt/puppet")
        shutil.copy(ROOT / "tests/support" / script, root / "opt")
        (root / "etc/systemd/system/test.service").write_text(
            "[Unit]\nSuccessAction=exit\nFailureAction=exit\n"
            f"[Service]\nType=oneshot\nTimeoutStartSec=200\nExecStart=/bin/bash /opt/{script}\n"
            "ExecStopPost=sh -c 'journalctl -u anrad* >> /out/script.log'\n"
        )
        assert boot(root) == 0, (out / "script.log").read_text()[-4000:]
        return out

    return running


def test_one_command_learns_a_container_and_watches_the_next_of_its_image(machine):
    program("runc")
    (alert,) = alerts_in(machine("container_in_systemd.sh") / "alerts.jsonl")
    assert alert["file"]["path"] == "/private/notes"
    assert alert["container"] == {"id": "second", "image": {"name": "shop:1"}}


def test_an_admin_gets_from_a_wheel_to_a_watched_unit(machine):
    out = machine("in_systemd.sh")
    actions = [record["event"]["action"] for record in records_in(out / "alerts.jsonl")]
    assert actions[:2] == ["started", "reloaded"], "the restart should raise no alert"
    assert set(actions[2 : actions.index("muted")]) == {"reloaded"}
    assert (out / "timer").read_text() == "disabled\n"
    assert actions[-2:] == ["anomaly", "stopped"]
    assert "saw getsid" in alerts_in(out / "alerts.jsonl")[-1]["message"]
    assert {alert["service"]["name"] for alert in alerts_in(out / "alerts.jsonl")} == {
        "web.service"
    }
    uid, capabilities = (line.split()[1] for line in (out / "identity").read_text().splitlines())
    assert uid != "0"
    assert int(capabilities, 16) == 1 << 38 | 1 << 39  # CAP_PERFMON and CAP_BPF
    assert (out / "result").read_text() == "success\n"
    assert "/opt/puppet started /usr/bin/dash" in (out / "journal").read_text()
    assert "unit web.service with eBPF\n" in (out / "status").read_text()
    assert "MISSING" not in (out / "doctor").read_text()
    assert 'target_up{agent="web",target="unit web.service"} 1' in (out / "web.prom").read_text()
    assert "lacks unit shop.service and that learning_time" in (out / "own.refusal").read_text()
    assert "PARTIAL" in (out / "own.status").read_text()
    assert "restart that once" in (out / "own.status").read_text()
    assert (out / "own.enabled").read_text().split() == ["enabled"] * 2
    assert [alert["anrad"]["causes"][0] for alert in alerts_in(out / "own.jsonl")] == [
        "read /etc/shadow",
        "/opt/puppet started /usr/bin/dash",
    ]
    assert len(alerts_in(out / "pumps.jsonl")) == 1
    assert (out / "pumps.identity").read_text().split()[1] == "0" * 16


def test_each_commented_setting_of_the_samples_is_valid(tmp_path):
    for name in "agent.toml", "feed.toml":
        settings = re.findall(r"(?m)^#? ?(\w+ = .*)", (ROOT / "systemd" / name).read_text())
        assert len(settings) > 10
        for setting in settings:
            (tmp_path / "one.toml").write_text(setting)
            config = read_config(str(tmp_path / "one.toml"))
            for address in config.feeds:
                key = "key" * ("{key}" in address)
                assert transport_for(address, FeedOptions(key_file=key)).label


@pytest.mark.parametrize("feed", ["tcp://:7400", "unix:///run/anrad/a/feed"])
def test_a_recorder_never_shares_the_agents_runtime_folder(tmp_path, feed):
    run("anrad-agent", "install", "a", "--feed", feed, "--root", tmp_path)
    files = (tmp_path / "etc/systemd/system").glob("anrad-record@*/*.conf")
    text = "".join(file.read_text() for file in files)
    assert ("RuntimeDirectory" in text, "Conflicts=anrad-agent@" in text) == ("unix" in feed,) * 2

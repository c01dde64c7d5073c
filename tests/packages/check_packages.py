"""The packages of `make deb`, in a fresh Debian 12 under a real systemd. Run `make deb-check`."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import fleet, wires
from support.commands import ROOT
from support.data import machine_rows, write_csv
from support.live import alerts_in, records_in, remove_cgroup

HERE = Path(__file__).parent
_INCLUDED = "systemd-sysv,dbus,nginx,curl,ca-certificates,man-db,bash-completion"


def output(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def package(name):
    (path,) = ROOT.glob(f"dist/{name}_*.deb")
    return path


def bootstrap(root):
    """Debian with nginx, and in apt's cache what the packages say they depend on."""
    mirrors = output("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    mirror = next(uri for uri in mirrors.split() if "secur" not in uri)
    depends = " ".join(
        output("dpkg-deb", "-f", package(n), "Depends") for n in ("anrad-agent", "anrad")
    )
    names = set(re.findall(r"(?:^|, |\n )([\w.+-]+)", depends)) - {"anrad-agent"}
    download = "APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get -qq download"
    output(
        *["mmdebstrap", "--quiet", "--variant=apt", f"--include={_INCLUDED}"],
        "--aptopt=APT::Sandbox::User root",
        f'--customize-hook=cd "$1/opt" && {download} nginx && mv nginx_*.deb nginx.deb',
        f'--customize-hook=mkdir "$1/opt/depends" && cd "$1/opt/depends" && {download} '
        + " ".join(names),
        *["bookworm", root, mirror],
    )


def next_release(deb, target, changed):
    """The same package with a higher version, and one file that differs."""
    tree = target.with_suffix("")
    output("dpkg-deb", "--raw-extract", deb, tree)
    control, version = tree / "DEBIAN/control", output("dpkg-deb", "-f", deb, "Version").strip()
    pattern = rf"(?m)(^Version: |anrad-agent \(= ){re.escape(version)}"
    control.write_text(re.sub(pattern, r"\g<0>+next", control.read_text()))
    with (tree / changed).open("a") as file:
        file.write("\n")
    sums = tree / "DEBIAN/md5sums"
    kept = [line for line in sums.read_text().splitlines(True) if line.split()[1] != changed]
    sums.write_text("".join(kept) + output("md5sum", changed, cwd=tree))
    output("dpkg-deb", "-Znone", "--build", tree, target)
    shutil.rmtree(tree)


def boot(root):
    """As in tests/systemd, but nothing of the host's /usr is in view."""
    hierarchies = [Path("/sys/fs/cgroup", name) for name in ("systemd", "unified")]
    hierarchies = [path for path in hierarchies if path.is_dir()] or [Path("/sys/fs/cgroup")]
    groups = [path / f"anrad-test-{os.getpid()}" for path in hierarchies]
    enter = "".join(f"mkdir {group}; echo $$ > {group}/cgroup.procs; " for group in groups)
    nspawn = (
        f"systemd-nspawn -q -D {root} --register=no --keep-unit --private-network "
        "--timezone=off --link-journal=no --console=pipe --capability=CAP_BPF,CAP_PERFMON "
        "--system-call-filter=bpf --boot -- systemd.unit=test.service systemd.firstboot=off"
    )
    try:
        return subprocess.call(f"{enter} exec {nspawn}", shell=True, stdin=subprocess.DEVNULL)
    finally:
        for group in groups:
            remove_cgroup(group)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """What in_debian.sh found."""
    root = tmp_path_factory.mktemp("debian") / "root"
    bootstrap(root)
    opt, out = root / "opt", root / "out"
    out.mkdir()
    for name, changed in ("anrad-agent", "usr/bin/anrad-agent"), ("anrad", "usr/bin/anrad-compile"):
        shutil.copy(package(name), opt / f"{name}.deb")
        next_release(package(name), opt / f"{name}-next.deb", changed)
    next_release(opt / "nginx.deb", opt / "nginx-next.deb", "usr/sbin/nginx")
    write_csv(opt / "pump.csv", machine_rows(2000))
    fleet.write_reports(opt / "fleet.csv", fleet.traffic(10))
    (opt / "drive.log").write_text(wires.candump_text(wires.can_frames(5)))
    shutil.copy(HERE / "in_debian.sh", opt)
    (root / "etc/systemd/system/test.service").write_text(
        "[Unit]\nRequires=multi-user.target\nAfter=multi-user.target\n"
        "SuccessAction=exit\nFailureAction=exit\n"
        "[Service]\nType=oneshot\nTimeoutStartSec=900\nExecStart=/bin/bash /opt/in_debian.sh\n"
        "ExecStopPost=sh -c 'journalctl -u anrad* >/out/journal'\n"
    )
    assert boot(root) == 0, (out / "script.log").read_text()[-4000:]
    return out


def between(out, first, last):
    """The records that were logged after one of the script's marks, up to another."""
    return records_in(out / f"{last}.jsonl")[len(records_in(out / f"{first}.jsonl")) :]


def actions(records):
    return [record["event"]["action"] for record in records]


def test_lintian_finds_no_error():
    done = subprocess.run(["lintian", package("anrad-agent"), package("anrad")], text=True)
    assert done.returncode == 0


def test_the_agent_takes_at_most_100_mb():
    assert int(output("dpkg-deb", "-f", package("anrad-agent"), "Installed-Size")) * 1024 <= 1e8


@pytest.mark.parametrize("name", ["anrad-agent", "anrad"])
def test_no_file_names_a_folder_of_the_build(name):
    python = output(ROOT / ".venv-deb/bin/python", "-c", "import sys; print(sys.base_prefix)")
    folders = [f"{ROOT}/".encode(), f"{os.path.realpath(python.strip())}/".encode()]
    command = ["dpkg-deb", "--fsys-tarfile", package(name)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as deb,
        tarfile.open(fileobj=deb.stdout, mode="r|") as tar,
    ):
        for member in filter(tarfile.TarInfo.isfile, tar):
            content = tar.extractfile(member).read()
            assert not any(folder in content for folder in folders), member.name


def test_a_key_that_is_read_alerts_from_the_start(out):
    assert json.loads((out / "first.json").read_text())[0]["stage"] == "learning"
    (alert,) = alerts_in(out / "learning.jsonl")
    assert "/var/www/html/stand-in.key" in alert["message"]
    assert alert["service"]["name"] == "nginx.service"


def test_load_is_quiet_and_then_a_new_address_alerts(out):
    assert "alert" not in [r["event"]["kind"] for r in between(out, "learning", "learned")]
    alerts = [r for r in between(out, "learned", "watched") if r["event"]["kind"] == "alert"]
    assert "127.0.0.1:8099" in alerts[0]["message"]


def test_the_agent_alone_accepts_a_false_alarm_and_names_what_a_table_needs(out):
    assert "reloaded" in actions(between(out, "watched", "accepted"))
    assert (out / "refusal").read_text().splitlines() == [
        "anrad: this input needs pyarrow; install the package anrad beside anrad-agent"
    ]


def test_the_libraries_of_the_package_can_refine(out):
    assert (out / "refined.anrad").exists()


def test_manual_pages_and_completion_know_the_commands(out):
    assert "anrad-agent watch" in (out / "manual").read_text()
    assert (out / "completion").read_text() == "watch\n"


def test_an_upgrade_restarts_the_agent_once_and_keeps_its_files(out):
    found = actions(between(out, "accepted", "upgraded"))
    assert [action for action in found if action in ("stopped", "started")] == [
        "stopped",
        "started",
    ]
    assert (out / "upgraded.jsonl").read_text().startswith((out / "accepted.jsonl").read_text())
    assert (out / "upgraded.sums").read_text() == (out / "accepted.sums").read_text()


def test_tls_trusts_the_hosts_certificates(out):
    assert '"started"' in (out / "collected").read_text()


def test_patch_day_is_one_notice(out):
    records = between(out, "upgraded", "patched")
    assert actions(records).count("package-upgraded") == 1
    assert [r["message"] for r in records if r["event"]["kind"] == "alert"] == []


def test_a_purge_stops_the_units_and_leaves_only_the_users_data(out):
    assert actions(records_in(out / "purged.jsonl"))[-1] == "stopped"
    assert (out / "purged.sums").read_text() == (out / "patched.sums").read_text()
    assert (out / "left").read_text() == ""

"""The real dpkg replaces a watched program or its library, in a database of the test's own."""

import hashlib
import os
import subprocess

import pytest
from system_calls import syscalls

from support.commands import BIN, ROOT, program, run
from support.live import Puppet, agent, alerts_in, inside, with_action

NEW_HABITS = [f"odd {syscalls()[call]}" for call in ("getsid", "getpgid", "geteuid")]


class Machine:
    def __init__(self, folder):
        self._folder, self.app, self._library = folder, folder / "app", folder / "libshop.so"
        self.environment = os.environ | {"DPKG_ADMINDIR": str(folder / "dpkg")}
        for name in "info", "updates":
            (folder / "dpkg" / name).mkdir(parents=True)
        (folder / "dpkg/status").touch()

    def build(self, name, version, output):
        (source := self._folder / "version.c").write_text(f"int {name}_version = {version};")
        linked = [ROOT / "tests/support/puppet.c", "-Wl,--no-as-needed", self._library]
        subprocess.run(
            ["gcc", source, *(linked if name == "app" else ["-shared"]), "-o", output], check=True
        )

    def install(self, name, version):
        tree, path = (
            self._folder / f"{name}-{version}",
            self.app if name == "app" else self._library,
        )
        (file := tree / path.relative_to("/")).parent.mkdir(parents=True)
        self.build(name, version, file)
        (tree / "DEBIAN").mkdir()
        (tree / "DEBIAN/control").write_text(
            f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
            "Maintainer: -\nDescription: -\n"
        )
        digest = hashlib.md5(file.read_bytes()).hexdigest()
        (tree / "DEBIAN/md5sums").write_text(f"{digest}  {path.relative_to('/')}\n")
        subprocess.run([program("dpkg-deb"), "-b", tree], check=True)
        install = [program("dpkg"), f"--log={tree}.log", "--force-bad-path", "-i", f"{tree}.deb"]
        subprocess.run(install, env=self.environment, check=True)


@pytest.fixture
def watch(tmp_path, own_cgroup, log):
    machine, model = Machine(tmp_path), tmp_path / "model"
    machine.install("libshop", 1)
    machine.install("app", 1)
    command = inside(own_cgroup, machine.app)
    with agent("record", "-o", tmp_path / "normal", "--cgroup", own_cgroup):
        for _ in range(5):
            with Puppet(command) as process:
                process.do(*["work 100", "work 3", "work 20"] * 20)
    run("anrad-compile", tmp_path / "normal", "-o", model)

    def after(change, *orders):
        watched = "--cgroup", own_cgroup, "--alerts", log
        with agent("run", model, *watched, env=machine.environment):
            change(machine)
            for _ in range(3):
                with Puppet(command) as process:
                    process.do(
                        *(order for new in NEW_HABITS for order in ("work 400", new)), *orders
                    )
        return [alert for alert in alerts_in(log) if "repeat_of" not in alert["anrad"]]

    return after


@pytest.mark.parametrize("packages", [["app"], ["libshop"], ["libshop", "app"]])
def test_an_upgrade_is_one_notice_and_an_intrusion_still_alerts(watch, log, tmp_path, packages):
    def upgrade(machine):
        for name in packages:
            machine.install(name, 2)

    (alert,) = watch(upgrade, f"write {tmp_path}/a.php")
    assert f"{tmp_path}/a.php" in alert["message"]
    (notice,) = with_action(log, "package-upgraded")
    assert notice["anrad"]["package"] in packages
    said = subprocess.run([BIN / "anrad-agent", "status", log], capture_output=True, text=True)
    assert f"hardly counts: {tmp_path}/app" in said.stdout


@pytest.mark.parametrize("before", [[], ["libshop"], ["app"]])
def test_a_binary_that_no_package_explains_alerts(watch, before):
    def replace(machine):
        for name in before:
            machine.install(name, 2)
        machine.build("app", 3, machine.app)

    assert "its file has been replaced" in watch(replace)[0]["message"]


def test_without_an_upgrade_the_same_habits_alert(watch, log):
    assert "getsid" in watch(lambda _: None)[0]["message"]
    assert not with_action(log, "package-upgraded")

"""A model that learns on the host which it watches, with a real agent and a real process."""

import json
import shutil
import time
from itertools import count

import pytest

from anrad.model_format.model import Progress
from anrad.model_format.storage import load
from anrad.runtime_c.scorer import Scorer
from support.commands import attempt, run
from support.effects import alerts_of, doing, learned
from support.live import Puppet, agent, alerts_in, wait_for, with_action


class Host:
    def __init__(self, folder, cgroup, puppet):
        self.folder, self.log, self.config = folder, folder / "log", folder / "web.toml"
        self.config.write_text(
            f'cgroups = ["{cgroup}"]\nmodel = "model"\nalerts = "log"\n'
            'recent_size = "16M"\nlearning_time = "8s"\n'
        )
        for name in "index.html", "server.key", "notes.txt":
            (folder / name).touch()
        # A shell stands in for the service manager, at its path in a mount namespace of its own.
        start = f'echo 0 >{cgroup}/cgroup.procs; exec "{puppet}"'
        hide = 'mount --bind /bin/sh "$0" && exec "$0" -c "$1"'
        self.command = ["unshare", "-m", "sh", "-c", hide, "/usr/lib/systemd/systemd", start]

    def stage(self):
        (facts,) = json.loads(attempt("anrad-agent", "status", self.config, "--json").stdout)
        return facts["stage"]

    def work_until(self, stage, process):
        def has_come():
            for _ in range(10):
                process.do("work 100", f"read {self.folder}/index.html")
                time.sleep(0.1)
            run("anrad", "learn", self.config)
            return self.stage() == stage

        wait_for(has_come, stage)

    def told(self):
        return [
            alert["anrad"]["causes"][0].replace(str(self.folder), "") for alert in self.alerts()
        ]

    def alerts(self):
        return [alert for alert in alerts_in(self.log) if "repeat_of" not in alert["anrad"]]


@pytest.fixture
def host(tmp_path, own_cgroup, puppet_path):
    return Host(tmp_path, own_cgroup, puppet_path)


def test_it_alerts_from_the_first_second_and_never_learns_what_alerted(host, puppet_path):
    folder, number = host.folder, count(1)
    run("anrad", "learn", host.config)

    def alerts(process, order):
        process.do(order)
        wanted = next(number)
        wait_for(lambda: len(host.alerts()) >= wanted, order)

    with Puppet(host.command) as old:
        old.do("work 1")
        with agent("run", "--config", host.config):
            assert "LEARNING" in run("anrad-agent", "status", host.config).stdout
            old.do(f"read {folder}/index.html", "spawn /bin/true")
            alerts(old, f"read {folder}/server.key")
            host.work_until("partial", old)
            assert "restart that once" in run("anrad-agent", "status", host.config).stdout
            old.do("spawn /bin/true", "odd 124")
            alerts(old, "spawn /bin/false")
            time.sleep(2.1)  # or it would be part of that alert
            alerts(old, f"write {folder}/a.php")
            old.stdin.close()
            with Puppet(host.command) as new:
                new.do(f"write {folder}/web.pid")
                host.work_until("whole", new)
    assert host.told() == [
        "read /server.key",
        f"{puppet_path} started /usr/bin/false",
        "write /tmp/*.php",
    ]
    assert [record["anrad"]["stage"] for record in with_action(host.log, "learned")] == [
        "partial",
        "whole",
    ]

    host.log.unlink()
    with agent("run", "--config", host.config), Puppet(host.command) as process:
        process.do(
            f"write {folder}/web.pid", "work 100", f"read {folder}/index.html", "spawn /bin/true"
        )
        process.do(f"read {folder}/server.key", f"write {folder}/a.php", "spawn /bin/false")
    causes = {cause for alert in alerts_in(host.log, 0) for cause in alert["anrad"]["causes"]}
    named = {cause.replace(str(folder), "") for cause in causes if "/" in cause}
    assert {cause.rpartition("/")[2] for cause in named} == {"server.key", "false", "*.php"}


def test_a_partial_model_excuses_only_ordinary_files_and_the_real_manager():
    stored = learned(lambda _: ["read /srv/index.html"])
    stored = stored._replace(model=stored.model._replace(progress=Progress("partial")))
    assert not alerts_of(stored, "write /var/log/web/new.log", "write /run/web.pid")
    assert len(alerts_of(stored, "write /var/log/web/a.php", "connect /run/other.sock")) == 2
    for parent, is_told in ("/usr/lib/systemd/systemd", False), ("/tmp/systemd", True):
        batch = doing("read /srv/private/notes", started_by=parent)
        assert bool(Scorer(stored.model).score(batch).alerts) == is_told


def test_an_idle_service_stays_in_the_first_stage_and_says_why(host):
    run("anrad", "learn", host.config)
    with agent("run", "--config", host.config):
        run("anrad", "learn", host.config)
        assert "under 1,000 calls" in run("anrad-agent", "status", host.config).stdout
    assert load(host.folder / "model").model.progress.stage == "learning"


def test_a_model_from_a_training_box_is_left_alone(host, puppet_model):
    shutil.copy(puppet_model, host.folder / "model")
    (mark := host.folder / "model.learning").touch()
    run("anrad", "learn", host.config)
    assert (host.folder / "model").read_bytes() == puppet_model.read_bytes()
    assert not mark.exists()

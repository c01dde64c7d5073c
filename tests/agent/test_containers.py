"""Real containers, under podman and under bare runc."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from anrad.feeds.calls import containers
from anrad.model_format.frames import Process
from support.commands import program, run
from support.live import Puppet, agent, alerts_in, remove_cgroup

PAGES = {"shop": "/srv/prices.db", "blog": "/srv/posts.txt"}


class Runtime:
    """Both images hold the same program at the same path. They differ in what that reads."""

    def __init__(self, folder, cgroup, puppet):
        self.folder, self.cgroup, self.numbers = folder, f"/{cgroup.name}", count()
        for image in PAGES:
            for path in "bin/app", "bin/sh":
                (folder / image / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(puppet, folder / image / path)
            (folder / image / "srv").mkdir()
            for page in PAGES.values():
                (folder / image / page[1:]).touch()
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/store"\nrunroot = "{folder}/run"\n'
        )
        self.environment = os.environ | {"CONTAINERS_STORAGE_CONF": str(folder / "storage.conf")}

    @contextmanager
    def container(self, image, version=1):
        name = f"{image}-{os.getpid()}-{next(self.numbers)}"
        with Puppet(self.command(name, image, version), env=self.environment) as process:
            process.name = name
            process.do(*["work 50", f"read {PAGES[image]}"] * 20)
            time.sleep(0.5)  # its runtime forgets it as it ends
            yield process

    def enter(self, process):
        with Puppet([*self.entry, process.name, "/bin/sh"], env=self.environment) as shell:
            shell.do("work 1")


class Podman(Runtime):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.tool = [program("podman"), "--runtime=runc", "--events-backend=none"]
        self.tool += ["--cgroup-manager=cgroupfs", f"--tmpdir={self.folder}/tmp"]
        self.entry = [*self.tool, "exec", "-i"]
        for image, version in [("shop", 1), ("blog", 1), ("shop", 2)]:
            archive = shutil.make_archive(self.folder / image, "tar", self.folder / image)
            command = [*self.tool, "import", "-q", archive, f"localhost/{image}:{version}"]
            subprocess.run(command, env=self.environment, check=True)

    def command(self, name, image, version):
        limits = "--ulimit=nofile=1024", "--ulimit=nproc=1024", "--network=none", "--pull=never"
        own = f"--name={name}", f"--cgroup-parent={self.cgroup}", f"localhost/{image}:{version}"
        return [*self.tool, "run", "-i", "--rm", *limits, *own, "/bin/app"]


class Runc(Runtime):
    @property
    def entry(self):
        return [program("runc"), "exec"]

    def command(self, name, image, version):
        (bundle := self.folder / name).mkdir()
        subprocess.run([program("runc"), "spec", "--bundle", bundle], check=True)
        spec = json.loads((bundle / "config.json").read_text())
        spec["process"] |= {"terminal": False, "args": ["/bin/app"], "rlimits": []}
        spec["root"] = {"path": str(self.folder / image)}
        spec["linux"]["cgroupsPath"] = f"{self.cgroup}/number-{next(self.numbers)}"
        spec["annotations"] = {"org.opencontainers.image.ref.name": f"localhost/{image}:{version}"}
        (bundle / "config.json").write_text(json.dumps(spec))
        return ["runc", "run", "--bundle", bundle, name]


@pytest.fixture(params=[Podman, Runc])
def runtime(request, tmp_path_factory, own_cgroup, puppet_path):
    yield request.param(tmp_path_factory.mktemp("c"), own_cgroup, puppet_path)
    for folder in Path("/sys/fs/cgroup").glob(f"*/{own_cgroup.name}"):
        remove_cgroup(folder)


def test_a_profile_follows_its_image_and_only_strange_work_alerts(runtime, tmp_path, log):
    target, options = ("--cgroup", runtime.cgroup), {"env": runtime.environment}
    with agent("record", "-o", tmp_path / "normal", *target, **options):
        for image in [*PAGES] * 3:
            with runtime.container(image):
                pass
    run("anrad-compile", tmp_path / "normal", "-o", tmp_path / "model")
    profile = run("anrad", "inspect", tmp_path / "model").stdout
    assert "/bin/app in image shop" in profile
    assert "runc" not in profile.replace(str(tmp_path), "")

    with agent("run", tmp_path / "model", *target, "--alerts", log, **options):
        with runtime.container("blog"), runtime.container("shop", version=2):
            pass
        with runtime.container("shop") as stray, runtime.container("blog") as entered:
            stray.do(f"read {PAGES['blog']}")
            runtime.enter(entered)
    read, entry = (alert for alert in alerts_in(log) if "repeat_of" not in alert["anrad"])
    assert read["file"]["path"] == PAGES["blog"]
    assert read["process"]["executable"] == "/bin/app"
    assert read["container"]["image"]["name"] == "localhost/shop:1"
    assert stray.name in read["container"].values()
    assert "an exec into the container started /bin/sh in image blog" in entry["message"]
    assert entry["anrad"]["severity"] == "high"


@pytest.mark.parametrize(
    ("image", "family"),
    [
        *(
            (name, "nginx")
            for name in ("nginx", "nginx:1.27-alpine", "docker.io/library/nginx:latest")
        ),
        ("mirror.example:5000/team/shop:v2@sha256:00ff", "team/shop"),
        ("team/shop:worker", "team/shop:worker"),
    ],
)
def test_an_image_is_the_same_from_any_registry_and_in_any_version(image, family):
    assert containers.family_of(image) == family


def test_docker_and_containerd_name_the_container_and_its_pod(tmp_path, monkeypatch):
    labels = {"container-name": "web", "image-name": "shop:3", "sandbox-name": "web-5d9"}
    files = {
        f"{'a' * 64}/config.v2.json": {"Name": "/web", "Config": {"Image": "shop:3"}},
        f"k8s.io/{'b' * 64}/config.json": {
            "annotations": {f"io.kubernetes.cri.{key}": value for key, value in labels.items()}
        },
        f"{'c' * 64}/config.v2.json": ["another version's"],
    }
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(json.dumps(content))
    for name in "DOCKER", "CONTAINERD":
        monkeypatch.setattr(containers, name, str(tmp_path))
    found = (containers.placed(Process("/app", "", 1, 0, container=n * 64), "") for n in "abc")
    assert [(one.program, one.container_name, one.pod) for one in found] == [
        ("/app in image shop", "web", ""),
        ("/app in image shop", "web", "web-5d9"),
        ("/app", "", ""),
    ]

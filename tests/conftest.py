import os
import shutil
import subprocess

import pytest
from hypothesis import settings

from anrad.compiler.api import compile_arrays
from anrad.model_format.storage import save
from support import fleet, wires
from support.commands import ROOT, require, run
from support.data import machine_rows, service_calls
from support.live import Puppet, cgroup
from support.mixes import work_with_lookups
from support.packaging import build_packages
from support.puppets import build_puppet, learn_puppet

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def service_model():
    return compile_arrays({"call": service_calls(3000)})


@pytest.fixture(scope="session")
def machine_model():
    return compile_arrays(machine_rows(5000))


@pytest.fixture(scope="session")
def lookup_model():
    return compile_arrays({"call": work_with_lookups(30_000)})


def compiled(path):
    run("anrad-compile", path, "-o", path.with_name("model"))
    return path.with_name("model")


@pytest.fixture(scope="session")
def fleet_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("fleet") / "normal.csv"
    return compiled(fleet.write_reports(path, fleet.traffic(200)))


@pytest.fixture(scope="session")
def can_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("can") / "normal.log"
    path.write_text(wires.candump_text(wires.can_frames(60)))
    return compiled(path)


@pytest.fixture(scope="session")
def packet_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("packets") / "normal.pcap"
    return compiled(wires.write_capture(path, wires.browsing(1500)))


@pytest.fixture
def lookup_file(lookup_model, tmp_path):
    save(lookup_model, tmp_path / "lookup.anrad")
    return tmp_path / "lookup.anrad"


@pytest.fixture
def service_file(service_model, tmp_path):
    save(service_model, tmp_path / "service.anrad")
    return tmp_path / "service.anrad"


@pytest.fixture(scope="session")
def family(tmp_path_factory):
    """A folder with support/family.c built as `first`, and the copy `second` that it executes."""
    folder = tmp_path_factory.mktemp("family")
    source = ROOT / "tests/support/family.c"
    subprocess.run(["gcc", "-static", "-pthread", source, "-o", folder / "first"], check=True)
    shutil.copy(folder / "first", folder / "second")
    return folder


@pytest.fixture(scope="session")
def as_root():
    require(os.geteuid() == 0, "root, to trace")


@pytest.fixture(scope="session")
def puppet_path(as_root, tmp_path_factory):
    return build_puppet(tmp_path_factory.mktemp("puppet"))


@pytest.fixture
def puppet(puppet_path):
    with Puppet([puppet_path]) as process:
        process.do("work 1")
        yield process


@pytest.fixture(scope="session")
def puppet_model(puppet_path):
    return learn_puppet(puppet_path)


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    return build_packages(tmp_path_factory.mktemp("packages"))


@pytest.fixture
def log(tmp_path):
    return tmp_path / "alerts.jsonl"


@pytest.fixture
def own_cgroup(as_root):
    """The name of a cgroup that holds nothing but what the test puts there."""
    with cgroup(f"/anrad-test-{os.getpid()}") as folder:
        yield folder

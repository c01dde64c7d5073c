import shutil
import subprocess

import pytest
from hypothesis import settings

from anrad.compiler.api import compile_arrays
from anrad.model_format.storage import save
from support.commands import ROOT
from support.data import machine_rows, service_calls

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def service_model():
    return compile_arrays({"call": service_calls(3000)})


@pytest.fixture(scope="session")
def machine_model():
    return compile_arrays(machine_rows(5000))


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

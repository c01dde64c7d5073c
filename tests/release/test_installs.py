"""Each way to install works outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv

import pytest

from support.commands import program


@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_an_install_runs_the_demo(packages, tmp_path, way):
    venv.create(tmp_path, symlinks=True)
    # The dependencies are borrowed; the test under systemd installs them afresh.
    (site,) = tmp_path.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("platlib"))
    (tmp_path / "bin/strace").symlink_to(program("strace"))
    no_compiler = os.environ | {"PATH": str(tmp_path / "bin")}
    pip = sys.executable, "-m", "pip", "--quiet", "--python", tmp_path, "install"
    subprocess.run(
        [*pip, "--no-deps", "--ignore-installed", getattr(packages, way)],
        env=no_compiler if way == "wheel" else None,
        check=True,
    )
    done = subprocess.run(
        ["anrad", "demo"], cwd=tmp_path, env=no_compiler, capture_output=True, text=True
    )
    assert (done.returncode, "/.hidden/; in training" in done.stdout) == (0, True), done.stderr
    assert (site / "anrad/runtime_c/__pycache__").is_dir()

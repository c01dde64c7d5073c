"""Finds the packages and builds the C parts. Everything else is in pyproject.toml."""

from setuptools import find_packages, setup

FOLDERS = "agent compiler feeds model_format runtime_c runtime_cuda systemd workbench".split()  # noqa: SIM905
INNER = [f"{folder}.{name}" for folder in FOLDERS for name in find_packages(folder)]

setup(
    packages=[f"anrad.{name}" for name in FOLDERS + INNER],
    package_dir={f"anrad.{folder}": folder for folder in FOLDERS},
    cffi_modules=["native_build.py:runtime", "native_build.py:feeds", "probe_build.py:probe"],
)

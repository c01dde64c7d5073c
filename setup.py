"""Builds the C parts. Everything else is in pyproject.toml."""

from setuptools import setup

setup(cffi_modules=["native_build.py:runtime", "native_build.py:feeds", "probe_build.py:probe"])

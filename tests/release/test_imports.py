"""A program that imports anrad keeps its process as it was."""

import subprocess
import sys

PROGRAM = """
import gc, importlib, os, pkgutil, signal, sys
import pyarrow, sklearn.base, can, google.transit.gtfs_realtime_pb2  # which may do as they like
import anrad

def state():
    return dict(os.environ), list(sys.meta_path), gc.get_threshold(), signal.getsignal(2)

before = state()
names = [module.name for module in pkgutil.walk_packages(anrad.__path__, "anrad.")]
assert len(names) > 200
for name in names:
    if not name.endswith("__main__"):
        importlib.import_module(name)
assert state() == before
import pandas
assert pyarrow.array(pandas.Series([1.5, None])).null_count == 1
"""


def test_importing_every_module_changes_nothing_and_arrow_still_finds_pandas():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, env={})
    assert done.returncode == 0, done.stderr

import os
import subprocess
import sys

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.model_format.errors import InputError
from anrad.model_format.storage import load
from anrad.runtime_c.api import Detector
from support.commands import BIN, refusal, run
from support.data import machine_rows, service_calls, write_csv


def test_the_same_input_gives_the_same_bytes_in_any_column_order(tmp_path):
    rows = {**machine_rows(3000), "zone": np.array(["a", "b", "c"] * 1000)}
    for seed, columns in enumerate([rows, dict(reversed(rows.items()))]):
        path = write_csv(tmp_path / "rows.csv", columns)
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        run("anrad-compile", path, "-o", tmp_path / str(seed), "--context", "zone", env=environment)
    assert (tmp_path / "0").read_bytes() == (tmp_path / "1").read_bytes()
    assert [c.name for c in load(tmp_path / "0").model.contexts] == ["", "a", "b", "c"]


def test_it_shows_progress_and_a_summary_on_standard_error(tmp_path):
    calls = service_calls(1000)
    done = run("anrad-compile", "-", "-o", tmp_path / "model", input=" ".join(calls))
    assert done.stdout == ""
    for expected in "counting", f"learned from {len(calls):,} frames", "vouches for at most":
        assert expected in done.stderr
    assert "warning" not in done.stderr


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("read", "too little data"),
        ("read write close", "too little data"),
        ("read " * 5000, "never changes"),
        ("a,b\n1,\n", "too little data"),
        ("a,b\n" + "1,x\n" * 2000, "never changes"),
    ],
    ids=range(5),
)
def test_tiny_or_monotonous_input_gives_a_warning_and_a_model(tmp_path, text, warning, preset):
    done = run("anrad-compile", "-", "-o", tmp_path / "model", "--preset", preset, input=text)
    assert warning in done.stderr
    assert run("anrad", "score", tmp_path / "model", "-", input=text).stdout.endswith(",0\n")


def test_a_constant_that_moves_is_news():
    rows = {**machine_rows(3000), "flat": np.zeros(3000)}
    detector = Detector(compile_arrays(rows))
    (alert,) = detector.score({**rows, "flat": np.arange(3000) // 2000}).alerts
    assert [reason.text for reason in alert.reasons] == ["flat is 1, usually 0"]


def test_bad_input_leaves_the_old_model(service_file, tmp_path):
    before = service_file.read_bytes()
    (tmp_path / "good").write_text("1 4\n1 5\n")
    (tmp_path / "bad").write_text("1 4\n1 5\n1 ?\n")
    (tmp_path / "nothing").mkdir()
    for path in "bad", "nothing", "missing":
        assert path in refusal("anrad-compile", "good", path, "-o", service_file, cwd=tmp_path)
    assert service_file.read_bytes() == before


def test_the_model_never_overwrites_its_input(tmp_path):
    (tmp_path / "trace").write_text("read write")
    assert "also input" in refusal("anrad-compile", tmp_path, "-o", tmp_path / "trace")
    for _ in range(2):
        run("anrad-compile", tmp_path, "-o", tmp_path / "model")
    assert load(tmp_path / "model").model.contexts[0].frames == 2


def test_memory_does_not_follow_the_input(tmp_path):
    def peak_kilobytes(copies):
        measure = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        compile_it = [BIN / "anrad-compile", *[tmp_path / "trace"] * copies, "-o", tmp_path / "m"]
        cores = sorted(os.sched_getaffinity(0))[:2]  # each has a shard in hand
        pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, cores)}
        return int(subprocess.check_output([sys.executable, "-c", measure, *compile_it], **pinned))

    (tmp_path / "trace").write_text(" ".join(service_calls(200_000)))
    assert peak_kilobytes(36) < 1.25 * peak_kilobytes(9)


def test_the_api_warns_and_refuses_as_the_command_does():
    with pytest.warns(UserWarning, match="too little data"):
        compile_arrays(np.eye(3))
    with pytest.raises(InputError, match="no rows"):
        compile_arrays(np.zeros((0, 3)))
    with pytest.raises(InputError, match="more than 8000 different values"):
        compile_arrays({"id": np.arange(9000).astype(str)})

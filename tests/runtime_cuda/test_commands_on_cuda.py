"""--backend cuda in the commands: the same output, plain refusals, and a GPU that fails."""

import json
import os
import re
import signal
import subprocess
import sys
from functools import partial

import pytest

from anrad.model_format.errors import GpuError
from anrad.model_format.storage import save
from anrad.runtime_cuda import gpu as gpu_module
from support.commands import BIN, ROOT, refusal, run
from support.data import INTRUSION, machine_rows, service_calls, write_csv
from support.live import wait_for_action, with_action

CUDA = "--backend", "cuda"


@pytest.fixture
def trace(tmp_path):
    calls = [*service_calls(100, 1), *INTRUSION * 3, *service_calls(50, 2)]
    (tmp_path / "trace").write_text(" ".join(calls))
    return tmp_path / "trace"


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_every_kernel_compiles_as_it_stands_with_no_spills(nvcc, tmp_path, architecture):
    sources = list(ROOT.glob("runtime_cuda/*.cu"))
    assert sources
    for source in sources:
        build = [nvcc, "-cubin", "-arch", architecture, "-Xptxas=-v", "--Werror=all-warnings"]
        done = subprocess.run([*build, source], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert set(re.findall(r"(\d+) bytes spill", done.stderr)) == {"0"}


def test_score_and_replay_print_what_c_prints(gpu, service_file, trace):
    score = "anrad", "score", service_file, trace, "--per", "frame"
    on_gpu, in_c = run(*score, *CUDA, env=gpu), run(*score)
    assert (on_gpu.stdout, on_gpu.stderr) == (in_c.stdout, in_c.stderr)
    replay = "anrad-agent", "run", service_file, "--replay", trace
    cuda, c = (json.loads(run(*replay, *flags, env=gpu).stdout)["anrad"] for flags in (CUDA, ()))
    assert cuda == c


@pytest.mark.parametrize("kind", ["effects", "table", "vehicles", "can", "packets"])
def test_it_serves_every_kind_of_model(gpu, kind):
    model = ROOT / f"tests/release/format-2/{kind}.anrad"
    score = "anrad", "score", model, model.with_suffix(".rec"), "--per", "frame"
    on_gpu, in_c = run(*score, *CUDA, env=gpu), run(*score)
    assert (on_gpu.stdout, on_gpu.stderr) == (in_c.stdout, in_c.stderr)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no-gpu", "no GPU can be used"),
        ("no-memory", "too little free memory for a model of"),
        ("wrong", "score probe frames differently"),
        ("/", "CPU harness failed"),
    ],
)
def test_a_gpu_that_cannot_serve_is_refused_at_the_start(faulty, service_file, trace, fault, words):
    assert words in refusal("anrad", "score", service_file, trace, *CUDA, env=faulty(fault))


def test_a_missing_or_broken_part_is_named(faulty, service_file, trace, tmp_path, monkeypatch):
    command = "anrad-agent", "run", service_file, "--replay", trace, *CUDA
    (tmp_path / "libcuda.so.1").touch()
    environment = faulty("") | {"LD_LIBRARY_PATH": str(tmp_path)}
    assert "no NVIDIA driver" in refusal(*command, env=environment)
    environment = faulty("") | {"NVCC_APPEND_FLAGS": "--no-such-flag"}
    assert "nvcc cannot compile" in refusal(*command, env=environment)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(gpu_module, "_USUAL_TOOLKIT", str(tmp_path))
    with pytest.raises(GpuError, match="nvcc is not on PATH"):
        gpu_module.find_nvcc()
    monkeypatch.setitem(sys.modules, "pycuda", None)
    with pytest.raises(GpuError, match="add the extra `cuda`"):
        gpu_module.Gpu()


def test_the_agent_goes_on_in_c_and_loses_no_frame(faulty, machine_model, tmp_path, log):
    model, failing = tmp_path / "model", tmp_path / "failing"
    save(machine_model, model)
    rows = machine_rows(900, 1)
    for start in 100, 400, 700:
        rows["heat"][start : start + 30] += 200
    table = write_csv(tmp_path / "rows.csv", rows)
    lines = table.read_text().splitlines(keepends=True)
    command = [BIN / "anrad-agent", "run", model, "--feed", "-", "--alerts", log, *CUDA]

    said = partial(with_action, log)

    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, env=faulty(failing)) as agent:

        def feed(piece, alerts):
            agent.stdin.write("".join(piece))
            agent.stdin.flush()
            wait_for_action(log, "anomaly", alerts)

        def reload(times):
            os.kill(agent.pid, signal.SIGHUP)
            wait_for_action(log, "reloaded", times)
            return said("reloaded")[-1]["anrad"]["backend"]

        feed(lines[:300], 1)
        failing.touch()
        feed(lines[300:], 3)
        assert reload(1) == "c"
        failing.unlink()
        assert reload(2) == "cuda"
        agent.stdin.close()
    assert agent.returncode == 0
    assert [record["message"].endswith("goes on in C") for record in said("gpu-failed")] == [
        True
    ] * 2
    assert said("stopped")[0]["anrad"]["scored"] == 900
    in_c = run("anrad-agent", "run", model, "--replay", table).stdout.splitlines()
    assert [record["message"].split(": ", 2)[2] for record in said("anomaly")] == [
        json.loads(line)["message"].split(": ", 2)[2] for line in in_c
    ]

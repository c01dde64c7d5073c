"""Learning the judges of mixes, through the commands."""

import json

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.model_format.storage import load
from anrad.runtime_c.api import Detector
from support.calls import NOON, process_batch, write_recording
from support.commands import refusal, run, score
from support.data import machine_rows, service_calls, write_csv
from support.mixes import as_streams, flood, work_with_lookups
from support.models import first


def write_traces(folder, traces):
    folder.mkdir()
    for number, trace in enumerate(traces):
        (folder / f"{number:03}").write_text(" ".join(trace))
    return folder


@pytest.fixture
def folders(tmp_path):
    normal = [service_calls(20 + seed, seed) for seed in range(60)]
    attacks = [service_calls(40, seed) + ["ptrace"] * (3 + seed) for seed in range(15)]
    return write_traces(tmp_path / "normal", normal), write_traces(tmp_path / "bad", attacks)


def test_inspect_ranks_a_rare_telling_call_first(folders, tmp_path):
    run("anrad-compile", folders[0], "--attacks", folders[1], "-o", tmp_path / "m")
    mixes = json.loads(run("anrad", "inspect", tmp_path / "m", "--json").stdout)
    calls = mixes["networks"][0]["mixes"]["calls"]
    assert [calls[0][key] for key in ("call", "relevance_rank")] == ["ptrace", 1]
    assert calls[0]["frequency_rank"] == len(calls)
    table = run("anrad", "inspect", tmp_path / "m").stdout.split("frequency rank  call\n")[1]
    assert table.split()[:3] == ["1", str(len(calls)), "ptrace"]


def test_attacks_change_nothing_that_the_network_says_and_compile_to_the_same_bytes(folders):
    normal, attacks = folders
    models = [normal.with_name(name) for name in ("plain", "first", "second")]
    for model in models:
        run("anrad-compile", normal, "-o", model, *["--attacks", attacks] * (model != models[0]))
    assert models[1].read_bytes() == models[2].read_bytes()
    plain, taught = (score(model, attacks, "--detector", "confabulation") for model in models[:2])
    assert plain == taught


@pytest.mark.filterwarnings("ignore")
def test_the_paper_preset_has_its_sizes(tmp_path):
    random = np.random.default_rng(0)
    traces = [random.integers(80, size=200).astype(str) for _ in range(40)]
    (data, stream), (attacks, attack_stream) = as_streams(traces[:25]), as_streams(traces[25:])
    stored = compile_arrays(
        data, stream=stream, attacks=attacks, attack_stream=attack_stream, preset="paper"
    )
    judge = first(stored.model, "rsrng").attacks
    assert len(judge.terms) == 24
    assert len(judge.symbols) <= 50


def test_cross_validation_gives_varied_work_more_prototypes():
    def prototypes(kinds):
        random = np.random.default_rng(0)
        programs = [random.choice(200, 8, replace=False).astype(str) for _ in range(kinds)]
        traces = [random.choice(programs[n % kinds], 100) for n in range(400)]
        data, stream = as_streams(traces)
        return len(first(compile_arrays(data, stream=stream).model, "rsrng").kinds.terms)

    assert prototypes(3) <= 8 < 40 <= prototypes(40) <= 64


def test_rare_work_in_long_training_stays_normal():
    job = ["getdents64", "lstat", "unlink"] * 300
    calls = [call for seed in range(3) for call in [*service_calls(70_000, seed), *job]]
    detector = Detector(compile_arrays({"call": calls}), detector="rsrng")
    assert not detector.score({"call": service_calls(900, 7) + job}).alerts
    assert detector.score({"call": service_calls(900, 7) + flood(300)}).alerts


@pytest.mark.filterwarnings("ignore")
def test_both_detectors_together_stay_inside_a_budget_that_the_data_can_show():
    def days(seed):
        random = np.random.default_rng(seed)
        odd = [
            [f"call{integer}"] * random.integers(20, 200)
            for integer in random.integers(900, size=150)
        ]
        return {"call": [c for n, burst in enumerate(odd) for c in service_calls(500, n) + burst]}

    counts = {}
    for budget in 1, 200:
        stored, later = compile_arrays(days(0), budget=budget), days(1)
        for detector in "combined", "rsrng":
            counts[budget, detector] = len(Detector(stored, detector=detector).score(later).alerts)
    assert counts[1, "combined"] == 0
    assert 0 < counts[200, "rsrng"] < counts[200, "combined"] <= 200 * len(later["call"]) / 1e6


def test_attacks_serve_their_own_program_and_the_general_network(tmp_path):
    normal = [process_batch(service_calls(200, n), f"/bin/{'ab'[n % 2]}", n + 1) for n in range(20)]
    write_recording(tmp_path / "normal", normal)
    write_recording(tmp_path / "bad", [process_batch(flood(50), "/bin/a")])
    run("anrad-compile", tmp_path / "normal", "--attacks", tmp_path / "bad", "-o", tmp_path / "m")
    model = load(tmp_path / "m").model
    taught = {
        c.name: bool(m.attacks)
        for c, m in zip(model.contexts, model.sections["rsrng"].mixings, strict=True)
    }
    assert taught == {"": True, "/bin/a": True, "/bin/b": False}


def test_attacks_that_look_normal_are_warned_of(folders, tmp_path):
    twins = write_traces(tmp_path / "twins", [service_calls(40, seed) for seed in range(100, 130)])
    done = run("anrad-compile", folders[0], "--attacks", twins, "-o", tmp_path / "m")
    assert "some normal work looks like the attacks" in done.stderr


def test_mistakes_with_attacks_are_named(folders, tmp_path):
    normal, attacks = folders
    table = write_csv(tmp_path / "table.csv", machine_rows(50))
    numbers = write_traces(tmp_path / "numbers", [["1", "2", "3"]])
    for paths, message in [
        ((table, "--attacks", attacks), "only system calls can be learned with attacks"),
        ((normal, "--attacks", numbers), "by number"),
        ((normal, "--attacks", tmp_path / "nowhere"), "nowhere"),
        ((normal, attacks, "--attacks", attacks), "both normal input and an attack"),
    ]:
        assert message in refusal("anrad-compile", *paths, "-o", tmp_path / "m")
    assert "also input" in refusal(
        "anrad-compile", normal, "--attacks", attacks, "-o", attacks / "000"
    )


def test_an_alert_at_the_end_of_a_process_stands_on_its_last_row(lookup_file, tmp_path):
    odd = work_with_lookups(50, seed=1)[:130] + ["lstat", "unlink"] * 55
    lines = [f"7 {call}" for call in odd] + [f"8 {call}" for call in work_with_lookups(40_000, 2)]
    (tmp_path / "calls").write_text("\n".join(lines) + "\n")
    arguments = lookup_file, tmp_path / "calls", "--detector", "rsrng"
    assert [row["alerts"] for row in score(*arguments)] == ["1", "0"]
    rows = score(*arguments, "--per", "frame")
    assert [int(row["row"]) for row in rows] == list(range(1, len(lines) + 1))
    assert [row["row"] for row in rows if row["alert"] == "1"] == [str(len(odd))]


def test_the_agent_explains_a_mix_and_folds_its_repeats(lookup_file, tmp_path, log):
    lives = [work_with_lookups(700, seed) + flood(200 + seed) for seed in range(5)]
    batches = [process_batch(live, pid=10 + n, time=NOON + n) for n, live in enumerate(lives)]
    recording = write_recording(tmp_path / "rec", batches)
    run("anrad-agent", "run", lookup_file, "--replay", recording, "--alerts", log)
    records = [json.loads(line) for line in log.read_text().splitlines()]
    alerts = [record for record in records if record["event"]["kind"] == "alert"]
    assert sum(alert["anrad"]["count"] for alert in alerts) == 5 > len(alerts)
    assert (alerts[0]["anrad"]["detector"], alerts[0]["process"]["pid"]) == ("rsrng", 10)
    assert "% of calls, usually " in alerts[0]["event"]["reason"]

"""Episodes merged into a model without its old data."""

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays, update_arrays
from anrad.compiler.detectors.confabulation import memory
from anrad.compiler.detectors.confabulation.structure import Node
from anrad.compiler.episode import Episode
from anrad.model_format.detectors.confabulation import Cell, Facts, Knowledge
from anrad.model_format.storage import load
from anrad.model_format.training import unpack_training
from anrad.runtime_c.api import Detector
from support import fleet, wires
from support.calls import NOON, process_batch, write_recording
from support.commands import refusal, replay, run, score
from support.data import INTRUSION, machine_rows, service_calls, write_csv
from support.models import first, thresholds

BACKUP = ["openat", "getdents64", "lstat", "read", "fsync", "rename", "unlink", "close"] * 60
NEW_WORK = ["accept4", "recvfrom", "pread64", "sendto", "shutdown", "close"]


def day(seed, *rare):
    return {"call": [*service_calls(600, seed), *rare, *service_calls(600, seed + 1)]}


def alerts(stored, data, **options):
    return Detector(stored).score(data, **options).alerts


def facts(*means):
    return Facts._make(
        np.array(figures, np.float32) for figures in (means, [1] * len(means), [0] * len(means))
    )


def knowledge(keys, links):
    """`links` maps a row and a key to its excitation."""
    pairs = [row * len(keys) + keys.index(key) for row, key in links]
    priors = facts(*[1] * len(keys))
    return Knowledge(np.array(keys, np.uint64), priors, np.array(pairs), facts(*links.values()))


def test_links_follow_equation_6_and_fade_only_after_a_grace():
    node, merged = Node((Cell(0),), (Cell(0, 1),)), knowledge([2, 4], {(2, 4): 6, (3, 2): 3})

    def weights(known):
        return memory.build_lexicon(known, node, [5], np.exp(-9.1), 0).weights / 400

    history = []
    for value in 3, 9, 6, 6:
        new = knowledge([3, 4], {(2, 3): 5, (2, 4): value})
        merged = memory.remember(merged, new, Episode(age=1), room=10)
        history.append(weights(merged))
    expected = [[5, 4.5, 3], [5, 6, 3], [5, 6, 3 / 1.1], [5, 6, 3 / 1.2]]
    assert np.allclose(history, expected, atol=0.002)


def test_new_behaviour_is_learned_and_the_old_and_the_strange_stay_as_they_were():
    first = compile_arrays(day(0))
    later = day(2, *NEW_WORK * 30)
    assert alerts(first, later)
    mixed = [call for seed in range(20) for call in service_calls(50, seed) + NEW_WORK * 30]
    second = update_arrays(first, {"call": mixed})
    assert not alerts(second, later) + alerts(second, day(4))
    assert alerts(second, day(4, *INTRUSION * 2))


def test_a_context_that_an_episode_lacks_scores_exactly_as_before():
    calls = service_calls(3000)
    first = compile_arrays({"call": calls * 2}, context=["a"] * len(calls) + ["b"] * len(calls))
    second = update_arrays(first, {"call": NEW_WORK * 500}, context=["c"] * 3000)
    assert [context.name for context in second.model.contexts] == ["", "a", "b", "c"]
    tested = day(5, *INTRUSION, *NEW_WORK)
    before, after = (
        Detector(model).score(tested, context=["a"] * len(tested["call"]))
        for model in (first, second)
    )
    assert np.array_equal(before.frames, after.frames)
    assert len(before.alerts) == len(after.alerts) > 0


def test_rare_work_outlasts_the_episodes_that_lack_it():
    week = [call for seed in range(4) for call in day(seed, *BACKUP)["call"]]
    stored = compile_arrays({"call": week})
    for seed in range(4):
        stored = update_arrays(stored, day(10 + seed))
        assert not alerts(stored, day(21, *BACKUP))


def test_with_a_clock_a_weekly_job_outlasts_a_week_of_hourly_updates():
    def hour(number, *rare):
        calls = [*service_calls(150, number), *rare, *service_calls(50, number)]
        return {"call": calls}, NOON + 3600 * (number + np.linspace(0, 1, len(calls)))

    calls, times = zip(*(hour(number, *BACKUP) for number in range(4)), strict=True)
    stored = compile_arrays(
        {"call": [c for call in calls for c in call["call"]]}, time=np.concatenate(times)
    )
    for number in range(4, 4 + 7 * 24):
        data, time = hour(number)
        stored = update_arrays(stored, data, time=time)
    assert not alerts(stored, hour(200, *BACKUP)[0])
    assert alerts(stored, hour(200, *INTRUSION * 2)[0])


def test_contamination_fades_from_the_ranking():
    def strangeness(stored):
        return Detector(stored).score({"call": INTRUSION * 20}).streams.popitem()[1]

    def traces(seed, *more):
        traces = [*(service_calls(40, 100 * seed + n) for n in range(40)), *more]
        return {"call": np.concatenate(traces)}, np.repeat(
            np.arange(len(traces)), list(map(len, traces))
        )

    data, stream = traces(0, *[INTRUSION * 20] * 10)
    stored = compile_arrays(data, stream=stream)
    history = [strangeness(stored)]
    for seed in range(1, 11):
        data, stream = traces(seed)
        stored = update_arrays(stored, data, stream=stream)
        history.append(strangeness(stored))
    assert history[1] < history[0] + 0.05 < history[5] - 0.1 < history[10] - 0.2


def test_knowledge_stays_bounded_over_a_thousand_episodes_of_new_things():
    random, known = np.random.default_rng(0), None
    for _ in range(1000):
        keys = sorted({1, *random.integers(2, 10**9, 30).tolist()})
        new = knowledge(keys, {(row, key): 1 for row in (0, 1) for key in keys})
        known = memory.remember(known, new, Episode(age=1e-3), room=500)
    assert (len(known.keys), len(known.pairs)) == (500, 500)
    assert known.keys[0] == 1, "what keeps coming is kept"
    assert set(new.keys) <= set(known.keys), "and so is the latest"


def test_a_table_takes_in_a_new_range_and_a_new_name():
    def hot(seed):
        rows = machine_rows(3000, seed)
        rows["gear"] = np.where(rows["gear"] == "high", "top", rows["gear"])
        return rows | {"heat": rows["heat"] + 100}

    first = compile_arrays(machine_rows(5000))
    second = update_arrays(first, hot(1))
    assert alerts(first, hot(2))
    assert not alerts(second, hot(2)) + alerts(second, machine_rows(3000, 3))
    broken = hot(2)
    broken["noise"][1000:1030] = 50
    assert "noise" in alerts(second, broken)[0].reasons[0].text


def test_a_constant_that_starts_to_move_gets_a_scale():
    def rows(seed, spread):
        return machine_rows(2000, seed) | {
            "valve": np.random.default_rng(seed).normal(5, spread, 2000)
        }

    first = compile_arrays(rows(0, 0))
    second = update_arrays(first, rows(1, 0.1))
    assert alerts(first, rows(2, 0.1))
    assert not alerts(second, rows(2, 0.1))
    assert alerts(second, rows(2, 0.1) | {"valve": np.full(2000, 9.0)})


def test_the_command_adds_a_program_and_says_what_changed(tmp_path):
    model, web = tmp_path / "model", process_batch(service_calls(2000))
    run("anrad-compile", write_recording(tmp_path / "old", [web] * 3), "-o", model)
    (tmp_path / "old").unlink()
    helper = process_batch(NEW_WORK * 50, "/bin/helper", pid=11, started_by="/bin/web")
    new = write_recording(
        tmp_path / "new", [helper, process_batch(service_calls(900), binary="v2")] * 5
    )
    assert replay(model, new)[0]
    said = run("anrad-compile", new, "--update", model, "-o", model).stderr
    for line in (
        "new programs: /bin/helper",
        "new calls: recvfrom, pread64, sendto, shutdown",
        "new launches: /bin/web starts /bin/helper",
        "new files of: /bin/helper (v1), /bin/web (v2)",
    ):
        assert f"\n{line}\n" in said
    assert not replay(model, new)[0]
    shell = process_batch(NEW_WORK, "/bin/sh", started_by="/bin/web")
    assert replay(model, write_recording(tmp_path / "shell", [shell]))[0]


def test_attacks_alone_change_only_their_judge(service_file, tmp_path):
    (tmp_path / "attack").write_text(" ".join(INTRUSION * 30))
    (tmp_path / "normal").write_text(" ".join(service_calls(2000, 9)))
    run(
        "anrad-compile",
        "--update",
        service_file,
        "--attacks",
        tmp_path / "attack",
        "-o",
        tmp_path / "m",
    )
    run("anrad-compile", tmp_path / "normal", "--update", tmp_path / "m", "-o", tmp_path / "later")
    old, new, later = (
        load(path).model for path in (service_file, tmp_path / "m", tmp_path / "later")
    )
    assert thresholds(old).items() < thresholds(new).items()
    assert [bool(first(model, "rsrng").attacks) for model in (old, new, later)] == [
        False,
        True,
        True,
    ]


def test_vehicles_take_in_a_new_road(fleet_model, tmp_path):
    moved = fleet.write_reports(tmp_path / "moved.csv", fleet.traffic(120, first=300, offset=300))
    run("anrad-compile", moved, "--update", fleet_model, "-o", tmp_path / "model")

    def alerting(model, offset):
        reports = fleet.traffic(10, first=500, offset=offset)
        lines = score(model, fleet.write_reports(tmp_path / "test.csv", reports))
        return sum(line["alerts"] != "0" for line in lines)

    assert alerting(fleet_model, 300) == 10
    assert [alerting(tmp_path / "model", offset) for offset in (0, 300, 900)] == [0, 0, 10]


def test_a_can_bus_takes_in_a_new_id(can_model, tmp_path):
    def log(seed):
        frames = wires.can_frames(60, seed)
        more = [(frame[0] + 0.001, 0x7AA, b"\1\2") for frame in frames if frame[1] == frames[0][1]]
        (tmp_path / "new.log").write_text(wires.candump_text(sorted(frames + more)))
        return tmp_path / "new.log"

    said = run("anrad-compile", log(1), "--update", can_model, "-o", tmp_path / "model").stderr
    assert "new values of id: 0x7AA" in said
    assert replay(can_model, log(2))[0]
    assert not replay(tmp_path / "model", log(2))[0]


@pytest.mark.filterwarnings("ignore:.*record")
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_an_episode_of_one_frame_changes_little(preset):
    for data in day(0), machine_rows(2000):
        first = compile_arrays(data, preset=preset)
        second = update_arrays(first, {name: column[:1] for name, column in data.items()})
        before, after = (Detector(model).score(data) for model in (first, second))
        assert np.abs(before.frames - after.frames).max() < 0.02
        assert len(after.alerts) <= len(before.alerts)
        assert unpack_training(second.training, second.model).updates == 1


def test_other_settings_or_other_input_are_refused(service_file, tmp_path):
    table, model = write_csv(tmp_path / "rows.csv", machine_rows(2000)), tmp_path / "model"
    run("anrad-compile", table, "--ignore", "noise", "-o", model)
    update = "anrad-compile", table, "-o", tmp_path / "new", "--update"
    run(*update, model, "--ignore", "Noise", "--episode", 500)
    assert "another --ignore" in refusal(*update, model, "--ignore", "heat")
    assert "another --preset" in refusal(*update, model, "--preset", "paper")
    assert "call" in refusal(*update, service_file)
    assert "not an anrad model" in refusal(*update, table)

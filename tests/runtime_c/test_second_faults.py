"""A fault that lasts must not hide the next one."""

from itertools import permutations

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.runtime_c.api import Detector
from support import fleet
from support.calls import NOON, process_batch, write_recording
from support.commands import replay, run
from support.data import service_calls, write_csv
from support.wires import can_frames, candump_text


def first_records(model, path):
    return [alert for alert in replay(model, path)[0] if "repeat_of" not in alert["anrad"]]


def leading_causes(model, path):
    return [alert["anrad"]["causes"][0] for alert in first_records(model, path)]


def changed_work(seed):
    """Every request makes a call that training never saw."""
    return ["statx" if call == "stat" else call for call in service_calls(300, seed)]


@pytest.mark.parametrize(
    ("program", "binary", "action"),
    [
        ("/bin/web", "v1", "anomaly"),
        ("/bin/web", "v2", "changed-binary"),
        ("/opt/web", "v1", "unknown-program"),
    ],
)
def test_calls(tmp_path, program, binary, action):
    model, day = tmp_path / "model", [process_batch(service_calls(300, n)) for n in range(10)]
    run("anrad-compile", write_recording(tmp_path / "normal", day), "-o", model)
    calls = changed_work(11) + ["mkdir", "unlink"] * 240 + changed_work(12)
    path = write_recording(tmp_path / "r", [process_batch(calls, program, binary=binary)])
    first, *later = first_records(model, path)
    assert first["anrad"]["causes"][binary == "v2"] == "statx"  # after the new file itself
    assert {alert["event"]["action"] for alert in [first, *later]} == {action}
    assert [alert["anrad"]["causes"][0] in ("mkdir", "unlink") for alert in later] == [True]


def pump_rows(count, seed):
    random = np.random.default_rng(seed)
    load = random.uniform(40, 60, count)
    laws = {"load": 1, "heat": 2, "flow": 0.5}
    return {name: gain * load + random.normal(0, 1, count) for name, gain in laws.items()}


def test_tables(tmp_path):
    clock = {"timestamp": NOON + 10 * np.arange(3000)}
    model, rows = tmp_path / "model", pump_rows(3000, 1)
    run("anrad-compile", write_csv(tmp_path / "a.csv", clock | pump_rows(3000, 0)), "-o", model)
    rows["heat"][500:] += 40
    rows["flow"][2000:] = 0
    alerts = first_records(model, write_csv(tmp_path / "b.csv", clock | rows))
    assert [alert["anrad"]["frames"]["last"] // 50 * 50 for alert in alerts] == [500, 2000]
    assert "heat" in alerts[0]["anrad"]["reasons"][0]["text"]
    assert alerts[1]["event"]["reason"].startswith("flow")


@pytest.mark.parametrize(("first", "second"), [*permutations(["load", "heat", "flow"], 2)])
def test_a_column_that_another_ones_fault_drags_along_can_still_fail(first, second):
    rows = pump_rows(2500, 1)
    rows[first][500:] += 400
    rows[second][2000:] = 0
    alerts = Detector(compile_arrays(pump_rows(3000, 0))).score(rows).alerts
    assert {alert.last_row // 50 * 50 for alert in alerts} == {500, 2000}


def test_a_cause_that_came_with_a_lasting_one_is_news_when_it_returns():
    known, rows = np.random.default_rng(0).normal(size=(2, 3000, 2))
    rows[500:, 0] += 100
    rows[500:520, 1] = rows[2000:2020, 1] = 100
    alerts = Detector(compile_arrays(known)).score(rows).alerts
    found = [(alert.last_row // 50 * 50, "x1" in alert.causes) for alert in alerts]
    assert found == [(500, True), (2000, True)]


def test_a_fault_that_grows_much_worse_alerts_again():
    rows = pump_rows(3000, 1)
    rows["heat"][500:] += 15
    rows["heat"][2000:] += 300
    time = NOON + 10.0 * np.arange(3000)
    alerts = Detector(compile_arrays(pump_rows(3000, 0), time=time)).score(rows, time=time).alerts
    assert [("heat" in a.reasons[0].text, a.is_repeat) for a in alerts] == [(True, False)] * 2
    assert alerts[0].severity != alerts[1].severity == "high"


def test_can(can_model, tmp_path):
    """One id is replayed all the while, and later its frames get too short."""
    frames = can_frames(30, seed=1)
    frames += [(time + 0.001, name, data) for time, name, data in frames if name == 0x2A0][100:]
    frames = [
        (t, name, data[:2] if name == 0x2A0 and t > 1020 else data) for t, name, data in frames
    ]
    (tmp_path / "log").write_text(candump_text(frames))
    alerts = [
        a for a in first_records(can_model, tmp_path / "log") if a["anrad"]["stream"] == "0x2A0"
    ]
    assert "interval" in alerts[0]["anrad"]["causes"]
    assert ["length" in alert["anrad"]["causes"] for alert in alerts] == [False, True]


def test_vehicles(fleet_model, tmp_path):
    """A bus is on a detour, and later speeds."""
    slow = fleet.drive("odd", "inner", 0, 200, offset=150)
    fast = fleet.drive("odd", "inner", 200, 60, speed=31.0, offset=150)
    path = fleet.write_reports(tmp_path / "t.csv", slow + fast)
    assert leading_causes(fleet_model, path) == ["path", "speed"]

"""What is derived from positions, and which reports are set aside."""

import math

import numpy as np
import pytest

from anrad.feeds.stored import StoredFeed
from anrad.feeds.vehicles import framer as vehicles
from anrad.feeds.vehicles.neighbours import Neighbours
from anrad.model_format.storage import load
from support import fleet
from support.commands import run, score
from support.data import read_frames, write_csv


def test_speed_and_heading_are_derived_and_north_is_not_cut_in_two(tmp_path):
    seconds = np.array([0, 1, 2, 4, 5, 8, 9])
    wobble = [0, 0.2, 0, 0.2, 0, 0.2, 0]
    columns = {"vehicle": ["a"] * 7, "time": seconds, "x": wobble, "y": 10.0 * seconds}
    first, *rest = read_frames(write_csv(tmp_path / "t.csv", columns))
    assert (first["speed"], first["heading"]) == (None, None)
    assert [frame["speed"] for frame in rest] == pytest.approx([10] * 6, abs=0.01)
    assert {round(frame["heading"] / 360) for frame in rest} == {0, 1}
    assert {frame["direction"] for frame in rest} == {"N"}


@pytest.mark.parametrize("seed", range(3))
def test_neighbours_match_a_search_of_all_pairs_however_the_input_is_cut(seed, monkeypatch):
    monkeypatch.setattr("anrad.feeds.vehicles.neighbours._QUERIES_A_TREE", 50 + 70 * seed)
    monkeypatch.setattr("anrad.feeds.vehicles.neighbours._QUERIES_AT_ONCE", 33)
    random, count = np.random.default_rng(seed), 80
    start, speed = random.uniform(0, 150, (count, 2)), random.uniform(1, 9, count)
    heading = random.choice([0.0, 90, 180], count)
    way = np.column_stack([np.sin(np.radians(heading)), np.cos(np.radians(heading))])
    reports = np.array(
        [
            [
                vehicle,
                time,
                *(start[vehicle] + way[vehicle] * speed[vehicle] * time),
                1,
                speed[vehicle],
                heading[vehicle],
                0,
            ]
            for time in range(6)
            for vehicle in random.permutation(count)
        ]
    )
    finder = Neighbours(1.0)
    pieces = np.split(reports, np.sort(random.integers(len(reports), size=5)))
    found = np.hstack([np.array(finder.find(piece.T)) for piece in pieces]).T
    assert np.isnan(found[:count]).all()
    for report, near in zip(reports[count:], found[count:], strict=True):
        others = reports[(reports[:, 1] == report[1]) & (reports[:, 0] != report[0])]
        nearest = min(others, key=lambda other: math.dist(other[2:4], report[2:4]))
        assert near[:2] == pytest.approx([math.dist(nearest[2:4], report[2:4]), nearest[5]])


def test_the_gap_is_to_the_vehicle_in_front_not_beside_behind_or_oncoming(tmp_path):
    # Each is a lane, a start and a speed.
    cars = {"me": (0, 0, 9), "front": (0, 12, 9), "beside": (3.2, 4, 9), "behind": (0, -8, 9)}
    cars["oncoming"] = 1, 62, -9
    rows = [(name, t, x, y + v * t) for name, (x, y, v) in cars.items() for t in range(4)]
    columns = dict(zip(["vehicle", "time", "x", "y"], zip(*rows, strict=True), strict=True))
    me = read_frames(write_csv(tmp_path / "t.csv", columns))[3]
    assert me["gap ahead"] == pytest.approx(12)
    assert me["neighbour's distance"] == pytest.approx(math.hypot(3.2, 4))
    assert me["neighbour's position"] == "ahead right"


def spoiled(reports):
    reports = [dict(report) for report in reports]
    reports[10] |= {"latitude": 0, "longitude": 0}
    reports[20]["latitude"] += 0.5
    reports[30], reports[31] = reports[31], reports[30]
    reports[41] = reports[40]
    for report in reports[51:60]:
        report["timestamp"] = reports[50]["timestamp"]
    return reports, {11, 21, 32, 42, *range(52, 61)}


def test_bad_reports_keep_their_lines_without_a_score_and_raise_no_alert(fleet_model, tmp_path):
    reports, bad = spoiled(fleet.drive("x", "inner", 0))
    path = fleet.write_reports(tmp_path / "t.csv", reports)
    rows = score(fleet_model, path, "--per", "frame")
    assert [int(row["row"]) for row in rows] == list(range(1, 201))
    assert {int(row["row"]) for row in rows if not row["score"]} == bad
    assert {row["alert"] for row in rows} == {"0"}
    said = run("anrad", "score", fleet_model, path).stderr
    for words in "0,0: 1,", "can go: 1,", "vehicle's last: 1,", "stands still: 9,":
        assert words in said


def test_a_clock_that_is_far_off_once_or_a_vehicle_that_vanishes_loses_nothing(tmp_path):
    reports = fleet.drive("x", "inner", 0, 50) + fleet.drive("x", "inner", 4000, 50)
    reports[20]["timestamp"] += 10**7
    frames = read_frames(fleet.write_reports(tmp_path / "t.csv", reports))
    assert len(frames) == 100
    assert [frame["row"] for frame in frames if frame["heading"] is None] == [1, 21, 22, 51]


def frames_of(model, path):
    batches = list(StoredFeed.for_model([str(path)], model, None, lambda _: None))
    names = "speed", "heading", "acceleration", "neighbour's distance", "gap ahead"
    columns = [[batch.time, batch.gap, *map(batch.columns.get, names)] for batch in batches]
    return np.hstack(columns).T


def test_the_order_of_vehicles_and_the_size_of_blocks_change_nothing(
    fleet_model, tmp_path, monkeypatch
):
    model, reports = load(fleet_model).model, fleet.traffic(30)
    reports = fleet.by_time(reports + spoiled(fleet.drive("x", "inner", 90))[0][32:])
    whole = frames_of(model, fleet.write_reports(tmp_path / "t.csv", reports))
    by_vehicle = sorted(reports, key=lambda report: report["vehicle_id"])
    other = frames_of(model, fleet.write_reports(tmp_path / "v.csv", by_vehicle))
    np.testing.assert_allclose(np.sort(other, axis=0), np.sort(whole, axis=0))
    monkeypatch.setattr("anrad.feeds.tables.csv._BLOCK_BYTES", 999)
    monkeypatch.setattr(vehicles, "_ORDERED_ROWS", 400)
    np.testing.assert_allclose(frames_of(model, tmp_path / "v.csv"), other)
    assert len(list(StoredFeed.for_model([str(tmp_path / "t.csv")], model, None, print))) > 3
    monkeypatch.setattr(vehicles, "_STORED_ROWS", 1)
    np.testing.assert_allclose(frames_of(model, tmp_path / "t.csv"), whole)


def test_the_time_of_day_is_a_feature_only_where_training_covers_it(fleet_model, tmp_path):
    days = [report for hour in range(72) for report in fleet.drive(hour, "inner", 3600 * hour, 30)]
    run("anrad-compile", fleet.write_reports(tmp_path / "t.csv", days), "-o", tmp_path / "m")
    short, long = (
        {feature.name for feature in load(path).model.features}
        for path in (fleet_model, tmp_path / "m")
    )
    assert (len(short), long - short) == (10, {"time of day"})

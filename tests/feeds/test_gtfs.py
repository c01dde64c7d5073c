"""GTFS-realtime without its optional fields."""

import pytest
from google.transit.gtfs_realtime_pb2 import FeedMessage

from support import fleet
from support.commands import attempt, replay, run, score
from support.data import read_frames


def write(path, reports, change):
    message = FeedMessage.FromString(fleet.gtfs_message(reports))
    for number, entity in enumerate(message.entity):
        entity.id = str(number)
        change(message, entity.vehicle)
    path.write_bytes(message.SerializeToString())
    return path


@pytest.mark.parametrize("missing", [["direction_id"], ["direction_id", "route_id"]])
def test_paths_are_learned_without_directions_or_routes(tmp_path, missing):
    def change(_, report):
        for name in missing:
            report.trip.ClearField(name)

    run(
        "anrad-compile",
        write(tmp_path / "normal", fleet.traffic(100), change),
        "-o",
        tmp_path / "m",
    )
    odd = write(tmp_path / "odd", fleet.drive("odd", "inner", 0, 20, offset=150), change)
    assert "from every path" in replay(tmp_path / "m", odd)[0][0]["message"]


def test_a_trip_stands_for_a_vehicle_with_no_id_and_a_long_header_is_read(fleet_model, tmp_path):
    def change(message, report):
        report.trip.trip_id = report.vehicle.id
        report.ClearField("vehicle")
        message.header.feed_version = "v" * 200

    reports = fleet.traffic(3)
    lines = score(fleet_model, write(tmp_path / "feed", reports, change))
    assert len(lines) == 3
    assert sum(int(line["frames"]) for line in lines) == len(reports)


def test_a_route_and_a_start_name_a_trip_that_has_no_id(tmp_path):
    def change(_, report):
        report.trip.start_time = f"08:0{report.vehicle.id}:00"
        report.ClearField("vehicle")

    frames = read_frames(write(tmp_path / "feed", fleet.traffic(2), change))
    assert {frame["stream"] for frame in frames} == {"inner/0 08:00:00", "outer/0 08:01:00"}


def test_a_feed_of_trip_updates_is_refused_as_that(tmp_path):
    message = FeedMessage(header={"gtfs_realtime_version": "2.0"})
    message.entity.add(id="a", trip_update={"trip": {"trip_id": "7"}})
    (tmp_path / "feed").write_bytes(message.SerializeToString())
    said = attempt("anrad-compile", tmp_path / "feed", "-o", tmp_path / "m").stderr
    assert "this feed has no vehicle positions" in said

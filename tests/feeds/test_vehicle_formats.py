"""Positions in each format, and which tables are positions at all."""

import pyarrow as pa
import pytest
from pyarrow import parquet

from anrad.feeds.job import Hints
from anrad.model_format.errors import InputError
from anrad.model_format.model import Role
from support import fleet
from support.data import read_frames, write_csv

REPORTS = fleet.drive("bus", "inner", 0, seconds=40)


WRITERS = {
    "csv": lambda path: fleet.write_reports(path, REPORTS),
    "jsonl": lambda path: path.write_text("".join(map(fleet.json_line, REPORTS))),
    "parquet": lambda path: parquet.write_table(pa.Table.from_pylist(REPORTS), path),
    "sumo": lambda path: path.write_text(fleet.sumo_text(REPORTS)),
    "nmea": lambda path: path.write_text("# a note\n" + "".join(map(fleet.nmea_lines, REPORTS))),
    "gpsd": lambda path: path.write_text("".join(map(fleet.gpsd_line, REPORTS))),
    "gtfs-rt": lambda path: path.write_bytes(fleet.gtfs_message(REPORTS)),
}


@pytest.mark.parametrize("form", WRITERS)
def test_each_format_is_recognised_and_gives_the_same_frames(tmp_path, form):
    WRITERS[form](tmp_path / "bus")
    frames = read_frames(tmp_path / "bus")
    assert {frame["stream"] for frame in frames} == {"bus"}
    assert [frame["time"] for frame in frames] == [report["timestamp"] for report in REPORTS]
    for name, error in ("latitude", 1e-5), ("longitude", 1e-5), ("speed", 0.01):
        expected = [report[name] for report in REPORTS]
        assert [frame[name] for frame in frames] == pytest.approx(expected, abs=error)


def test_snapshots_of_gtfs_realtime_are_one_feed(tmp_path):
    for number, report in enumerate(REPORTS):
        (tmp_path / f"{number:02}.pb").write_bytes(fleet.gtfs_message([report]))
    frames = read_frames(tmp_path)
    assert [frame["row"] for frame in frames] == list(range(1, 41))
    assert all(frame["heading"] is not None for frame in frames[1:])


def test_a_receiver_without_rmc_and_its_broken_sentences(tmp_path):
    lines = [fleet.nmea_lines(report).split("\n")[0] + "\n" for report in REPORTS]
    lines[5] = lines[5].replace(",N,", ",S,")  # so that its checksum fails
    lines[9] = fleet.sentence("GPGGA,,,,,,0,00,99.99,,,,,,")
    (tmp_path / "log").write_text("".join(lines))
    said = []
    assert len(read_frames(tmp_path / "log", warn=said.append)) == 38
    assert "line 6: a broken sentence" in said[0]
    assert "no time or position" in said[1]


@pytest.mark.parametrize(
    ("column", "factor"), [("speed", 3.6), ("speed", 1 / 0.44704), ("Speed (knots)", 3600 / 1852)]
)
def test_the_unit_of_speed_is_found(tmp_path, column, factor):
    others = [{k: v for k, v in report.items() if k != "speed"} for report in REPORTS]
    reports = [
        rest | {column: report["speed"] * factor}
        for rest, report in zip(others, REPORTS, strict=True)
    ]
    frames = read_frames(fleet.write_reports(tmp_path / "t.csv", reports))
    assert [frame["speed"] for frame in frames] == pytest.approx(
        [report["speed"] for report in REPORTS]
    )


def test_unusual_names_take_roles_and_a_date_may_stand_apart(tmp_path):
    moments = [fleet.iso(report["timestamp"])[:-1].split("T") for report in REPORTS]
    columns = {"Date": [moment[0] for moment in moments], "Time": [moment[1] for moment in moments]}
    columns |= {"Breite": [report["latitude"] for report in REPORTS]}
    columns |= {"Laenge": [report["longitude"] for report in REPORTS]}
    hints = Hints(roles=[Role("latitude", "breite"), Role("longitude", "laenge")])
    frames = read_frames(write_csv(tmp_path / "t.csv", columns), hints=hints)
    assert [frame["time"] for frame in frames] == [report["timestamp"] for report in REPORTS]
    assert frames[9]["speed"] == pytest.approx(REPORTS[9]["speed"], abs=0.1)


def test_a_weather_station_and_an_accelerometer_are_tables(tmp_path):
    times, noise = [fleet.iso(fleet.NOON + n) for n in range(30)], [1, 5, 2] * 10
    station = {"time": times, "lat": [52] * 30, "lon": [13] * 30, "speed": noise, "heat": noise}
    assert read_frames(write_csv(tmp_path / "a.csv", station))[1]["heat"] == 5
    sensor = {"time": times, "device": ["a"] * 30, "x": noise, "y": noise, "z": noise}
    assert read_frames(write_csv(tmp_path / "b.csv", sensor))[1]["z"] == 5


@pytest.mark.parametrize(
    ("form", "message"),
    [("parquet", "not a whole Parquet"), ("sumo", "not whole floating-car"), ("gtfs-rt", "GTFS")],
)
def test_a_file_that_is_cut_is_refused(tmp_path, form, message):
    WRITERS[form](tmp_path / "bus")
    (tmp_path / "bus").write_bytes((tmp_path / "bus").read_bytes()[:-21])
    with pytest.raises(InputError, match=message):
        read_frames(tmp_path / "bus")


def test_json_lines_may_mix_types_and_lack_fields_but_not_be_broken(tmp_path):
    lines = [
        '{"a": 1, "b": {"c": "x"}}',
        "# a note",
        '{"a": "n/a", "d": NaN}',
        '{"b": {"c": "y"}, "a": 2.5}',
    ]
    (tmp_path / "t").write_text("\n".join(lines))
    frames = read_frames(tmp_path)
    assert [(frame["row"], frame["a"], frame["b.c"]) for frame in frames] == [
        (1, 1, "x"),
        (3, None, None),
        (4, 2.5, "y"),
    ]
    for bad in '{"a": 1', "[1]", '{"a":' + "[" * 100_000:
        (tmp_path / "t").write_text("\n".join([*lines, bad]))
        with pytest.raises(InputError, match="line 5: not one JSON object"):
            read_frames(tmp_path)

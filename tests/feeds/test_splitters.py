"""The readers that split in C, against the libraries of their formats."""

import json
import math
from contextlib import suppress
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from google.transit.gtfs_realtime_pb2 import FeedMessage
from hypothesis import given, settings
from hypothesis import strategies as st

from anrad.feeds.job import Hints, Job
from anrad.feeds.source import Source
from anrad.feeds.troubles import BAD_LINE
from anrad.feeds.vehicles import gpsd, gtfs, sumo
from anrad.model_format.errors import InputError
from anrad.model_format.model import Reading
from support import fleet

NAMES = st.text("a7 &<>\"'\\/é車", max_size=4)
NUMBERS = st.floats(-1e3, 1e3, width=32)
REPORTS = fleet.traffic(2, seconds=2)


def read(reader, data, piece=1 << 20):
    """Give the rows, and how many records were passed over. The bytes arrive in pieces."""
    pieces = (data[start : start + piece] for start in range(0, len(data), piece))
    job = Job(["log"], Reading(), None, Hints(), print)
    rows = [
        {"row": row} | {name: column[n].as_py() for name, column in group.columns.items()}
        for group in reader.read([Source("log", lambda _: next(pieces, b""))], job)
        for n, row in enumerate(group.rows.tolist())
    ]
    return rows, job.troubles.totals.get(BAD_LINE, 0)


def some_of(**fields):
    return st.fixed_dictionaries({}, optional=fields)


@st.composite
def floating_car_data(draw):
    def element(tag, attributes, end="/>"):
        space = draw(st.sampled_from([" ", "\n\t", "\r\n"]))
        equals = draw(st.sampled_from(["=", " = "]))
        pairs = (f"{space}{name}{equals}{quoteattr(str(value))}" for name, value in attributes)
        return f"<{tag}{''.join(pairs)}{draw(st.sampled_from(['', space]))}{end}\n"

    needed = {"id": NAMES, "x": NUMBERS, "y": NUMBERS}
    optional = {"speed": NUMBERS, "angle": NUMBERS, "type": NAMES, "leaderSpeed": NUMBERS}
    vehicles = st.lists(st.fixed_dictionaries(needed, optional=optional), max_size=3)
    encoding = draw(st.sampled_from(["UTF-8", "ISO-8859-1"]))
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n<!DOCTYPE fcd-export>\n<fcd-export>'
    for step in range(draw(st.integers(0, 3))):
        text += element("timestep", [("time", step / 2)], ">")
        for vehicle in draw(vehicles):
            end = draw(st.sampled_from(["/>", '><param key="x"/></vehicle >']))
            text += element("vehicle", draw(st.permutations(list(vehicle.items()))), end)
            text += draw(st.sampled_from(["", '<!-- <vehicle id="no" x="1" y="1"/> -> -->']))
        text += "</timestep>"
    return f"{text}</fcd-export>\n<!-- the end -->".encode(encoding, "xmlcharrefreplace")


@settings(deadline=None)
@given(floating_car_data(), st.integers(7, 500))
def test_xml_is_read_as_expat_reads_it_however_it_is_cut(data, piece):
    parser, expected, times = expat.ParserCreate(), [], []

    def start(tag, fields):
        if tag == "timestep":
            times.append(float(fields["time"]))
        elif tag == "vehicle":
            row = {"row": parser.CurrentLineNumber, "vehicle": fields["id"], "time": times[-1]}
            fields["heading"] = fields.get("angle")
            for name in "speed", "heading", "x", "y":
                row[name] = fields.get(name) and float(fields[name])
            expected.append(row | {"type": fields.get("type")})

    parser.StartElementHandler = start
    parser.Parse(data, True)
    assert read(sumo, data, piece) == (expected, 0)


@pytest.mark.parametrize(
    "line",
    [
        '<vehicle id="a" x="1 <vehicle id="b" x="1" y="2"/>',
        '<vehicle id="a" x="1" x="2" y="2"/>',
        "<vehicle id=a/>",
        "</vehicle>",
        "\0\0\0",
        "</timestep></fcd-export><fcd-export><timestep>",
        '<timestep time="noon"/>',
        "<timestep/>",
        "<param>" * 100,
    ],
)
def test_broken_xml_is_refused_with_its_line(line):
    text = f'<fcd-export>\n<timestep time="0">\n{line}\n</timestep>\n</fcd-export>'
    with pytest.raises(InputError, match="line 3: not whole floating-car data"):
        read(sumo, text.encode())


def test_sumo_may_write_its_clock_for_people_and_stray_text_is_counted():
    times = "7.5", "01:02:03", "2:00:00:01.25"
    steps = (f'<timestep time="{t}"><vehicle id="a" x=" 1" y="2"/></timestep>' for t in times)
    rows, bad = read(sumo, f"<fcd-export>{''.join(steps)}id='b'/></fcd-export>".encode())
    assert ([row["time"] for row in rows], bad) == ([7.5, 3723, 172801.25], 1)


ENTITIES = some_of(
    id=NAMES,
    is_deleted=st.booleans(),
    alert=st.just({}),
    vehicle=some_of(
        timestamp=st.integers(0, 2**64 - 1),
        stop_id=NAMES,
        position=some_of(
            **dict.fromkeys(["latitude", "longitude", "bearing", "odometer", "speed"], NUMBERS)
        ),
        trip=some_of(
            trip_id=NAMES, route_id=NAMES, start_time=NAMES, direction_id=st.integers(0, 2)
        ),
        vehicle=some_of(id=NAMES, label=NAMES, license_plate=NAMES),
    ),
)
# Field 1000 as a group with a varint in it, and field 2 as the wrong type.
UNKNOWN_FIELDS = b"\xc3\x3e\x08\x01\xc4\x3e\x10\x05"


def plain_positions(feed):
    for entity in feed.entity:
        report = entity.vehicle
        position, trip, vehicle = report.position, report.trip, report.vehicle
        run = trip.route_id and trip.start_time
        run = run and f"{trip.route_id}/{trip.direction_id} {trip.start_time}"
        run = f"{trip.trip_id} {trip.start_time}".strip() if trip.trip_id else run
        name = vehicle.id or vehicle.label or vehicle.license_plate or run or entity.id
        if name and entity.HasField("vehicle") and not entity.is_deleted:
            yield [
                name,
                float(report.timestamp or feed.header.timestamp),
                position.speed if position.HasField("speed") else None,
                position.bearing if position.HasField("bearing") else None,
                position.latitude,
                position.longitude,
                trip.route_id,
                str(trip.direction_id) if trip.HasField("direction_id") else None,
            ]


@settings(deadline=None)
@given(st.lists(ENTITIES, max_size=6), st.integers(0, 2**40))
def test_protobuf_is_read_as_its_library_reads_it(entities, time):
    header = FeedMessage(header={"gtfs_realtime_version": "2.0", "timestamp": time})
    parts = FeedMessage(entity=entities), header
    data = UNKNOWN_FIELDS.join(part.SerializePartialToString() for part in parts)
    rows = [list(row.values())[1:] for row in read(gtfs, data)[0]]
    assert rows == list(plain_positions(FeedMessage.FromString(data)))


def test_a_message_cut_anywhere_is_refused_where_its_library_refuses_it():
    data = fleet.gtfs_message(REPORTS)
    for end in range(1, len(data)):
        try:
            entities = FeedMessage.FromString(data[:end]).entity
        except DecodeError:
            with pytest.raises(InputError, match="not a whole GTFS-realtime message"):
                read(gtfs, data[:end])
        else:
            assert len(read(gtfs, data[:end])[0]) == len(entities)


def test_a_name_that_is_not_utf_8_is_escaped():
    data = fleet.gtfs_message([REPORTS[0] | {"vehicle_id": "bus"}]).replace(b"bus", b"b\xfcs")
    assert read(gtfs, data)[0][0]["vehicle"] == "b\\xfcs"


NESTED = st.recursive(NAMES | NUMBERS, lambda v: st.lists(v, max_size=2) | some_of(lat=v))
GPSD_REPORTS = st.fixed_dictionaries(
    {"class": st.sampled_from(["TPV", "SKY"]), "time": st.just("1970-01-01T00:01:00.250Z")},
    optional={"device": NAMES, "satellites": NESTED, "ecefspeed": NUMBERS}
    | dict.fromkeys(["speed", "track", "lat", "lon"], NUMBERS | st.none()),
)


@settings(deadline=None)
@given(st.lists(GPSD_REPORTS, max_size=5), st.booleans(), st.sampled_from(["", "1970 00:01: "]))
def test_json_is_read_as_python_reads_it(reports, is_compact, clock):
    options = {"separators": ",:", "ensure_ascii": False} if is_compact else {"sort_keys": True}
    text = "".join(f"{clock}{json.dumps(report, **options)}\r\n" for report in reports)
    expected = [
        [
            line,
            report.get("device", "log"),
            60.25,
            *map(report.get, ["speed", "track", "lat", "lon"]),
        ]
        for line, report in enumerate(reports, 1)
        if report["class"] == "TPV"
    ]
    rows, bad = read(gpsd, text.encode())
    assert ([list(row.values()) for row in rows], bad) == (expected, 0)


@pytest.mark.parametrize(
    "members",
    ['"lat":"far"', '"lat":[1]', '"lat":1,"lat":2', '"time":"2027-02-30T00:00:00Z"', '"lat":1}{'],
)
def test_a_bad_report_of_gpsd_costs_only_its_line(members):
    good = '{"class":"TPV","time":"2027-01-01T00:00:00","lat":NaN}\n'
    rows, bad = read(gpsd, f'{good * 5}{{"class":"TPV",{members}}}\n{good * 3}'.encode())
    assert ([row["row"] for row in rows], bad) == ([1, 2, 3, 4, 5, 7, 8, 9], 1)
    assert math.isnan(rows[0]["latitude"])


SAMPLES = {
    sumo: fleet.sumo_text(REPORTS).encode(),
    gtfs: fleet.gtfs_message(REPORTS),
    gpsd: "".join(map(fleet.gpsd_line, REPORTS)).encode(),
}


@pytest.mark.parametrize("reader", SAMPLES)
def test_records_go_on_from_one_piece_of_room_to_the_next(reader, monkeypatch):
    whole = read(reader, SAMPLES[reader])
    monkeypatch.setattr("anrad.feeds.vehicles.splitter._MOST_RECORDS", 1)
    assert len(whole[0]) == len(REPORTS)
    assert read(reader, SAMPLES[reader]) == whole


@pytest.mark.parametrize("reader", SAMPLES)
def test_damaged_input_gives_rising_rows_or_an_input_error(reader):
    random, sample = np.random.default_rng(0), np.frombuffer(SAMPLES[reader], np.uint8)
    for _ in range(300):
        data = sample.copy()
        data[random.integers(len(data), size=2)] = random.choice(sample), random.integers(256)
        with suppress(InputError):
            rows = [row["row"] for row in read(reader, data.tobytes())[0]]
            assert rows == sorted(rows)

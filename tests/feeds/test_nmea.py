"""NMEA sentences in the company that loggers give them."""

import json
from datetime import UTC, datetime

import numpy as np
import pynmea2
import pytest

from anrad.feeds.formats import recognise
from anrad.feeds.job import Hints, Job
from anrad.feeds.source import Source
from anrad.feeds.vehicles import gpsd, nmea
from anrad.model_format.errors import InputError
from anrad.model_format.model import Reading
from support import fleet
from support.data import read_frames

REPORTS = fleet.drive("bus", "inner", 0, seconds=40)
SENTENCES = "".join(map(fleet.nmea_lines, REPORTS)).encode().split()
BANNER = b'{"class":"VERSION","release":"3.25"}\r\n{"class":"WATCH","json":false,"nmea":true}\r\n'
NOISE = np.random.default_rng(0).bytes(300)


def each(form):
    return b"".join(form.replace(b"@@@", sentence) for sentence in SENTENCES)


LOGS = {
    "UBX": each(fleet.ubx(NOISE) + b"@@@\r\n"),
    "RTCM": each(b"\xd3\0\x13\x3e\xd0" + NOISE[:20] + b"\n#@@@\r\n"),
    "a start inside a binary message": each(NOISE + b"\0@@@\r\n"),
    "zeros": bytes(4000) + each(b"@@@\n"),
    "stray dollars": each(b"$$GP$@@@$\n"),
    "one line": each(b"@@@"),
    "no checksums": b"".join(sentence[:-3] + b"\n" for sentence in SENTENCES),
    "a logger's clock": each(
        b"[2027-01-15 08:00:00,123] INFO serial port /dev/ttyUSB0 said: @@@\n"
    ),
    "GnssLogger": b"# Fix,Provider,Latitude,Longitude\n" + each(b"Raw,1,2\nNMEA,@@@,1800\n"),
    "a cell": each(b'17,"@@@"\n'),
    "JSON": each(b'{"at": 17, "text": "@@@\\r\\n"}\n'),
    "gpspipe": BANNER + each(b"@@@\r\n"),
    "comments": each(b"# @@@\n@@@\n"),
}


@pytest.mark.parametrize("log", LOGS)
def test_every_fix_is_found(tmp_path, log):
    (tmp_path / "bus").write_bytes(LOGS[log])
    said = []
    frames = read_frames(tmp_path, warn=said.append)
    assert [frame["time"] for frame in frames] == [report["timestamp"] for report in REPORTS]
    expected = [report["latitude"] for report in REPORTS]
    assert [frame["latitude"] for frame in frames] == pytest.approx(expected, abs=1e-7, rel=0)
    assert not said


def test_quarter_seconds_around_noon_are_not_a_spreadsheets_days(tmp_path):
    fix = "GPGGA,1200{:05.2f},5200.00,N,01300.00,E,1,08,0.9,40.0,M,40.0,M,,".format
    (tmp_path / "bus").write_text("".join(fleet.sentence(fix(n / 4)) for n in range(40)))
    assert [frame["time"] for frame in read_frames(tmp_path)] == [43200 + n / 4 for n in range(40)]


def columns_from(reader, *pieces):
    arriving, job = iter(pieces), Job([], Reading(), None, Hints(), print)
    groups = list(reader.read([Source("-", lambda _: next(arriving, b""))], job))
    assert not job.troubles.totals
    names = "time", "speed", "heading", "latitude", "longitude"
    return [[cell for one in groups for cell in one.columns[name].to_pylist()] for name in names]


def test_fixes_are_those_of_pynmea2_all_over_the_earth():
    random, lines = np.random.default_rng(1), []
    for _ in range(200):
        moment = datetime.fromtimestamp(random.uniform(0, 3e9), UTC)
        north, east = (
            f"{random.integers(most):0{width}}{random.random() * 59:08.5f},{random.choice(sides)}"
            for most, width, sides in ((90, 2, ["N", "S"]), (180, 3, ["E", "W"]))
        )
        motion = f"{random.uniform(0, 90):.2f},{random.uniform(0, 359):05.1f}"
        body = f"GNRMC,{moment:%H%M%S.%f},A,{north},{east},{motion},{moment:%d%m%y},,,D"
        lines.append(fleet.sentence(body))
    expected = [
        (
            f.datetime.timestamp(),
            f.spd_over_grnd * 1852 / 3600,
            f.true_course,
            f.latitude,
            f.longitude,
        )
        for f in map(pynmea2.parse, lines)
    ]
    found = np.transpose(columns_from(nmea, "".join(lines).encode()))
    assert found == pytest.approx(np.array(expected), abs=2e-6, rel=0)


def test_live_sentences_may_come_after_gpspipes_banner():
    times, *_ = columns_from(gpsd, *LOGS["gpspipe"].splitlines(keepends=True))
    assert times == [report["timestamp"] for report in REPORTS]


def test_gpsds_reports_win_over_the_sentences_that_they_repeat(tmp_path):
    lines = (
        f"{fleet.nmea_lines(one)}2027-01-15 08:00:00: {fleet.gpsd_line(one)}" for one in REPORTS
    )
    (tmp_path / "log").write_text(BANNER.decode() + "".join(lines))
    said = []
    assert [frame["stream"] for frame in read_frames(tmp_path, warn=said.append)] == ["bus"] * 40
    assert not said


@pytest.mark.parametrize(
    ("line", "form"),
    [
        ('7 read(3, "@@@", 99) = 70', "strace"),
        (json.dumps({"lat": 52, "lon": 13, "raw": "@@@"}), "jsonl"),
        ('id,lat,lon,raw\n1,52,13,"@@@"', "csv"),
    ],
)
def test_a_format_that_quotes_sentences_stays_what_it_is(line, form):
    assert recognise("log", each(line.encode() + b"\n")) == form


@pytest.mark.parametrize("log", [fleet.ubx(NOISE) * 9, fleet.sentence("GPGSV,1,1,00").encode()])
def test_a_log_with_no_fix_says_what_is_missing(tmp_path, log):
    (tmp_path / "log").write_bytes(log)
    said = []
    with pytest.raises(InputError, match="no frames"):
        read_frames(tmp_path, warn=said.append)
    assert "no RMC or GGA" in said[0]

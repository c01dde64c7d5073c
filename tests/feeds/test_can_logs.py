"""Vector's ASC, candump's screen forms and SavvyCAN's CSV."""

import gzip
import re
from datetime import UTC, datetime
from itertools import pairwise, starmap
from unittest.mock import ANY

import can
import pytest

from anrad.model_format.errors import InputError
from anrad.model_format.model import Reading
from support import wires
from support.commands import run, score
from support.data import read_frames
from support.wires import asc_line, can_frames, candump_text, savvycan_line, screen_line

FRAMES = can_frames(1)
START = FRAMES[0][0]
STEPS = [(0, *FRAMES[0][1:])] + [(now[0] - last[0], *now[1:]) for last, now in pairwise(FRAMES)]
AFTERNOON = datetime(2027, 2, 1, 15, 4, 5, 500_000, UTC).timestamp()


def frames_of(tmp_path, lines, **options):
    said = []
    (tmp_path / "log").write_bytes(
        lines if isinstance(lines, bytes) else "\r\n".join(lines).encode()
    )
    frames = read_frames(tmp_path / "log", warn=said.append, **options)
    assert not said
    return frames


def dated(time):
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S.%f}"


SAVVYCAN = [wires.SAVVYCAN_HEADER, *starmap(savvycan_line, FRAMES)]
# The lines, and how far their clock is behind.
FORMS = {
    "-ta": ([screen_line(f"{time:017.6f}", *rest) for time, *rest in FRAMES], 0),
    "-tA": ([screen_line(dated(time), *rest) for time, *rest in FRAMES], 0),
    "-x": ([screen_line(f"{time:017.6f}", *rest, "RX - -  ") for time, *rest in FRAMES], 0),
    "-tz": ([screen_line(f"{time - START:010.6f}", *rest) for time, *rest in FRAMES], START),
    "-td": ([screen_line(f"{step:010.6f}", *rest) for step, *rest in STEPS], START),
    "ASC with no header": (list(starmap(asc_line, FRAMES)), 0),
    "ASC with a short header": (["base hex", *starmap(asc_line, FRAMES)], 0),
    "negative ASC": ([asc_line(time - 1000.5, *rest) for time, *rest in FRAMES], 1000.5),
    "relative ASC": (["base hex  timestamps relative", *starmap(asc_line, STEPS)], START),
    "relative ASC with no header": (list(starmap(asc_line, STEPS)), START),
    "a clock called relative": (["base hex  timestamps relative", *starmap(asc_line, FRAMES)], 0),
    "decimal ASC": (["base dec", *(asc_line(*frame, "d") for frame in FRAMES)], 0),
    "SavvyCAN": (SAVVYCAN, 0),
    "SavvyCAN with no header": (SAVVYCAN[1:], 0),
    "SavvyCAN with no Dir": ([line.replace("Dir,", "").replace("Rx,", "") for line in SAVVYCAN], 0),
    "SavvyCAN from a spreadsheet": ([line.replace(",", ";").upper() for line in SAVVYCAN], 0),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_frames_of_candumps_log(tmp_path, monkeypatch, form):
    plain, (lines, behind) = frames_of(tmp_path, candump_text(FRAMES).splitlines()), FORMS[form]
    monkeypatch.setattr("anrad.feeds.source.BLOCK_BYTES", 2000)
    for frame, same in zip(plain, frames_of(tmp_path, lines), strict=True):
        time = pytest.approx(frame["time"] - behind, abs=1e-6)
        assert same == frame | {"time": time, "frames this second": ANY}


def summary(frames):
    return [(round(f["time"] - AFTERNOON, 3), f["id"], f["length"], f["byte 0"]) for f in frames]


def test_each_kind_of_line_in_asc(tmp_path):
    assert summary(frames_of(tmp_path, wires.ASC_SAMPLE.splitlines())) == [
        (0.1, "0x1A0", 2, 0x0A),
        (0.2, "0x000001A0", 0, None),
        (0.3, "0x7FF", 0, None),
        (0.4, "error frames", 0, None),
        (0.5, "0x2B0", 12, 1),
        (0.6, "0x000002B1", 1, 0xC4),
        (0.7, "error frames", 0, None),
        (0.8, "0x100", 1, 5),
        (0.9, "0x3C0", 8, 1),
        (1.1, "0x2B2", 2, 0x11),
    ]


def test_each_kind_of_line_on_candumps_screen(tmp_path):
    assert summary(frames_of(tmp_path, wires.SCREEN_SAMPLE.splitlines())) == [
        (0, "0x1A0", 2, 0x0A),
        (0.1, "0x000001A0", 0, None),
        (0.2, "0x7FF", 0, None),
        (0.3, "error frames", 8, 0),
        (0.4, "0x2B0", 12, 1),
    ]


@pytest.mark.parametrize(
    ("date", "moment"),
    [
        ("Mon Feb 1 12:04:05 am 2027", "2027-02-01 00:04:05"),
        ("Mon Feb 01 12:04:05.250 PM 2027", "2027-02-01 12:04:05.25"),
        ("Mon Feb  1 23:04:05 pm 2027", "2027-02-01 23:04:05"),
        ("Mit Mär 3 17:00:00.000 2027", "2027-03-03 17:00"),
        ("Sam Mai 1 08:00:00 2027", "2027-05-01 08:00"),
        ("Fr Dez 24 08:00:00 2027", "2027-12-24 08:00"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_date_of_an_asc_header_starts_the_clock(tmp_path, date, moment, encoding):
    text = f"date {date}\nbase hex\nBegin Triggerblock Sat Dec 25 09:00:00 2027\n"
    (frame,) = frames_of(tmp_path, (text + asc_line(2, 1, b"")).encode(encoding))
    assert frame["time"] == datetime.fromisoformat(f"{moment}Z").timestamp() + 2


def test_a_date_that_cannot_be_read_and_another_header_are_told(tmp_path):
    lines, said = ["date Lun Fév 1 10:00:00 2027", "base hex", *starmap(asc_line, FRAMES)], []
    (tmp_path / "log").write_text("\n".join([*lines, *lines, "date Tue Feb 2 10:00:00 2027"]))
    assert read_frames(tmp_path, warn=said.append)[0]["time"] == START
    assert "the header's date cannot be read" in said[0]
    assert re.search(": 1, such as .* line 325: not a frame", said[1])


def test_the_events_of_relative_asc_take_their_time(tmp_path):
    lines = [asc_line(1, 1, b""), "0.5 1 Statistic: D 1", asc_line(0.25, 1, b"")]
    frames = frames_of(tmp_path, ["base hex  timestamps relative", *lines])
    assert [(frame["row"], frame["time"]) for frame in frames] == [(1, 1), (2, 1.75)]


def test_asc_is_read_as_python_can_reads_it(tmp_path):
    with can.ASCWriter(tmp_path / "a.asc") as log:
        for n, size in enumerate([0, 3, 8, 12, 64] * 4):
            kind = {"is_fd": size > 8 or n > 9, "is_extended_id": n % 2, "is_rx": n % 3}
            data = bytes(range(n, n + size))
            log(can.Message(AFTERNOON + n / 7, arbitration_id=n, data=data, **kind))
    with can.ASCReader(tmp_path / "a.asc", relative_timestamp=False, tz=UTC) as log:
        expected = [
            (pytest.approx(one.timestamp, abs=1e-6, rel=0), one.arbitration_id, len(one.data))
            for one in log
        ]
    frames = read_frames(tmp_path)
    assert [(f["time"], int(f["id"], 16), f["length"]) for f in frames] == expected
    assert len(frames) == 20


def test_asc_may_be_zipped_named_by_its_format_or_piped(can_model, tmp_path):
    text = "\n".join(FORMS["relative ASC"][0])
    assert len(frames_of(tmp_path, gzip.compress(text.encode()), reading=Reading("can-log"))) == 160
    piped = run("anrad", "score", can_model, "-", "--per", "frame", input=text).stdout
    assert len(piped.splitlines()) == 1 + len(score(can_model, tmp_path / "log", "--per", "frame"))


def test_steps_of_one_size_are_not_a_clock_that_stands_still(tmp_path):
    frames = frames_of(tmp_path, [screen_line("000.250000", 1, b"")] * 4)
    assert [frame["time"] for frame in frames] == [0.25, 0.5, 0.75, 1]


def test_a_screen_with_no_times_is_refused_with_the_flag(tmp_path):
    with pytest.raises(InputError, match="no times; run candump with -L or -ta"):
        frames_of(tmp_path, ["  can0  1A0   [2]  0A FF"] * 9)


def test_what_python_can_passes_over_is_told(tmp_path):
    with can.Logger(tmp_path / "a.trc") as log:
        for time, _, data in FRAMES[:3]:
            log(can.Message(1.8e9 + time, arbitration_id=1, data=data, channel=1))
    with open(tmp_path / "a.trc", "a") as file:
        file.write("      4     9.000 ST  1 - Rx - 4 00 00 00 04\n      5     9.100 DT  1\n")
    said = []
    assert len(read_frames(tmp_path, warn=said.append)) == 3
    assert re.search("1, such as .* after frame 3", said[0])

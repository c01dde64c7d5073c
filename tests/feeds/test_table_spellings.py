"""Dates and numbers as people write them, and columns that are no measurement."""

import numpy as np
import pytest

from anrad.feeds.job import Hints
from anrad.model_format.errors import InputError
from anrad.model_format.model import Feature, Reading
from support.commands import refusal, run, score
from support.data import read_frames, write_csv

MOMENT = 1616250125  # 20 March 2021, 14:22:05 UTC


@pytest.mark.parametrize(
    "spelling",
    [
        *("2021-03-20T14:22:05Z", "2021-03-20 15:22:05+01:00", "2021/3/20 14:22:05.000"),
        *("20/03/2021 14:22:05", "3/20/2021 2:22:05 PM", "20.03.21 14:22:05", "1616250125000"),
        *("20-Mar-2021 14:22:05", "March 20th, 2021 2:22:05 pm", "2021-03-20 14:22:05 UTC"),
        *("Sat, 20 Mar 2021 09:22:05 -0500", "2021-03-20 14:22:05,0", "1616250125"),
        *("20210320142205", "20210320142205000", "20210320T142205Z", "20210320 14:22:05"),
        *("2021-03-20 15:22:05 CET", "2021-03-20 10:22:05 EDT", "20.03.2021 15:22:05 MEZ"),
        *("2021-03-20 10:22:05 America/New_York", "2021-03-20T15:22:05+01:00[Europe/Berlin]"),
        *(
            "2021-03-20 15:22:05 +0100 CET",
            "Sat Mar 20 15:22:05 CET 2021",
            "3/20/21 9:22:05 AM GMT-5",
        ),
        *("[20/Mar/2021:15:22:05 +0100]", "Mar 20, 2021 @ 14:22:05.000"),
        "Sat Mar 20 2021 15:22:05 GMT+0100 (Central European Standard Time)",
    ],
)
def test_each_spelling_of_a_moment_is_the_clock(tmp_path, spelling):
    (tmp_path / "t.csv").write_text(f'timestamp,load\n"{spelling}",1\n,2\n')
    assert [frame["time"] for frame in read_frames(tmp_path)] == [MOMENT, None]


@pytest.mark.parametrize(
    "bad", ["31/02/2021 10:00", "20/03/2021 25:00", "soon", "20/03/2021 10:00 XYZT"]
)
def test_a_moment_that_does_not_exist_is_refused(tmp_path, bad):
    (tmp_path / "t.csv").write_text(f"at,load\n20/03/2021 10:00,1\n{bad},2\n")
    with pytest.raises(InputError, match=r"data row 2, column 'at'.*is not a time"):
        read_frames(tmp_path, reading=Reading(time="at"))


def clocked(path, times, header="time", **options):
    path.write_text(f"{header},load\n" + "".join(f"{t},{n % 3}\n" for n, t in enumerate(times)))
    return [frame["time"] for frame in read_frames(path, **options)]


CLOCKS = {
    "to the minute": ("time", ["202103201422", "202103201423"], [-5, 55]),
    "serial days": ("Time", ["44275.598611111", "44275.599305556", "44275.6"], [-5, 55, 115]),
    "whole serial days": ("Date", ["44275", "44276"], [-51725, 34675]),
    "compact days": ("date", ["20210320", "20210321"], [-51725, 34675]),
    "apart": ("Date,Time", ["2021-03-20,14:22:05", "2021-03-21,14:22:04"], [0, 86399]),
    "apart, German": ("Uhrzeit,Datum", ["14:22:05,20.03.2021", "14:23,20.03.2021"], [0, 55]),
    "a compact day apart": ("date,time", ["20210320,14:22:05", "20210320,14:22:06"], [0, 1]),
    "a duration": ("day,duration", ["2021-03-20,0:00:09", "2021-03-21,0:00:08"], [-51725, 34675]),
    "after a query's span": (
        "from,at",
        [f"2021-03-01T00:00:00Z,2021-03-20T14:22:0{n}Z" for n in (5, 6, 7)],
        [0, 1, 2],
    ),
    "the start of summer": (
        "time",
        [
            "2021-03-28 01:59 Europe/Berlin",
            "2021-03-28 03:00 CEST",
            "2021-03-28 03:01 Europe/Berlin",
        ],
        [643_015, 643_075, 643_135],
    ),
}


@pytest.mark.parametrize("form", CLOCKS)
def test_each_form_of_clock_gives_its_moments(tmp_path, form):
    header, times, seconds = CLOCKS[form]
    assert clocked(tmp_path / "t.csv", times, header) == [MOMENT + second for second in seconds]


def test_a_given_time_finds_its_date(tmp_path):
    for given in "Date", "Time":
        found = clocked(
            tmp_path / "t.csv", ["2021-03-20,14:22:05"], "Date,Time", reading=Reading(time=given)
        )
        assert found == [MOMENT]


def test_a_clock_with_no_year_keeps_its_steps(tmp_path):
    for times in ["28-02 23:59:00", "01-03 00:00:00"], ["Feb 28 23:59:00", "Mar  1 00:00:00"]:
        assert np.diff(clocked(tmp_path / "t.csv", times)).tolist() == [60]


def test_the_model_knows_whether_a_small_number_is_a_date(tmp_path):
    seconds, load = [44275.0, 44275.5, 44276.0], [Feature("load", True)]
    for has_dates, step in (False, 0.5), (True, 43_200):
        reading = Reading(time="time", has_dates=has_dates)
        found = clocked(tmp_path / "t.csv", seconds, reading=reading, features=load)
        assert np.diff(found).tolist() == [step] * 2
    assert clocked(tmp_path / "t.csv", seconds, reading=Reading(time="time")) == seconds


def test_an_abbreviation_with_several_meanings_is_told(tmp_path):
    said = []
    assert clocked(tmp_path / "t.csv", ["2021-03-20 08:22:05 CST"], warn=said.append) == [MOMENT]
    assert "CST has several meanings, and is taken as UTC-6" in said[0]


UNITS = {
    "ms": (
        ["12.5 ms", "1.5 s", "250 \N{MICRO SIGN}s", "2 mins", "0", "3 ms"],
        [12.5, 1500, 0.25, 120_000, 0, 3],
    ),
    "MiB": (["900 MiB", "1.5 GiB", "512 KiB", "1 MiB", "n/a"], [900, 1536, 0.5, 1, None]),
    "kB/s": (["3 kB/s", "1.25 MB/s", "500 B/s", "4 kB/s"], [3, 1250, 0.5, 4]),
    "%": (["50%", "7.5 %", "-1%"], [50, 7.5, -1]),
    "\N{DEGREE SIGN}C": (["21,5 \N{DEGREE SIGN}C", "\N{MINUS SIGN}3\N{DEGREE SIGN}C"], [21.5, -3]),
    "$": (["$1,200.50", "-$3.00"], [1200.5, -3]),
    "m3/h": (["4 m3/h", "1e3 m3/h"], [4, 1000]),
    "req/s": (["950 req/s", "1.2K req/s", "7 req/s"], [950, 1200, 7]),
    "": (["950", "1.2 K", "3.5 Mil"], [950, 1200, 3_500_000]),
}


def with_cells(path, cells):
    path.write_text("a,b\n" + "".join(f'"{cell}",{n % 2}\n' for n, cell in enumerate(cells)))
    return path


@pytest.mark.parametrize("unit", UNITS)
def test_cells_with_units_are_numbers_in_the_commonest(tmp_path, unit):
    cells, numbers = UNITS[unit]
    for features in None, [Feature("a", True, unit=unit)]:
        frames = read_frames(with_cells(tmp_path / "t.csv", cells), features=features)
        assert [frame["a"] for frame in frames] == pytest.approx(numbers)


@pytest.mark.parametrize("cells", [["4G", "5G", "4G"], ["1st", "2nd"], ["3 apples", "4 pears"]])
def test_codes_that_start_with_a_digit_stay_names(tmp_path, cells):
    assert [frame["a"] for frame in read_frames(with_cells(tmp_path / "t.csv", cells))] == cells


@pytest.mark.parametrize(("unit", "words"), [("ms", "in ms like the rest"), ("", "a plain number")])
def test_another_kind_of_unit_is_refused(tmp_path, unit, words):
    with pytest.raises(InputError, match=f"row 2, column 'a': '5%' is not {words}"):
        read_frames(
            with_cells(tmp_path / "t.csv", ["1", "5%"]), features=[Feature("a", True, unit=unit)]
        )


def test_one_stray_unit_does_not_make_a_column_names(tmp_path):
    with pytest.raises(InputError, match="row 10, column 'a': '5 kg' is not in ms"):
        read_frames(with_cells(tmp_path / "t.csv", ["1 ms"] * 9 + ["5 kg"]))


def test_the_model_keeps_the_unit_and_a_reason_gives_it(tmp_path):
    usual = [f"{value:.1f} ms" for value in np.random.default_rng(0).normal(40, 2, 1000)]
    run("anrad-compile", with_cells(tmp_path / "a.csv", usual), "-o", tmp_path / "m")
    later = with_cells(tmp_path / "b.csv", ["1.5 s"] * 30)
    assert "a is 1500 ms, usually 3" in run("anrad", "score", tmp_path / "m", later).stderr


@pytest.mark.parametrize("role", [[], ["--stream", "mode"], ["--context", "mode"]])
def test_a_name_is_the_same_in_any_case_and_spacing(tmp_path, role):
    def table(name, *spellings):
        modes = [spellings[n % len(spellings)] if n % 7 else "off" for n in range(700)]
        load = np.random.default_rng(0).normal(40, 2, 700) * (np.arange(700) % 7 > 0)
        return write_csv(tmp_path / name, {"mode": modes, "load": load})

    plain, model = table("plain.csv", "K\xfchl an"), tmp_path / "m"
    mixed = table("mixed.csv", "K\xdcHL\xa0AN", "K\xfchl an", "ku\u0308hl  an\u200b")
    run("anrad-compile", mixed, "-o", model, *role)
    run("anrad-compile", plain, "-o", tmp_path / "plain", *role)
    assert model.read_bytes() == (tmp_path / "plain").read_bytes()
    scores = (
        [line["score"] for line in score(model, path, "--per", "frame")]
        for path in (plain, table("other.csv", "k\xfchl\u202fan"))
    )
    assert next(scores) == next(scores)


def test_day_and_month_are_never_guessed_and_the_model_remembers_them(tmp_path):
    def table(name, day):
        times = [f"{day}/02/2021 10:{minute:02}" for minute in range(50)]
        return write_csv(tmp_path / name, {"at": times, "load": [1, 5] * 25})

    first, later, model = table("first.csv", "01"), table("later.csv", "20"), tmp_path / "m"
    assert "give --dates" in refusal("anrad-compile", first, "--time", "at", "-o", model)
    assert "give --dates" in run("anrad-compile", first, "-o", model).stderr
    for order, month in ("day-first", 31), ("month-first", 1):
        reading = Reading(day_first=order == "day-first")
        assert read_frames(first, reading=reading)[0]["time"] == 1609495200 + 86400 * month
    run("anrad-compile", later, "-o", model)
    assert score(model, first)[0]["frames"] == "50"


@pytest.mark.parametrize(
    "text",
    [
        'a,b\n"1,234.5",1\n"1,234,567",2\n',
        "a;b\n1.234,5;1\n1.234.567;2\n",
        "a;b\n1 234,5;1\n1\N{NARROW NO-BREAK SPACE}234\N{NARROW NO-BREAK SPACE}567;2\n",
        "a,b\n1'234.5,1\n1'234'567,2\n",
    ],
)
def test_thousands_marks_are_read_where_the_column_shows_them(tmp_path, text):
    (tmp_path / "t.csv").write_text(text + text.split("\n")[1] + "\n")
    assert [frame["a"] for frame in read_frames(tmp_path)] == [1234.5, 1234567, 1234.5]


def test_a_point_is_a_thousands_mark_beside_decimal_commas(tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n1.234;0,5\n987;1,25\n")
    assert [(frame["a"], frame["b"]) for frame in read_frames(tmp_path)] == [
        (1234, 0.5),
        (987, 1.25),
    ]


def test_joined_files_may_repeat_their_header(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\na,b\n3,4\n")
    assert [frame["a"] for frame in read_frames(tmp_path)] == [1, 3]


def test_what_would_alarm_for_ever_is_left_out_aloud_and_can_be_kept(tmp_path):
    random, rows = np.random.default_rng(0), np.arange(400)
    columns = {
        "pump": ["a", "b"] * 200,
        "hours run": rows + 5000 * (rows % 2),
        "countdown": 400 - rows,
        "orderId": random.permutation(rows),
        "site_id": ["north"] * 400,
        "row": rows % 50,
        "time": rows + random.integers(-2, 1, 400),
        "response_time": random.random(400),
        "humid": random.random(400),
    }
    said, path = [], write_csv(tmp_path / "t.csv", columns)
    first = read_frames(path, reading=Reading(stream="pump"), warn=said.append)[0]
    assert [message.split("'")[1] for message in said] == list(columns)[1:-2]
    assert {"response_time", "humid"} <= set(first)
    assert read_frames(path, hints=Hints(keep=["Countdown"]))[0]["countdown"] == 400


def test_a_row_of_units_is_no_frame_and_a_code_may_gain_a_point(tmp_path):
    (tmp_path / "t.csv").write_text("code,a,b\n,m/s,kg\n7.0,1,2\n7,3,1\n")
    frames = read_frames(tmp_path, hints=Hints(categorical=["code"]))
    assert [(frame["row"], frame["code"], frame["a"]) for frame in frames] == [
        (1, "7", 1),
        (2, "7", 3),
    ]

"""Dates and numbers as people write them, and columns that are no measurement."""

import numpy as np
import pytest

from anrad.feeds.job import Hints
from anrad.model_format.errors import InputError
from anrad.model_format.model import Reading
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
    ],
)
def test_each_spelling_of_a_moment_is_the_clock(tmp_path, spelling):
    (tmp_path / "t.csv").write_text(f'timestamp,load\n"{spelling}",1\n,2\n')
    assert [frame["time"] for frame in read_frames(tmp_path)] == [MOMENT, None]


@pytest.mark.parametrize("bad", ["31/02/2021 10:00", "20/03/2021 25:00", "soon"])
def test_a_moment_that_does_not_exist_is_refused(tmp_path, bad):
    (tmp_path / "t.csv").write_text(f"at,load\n20/03/2021 10:00,1\n{bad},2\n")
    with pytest.raises(InputError, match=r"data row 2, column 'at'.*is not a time"):
        read_frames(tmp_path, reading=Reading(time="at"))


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

"""Tables as monitoring tools and spreadsheets export them, and that no row goes missing."""

import json
import re
from datetime import datetime, timedelta

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anrad.feeds.stored import StoredFeed
from anrad.feeds.tables import workbook
from anrad.model_format.errors import InputError
from anrad.model_format.model import Feature, Reading
from support.data import read_frames

START = 1_780_000_020  # 28 May 2026
ROWS = [(n, [41.5, 3e-12, 38.0, 44.25][n % 4], 600 + n % 5) for n in range(12)]


def at(minute):
    return datetime(1970, 1, 1) + timedelta(seconds=START + 60 * minute)


def lines(form, rows):
    return "".join(form.format(t=at(minute), a=a, b=b) + "\n" for minute, a, b in rows)


def influx(rows):
    head = (
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,double\n"
        "#group,false,false,true,true,false,false,false\n#default,_result,,,,,,\n"
        ",result,table,_start,_stop,_time,a,b\n"
    )
    form = ",,%d,2026-05-01T00:00:00Z,2026-06-01T00:00:00Z,{t:%%FT%%TZ},{a},{b}"
    return head + lines(form % 0, rows[:5]) + "\n" + head + lines(form % 1, rows[5:])


def sadf(rows):
    head, form = "# timestamp;hostname;interval;a;b\n", "{t} UTC;db;60;{a};{b}"
    restart = f"db;-1;{at(0)} UTC;LINUX-RESTART\t(4 CPU)\n"
    return restart + head + lines(form, rows[:5]) + restart + head + lines(form, rows[5:])


def objects(rows):
    return [{"time": str(at(minute)), "a": a, "b": b} for minute, a, b in rows]


def reply(rows, names="ab"):
    series = [
        {"metric": {"__name__": name}, "values": [[START + 60 * r[0], str(r[n])] for r in rows]}
        for n, name in enumerate(names, 1)
    ]
    return {"status": "success", "data": {"resultType": "matrix", "result": series}}


TEXTS = {
    "annotated by InfluxDB": influx,
    "sadf": sadf,
    "under a row of groups": lambda rows: "clock,load,\ntime,a,b\n" + lines("{t},{a},{b}", rows),
    "under notes": lambda rows: "Host:,db,Linux\ntime,a,b\n" + lines("{t},{a},{b}", rows),
    "with comments": lambda rows: "# v2\ntime,a,b\n" + lines("{t},{a},{b}\n# saved", rows),
    "with quotes": lambda rows: "time,a,b,pipe\n" + lines('{t},{a},{b},3" ;"short|"x', rows),
    "an array": lambda rows: json.dumps(objects(rows)),
    "an indented array": lambda rows: json.dumps(objects(rows), indent=2),
    "joined arrays": lambda rows: json.dumps(objects(rows[:5])) + json.dumps(objects(rows[5:])),
    "under a comment": lambda rows: "// saved today\n" + json.dumps(objects(rows)),
    "a wrapped array": lambda rows: json.dumps({"items": objects(rows), "more": False}),
    "as jq prints": lambda rows: "\n".join(json.dumps(one, indent=2) for one in objects(rows)),
    "from Prometheus": lambda rows: json.dumps(reply(rows), separators=",:"),
    "two replies": lambda rows: json.dumps(reply(rows[:5])) + json.dumps(reply(rows[5:]), indent=1),
}


def exported(folder, form, rows):
    path = folder / f"export.{form if form in ('xlsx', 'ods') else 'txt'}"
    if form in TEXTS:
        path.write_text(TEXTS[form](rows))
        return path
    table = pd.DataFrame([(at(minute), a, b) for minute, a, b in rows], columns=["time", "a", "b"])
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Pump 4"]}).to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="March", index=False, startrow=2, startcol=1)
    return path


def values(frames):
    return [((frame["time"] - START) / 60, frame["a"], frame["b"]) for frame in frames]


FORMS = [*TEXTS, "xlsx", "ods"]


@pytest.mark.parametrize("form", FORMS)
def test_an_export_gives_its_rows_to_learn_and_to_score(tmp_path, form):
    path = exported(tmp_path, form, ROWS)
    feed = StoredFeed([str(path)], Reading(), lambda _: None)
    list(feed)
    assert values(read_frames(path)) == ROWS
    assert values(read_frames(path, reading=feed.job.reading, features=feed.job.features)) == ROWS
    assert {"result", "table"}.isdisjoint(feature.name for feature in feed.job.features)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([1.5, 2, 7e9, "n/a", "oops"]), min_size=4, max_size=30))
def test_each_row_is_used_or_the_first_bad_one_is_named(tmp_path_factory, form, cells):
    rows = [*ROWS[:4], *((4 + n, cell, 600) for n, cell in enumerate(cells))]
    if "Prometheus" in form or "replies" in form:
        rows = [(minute, a if not isinstance(a, str) else "NaN", b) for minute, a, b in rows]
    path, known = exported(tmp_path_factory.mktemp("t"), form, rows), [Feature("a", True)]
    bad = [number for number, row in enumerate(rows, 1) if row[1] == "oops"]
    if bad:
        with pytest.raises(InputError, match=f"row {bad[0]}, column 'a': 'oops'"):
            read_frames(path, features=known)
    else:
        numbers = [None if isinstance(a, str) else a for _, a, _ in rows]
        assert [frame["a"] for frame in read_frames(path, features=known)] == numbers


def test_a_name_that_comes_twice_takes_its_heading(tmp_path):
    (tmp_path / "t.csv").write_text(
        '"Report"\n"Host:","db",,"User:","ops"\n"memory",,,"swap",\n'
        '"used","free","buff","used","free"\n' + "1,2,3,4,5\n5,4,3,2,1\n" * 3
    )
    names = "memory used", "memory free", "buff", "swap used", "swap free"
    for features in None, [Feature(name, True) for name in names]:
        assert [read_frames(tmp_path, features=features)[0][name] for name in names] == [
            1,
            2,
            3,
            4,
            5,
        ]


@pytest.mark.parametrize(
    "text", ["at,oil\n,bar\n{0},7\n{0},9\n{0},8\n", "oil\nbar\n7\n9\n8\n", "oil\n7\n9\n8"]
)
def test_one_column_of_numbers_may_have_a_row_of_units(tmp_path, text):
    (tmp_path / "t.txt").write_text(text.format(at(0)))
    assert [frame["oil"] for frame in read_frames(tmp_path)] == [7, 9, 8]


def test_a_bad_first_cell_is_no_unit(tmp_path):
    (tmp_path / "t.csv").write_text("at,oil\n" + lines("{t},{a}", [(0, "ERR", 0), *ROWS]))
    with pytest.raises(InputError, match="data row 1, column 'oil': 'ERR'"):
        read_frames(tmp_path)


def test_series_are_named_by_their_labels_and_one_that_stops_is_empty(tmp_path):
    both, one = reply(ROWS), reply(ROWS, "a")
    for answer in both, one:
        for series, host in zip(answer["data"]["result"], ["db", "web"], strict=False):
            series["metric"] = {"job": "node", "__name__": "load", "host": host}
    names = [f'load{{host="{host}",job="node"}}' for host in ("db", "web")]
    for answer, features, last in (both, None, 600), (one, [Feature(n, True) for n in names], None):
        (tmp_path / "t.json").write_text(json.dumps(answer))
        assert [read_frames(tmp_path, features=features)[0][name] for name in names] == [41.5, last]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[{"a": 1}, {"a": 2', "not whole JSON in UTF-8: Expecting"),
        ('[{"a": 1}, {"a": 2,}]', "item 2: not an object with fields in valid JSON"),
        ('[{"a": 1},]', "not whole JSON"),
        ('[{"a": 1}, 7]', "item 2: not an object"),
        ('[{"a": ' + "[" * 100_000, "not whole JSON"),
        ('{"status":"error","errorType":"bad_data","error":"no such"}', "refused: 'no such'"),
        ('{"status":"success","data":{"resultType":"matrix","result":[{}]}}', "plain series"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json_is_refused_with_its_cause(tmp_path, text, words):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(InputError, match=re.escape(words)):
        read_frames(tmp_path)


def test_the_sheets_that_are_not_read_are_named_and_a_huge_workbook_is_refused(
    tmp_path, monkeypatch
):
    path, said = exported(tmp_path, "xlsx", ROWS), []
    read_frames(path, warn=said.append)
    assert "sheet 'March' is read, and not 'Notes'" in said[0]
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        read_frames(path)


def test_can_frames_are_not_learned_as_a_table_unasked(tmp_path):
    (tmp_path / "t.csv").write_text("Time,CAN ID,DLC,B0\n" + "0.5,316,1,7\n0.6,18F,1,9\n" * 9)
    with pytest.raises(InputError, match="CAN frames in a layout"):
        read_frames(tmp_path)
    assert len(read_frames(tmp_path, reading=Reading("csv"))) == 18


def test_input_that_is_mostly_unreadable_is_refused(tmp_path):
    (tmp_path / "t.log").write_text("(1.0) can0 123#00\n" * 3 + "something else\n" * 4)
    with pytest.raises(InputError, match=r"most of the input cannot be read.*4, such as .*line 4"):
        read_frames(tmp_path)

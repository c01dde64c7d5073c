import gzip

import pytest

from anrad.feeds.job import Hints
from anrad.feeds.tables import csv as table
from anrad.model_format.errors import InputError
from anrad.model_format.model import Feature, Reading
from support.data import read_frames, write_csv

CLEAN = "speed,state,load\n1.5,idle,10\n,run,20\n-3.25,,30\n"
FEATURES = [Feature("speed", True), Feature("state", False), Feature("load", True)]
EXPECTED = [(1, 1.5, "idle", 10), (2, None, "run", 20), (3, -3.25, None, 30)]


def values(frames):
    return [(frame["row"], frame["speed"], frame["state"], frame["load"]) for frame in frames]


SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "german": CLEAN.replace(",", ";").replace(".", ","),
    "title": "Pump 4, March\n\n" + CLEAN,
    "padded title": "Pump 4,,\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("10\n", "10\n\n,,\n  \n") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "quoted": '"speed","state","load"\n"1.5","idle","10"\n"","run","20"\n"-3.25","","30"',
    "missing": CLEAN.replace("\n,run", "\nN/A,run"),
    "total": CLEAN + "Total,,60\n",
    "separator at the end": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("features", [None, FEATURES], ids=["compile", "score"])
@pytest.mark.parametrize("saved", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved, features):
    (tmp_path / "t.csv").write_bytes(SAVED_AS[saved].encode())
    frames = read_frames(tmp_path, features=features)
    assert values(frames) == EXPECTED
    assert len(frames[0]) == len(FEATURES) + 5


def test_columns_match_by_name_and_extra_ones_are_ignored(tmp_path):
    text = "Load,note,STATE,speed\n10,a,idle,1.5\n20,b,run,\n30,c,,-3.25\n"
    (tmp_path / "export").write_bytes(gzip.compress(text.encode()))
    assert values(read_frames(tmp_path, features=FEATURES)) == EXPECTED


def test_streams_contexts_and_clocks_come_from_their_columns(tmp_path):
    (tmp_path / "t.csv").write_text(
        "bus,zone,at,speed\n7,north,2027-01-02T00:00:00Z,5\n8,south,2027-01-02T01:00:01+01:00,6\n"
    )
    frames = read_frames(tmp_path, reading=Reading(stream="bus", context="zone"))
    assert [(f["stream"], f["context"], f["time"], f["speed"]) for f in frames] == [
        ("7", "north", 1798848000, 5),
        ("8", "south", 1798848001, 6),
    ]


def test_row_numbers_ids_and_clocks_are_not_features(tmp_path):
    rows = range(50)
    columns = {
        "number": rows,
        "id": [f"x{row}" for row in rows],
        "day": [f"{row % 28 + 1}/03/2026" for row in rows],
        "label": [0] * 50,
        "port": [80, 443] * 25,
        "address": ["10.0.0.1", "10.0.0.2"] * 25,
    }
    warnings = []
    path, hints = write_csv(tmp_path / "t.csv", columns), Hints(["label"], ["port"])
    first = read_frames(path, warn=warnings.append, hints=hints)[0]
    assert {name: first[name] for name in columns if name in first} == {
        "port": "80",
        "address": "10.0.0.1",
    }
    assert {warning.split("'")[1] for warning in warnings} == {"number", "id", "day"}


def test_blocks_are_not_cut_inside_quotes(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_BYTES", 7)
    (tmp_path / "t.csv").write_text("size,note\n" + '1,"two\n""lines"""\n2,5" nail\n' * 20)
    assert [f["note"] for f in read_frames(tmp_path)] == ['two\n"lines"', '5" nail'] * 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("20", "lots"), "data row 2, column 'load': 'lots' is not a plain number"),
        (CLEAN.replace("20", '"1,250"'), "data row 2, column 'load'.*decimal comma or a thousands"),
        (CLEAN + "1,run\n", "line 5: 2 cells under 3 columns"),
        (CLEAN + '1,"run,4\n', "line 5: a quote is never closed"),
        (CLEAN.replace("run", "r\xfcn"), "line 3: not UTF-8"),
        (CLEAN + "r\xfcn\n", "line 5: not UTF-8"),
        (CLEAN.replace("load", "Speed"), "two columns are called 'speed'"),
        ("1.5,2.5\n3.5,4.5\n", "add a header"),
        ("speed,load\n", "no frames"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "t.csv").write_bytes(text.encode("latin-1"))
    with pytest.raises(InputError, match=message):
        read_frames(tmp_path / "t.csv")


def test_a_missing_column_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("speed,state\n1,idle\n")
    with pytest.raises(
        InputError, match="no column called 'load'; the header has 'speed', 'state'"
    ):
        read_frames(tmp_path, features=FEATURES)

"""Tables read a block at a time: for a model, wide, and live."""

import io
import json

import pytest

from anrad.feeds.job import Hints, Job
from anrad.feeds.source import Source
from anrad.feeds.tables import csv, json_lines
from anrad.model_format.errors import InputError
from anrad.model_format.model import Feature, Reading
from support.data import read_frames, write_csv

FEATURES = [Feature("speed", True), Feature("code", False), Feature("load", True)]
HEADER, ROWS = "speed,code,load\n", "1.5,007,10\n,010,2e1\n" * 20
EXPECTED = [(1.5, "007", 10), (None, "010", 20)] * 20


def values_in(path):
    return [(f["speed"], f["code"], f["load"]) for f in read_frames(path, features=FEATURES)]


@pytest.mark.parametrize("block_bytes", [50, 1 << 20])
@pytest.mark.parametrize(
    ("between", "more"),
    [
        ("", []),
        (",,\n", []),
        (" , , \n", []),
        (HEADER, []),
        ("#default,,\n", []),
        (",,3\n", [(None, None, 3)]),
        (' 2 , 1 ,"3"\n', [(2, "1", 3)]),
        ("NA,NA,-\n", [(None, "NA", None)]),
    ],
)
def test_plain_numbers_may_stand_beside_anything(tmp_path, monkeypatch, block_bytes, between, more):
    monkeypatch.setattr(csv, "_BLOCK_BYTES", block_bytes)
    (tmp_path / "t.csv").write_text(HEADER + ROWS + between + ROWS)
    assert values_in(tmp_path / "t.csv") == EXPECTED + more + EXPECTED


def test_a_header_of_numbers_that_comes_again_is_no_row(tmp_path):
    (tmp_path / "t.csv").write_text("0,1\n5.5,6.5\n7.5,8.5\n" * 2)
    frames = read_frames(tmp_path, features=[Feature("0", True), Feature("1", True)])
    assert [frame["0"] for frame in frames] == [5.5, 7.5] * 2


def test_a_wide_table_is_whole_in_larger_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(csv, "_BLOCK_BYTES", 5000)
    columns = {f"m{n}": [n + row / 4 for row in range(40)] for n in range(300)}
    features = [Feature(name, True) for name in columns]
    frames = read_frames(write_csv(tmp_path / "t.csv", columns), features=features)
    assert {name: [frame[name] for frame in frames] for name in columns} == columns


@pytest.mark.parametrize(
    ("reader", "header", "line"),
    [(csv, "load,code\n", '%d,"a"\n'), (json_lines, "", '{"load": %d}\n')],
)
def test_a_backlog_is_given_in_order_before_a_live_feed_is_waited_for(
    monkeypatch, reader, header, line
):
    monkeypatch.setattr("anrad.feeds.source.BLOCK_BYTES", 100)
    text, loads = (header + "".join(line % n for n in range(500))).encode(), []
    backlog = io.BytesIO(text)

    def arriving(most):
        if loads:
            assert len(loads) == text.count(b"\n", len(header), backlog.tell())
        return backlog.read(most)

    job = Job([], Reading(), [Feature("load", True)], Hints(), print)
    for row_group in reader.read([Source("feed", arriving)], job):
        loads += row_group.columns["load"].to_pylist()
    assert loads == list(range(500))


def test_brackets_in_strings_neither_add_to_the_depth_nor_hide_it(tmp_path):
    (tmp_path / "t").write_text(json.dumps({"load": 1, "note": '"' + "[" * 99}) + "\n")
    assert len(read_frames(tmp_path, features=FEATURES[2:])) == 1
    (tmp_path / "t").write_text('{"load": 1, "a": ' + '["]",' * 99 + "[]" + "]" * 99 + "}\n")
    with pytest.raises(InputError, match="64 levels"):
        read_frames(tmp_path, features=FEATURES[2:])


@pytest.mark.parametrize("depth", [0, 3, 9])
def test_an_array_gives_what_its_items_give_as_lines(tmp_path, depth):
    rows = [{"load": n, "code": f'}},"{{\n\\é{n % 3}', "speed": float("nan")} for n in range(9)]
    for _ in range(depth):
        rows[4] = rows[4] | {"inner": rows[4]}
    (tmp_path / "lines").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "array").write_text(json.dumps(rows, indent=1, ensure_ascii=False), newline="\r\n")
    expected = [(None, row["code"], row["load"]) for row in rows]
    assert values_in(tmp_path / "array") == values_in(tmp_path / "lines") == expected

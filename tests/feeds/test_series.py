"""Long tables, and files that are not oldest first, through the commands."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from anrad.feeds.tables import sorting
from anrad.model_format.errors import InputError
from support.commands import replay, run
from support.data import read_frames

# Each tag's level, spread, and seconds between its rows.
TAGS = {"PT-101": (7, 0.05, 10), "TT-7": (350, 3, 60), "FT-2": (0.02, 0.001, 300)}


def stamp(second):
    return datetime(2026, 3, 2) + timedelta(seconds=second)


def history(first_hour, hours, faulty=None):
    """The faulty tag is 15 spreads high in the fourth hour."""
    random = np.random.default_rng(first_hour)
    for second in range(3600 * first_hour, 3600 * (first_hour + hours), 10):
        for tag, (level, spread, interval) in TAGS.items():
            if second % interval == 0:
                is_high = tag == faulty and second // 3600 == first_hour + 3
                yield second, tag, round(random.normal(level, spread) + 15 * spread * is_high, 6)


def line(second, tag, value):
    return f"{stamp(second)},{tag},{value}"


LAYOUTS = {
    "by time": ("time,tag,value", lambda rows: [line(*row) for row in rows]),
    "newest first": ("time,tag,value", lambda rows: [line(*row) for row in rows[::-1]]),
    "by tag": ("Time,metric,Value", lambda r: [line(*n) for n in sorted(r, key=lambda n: n[1])]),
    "a name of its own": ("time,Messstelle,Wert", lambda rows: [line(*row) for row in rows]),
    "with a quality": (
        "TagName,DateTime,Value,Quality",
        lambda rows: [f"{tag},{stamp(second)},{value},Good" for second, tag, value in rows],
    ),
}


def written(path, layout, rows):
    header, lines = LAYOUTS[layout]
    path.write_text("\n".join([header, *lines(list(rows)), ""]))
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_tag_is_judged_by_its_own_values(layout, tmp_path):
    model = tmp_path / "model"
    run("anrad-compile", written(tmp_path / "normal.csv", layout, history(0, 30)), "-o", model)
    assert not replay(model, written(tmp_path / "later.csv", layout, history(30, 30)))[0]
    for tag in TAGS:
        (alert,) = replay(model, written(tmp_path / "odd.csv", layout, history(30, 8, tag)))[0]
        assert tag in alert["message"]
        assert alert["@timestamp"].startswith("2026-03-03T09:0")


def test_a_state_beside_measurements_is_no_tag(tmp_path):
    rows = (f"{stamp(n)},{'run' if n % 7 else 'idle'},{n % 5}\n" for n in range(200))
    (tmp_path / "t.csv").write_text("time,state,load\n" + "".join(rows))
    assert {frame["state"] for frame in read_frames(tmp_path / "t.csv")} == {"run", "idle"}


@pytest.fixture
def newest_first(tmp_path):
    rows = (f"{stamp(n)},{n % 17}\n" for n in reversed(range(500)))
    (tmp_path / "t.csv").write_text("time,load\n" + "".join(rows))
    return tmp_path / "t.csv"


def test_sorted_rows_keep_their_numbers_in_the_file(newest_first):
    found = [(frame["row"], frame["load"]) for frame in read_frames(newest_first)]
    assert found == [(500 - n, n % 17) for n in range(500)]


def test_too_much_to_sort_is_refused(newest_first, monkeypatch):
    monkeypatch.setattr(sorting, "MAX_SORTED_CELLS", 1000)
    with pytest.raises(InputError, match="not oldest first, and too many to sort"):
        read_frames(newest_first)

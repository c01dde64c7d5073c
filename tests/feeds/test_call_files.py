import codecs
import gzip

import pytest

from anrad.feeds import source
from anrad.model_format.errors import InputError
from anrad.model_format.model import Feature, Reading
from support.data import read_frames, service_calls

SAVED_AS = {
    "plain": lambda text: text,
    "windows": lambda text: codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"),
    "old mac": lambda text: text.replace(b"\n", b"\r"),
    "no last line end": bytes.rstrip,
    "gzip": gzip.compress,
}


def picked(frames, *fields):
    return [tuple(frame[field] for field in fields) for frame in frames]


@pytest.mark.parametrize("saved", SAVED_AS)
def test_a_trace_is_one_stream(tmp_path, saved):
    (tmp_path / "job.txt").write_bytes(SAVED_AS[saved](b"6 63  42\n120\n"))
    assert picked(read_frames(tmp_path), "stream", "row", "call") == [
        ("job", row, call) for row, call in enumerate(["6", "63", "42", "120"], 1)
    ]


@pytest.mark.parametrize("saved", SAVED_AS)
def test_pid_call_lines_are_a_stream_for_each_pid(tmp_path, saved):
    (tmp_path / "log").write_bytes(SAVED_AS[saved](b"10 4  \n 11\t2\n\n10 66\n"))
    assert picked(read_frames(tmp_path), "stream", "owner", "row", "call") == [
        ("10", 10, 1, "4"),
        ("11", 11, 2, "2"),
        ("10", 10, 4, "66"),
    ]


def test_the_format_can_be_forced(tmp_path):
    (tmp_path / "log").write_text("10 4\n11 2\n")
    assert len(read_frames(tmp_path, reading=Reading("trace"))) == 4


def test_a_call_on_each_line_is_a_trace_where_that_is_known(tmp_path):
    (tmp_path / "log").write_text("3\n4\n" * 20)
    calls = [Feature("call", False, ("3", "4"))]
    assert len(read_frames(tmp_path, features=calls)) == 40
    assert len(read_frames(tmp_path, reading=Reading("trace"))) == 40


def test_a_large_trace_is_cut_between_calls(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)
    calls = service_calls(15_000)
    (tmp_path / "big").write_text(" ".join(calls))
    assert picked(read_frames(tmp_path), "row", "call") == list(enumerate(calls, 1))


def test_folders_are_read_in_order_without_hidden_files_or_loops(tmp_path):
    for name in "b/2", "b/1", "a", ".hidden", "c":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("" if name == "c" else "read")
    (tmp_path / "b/up").symlink_to(tmp_path)
    warnings = []
    assert [frame["stream"] for frame in read_frames(tmp_path, warn=warnings.append)] == list("a12")
    assert warnings == [f"{tmp_path}/c is empty; passed over"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \n", "is empty"),
        (b"1 4\n1 5\n1 6 7\n", "line 3: expected a pid and a call, found '1 6 7'"),
        (b"read " * 8 + b"\nclose j?\n", "line 2: expected a call's name or number, found 'j\\?'"),
        (b"41\n39\n" * 20, "may be measurements or system calls.*--format trace"),
        (b"41 7 3\n39 7 2\n" * 20, "may be measurements or system calls"),
        (b"1774015200 52000\n1774015260 51000\n", "few of its words.*--format pid-call"),
        (b"Notes on the pump in the cellar", "few of its words are system calls"),
        (b"40.5\n39.25\n41.0\n", "add a header"),
        (b"hour load heat\n1 40 7\n2 41 7\n3 39 8\n", "set apart by spaces"),
        (b"7 10:00:00.1 0 web (7) > open flags=1(O_RDONLY|O_CLOEXEC)\n" * 9, "looks like a log"),
        (b"2026-03-20 10:00:00,120 INFO started, all well\n" * 9, "looks like a log"),
        (b"Notes on this folder.", "not in a format that anrad knows"),
        ("read write".encode("utf-16"), "UTF-16; save it as UTF-8"),
        (b"PK\3\4\x14\0\6\0", "not a whole .xlsx, .xls or .ods file"),
        (b"\x7fELF\2\1\1\0\0", "not UTF-8 text"),
        (gzip.compress(b"read " * 100)[:-9], "cannot be read"),
    ],
)
def test_bad_input_is_refused_with_its_place(tmp_path, content, message):
    (tmp_path / "input").write_bytes(content)
    with pytest.raises(InputError, match=f"{tmp_path}/input: .*{message}"):
        read_frames(tmp_path / "input")


def test_names_and_numbers_do_not_mix(tmp_path):
    (tmp_path / "a").write_text("3 4 5")
    (tmp_path / "b").write_text("read write close")
    with pytest.raises(
        InputError, match="b: gives calls by name, but they were expected by number"
    ):
        read_frames(tmp_path)


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE_BYTES", 1 << 20)
    (tmp_path / "log").write_bytes(b"1 4\n1 5\n" + b"6" * (3 << 20))
    with pytest.raises(InputError, match="line 3 is longer than 1 MiB"):
        read_frames(tmp_path)

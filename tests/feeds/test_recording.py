import os
import zlib

import numpy as np
import pytest

from anrad.feeds.recordings.format import PREAMBLE, pack_chunk, packed_chunks, unpack_chunk
from anrad.feeds.recordings.writer import RecordingWriter
from anrad.model_format.errors import AnradError, InputError
from support.calls import NOON, process_batch, write_recording
from support.commands import run
from support.data import read_frames, service_calls

CALLS = service_calls(40)


@pytest.fixture
def recording(tmp_path):
    return write_recording(tmp_path / "r", [process_batch(CALLS, pid=pid) for pid in (1, 2, 3)])


def test_a_recording_gives_back_what_was_recorded(recording):
    assert read_frames(recording) == [
        {
            "call": call,
            "context": "/bin/web",
            "row": row,
            "owner": pid,
            "time": NOON,
            "stream": str(pid),
        }
        for pid in (1, 2, 3)
        for row, call in enumerate(CALLS, 1)
    ]
    assert recording.stat().st_mode & 0o777 == 0o600


def test_it_is_readable_up_to_any_cut(recording):
    size, counts = recording.stat().st_size, set()
    for cut in range(size - 1, size // 2, -3):
        os.truncate(recording, cut)
        counts.add(len(read_frames(recording)))
    assert counts == {len(CALLS), 2 * len(CALLS)}


@pytest.mark.parametrize("tail", [b"", bytes(5000)], ids=["cut", "cut and zeroed"])
def test_after_a_crash_it_says_so_and_can_be_continued(recording, tail):
    recording.write_bytes(recording.read_bytes()[:-20] + tail)
    warnings = []
    assert len(read_frames(recording, warn=warnings.append)) == 2 * len(CALLS)
    assert "cut short" in warnings[0]
    write_recording(recording, [process_batch(CALLS, pid=4)])
    assert {frame["owner"] for frame in read_frames(recording, warn=pytest.fail)} == {1, 2, 4}


def test_damage_in_the_middle_is_an_error_and_nothing_is_cut_off(recording):
    data = bytearray(recording.read_bytes())
    data[len(data) // 2] ^= 1
    recording.write_bytes(data)
    with pytest.raises(InputError, match="damaged at byte"):
        read_frames(recording)
    with pytest.raises(InputError, match="damaged at byte"):
        write_recording(recording, [])
    assert recording.read_bytes() == data


@pytest.mark.parametrize(
    "change",
    [
        lambda part: {"calls": part.calls + 100},
        lambda part: {"length": part.length + 1},
        lambda part: {"context": part.context - 1},
        lambda part: {"stream": part.stream + 1},
        lambda part: {"owner": part.owner << 40},
        lambda _: {"time": np.zeros(0)},
        lambda _: {"ended": (5,)},
    ],
)
def test_a_forged_chunk_is_refused(recording, change):
    with open(recording, "rb") as file:
        chunk = unpack_chunk(next(packed_chunks("", file.read)))
    part = chunk.parts[0]._replace(**change(chunk.parts[0]))
    recording.write_bytes(PREAMBLE + pack_chunk(chunk._replace(parts=(part,))))
    with pytest.raises(InputError, match="damaged recording"):
        read_frames(recording)


def test_another_file_is_never_overwritten(tmp_path):
    (tmp_path / "notes").write_text("precious")
    with pytest.raises(InputError, match="not a recording"):
        write_recording(tmp_path / "notes", [])
    assert (tmp_path / "notes").read_text() == "precious"


def test_two_recorders_cannot_share_a_file(recording):
    first = RecordingWriter(str(recording), 1 << 20)
    with pytest.raises(AnradError, match="another agent"):
        RecordingWriter(str(recording), 1 << 20)
    first.close()


def test_no_password_variable_or_content_is_recorded(as_root, tmp_path):
    command = "sh", "-c", "/bin/echo --password=hunter2 > /dev/null; printenv K > file; cat file"
    run(
        "anrad-agent",
        "record",
        "-o",
        tmp_path / "r",
        "--",
        *command,
        env=os.environ | {"K": "hunter2"},
        cwd=tmp_path,
    )
    with open(tmp_path / "r", "rb") as file:
        content = b"".join(map(zlib.decompress, packed_chunks("", file.read)))
    assert b"/bin/echo" in content
    assert b"hunter2" not in content
    assert b"--password=***" in content

"""Vector's BLF, held against python-can's reader."""

import gzip
import struct
import zlib

import can
import numpy as np
import pytest

from anrad.feeds.can import blf
from anrad.feeds.can.python_can import record_of
from anrad.feeds.job import Hints, Job
from anrad.feeds.source import Source
from anrad.model_format.errors import InputError
from anrad.model_format.model import Reading
from support.data import read_frames

HEADER = struct.pack("<4sI32x8H", b"LOGG", 144, 2027, 2, 1, 1, 15, 4, 5, 500).ljust(144, b"\0")
SIZES = {1: 16, 86: 24, 73: 32, 100: 88, 101: 40, 104: 44, 65: 19, 96: 41, 500: 0}


def an_object(kind, body, version=1, clock=2, ticks=0):
    rest = struct.pack("<I4xQ", clock, ticks) + bytes(8 * (version == 2))
    size = 16 + len(rest) + len(body)
    front = struct.pack("<4sHHII", b"LOBJ", 16 + len(rest), version, size, kind)
    return front + rest + body + bytes(size % 4)


def a_file(objects, container_bytes=1000, method=2):
    whole, pieces = b"".join(objects), [HEADER]
    for start in range(0, len(whole), container_bytes):
        data = whole[start : start + container_bytes]
        body = struct.pack("<H6xI4x", method, len(data)) + (zlib.compress(data) if method else data)
        size = 16 + len(body)
        pieces += struct.pack("<4sHHII", b"LOBJ", 16, 1, size, 10), body, bytes(size % 4)
    return b"".join(pieces)


def random_objects(count):
    """Every field is random. Some objects hold what looks like another object."""
    random = np.random.default_rng(0)
    for n in range(count):
        kind, version = int(random.choice(list(SIZES))), 1 + n % 2
        body = bytearray(random.bytes(SIZES[kind]))
        if kind in (101, 104):
            stored = int(random.integers(12))
            end = (24 + 8 * version + len(body) + stored) * (n % 3 == 0)
            body[2], body[35 if kind == 101 else 10] = random.integers(65), end
            body += random.bytes(stored + 8 * bool(end))
        elif kind in (1, 86):
            body[3], body[8:12] = n % 16, b"LOBJ" if n % 5 == 0 else body[8:12]
        elif kind == 65:
            body += an_object(1, bytes(16)) * 2
        yield an_object(kind, bytes(body), version, 1 + n // 2 % 2, int(random.integers(1 << 45)))


def records_in(path):
    job = Job([], Reading(), None, Hints(), print)
    with Source(str(path)) as source:
        groups = list(blf.read(source, job))
    assert not job.troubles.totals
    columns = ([g.rows.tolist(), *(c.to_pylist() for c in g.columns.values())] for g in groups)
    return [record for group in columns for record in zip(*group, strict=True)]


@pytest.mark.parametrize(
    ("container_bytes", "method", "block_bytes"), [(1 << 17, 2, 1 << 20), (999, 2, 50), (7, 0, 61)]
)
def test_every_type_of_frame_is_read_as_python_can_reads_it(
    tmp_path, monkeypatch, container_bytes, method, block_bytes
):
    monkeypatch.setattr(blf, "BLOCK_BYTES", block_bytes)
    objects = list(random_objects(600))
    (tmp_path / "whole.blf").write_bytes(a_file(objects, 1 << 20))
    with can.BLFReader(tmp_path / "whole.blf") as log:
        expected = [record_of(row, message) for row, message in enumerate(log, 1)]
    (tmp_path / "cut").write_bytes(a_file(objects, container_bytes, method))
    assert records_in(tmp_path / "cut") == expected
    assert len(expected) > 300


FRAME = an_object(1, struct.pack("<HBBI8s", 1, 0, 2, 0x123, b"\x07\x08"))


@pytest.mark.parametrize(
    "data", [gzip.compress(a_file([FRAME] * 3)), HEADER + FRAME * 3], ids=["zipped", "bare"]
)
def test_it_needs_neither_its_ending_nor_containers(tmp_path, data):
    (tmp_path / "log").write_bytes(data)
    frames = read_frames(tmp_path)
    assert [(frame["id"], frame["byte 1"]) for frame in frames] == [("0x123", 8)] * 3


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (a_file([FRAME] * 4, method=0)[:-48], "the last container is cut short"),
        (a_file([FRAME] * 3) + b"LOB", "the last container is cut short"),
        (a_file([FRAME] * 3 + [FRAME[:30]]), "after frame 3: the last object is cut short"),
        (
            a_file([FRAME, an_object(100, bytes(16)), FRAME, FRAME]),
            "after frame 1: it is too short",
        ),
        (a_file([FRAME, an_object(1, bytes(99), 3), FRAME, FRAME]), "of an unknown version"),
    ],
)
def test_what_is_passed_over_is_told(tmp_path, data, words):
    (tmp_path / "log").write_bytes(data)
    said = []
    assert len(read_frames(tmp_path, warn=said.append)) == 3
    assert words in said[0]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (HEADER[:30], "header of this BLF is cut short"),
        (a_file([FRAME, bytes(9), FRAME]), "damaged after frame 1: no object starts"),
        (a_file([FRAME, FRAME[:8] + bytes(40)]), "damaged after frame 1: no object starts"),
        (a_file([FRAME]) + bytes(99), "no container starts"),
        (a_file([FRAME], method=3), "compression method 3"),
        (a_file([FRAME]).replace(b"x\x9c", b"xx"), "damaged after frame 0"),
    ],
)
def test_damage_is_refused(tmp_path, data, words):
    (tmp_path / "log").write_bytes(data)
    with pytest.raises(InputError, match=words):
        read_frames(tmp_path)

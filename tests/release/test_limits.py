"""Past each limit of docs/limits.md comes a message, under a cap on memory and CPU time."""

import gzip
import struct
import subprocess

import pytest

from anrad.model_format.storage import save
from support.commands import BIN, program

MIB = 1 << 20
PCAP = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)


def capped(command, *arguments):
    caps = program("prlimit"), f"--data={2 << 30}", "--cpu=60"
    line = [*caps, BIN / command, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


def lines(pattern, count):
    return "".join(map(pattern.format, range(count))).encode()


def endless(start, filler):
    """8 GiB in a small file."""
    return gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * 8192


def wide(columns):
    return lines("c{},", columns)[:-1] + b"\n" + (lines("{},", columns)[:-1] + b"\n") * 3


PAST_A_LIMIT = {
    "2048 columns": (lambda: wide(2049),),
    "8000 different calls": (lambda: lines("call{} ", 8001), "--format", "trace"),
    "8000 different values": (lambda: b"a,b\n" + lines("1,name{}\n", 8001), "--keep", "b"),
    "4095 contexts": (lambda: b"a,b\n" + lines("1,{}\n", 4096), "--context", "b"),
    "2,097,152 streams": (lambda: b"a,b\n" + lines("1,{}\n", 2_097_153), "--stream", "b"),
    "longer than 64 MiB": (lambda: endless(b'{"a": "', b"x"),),
    "longer than 16 MiB": (lambda: endless(b'a,b\n1,2\n3,4\n5,"', b"x\n"),),
    "256 MiB": (lambda: endless(b"\n\x05\n\x032.0", b"\x12\x00"),),
    "more than 256 MiB": (lambda: endless(b"PAR1\x15", b"\0"),),
    "a record of": (lambda: PCAP + struct.pack("<IIII", 0, 0, 16 * MIB + 1, 0),),
    "line 1: not one JSON": (lambda: b'{"a": ' + b'["]",\n' * 100_000,),
    "line 2: not one": (lambda: b'{"a": 1}\n' + b"{a}\n" * 1_000_000,),
    "line 2: not one JSON": (lambda: b'{"a": 1}\n{"b": ' + b"[" * 64 + b"]" * 64 + b"}\n",),
}


@pytest.mark.parametrize("words", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(tmp_path, words):
    make, *options = PAST_A_LIMIT[words]
    (tmp_path / "input").write_bytes(make())
    done = capped("anrad-compile", tmp_path / "input", "-o", tmp_path / "model", *options)
    assert (done.returncode, words in done.stderr.splitlines()[-1]) == (1, True), done.stderr
    assert not (tmp_path / "model").exists()


def test_a_model_past_its_limit_is_refused_unread(machine_model, tmp_path):
    save(machine_model, tmp_path / "model")
    with open(tmp_path / "model", "r+b") as file:
        file.truncate(5 << 30)
    done = capped("anrad", "inspect", tmp_path / "model")
    assert (done.returncode, "out of memory" in done.stderr) == (1, False)
    assert done.stderr.startswith(f"anrad: {tmp_path}/model: ")

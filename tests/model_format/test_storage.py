import hashlib
import os
import resource
import struct

import numpy as np
import pytest

from anrad.model_format import errors
from anrad.model_format.storage import load, save
from anrad.model_format.training import unpack_training
from anrad.runtime_c.api import Detector
from support.commands import refusal
from support.data import INTRUSION, service_calls

CALLS = {"call": service_calls(20, seed=5) + INTRUSION}


def test_the_file_is_laid_out_as_specified(service_file):
    data = service_file.read_bytes()
    magic, version, _, scoring, training = struct.unpack_from("<8sIIQQ", data)
    assert (magic, version) == (b"\x89ANRAD\r\n", 2)
    assert scoring % 64 == 0
    assert len(data) == 64 + scoring + training + 32
    assert data[-32:] == hashlib.sha256(data[:-32]).digest()
    assert load(service_file).digest == data[-32:].hex()


def test_saving_a_loaded_model_gives_the_same_bytes(service_file, tmp_path):
    save(load(service_file), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == service_file.read_bytes()


def test_scoring_leaves_the_training_section_on_disk(service_file):
    assert load(service_file, training=False).training == b""
    model, packed, *_ = load(service_file)
    known = unpack_training(packed, model).states["confabulation"].knowledge[0][0]
    assert len(known.keys) == len(set(service_calls(3000)))


@pytest.mark.parametrize("packed", [b"", b"rubbish"])
def test_a_bad_training_section_is_refused(packed, service_model, machine_model):
    for foreign in packed, machine_model.training:
        with pytest.raises(errors.MalformedError, match="training section"):
            unpack_training(foreign, service_model.model)


def test_a_loaded_model_survives_its_file_being_overwritten(service_model, service_file):
    detector = Detector(load(service_file))
    with open(service_file, "r+b") as file:
        file.write(b"\xff" * service_file.stat().st_size)
        file.truncate(10)
    expected = Detector(service_model).score(CALLS).frames
    assert np.array_equal(detector.score(CALLS).frames, expected)


def test_every_truncation_is_refused(service_file):
    for size in reversed(range(service_file.stat().st_size)):
        os.truncate(service_file, size)
        with pytest.raises(errors.SizeError if size >= 8 else errors.NotAModelError):
            load(service_file)


def test_a_flipped_bit_in_any_byte_is_refused(service_file):
    data = service_file.read_bytes()
    with open(service_file, "r+b", buffering=0) as file:
        for place, byte in enumerate(data):
            os.pwrite(file.fileno(), bytes([byte ^ 1 << place % 8]), place)
            with pytest.raises(errors.ChecksumError if place >= 32 else errors.ModelError):
                load(service_file, training=False)
            os.pwrite(file.fileno(), bytes([byte]), place)


def test_trailing_bytes_are_refused(service_file):
    service_file.write_bytes(service_file.read_bytes() + b"\n")
    with pytest.raises(errors.SizeError, match="should have"):
        load(service_file)


def test_a_later_version_asks_for_an_upgrade(service_file):
    data = service_file.read_bytes()
    service_file.write_bytes(data[:8] + b"\x63" + data[9:])
    with pytest.raises(errors.VersionError, match=r"format 99.*upgrade"):
        load(service_file)


@pytest.mark.parametrize("name", ["missing", "."])
def test_an_unreadable_model_is_named(tmp_path, name):
    assert f"{tmp_path / name}: cannot read" in refusal("anrad", "inspect", tmp_path / name)


def test_a_failed_write_leaves_the_old_model_and_nothing_else(service_file, machine_model):
    before = service_file.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(errors.AnradError, match="left as it was"):
            save(machine_model, service_file)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert service_file.read_bytes() == before
    assert list(service_file.parent.iterdir()) == [service_file]


def test_saving_keeps_permissions_and_links(service_file, machine_model, tmp_path):
    service_file.chmod(0o640)
    (tmp_path / "link").symlink_to(service_file)
    save(machine_model, tmp_path / "link")
    assert service_file.stat().st_mode & 0o777 == 0o640
    assert len(load(service_file).model.features) == 4


def test_saving_never_replaces_a_special_file(service_model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(errors.AnradError, match="not a regular file"):
        save(service_model, tmp_path / "pipe")

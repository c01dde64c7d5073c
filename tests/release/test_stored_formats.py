"""Files that a release wrote. They are never made again: every later release must open them."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from anrad.agent.config import read_config
from anrad.feeds.recordings.format import PREAMBLE
from anrad.feeds.recordings.writer import RecordingWriter
from anrad.model_format.detectors import DETECTORS
from anrad.model_format.errors import ModelError
from anrad.model_format.storage import VERSION, load, save
from support.commands import replay, run, score

HERE = Path(__file__).parent
MODELS = sorted(HERE.glob("format-*/*.anrad"))
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda p: f"{p.parent.name}-{p.stem}")


def test_every_detector_has_a_stored_model_of_the_current_format():
    current = [load(path) for path in HERE.glob(f"format-{VERSION}/*.anrad")]
    assert {name for stored in current for name in stored.model.sections} == set(DETECTORS)


@each_model
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_a_stored_model_gives_its_stored_scores_and_still_alerts(model, is_saved_again, tmp_path):
    opened = tmp_path / "copy" if is_saved_again else model
    save(load(model), tmp_path / "copy")
    printed = run("anrad", "score", opened, f"{model.stem}.rec", "--per", "frame", cwd=model.parent)
    lines, stored = (
        text.splitlines() for text in (printed.stdout, model.with_suffix(".csv").read_text())
    )
    assert [line[:-1] for line in lines] == [line[:-1] for line in stored]
    (alert,), (planted,) = (
        [n for n, line in enumerate(text) if line.endswith(",1")] for text in (lines, stored)
    )
    assert abs(alert - planted) <= 2


@each_model
def test_a_stored_recording_can_be_continued(model, tmp_path):
    recording = shutil.copy(model.with_suffix(".rec"), tmp_path)
    RecordingWriter(recording, 1 << 20).close()
    assert Path(recording).read_bytes().startswith(PREAMBLE)
    before, after = (
        score(model, path, "--per", "frame") for path in (model.with_suffix(".rec"), recording)
    )
    assert [line["score"] for line in before] == [line["score"] for line in after]


@each_model
def test_a_damaged_stored_model_is_refused_or_opens(model, tmp_path):
    data, random, refused = model.read_bytes()[:-32], np.random.default_rng(0), 0
    header_end = 72 + int.from_bytes(data[64:72], "little")
    for _ in range(300):
        forged = bytearray(data)
        forged[random.integers(72, header_end)] = random.integers(256)
        (tmp_path / "forged").write_bytes(forged + hashlib.sha256(forged).digest())
        try:
            load(tmp_path / "forged")
        except ModelError:
            refused += 1
    assert 0 < refused < 300


@each_model
def test_a_stored_model_can_be_updated(model, tmp_path):
    recording, updated = model.with_suffix(".rec"), tmp_path / "updated"
    run("anrad-compile", recording, "--update", model, "-o", updated)
    assert len(replay(updated, recording)[0]) < len(replay(model, recording)[0])


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_configuration_opens(version):
    config = read_config(str(HERE / f"format-{version}/agent.toml"))
    assert (config.units, config.log_size, config.heartbeat) == (["web.service"], 16 << 20, 600)
    assert len(config.sensitive) == len(config.excused) == len(config.aliases) == version - 1

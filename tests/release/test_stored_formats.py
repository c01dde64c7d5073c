"""Files that a release wrote. They are never made again: every later release must open them."""

from pathlib import Path

import pytest

from anrad.agent.config import read_config
from support.commands import replay, run

HERE = Path(__file__).parent
MODELS = sorted(HERE.glob("format-*/*.anrad"))
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda own: own.stem)


@each_model
def test_a_stored_model_gives_a_stored_recording_its_stored_scores(model):
    given = model.name, f"{model.stem}.rec", "--per", "frame"
    printed = run("anrad", "score", *given, cwd=model.parent).stdout
    assert printed == model.with_suffix(".csv").read_text()
    assert ",1\n" in printed


@each_model
def test_a_stored_model_can_be_updated(model, tmp_path):
    recording, updated = model.with_suffix(".rec"), tmp_path / "updated"
    run("anrad-compile", recording, "--update", model, "-o", updated)
    assert len(replay(updated, recording)[0]) < len(replay(model, recording)[0])


def test_a_stored_configuration_opens():
    config = read_config(str(HERE / "format-1/agent.toml"))
    assert (config.units, config.log_size, config.heartbeat) == (["web.service"], 16 << 20, 600)

"""The fuzzer's seeds, and each input that it has found to break something."""

from pathlib import Path

import pytest
from fuzz.targets import NAMES, Targets

FOUND = sorted(Path(__file__).with_name("found").iterdir())


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    return Targets(tmp_path_factory.mktemp("fuzz"))


@pytest.mark.parametrize("name", NAMES)
def test_the_fuzzer_starts_from_something_that_is_accepted(targets, name):
    assert any(targets.run(name, seed) for seed in targets.seeds(name))


@pytest.mark.parametrize("path", FOUND, ids=lambda path: path.name)
def test_what_once_broke_a_parser_is_read_or_refused_as_its_name_says(targets, path):
    name, outcome, _ = path.name.split("-", 2)
    assert targets.run(name, path.read_bytes()) == (outcome == "read")

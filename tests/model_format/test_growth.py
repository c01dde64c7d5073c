"""Format 2 gains fields and detectors without a break."""

from typing import NamedTuple

import numpy as np
import pytest

from anrad.model_format import section
from anrad.model_format.arrays import F64
from anrad.model_format.storage import load, save
from support.commands import refusal, run
from support.data import service_calls


class Before(NamedTuple):
    name: str
    weights: F64


class After(NamedTuple):
    name: str
    extra: F64 = np.zeros(0)
    weights: F64 = np.zeros(0)
    unit: str = "m"


def test_a_reader_passes_over_new_fields_and_fills_in_missing_ones():
    old = section.unpack(Before, section.pack(After("a", np.ones(99), np.arange(3.0), "s")))
    new = section.unpack(After, section.pack(Before("a", np.arange(3.0))))
    assert old.weights.tolist() == new.weights.tolist() == [0, 1, 2]
    assert (new.unit, len(new.extra)) == ("m", 0)


@pytest.fixture
def from_a_later_release(service_model, tmp_path):
    sections = {**service_model.model.sections, "novel": After("a", np.ones(9))}
    save(
        service_model._replace(model=service_model.model._replace(sections=sections)),
        tmp_path / "m",
    )
    (tmp_path / "trace").write_text(" ".join(service_calls(20)))
    return tmp_path / "m", tmp_path / "trace"


def test_an_unknown_detector_is_named_and_the_others_score(from_a_later_release, service_file):
    done = run("anrad", "score", *from_a_later_release)
    assert "detector novel is left out" in done.stderr
    assert done.stdout == run("anrad", "score", service_file, from_a_later_release[1]).stdout


def test_an_unknown_detector_is_never_lost(from_a_later_release, tmp_path):
    model, trace = from_a_later_release
    assert "lacks its detector novel" in refusal(
        "anrad-compile", trace, "--update", model, "-o", model
    )
    save(load(model), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == model.read_bytes()

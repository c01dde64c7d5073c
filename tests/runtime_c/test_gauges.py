"""Gauges in C against numpy, and what a table's user gets from them."""

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.model_format.errors import MalformedError
from anrad.runtime_c.api import Detector
from anrad.runtime_c.detectors.gauge.residuals import Gauger
from anrad.runtime_c.native import INSTRUCTION_SETS, Frames
from support.models import first, with_first


def server(count, seed=0):
    """The heat follows a daily load. Thirty other metrics are noise, and one never moves."""
    random = np.random.default_rng(seed)
    load = 50 + 30 * np.sin(np.arange(count) / 40) + random.normal(0, 1, count)
    noise = {f"m{own}": random.normal(0, 1, count) for own in range(30)}
    return {
        "load": load,
        "heat": 2 * load + random.normal(0, 1, count),
        "fans": np.full(count, 4.0),
    } | noise


@pytest.fixture(scope="module")
def model():
    return compile_arrays(server(8000))


def plain_scores(gauges, values, network_scores):
    standard = ((values[:, gauges.features] - gauges.centres) * gauges.factors).clip(-1e9, 1e9)
    residuals = (standard - gauges.slopes * standard[:, gauges.parents]).clip(
        -gauges.caps, gauges.caps
    )
    residuals = np.where(np.isnan(standard), gauges.empties, np.nan_to_num(residuals))
    level, recent, fast, slow, scores = 0, residuals[0], 0, 0, []
    for count, (own, network) in enumerate(zip(residuals, network_scores, strict=True), 1):
        level, change, recent = level + (own - level) / 5, own - recent, recent + (own - recent) / 3
        views = level * gauges.level_factors, change * gauges.change_factors
        evidence = gauges.weight * sum(np.sqrt(np.mean(view**2)) for view in views)
        evidence += gauges.network_weight * network / 65535
        fast += (evidence - fast) / min(count, 2)
        slow += (evidence - slow) / min(count, 30)
        scores.append((fast + slow) / (fast + slow + 16))
    return scores


def test_interleaved_streams_match_numpy_on_every_instruction_set(model):
    rows, random = server(300, 1), np.random.default_rng(0)
    rows["fans"][100:120], rows["load"][200:205], rows["m3"][50] = 3, np.nan, 1e200
    values = np.column_stack([rows[feature.name] for feature in model.model.features])
    streams, network = (
        random.integers(3, size=300),
        random.integers(9000, size=300).astype(np.uint16),
    )
    frames = Frames.bare(streams.astype(np.int32), np.zeros(300, np.uint8), values)
    gauges = first(model.model, "gauge")
    scores = [network.copy() for _ in INSTRUCTION_SETS]
    for instructions, combined in zip(INSTRUCTION_SETS, scores, strict=True):
        Gauger([gauges], 33, None, instructions).follow(frames, combined)
    assert all(np.array_equal(own, scores[0]) for own in scores)
    for own in range(3):
        expected = plain_scores(gauges, values[streams == own], network[streams == own])
        assert scores[0][streams == own] / 65535 == pytest.approx(expected, abs=1e-3)


FAULTS = {
    "a broken link within the known range": ("heat", lambda own: own + 25, "heat (with load"),
    "one loud metric among many": ("m7", lambda own: own + 12, "m7: expected -"),
    "a constant that moves": ("fans", lambda own: own - 1, "fans: expected 4, saw 3"),
    "a sensor that stops": ("m9", lambda own: own * np.nan, "saw nothing"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_alerts_once_and_is_named_first(model, fault):
    (name, change, words), rows = FAULTS[fault], server(3000, 1)
    rows[name][1000:1060] = change(rows[name][1000:1060])
    scores = Detector(model).score(rows)
    (alert,) = scores.alerts
    assert 1000 < alert.last_row < 1020
    text = alert.reasons[0].text
    assert words in text or (name == "heat" and "load (with heat" in text)
    assert scores.frames[1010:1060].min() > scores.frames[50:1000].max()


def test_one_wild_cell_and_many_new_streams_raise_nothing(model):
    rows = server(20_000, 2)
    rows["m1"][500], rows["heat"][900] = -9999, 1e300
    assert not Detector(model).score(rows, stream=np.arange(20_000) // 1000).alerts


def test_rows_in_no_order_need_no_flag():
    order = np.random.default_rng(0).permutation(8000)
    stored = compile_arrays({name: own[order] for name, own in server(8000).items()})
    network, later = first(stored.model), server(200, 1)
    assert not any(cell.lag for own in network.lexicons for cell in own.parts + own.supports)
    forward = Detector(stored).score(later).frames
    backward = Detector(stored).score({name: own[::-1] for name, own in later.items()}).frames
    assert np.array_equal(forward, backward[::-1])


FORGERIES = {
    "needs its figures": lambda own: {"caps": own.caps[1:]},
    "features must rise": lambda own: {"features": own.features[::-1]},
    "gauge's feature": lambda own: {"features": own.features + 1},
    "gauge's parent": lambda own: {"parents": own.parents + 33},
    "out of range": lambda own: {"limits": own.limits * np.nan},
}


@pytest.mark.parametrize("rule", FORGERIES)
def test_forged_gauges_are_refused(model, rule):
    gauges = first(model.model, "gauge")
    forged = with_first(model.model, gauges._replace(**FORGERIES[rule](gauges)), "gauge")
    with pytest.raises(MalformedError, match=rule):
        Detector(model._replace(model=forged))

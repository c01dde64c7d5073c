"""Gauges in C against numpy, and what a table's user gets from them."""

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.model_format.errors import MalformedError
from anrad.runtime_c.api import Detector
from anrad.runtime_c.detectors.gauge.gauger import Gauger
from anrad.runtime_c.native import INSTRUCTION_SETS, Frames
from support.models import first, with_first


def server(count, seed=0):
    """The heat follows a daily load. Thirty other metrics are noise, and one never moves."""
    random = np.random.default_rng(seed)
    load = 50 + 30 * np.sin(np.arange(count) / 40) + random.normal(0, 1, count)
    noise = {f"m{n}": random.normal(0, 1, count) for n in range(30)}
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
    for count, (residual, network) in enumerate(zip(residuals, network_scores, strict=True), 1):
        level, change, recent = (
            level + (residual - level) / 5,
            residual - recent,
            recent + (residual - recent) / 3,
        )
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
        Gauger([gauges], 33, instructions=instructions).follow(frames, combined)
    assert all(np.array_equal(score, scores[0]) for score in scores)
    for n in range(3):
        expected = plain_scores(gauges, values[streams == n], network[streams == n])
        assert scores[0][streams == n] / 65535 == pytest.approx(expected, abs=1e-3)


def plain_readings(gauges, values):
    """Of one stream with no empty or wild cell, and no fault that has been told."""
    charts, standard = gauges.charts, (values[:, gauges.features] - gauges.centres) * gauges.factors
    residuals = standard - gauges.slopes * standard[:, gauges.parents]
    mean = baseline = steps = step_baseline = run = np.zeros(len(gauges.features))
    means, before = np.tile(standard[0], (2, 1)), standard[0]
    for count, (row, residual) in enumerate(zip(standard, residuals, strict=True), 1):
        mean = mean + charts.shift_rate * (residual - mean)
        shift = mean - mean.clip(np.minimum(baseline, 0), np.maximum(baseline, 0))
        baseline = (baseline + charts.drift_rate * (mean - baseline)).clip(
            -charts.reaches, charts.reaches
        )
        step, before = np.abs(row - before), row
        usual = np.minimum(step, charts.step_caps) / charts.usual_steps
        steps = steps + 0.02 * (usual - 1 - steps) * (step > 0)
        step_baseline = step_baseline + charts.drift_rate / 5 * (steps - step_baseline)
        noisy = (1 + steps) / (1 + np.maximum(step_baseline, 0))
        quiet = (1 + np.minimum(step_baseline, 0)) / (1 + steps)
        run, deviations = np.where(step == 0, run + 1, 1), row - means
        means = means + np.maximum(gauges.jumps.rates, 1 / count)[:, None] * deviations
        yield shift, 0 * shift, noisy, quiet, run, *deviations


@pytest.mark.parametrize("instructions", INSTRUCTION_SETS)
def test_the_control_charts_match_numpy(model, instructions):
    rows, gauges = server(700, 1), first(model.model, "gauge")
    rows["m1"][200:] += 3
    rows["m2"][300:400], rows["m3"][100:] = 0.5, 3 * rows["m3"][100:]
    values = np.column_stack([rows[feature.name] for feature in model.model.features])
    frames = Frames.bare(np.zeros(700, np.int32), np.zeros(700, np.uint8), values)
    readings = Gauger([gauges], 33, instructions=instructions).follow(frames)[0].readings
    expected = np.array([*plain_readings(gauges, values)])
    assert np.allclose(readings[:, : expected.shape[1]], expected, atol=1e-3)


FAULTS = {
    "a broken link within the known range": ("heat", lambda values: values + 25, " when load is "),
    "one loud metric among many": ("m7", lambda values: values + 12, " rose to 1"),
    "a constant that moves": ("fans", lambda values: values - 1, " 3, usually 4"),
    "a sensor that stops": ("m9", lambda values: values * np.nan, " has been empty for "),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_alerts_once_and_is_named_first(model, fault):
    (name, change, words), rows = FAULTS[fault], server(3000, 1)
    rows[name][1000:1060] = change(rows[name][1000:1060])
    scores = Detector(model).score(rows)
    (alert,) = scores.alerts
    assert 1000 < alert.last_row < 1020
    text = alert.reasons[0].text
    assert (text.startswith(name) and words in text) or (name == "heat" and " when heat " in text)
    assert scores.frames[1010:1060].min() > scores.frames[50:1000].max()


def test_one_wild_cell_and_many_new_streams_raise_nothing(model):
    rows = server(20_000, 2)
    rows["m1"][500], rows["heat"][900] = -9999, 1e300
    assert not Detector(model).score(rows, stream=np.arange(20_000) // 1000).alerts


def test_rows_in_no_order_need_no_flag():
    order = np.random.default_rng(0).permutation(8000)
    stored = compile_arrays({name: column[order] for name, column in server(8000).items()})
    network, later = first(stored.model), server(200, 1)
    assert not any(
        cell.lag for lexicon in network.lexicons for cell in lexicon.parts + lexicon.supports
    )
    forward = Detector(stored).score(later).frames
    backward = Detector(stored).score({name: column[::-1] for name, column in later.items()}).frames
    assert np.array_equal(forward, backward[::-1])


FORGERIES = {
    "needs its figures": lambda gauges: {"caps": gauges.caps[1:]},
    "features must rise": lambda gauges: {"features": gauges.features[::-1]},
    "gauge's feature": lambda gauges: {"features": gauges.features + 1},
    "gauge's parent": lambda gauges: {"parents": gauges.parents + 33},
    "out of range": lambda gauges: {"caps": gauges.caps * np.nan},
}


@pytest.mark.parametrize("rule", FORGERIES)
def test_forged_gauges_are_refused(model, rule):
    gauges = first(model.model, "gauge")
    forged = with_first(model.model, gauges._replace(**FORGERIES[rule](gauges)), "gauge")
    with pytest.raises(MalformedError, match=rule):
        Detector(model._replace(model=forged))

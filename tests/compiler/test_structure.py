import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.compiler.detectors.confabulation.information import Variable, similarity
from anrad.compiler.detectors.confabulation.pooling import pool
from anrad.compiler.detectors.confabulation.reduction import reduce_nodes
from anrad.compiler.settings import DEFAULT, PRESETS
from anrad.model_format.model import array_bytes
from anrad.runtime_c.detectors.confabulation.reasons import cell_name, lexicon_name
from support.data import machine_rows
from support.models import first


def structure(columns, **options):
    model = compile_arrays(columns, **options).model
    return {
        lexicon_name(one, model.features): [cell_name(c, model.features) for c in one.supports]
        for one in first(model).lexicons
    }


@pytest.mark.parametrize("seed", range(3))
def test_planted_dependencies_are_found_and_noise_is_left_alone(seed):
    random = np.random.default_rng(seed)
    rows = machine_rows(8000, seed)
    rows["echo"] = np.roll(rows["speed"], 1) + random.normal(0, 1, 8000)
    rows["tag"] = random.integers(300, size=8000).astype(str)
    links = structure(rows)
    assert {"speed", "gear"} <= set(links["heat"])
    assert "speed[-1]" in links["echo"]
    assert any("heat" in name and "speed" in name for name in links)
    assert links["noise"] == links["tag"] == []
    mentions = " ".join([*links, *(support for link in links.values() for support in link)])
    assert mentions.count("noise") == mentions.count("tag") == 1


def test_a_dependency_several_frames_back_is_found():
    random = np.random.default_rng(0)
    calls = random.integers(8, size=20_000)
    for index in np.flatnonzero(random.random(20_000) < 0.8)[4:]:
        calls[index] = calls[index - 4]
    links = structure({"call": calls}, categorical=["call"])
    assert links == {"call": ["call[-4]"], "call[-4], call": []}


def test_a_follower_of_another_feature_several_frames_back_is_found():
    rows = machine_rows(8000)
    rows["late"] = np.roll(rows["noise"], 3)
    assert structure(rows)["late"] == ["noise[-3]"]


def test_rows_in_no_order_get_no_history():
    assert "[-" not in str(structure(machine_rows(8000)))


@pytest.mark.parametrize("preset", PRESETS)
def test_every_feature_stays_in_a_lexicon_even_twins_and_constants(preset):
    rows = machine_rows(3000)
    rows |= {"flat": np.ones(3000), **{f"twin{n}": rows["speed"] for n in range(4)}}
    assert set(", ".join(structure(rows, preset=preset)).split(", ")) == set(rows)


def test_composites_have_coarser_bins(machine_model):
    model = machine_model.model
    coarseness = {
        len(lexicon.parts): part.coarseness
        for lexicon in first(model).lexicons
        for part in lexicon.parts
        if model.features[part.feature].numeric
    }
    assert coarseness == {order: order - 1 for order in coarseness}
    assert len(coarseness) > 1


def test_the_size_budget_is_kept(monkeypatch):
    calls = {"call": np.random.default_rng(0).integers(-3, 4, 50_000).cumsum() % 60}
    free = array_bytes(first(compile_arrays(calls, categorical=["call"]).model))
    monkeypatch.setitem(PRESETS, "default", DEFAULT._replace(table_bytes=free // 2))
    assert array_bytes(first(compile_arrays(calls, categorical=["call"]).model)) <= free // 2


def test_chance_is_taken_off_mutual_information():
    random = np.random.default_rng(0)
    first, second = random.integers(500, size=(2, 5000))
    a, b, copy = (Variable.of(v, random.permutation(5000)) for v in (first, second, 499 - first))
    assert similarity(a, b) == 0
    assert similarity(a, copy) == 1


def test_pooling_needs_every_pair_to_be_related():
    related = {(0, 1): 0.9, (1, 2): 0.8, (0, 2): 0.7, (2, 3): 0.6}
    levels = pool(5, lambda *pair: related.get(pair, 0), 0.5, most_order=5, most_per_level=9)
    assert list(levels) == [[(0, 1), (1, 2), (0, 2), (2, 3)], [(0, 1, 2)]]


def test_pooling_does_not_enumerate_subsets():
    levels = list(pool(200, lambda *_: 1, 0.5, most_order=5, most_per_level=10))
    assert [len(level) for level in levels] == [10] * 4


def test_reduction_keeps_the_centre_of_each_cluster_and_the_loners():
    places = np.array([0.0, 0.01, 0.02, 0.5, 0.51, 0.52, 0.9])
    assert reduce_nodes(np.abs(places[:, None] - places).round(6), 2) == [1, 4, 6]


def test_related_columns_are_found_among_hundreds():
    random = np.random.default_rng(0)
    columns = {f"c{index:03}": random.uniform(-1, 1, 1500) for index in range(200)}
    columns["c190"] = columns["c003"] ** 2  # which no correlation shows
    columns["c100"] = np.roll(columns["c050"], 1)
    network = first(compile_arrays(columns).model)
    links = {
        (lexicon.parts[0].feature, support.feature, support.lag)
        for lexicon in network.lexicons
        for support in lexicon.supports
        if len(lexicon.parts) == 1
    }
    assert links >= {(190, 3, 0), (3, 190, 0), (100, 50, 1)}
    assert len(links) < 12  # of 80,000 pairs, a few are alike by chance

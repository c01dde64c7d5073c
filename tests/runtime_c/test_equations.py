"""The compiler and the runtime together against a float64 transcription of the equations."""

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.compiler.detectors.confabulation.knowledge import excitation_scale
from anrad.compiler.settings import PAPER, PRESETS
from anrad.runtime_c.api import Detector
from support.data import machine_rows
from support.models import first, with_first
from support.reference import PlainLexicon, frame_score, histories


def markov_calls(count, seed, names=25):
    following = np.random.default_rng(0).integers(names, size=(names, 4))
    calls, random = [0], np.random.default_rng(seed)
    for choice in random.choice(4, count - 1, p=[0.6, 0.25, 0.1, 0.05]):
        calls.append(following[calls[-1], choice])
    return {"call": np.array([f"c{call}" for call in calls], object)}


def rows_with_holes(count, seed):
    rows = machine_rows(count, seed)
    rows["heat"][np.random.default_rng(seed).random(count) < 0.05] = np.nan
    return {**rows, "gear": rows["gear"].astype(object)}


def disturbed(columns, random):
    for column in columns.values():
        swapped = random.random(len(column)) < 0.1
        column[swapped] = random.permutation(column)[swapped]
        column[random.random(len(column)) < 0.02] = "new" if column.dtype == object else -7
    return columns


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("generate", [markov_calls, rows_with_holes])
@pytest.mark.parametrize("seed", range(2))
def test_scores_match_the_equations_within_the_rounding_bound(monkeypatch, generate, preset, seed):
    monkeypatch.setitem(PRESETS, "paper", PAPER._replace(episode_frames=600, band_gap=2.0 * seed))
    settings, random = PRESETS[preset], np.random.default_rng(seed)
    training, training_streams = generate(6000, seed), np.arange(6000) // 150 % 3
    stored = compile_arrays(training, stream=training_streams, preset=preset)
    model, network = stored.model, first(stored.model)
    seen = list(histories(model, network, training, training_streams))
    step = settings.episode_frames or len(seen)
    episodes = [seen[start : start + step] for start in range(0, len(seen), step)]
    plain = [
        PlainLexicon(one, episodes, settings.p0, settings.band_gap) for one in network.lexicons
    ]

    test, streams = disturbed(generate(200, seed + 10), random), np.arange(200) // 17 % 4
    scale = excitation_scale(settings.p0, settings.band_gap)
    expected, bounds = np.transpose(
        [frame_score(plain, history, scale) for history in histories(model, network, test, streams)]
    )
    actual = Detector(stored, detector="confabulation").score(test, stream=streams).frames
    assert (np.abs(actual - expected) <= bounds).all()
    assert bounds.max() < 0.005
    assert expected.std() > 0.05


def test_tabulated_references_change_no_score():
    stored = compile_arrays(markov_calls(20_000, 0, names=40))
    network = first(stored.model)
    assert any(len(lexicon.references) for lexicon in network.lexicons)
    bare = tuple(one._replace(references=one.references[:0]) for one in network.lexicons)
    searched = stored._replace(model=with_first(stored.model, network._replace(lexicons=bare)))
    test = disturbed(markov_calls(5000, 1, names=40), np.random.default_rng(0))
    assert np.array_equal(
        Detector(stored).score(test).frames, Detector(searched).score(test).frames
    )

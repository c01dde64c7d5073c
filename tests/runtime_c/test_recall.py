import numpy as np
import pytest

from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.detectors.confabulation.windows import Windows
from anrad.runtime_c.native import INSTRUCTION_SETS
from support.models import first, with_networks
from support.tables import exact_scores, random_model, random_windows


def scores(recall, windows, network=0):
    return recall.score(Windows.of(windows), np.full(len(windows), network, np.int32))


@pytest.mark.parametrize("features", [1, 2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_every_instruction_set_matches_trying_every_symbol(seed, features):
    model, windows = random_model(seed, features), random_windows(seed, 1500, features)
    expected = exact_scores(model, windows)
    for instructions in INSTRUCTION_SETS:
        recall = Recall(model, instructions=instructions)
        assert np.array_equal(scores(recall, windows), expected), "cold caches"
        assert np.array_equal(scores(recall, windows), expected), "warm caches"


def test_threads_and_overfull_caches_change_no_score():
    model, windows = random_model(0), random_windows(0, 300_000)
    threaded = scores(Recall(model, threads=3), windows)
    assert np.array_equal(threaded[::-1], scores(Recall(model, threads=1), windows[::-1].copy()))
    assert np.array_equal(threaded[-500:], exact_scores(model, windows[-500:]))


def test_networks_do_not_share_cached_scores():
    one, other, windows = random_model(1), random_model(2), random_windows(0, 400)
    both = with_networks(one, first(one), first(other))
    network = np.arange(800, dtype=np.int32) % 2
    mixed = Recall(both).score(Windows.of(windows.repeat(2, axis=0)), network)
    assert np.array_equal(mixed[0::2], exact_scores(one, windows))
    assert np.array_equal(mixed[1::2], exact_scores(other, windows))


def test_the_lexicons_scores_average_to_the_frames():
    model, windows = random_model(3), random_windows(3, 200)
    recall = Recall(model)
    for window, expected in zip(windows, exact_scores(model, windows), strict=True):
        tested = [score for score in recall.introspect(0, window) if score >= 0]
        assert sum(tested) // max(len(tested), 1) == expected

"""The network's buckets, on made-up scores."""

import numpy as np
import pytest

from anrad.model_format.detectors.confabulation import SIGNALS
from anrad.model_format.model import NEVER, SCORE_ONE
from anrad.runtime_c.detectors.confabulation.decision import Decider
from anrad.runtime_c.detectors.confabulation.windows import Windows
from anrad.runtime_c.native import Frames
from support.models import first
from support.tables import WINDOW, random_model

MODEL = random_model(0)
SHORT = NEVER, NEVER, 4  # its leak is two thirds


def overflows(scores, limits=SHORT, streams=None, **options):
    size = len(scores)
    frames = Frames.bare(np.array(streams or [0] * size), np.zeros(size, np.uint8), np.zeros(size))
    thresholds = np.array([[*limits, *[NEVER] * (len(SIGNALS) - len(limits))]], float)
    decider = Decider(MODEL, [first(MODEL)], (), thresholds, **options)
    windows = Windows.of(np.full((size, WINDOW, 1), 2, np.uint16))
    found = list(decider.decide(frames, (np.array(scores) * SCORE_ONE).astype(np.uint16), windows))
    return [record for records in found for record in records if not record["state"]]


def frames(*arguments, **options):
    return [int(record["frame"]) for record in overflows(*arguments, **options)]


def test_a_bucket_overflows_on_the_frame_that_passes_its_threshold():
    assert frames([0, 0, 1, 1, 1, 1]) == []
    assert frames([0, 0, 1, 1, 1, 1, 1]) == [6]


def test_scores_under_the_leak_never_overflow():
    assert frames([0.66] * 10_000) == []


def test_a_cause_gives_evidence_once_through_short_lulls_and_again_after_a_long_one():
    assert frames(([1] * 50 + [0] * 30) * 20) == [4]
    assert frames([1] * 500 + [0] * 70 + [1] * 5) == [4, 574]


def test_streams_fill_their_own_buckets():
    assert frames([1, 0] * 5, streams=[0, 1] * 5) == [8]


def test_a_slow_bucket_notices_what_a_fast_one_lets_through():
    assert frames([0.4] * 100, (10, NEVER, 4)) == [31]
    assert frames([1] * 100, (10, NEVER, 4)) == [4]


@pytest.mark.parametrize(("score", "expected"), [(0.19, []), (0.21, [4])])
def test_the_papers_gate_fills_by_whole_units(score, expected):
    assert frames([score] * 20, [4], gates=[SCORE_ONE // 5]) == expected


def test_a_survey_finds_the_peaks_of_a_plain_cumulative_sum():
    scores = np.random.default_rng(0).random(3000) ** 0.7
    level, peaks = 0, [0]
    for score in scores:
        level = max(level + 3 * score - 2, 0)
        peaks[-1] = max(peaks[-1], level)
        peaks += [0] * (not level)
    found = {
        r["first_row"]: r["level"] for r in overflows(scores, (NEVER, NEVER, 2), is_survey=True)
    }
    assert list(found.values()) == pytest.approx([peak for peak in peaks if peak > 2], abs=0.01)
    assert len(found) > 10

import numpy as np
import pytest

from anrad.model_format.model import SCORE_ONE, Bucket, Decision
from anrad.runtime_c.detectors.confabulation.decision import Decider
from anrad.runtime_c.native import Frames

HALF = SCORE_ONE // 2 + 1
GRADED = Decision((Bucket(HALF, 2 * SCORE_ONE),), None, 0, 10)


def alerts(decision, scores, streams=None):
    streams = np.zeros(len(scores), np.int32) if streams is None else np.array(streams, np.int32)
    frames = Frames.bare(streams, np.zeros(len(scores), np.uint8), np.zeros(0))
    integers = (np.array(scores) * SCORE_ONE).astype(np.uint16)
    return list(Decider([decision]).alerts(frames, integers, None))


def test_a_bucket_overflows_on_the_frame_that_passes_its_capacity():
    assert alerts(GRADED, [0, 0, 1, 1, 1, 1]) == []
    assert alerts(GRADED, [0, 0, 1, 1, 1, 1, 1]) == [6]
    assert frames_to_alert(GRADED) == 5


def test_scores_under_the_leak_never_alert():
    assert alerts(GRADED, [0.49] * 10_000) == []


def test_one_incident_is_one_alert_through_short_lulls():
    assert alerts(GRADED, ([1] * 50 + [0] * 3) * 20) == [4]


def test_a_new_incident_after_calm_alerts_again_on_new_evidence():
    assert alerts(GRADED, [1] * 500 + [0] * 10 + [1] * 5) == [4, 514]


def test_streams_fill_their_own_buckets():
    assert alerts(GRADED, [1, 0] * 5, [0, 1] * 5) == [8]


def test_a_slow_bucket_notices_what_a_fast_one_lets_through():
    both = GRADED._replace(buckets=(Bucket(SCORE_ONE // 10, 10 * SCORE_ONE), *GRADED.buckets))
    assert alerts(both, [0.4] * 100) == [33]
    assert alerts(both, [1] * 100) == [4]


@pytest.mark.parametrize(("score", "expected"), [(0.19, []), (0.21, [4])])
def test_the_papers_gate_fills_by_whole_units(score, expected):
    assert alerts(GRADED._replace(gate=SCORE_ONE // 5), [score] * 20) == expected

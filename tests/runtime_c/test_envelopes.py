"""Envelopes in C against a plain search, and their buckets."""

import numpy as np
import pytest

from anrad.compiler.detectors.envelope.cells import count_cells, merge_cells
from anrad.model_format.detectors.envelope import (
    COMPASS,
    NOVELTY,
    PRESENCE,
    RANGE,
    Axis,
    Envelope,
    Rule,
    Section,
)
from anrad.runtime_c.alerting.buckets import Buckets
from anrad.runtime_c.alerting.pace import ROWS
from anrad.runtime_c.detectors.envelope.lookup import Lookup, fill
from anrad.runtime_c.native import Frames

AXES = Axis(0), Axis(1, 2.0, zooms=True), Axis(2, 3.0)
ZOOMS = np.array([-1, 0, 2], np.int16)


def rows(count, seed):
    random = np.random.default_rng(seed)
    records = np.zeros(count, [("stream", int), ("time", float), ("values", float, 4)])
    place = random.normal(0, 12, (2, count))
    target = (20 * place[0] + random.normal(0, 30 + 40 * seed, count)) % 360
    records["values"] = np.column_stack([random.integers(4, size=count), *place, target])
    records["values"][random.random((count, 4)) < 0.02] = np.nan
    return records


def plain_score(rule, training, row):
    if np.isnan(row[: 3 + (rule.kind != PRESENCE)]).any() or row[0] not in (1, 2):
        return np.nan
    steps = np.array([2.0 * 2 ** ZOOMS[int(row[0])], 3.0])
    apart = np.abs(training[:, 1:3] // steps - row[1:3] // steps)
    near = training[(training[:, 0] == row[0]) & (apart <= 1).all(axis=1), 3]
    if rule.kind == PRESENCE:
        return float(not len(near))
    if not len(near := near[~np.isnan(near)]):
        return np.nan
    if rule.kind == COMPASS:
        slacks = (180 - abs(180 - abs(near // 15 * 15 + 7.5 - row[3]))).min() / rule.slack
    else:
        edge = np.clip(row[3], near.min(), near.max())
        slacks = abs(row[3] - edge) / (rule.slack + rule.relative_slack * edge)
    return np.clip(slacks - 1, 0, 1)


@pytest.mark.parametrize("kind", [PRESENCE, RANGE, COMPASS])
def test_scores_match_a_plain_search_of_the_training_frames(kind):
    rule = Rule("", kind, AXES, 3, slack=20, relative_slack=0.1)
    blank, training, later = (
        Envelope(rule, zooms=ZOOMS),
        rows(900, 0),
        rows(900, 1)["values"].copy(),
    )
    cells = merge_cells(rule, [count_cells(blank, piece) for piece in np.array_split(training, 4)])
    expected = [plain_score(rule, training["values"], row) for row in later]
    assert 0 < np.nanmean(expected) < 0.5
    np.testing.assert_allclose(
        Lookup(blank._replace(cells=cells)).scores(later), expected, atol=1e-5
    )


def test_a_trimmed_range_leaves_out_its_extremes_and_samples_count_visits():
    records = np.zeros(1000, rows(0, 0).dtype)
    records["values"][:, 3], records["time"] = [-99, *range(1, 999), 9999], np.arange(1000) / 10
    rule = Rule("", RANGE, (Axis(0),), 3, trim=0.01, sample_seconds=5)
    cells = count_cells(Envelope(rule), records)
    assert (cells.lows[0], cells.highs[0], cells.counts[0]) == (10, 989, 20)


def overflows(scores, weight=1.0, gaps=(), **details):
    count, buckets = len(scores), Buckets(np.array([[2.5]]), 1, ROWS)
    frames = Frames.bare(
        np.zeros(count), np.isin(np.arange(count), gaps).astype(np.uint8), np.zeros(0)
    )
    section = Section((), (Envelope(Rule("", RANGE, AXES, **details), leak=0.5),), weight=0)
    values = np.column_stack([np.full(count, weight), np.arange(count) % 2])
    found = fill(buckets, frames, section, values, np.array([scores], np.float32))
    return [record["frame"] for records in found for record in records if not record["state"]]


def test_a_bucket_holds_through_unknown_frames_and_weighs_the_rest():
    assert overflows([1, 1, np.nan, np.nan, 1]) == [4]
    assert overflows([1, 1, 0, 1, 0, 1, 0]) == []
    assert overflows([1] * 9, weight=0.5) == [5]
    assert overflows([1] * 4, gaps=[2]) == []


def test_a_bucket_overflows_again_only_once_it_has_drained():
    assert overflows([1] * 50 + [0] * 2 + [1] * 50 + [0] * 3 + [1] * 50) == [2, 107]


def test_frames_that_stand_alone_do_not_add_up_and_only_triggers_are_evidence():
    assert overflows([1.5, 1.5, 1.5, 4, 0, 4], is_alone=True) == [3, 5]
    assert overflows([4, 4, 4, 4], is_alone=True, trigger=1) == [1, 3]


def test_a_new_member_scores_by_how_few_its_group_needed():
    records = np.zeros(400, rows(0, 0).dtype)
    records["time"], records["stream"] = np.arange(400) // 4, np.arange(400) % 4
    # For 100 seconds, group 0 has one member in two streams, and group 1 ten in turn.
    records["values"][:, 0] = is_open = np.arange(400) % 2
    records["values"][:, 1] = is_open * (records["time"] % 10)
    rule = Rule("", NOVELTY, (Axis(0), Axis(1)), slack=10, sample_seconds=1, is_alone=True)
    cells = merge_cells(rule, [count_cells(Envelope(rule), half) for half in np.split(records, 2)])
    later = np.array([[0, 0], [0, 5], [1, 5], [1, 50], [2, 0], [0, np.nan]])
    scores = Lookup(Envelope(rule, cells)).scores(later)
    np.testing.assert_allclose(scores, [0, 2, 0, 0, np.nan, np.nan], atol=1e-6)

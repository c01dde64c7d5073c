import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anrad.compiler.api import compile_arrays
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Labels
from anrad.model_format.from_arrays import batch_from_arrays, named_columns
from anrad.runtime_c.api import Detector
from anrad.runtime_c.scorer import Scorer
from support.data import INTRUSION, machine_rows, service_calls

INTRUDED = service_calls(30, seed=1) + INTRUSION + service_calls(30, seed=2)


def batch_of(model, calls, streams=None):
    return batch_from_arrays(named_columns({"call": calls}), model.features, streams, None, None)


def cut(batch, part):
    def sliced(column):
        return (
            column._replace(codes=column.codes[part])
            if isinstance(column, Labels)
            else column[part]
        )

    fields = ("stream", "row", "context", "owner", "time", "gap")
    columns = {name: sliced(column) for name, column in batch.columns.items()}
    return batch._replace(columns=columns, **{f: sliced(getattr(batch, f)) for f in fields})


def outcome(model, batches):
    scorer = Scorer(model)
    results = [scorer.score(batch) for batch in batches]
    alerts = [repr(alert[1:]) for result in results for alert in result.alerts]
    totals = scorer.score(cut(batches[0], slice(0))._replace(ended=[0, 1, 2])).ended
    return np.concatenate([r.scores for r in results]).tolist(), alerts, np.array(totals).tolist()


@settings(max_examples=40)
@given(st.lists(st.integers(0, 3 * len(INTRUDED)), max_size=60), st.integers(0, 99))
def test_cutting_input_into_batches_changes_nothing(service_model, cuts, seed):
    streams = np.random.default_rng(seed).permutation(np.repeat([0, 1, 2], len(INTRUDED)))
    calls = np.empty(len(streams), object)
    calls[np.argsort(streams, kind="stable")] = INTRUDED * 3
    whole = batch_of(service_model.model, calls, streams)
    bounds = [0, *sorted(cuts), len(calls)]
    pieces = [cut(whole, part) for part in map(slice, bounds, bounds[1:])]
    expected = outcome(service_model.model, [whole])
    assert outcome(service_model.model, pieces) == expected
    assert len(expected[1]) == 3


def test_windows_never_cross_a_gap(service_model):
    model, calls = service_model.model, ["accept4", "read", "fstat", "sendfile", "close"]
    batch = batch_of(model, calls)
    bridged = Scorer(model).score(batch).scores[2:]
    broken = Scorer(model).score(batch._replace(gap=np.arange(5) == 2)).scores[2:]
    assert broken.tolist() == Scorer(model).score(batch_of(model, calls[2:])).scores.tolist()
    assert broken.sum() < bridged.sum()


def test_one_call_of_the_api_does_not_affect_the_next(service_model):
    detector = Detector(service_model)
    first, second = (detector.score({"call": INTRUDED[:-3]}) for _ in range(2))
    assert np.array_equal(first.frames, second.frames)
    assert first.streams == second.streams


def test_an_intrusion_is_one_alert_that_says_what_was_expected(service_model):
    (alert,) = Detector(service_model).score({"call": INTRUDED}).alerts
    assert alert.worst_row == INTRUDED.index("execve") + 1
    assert alert.first_row <= alert.worst_row <= alert.last_row < alert.worst_row + 6
    assert alert.score > alert.threshold
    assert alert.severity == "high"
    assert [reason.text for reason in alert.reasons] in [
        [f"after accept4, read, stat: expected {usual}, saw execve"]
        for usual in ("openat", "write")
    ]


def test_the_alerts_score_is_the_mean_of_its_frames(service_model):
    scores = Detector(service_model).score({"call": INTRUDED})
    alert = scores.alerts[0]
    assert alert.score == pytest.approx(scores.frames[alert.first_row - 1 : alert.last_row].mean())


def test_a_reason_about_numbers_gives_the_value_and_the_expected_range(machine_model):
    rows = machine_rows(200, seed=3)
    rows["gear"][100:], rows["speed"][100:], rows["heat"][100:] = "low", 45.25, 9
    (alert,) = Detector(machine_model).score(rows).alerts
    reasons = {r.lexicon: r for r in Detector(machine_model).explain(rows, alert.worst_row - 1)}
    low, high = map(float, reasons["speed"].expected.split(" to "))
    assert 0 <= low < high < 13
    assert reasons["speed"].observed == "45.2"
    assert reasons["speed"].score > 0.5 > 0.1 > reasons["noise"].score


@pytest.mark.parametrize(("value", "words"), [(1.5, "1.5"), (-np.inf, "-inf"), (np.nan, "nothing")])
def test_a_value_that_training_never_had_is_unseen(machine_model, value, words):
    rows = machine_rows(5, seed=3)
    rows["noise"][4] = value
    (noise,) = [r for r in Detector(machine_model).explain(rows, 4) if r.lexicon == "noise"]
    assert (noise.score, noise.observed) == (1, words)


def test_stream_scores_rank_by_oddness_and_not_by_length(service_model):
    streams = {"long": service_calls(2000), "tiny": ["fstat"], "odd": INTRUSION}
    names = [name for name, calls in streams.items() for _ in calls]
    calls = [call for calls in streams.values() for call in calls]
    scores = Detector(service_model).score({"call": calls}, stream=names).streams
    assert scores["odd"] > 2 * max(scores["long"], scores["tiny"])


def test_each_context_is_judged_by_its_own_network():
    cycles = {"web": ["accept", "read", "write"], "backup": ["open", "copy", "sync"]}
    contexts = np.repeat(list(cycles), 3000)
    calls = cycles["web"] * 1000 + cycles["backup"] * 1000
    detector = Detector(compile_arrays({"call": calls}, stream=contexts, context=contexts))
    backing_up = {"call": cycles["backup"] * 10}
    assert not detector.score(backing_up, context=["backup"] * 30).alerts
    assert [a.context for a in detector.score(backing_up, context=["web"] * 30).alerts] == ["web"]
    with pytest.warns(UserWarning, match="context cron is new"):
        assert detector.score(backing_up, context=["cron"] * 30).frames[5:].max() < 0.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: {"gear": rows["gear"]}, "needs a column named 'heat'"),
        (lambda rows: {**rows, "heat": rows["gear"]}, "'heat' should hold numbers"),
        (lambda rows: {**rows, "heat": [1.0]}, "same length"),
    ],
)
def test_the_wrong_arrays_are_refused(machine_model, change, message):
    with pytest.raises(InputError, match=message):
        Detector(machine_model).score(change(machine_rows(5)))

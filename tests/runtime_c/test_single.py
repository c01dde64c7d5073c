"""A row at a time gives exactly what a batch gives."""

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.model_format.errors import InputError
from anrad.runtime_c.api import Detector
from support.data import INTRUSION, machine_rows
from support.mixes import flood, work_with_lookups


def gist(alerts):
    return sorted(
        repr((alert.stream, alert.detector, alert.score, alert.frames, alert.reasons))
        for alert in alerts
    )


def compare(stored, data, rows, streams, contexts, detector="combined"):
    whole = Detector(stored, detector=detector).score(data, stream=streams, context=contexts)
    single = Detector(stored, detector=detector)
    for _ in range(2):  # an ended stream starts afresh
        given = zip(rows, streams, contexts, strict=True)
        verdicts = [single.score_one(row, stream=s, context=c) for row, s, c in given]
        ends = {name: single.end_stream(name) for name in whole.streams}
        assert [verdict.score for verdict in verdicts] == whole.frames.tolist()
        assert {name: end.score for name, end in ends.items()} == whole.streams
        raised = [alert for verdict in [*verdicts, *ends.values()] for alert in verdict.alerts]
        assert gist(raised) == gist(whole.alerts)
    return {str(alert.detector) for alert in whole.alerts}


def test_a_table_with_holes_new_names_and_changing_contexts():
    stored = compile_arrays(machine_rows(6000), context=["a", "b"] * 3000)
    data = {name: row.astype(object) for name, row in machine_rows(1500, 1).items()}
    data["heat"][200:260] += 200
    data["gear"][600:1000], data["noise"][::97] = "reverse", None
    rows = [
        dict(zip(map(str.upper, data), cells, strict=True))
        for cells in zip(*data.values(), strict=True)
    ]
    contexts = ["ab"[row // 400 % 2] for row in range(1500)]
    assert compare(stored, data, rows, ["p", "q"] * 750, contexts) == {"gauge", "confabulation"}


def test_rows_of_an_array():
    random = np.random.default_rng(0)
    later = random.normal(size=(300, 12))
    later[100:130, 10] = 30
    stored = compile_arrays(random.normal(size=(3000, 12)))
    assert compare(stored, later, later, ["s"] * 300, [""] * 300)


@pytest.mark.parametrize("detector", ["combined", "confabulation", "rsrng"])
def test_system_calls(lookup_model, detector):
    work = work_with_lookups(500, 1)
    calls = [*work, *flood(300), *work, *INTRUSION * 2, *work[:200]]
    rows, size = [{"call": call} for call in calls], len(calls)
    found = compare(lookup_model, {"call": calls}, rows, ["7"] * size, [""] * size, detector)
    assert found == ({"confabulation", "rsrng"} if detector == "combined" else {detector})


def test_a_bad_row_is_refused_and_changes_nothing(machine_model):
    detector, row = Detector(machine_model), {"gear": "low", "speed": 5, "heat": 12, "noise": 0.5}
    first = detector.score_one(row)
    for bad, words in (row | {"heat": "hot"}, "should hold numbers"), ({"gear": "low"}, "needs a"):
        with pytest.raises(InputError, match=words):
            detector.score_one(bad)
    assert detector.score_one(row) == first
    with pytest.raises(InputError, match="no stream"):
        detector.end_stream("other")

"""What users get from the second detector, alone and beside the network."""

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.model_format.errors import InputError
from anrad.runtime_c.alerting.alert import Kind
from anrad.runtime_c.api import Detector
from support.data import INTRUSION, service_calls
from support.mixes import as_streams, flood, work_with_lookups

STRANGE = ["getdents64", "lstat", "unlink"]


def alerts(model, calls, detector="combined", **options):
    return Detector(model, detector=detector).score({"call": calls}, **options).alerts


def test_normal_work_raises_nothing(lookup_model):
    assert not alerts(lookup_model, work_with_lookups(100_000, seed=1))


def test_a_bad_minute_after_a_long_life_alerts_once_and_names_the_calls(lookup_model):
    before = work_with_lookups(100_000, seed=1)
    calls = before + flood(2000) + work_with_lookups(1000, seed=2)
    assert not alerts(lookup_model, calls, "confabulation")
    (alert,) = alerts(lookup_model, calls)
    assert alert.detector == "rsrng"
    assert alert.first_row < len(before) + 250
    assert 0 < alert.last_row - len(before) <= 750
    assert alert.score > alert.threshold
    share = calls[alert.first_row - 1 : alert.last_row].count("connect") / alert.frames
    told = {reason.lexicon: reason for reason in alert.reasons}["share of connect"]
    assert told.text == f"connect is {share:.0%} of calls, usually {told.expected}"
    assert float(told.expected.rstrip("%")) < 6


def test_a_bad_minute_lifts_its_stream_however_long_that_is(lookup_model):
    traces = [work_with_lookups(50_000, seed) for seed in (1, 2)] + [work_with_lookups(9, 3)]
    traces[0][1000:1000] = flood(300)
    data, stream = as_streams(traces)
    scores = Detector(lookup_model).score(data, stream=stream).streams
    assert scores["0"] > 0.5 > max(scores["1"], scores["2"])


def test_a_second_incident_alerts_again(lookup_model):
    quiet = work_with_lookups(1000, seed=1)
    assert len(alerts(lookup_model, (quiet + flood(300)) * 2)) == 2


def test_a_process_is_judged_when_it_ends_but_not_on_few_calls(lookup_model):
    assert not alerts(lookup_model, STRANGE * 10, "rsrng")
    (alert,) = alerts(lookup_model, work_with_lookups(50, seed=1)[:130] + STRANGE * 35, "rsrng")
    assert (alert.frame, alert.frames) == (234, 235)
    assert alert.reasons[0].text.endswith("is 15% of calls, usually 0%")


def test_a_process_that_is_cut_short_or_falls_idle_is_not_accused(lookup_model):
    work = work_with_lookups(2000, seed=1)
    data, stream = as_streams([work[:length] for length in range(1, 700, 3)])
    assert not Detector(lookup_model, detector="rsrng").score(data, stream=stream).alerts
    assert not alerts(lookup_model, work + ["epoll_wait"] * 5000 + work, "rsrng")


def test_what_both_detectors_see_is_one_alert(lookup_model):
    calls = work_with_lookups(1000, seed=1) + STRANGE * 500
    counts = [len(alerts(lookup_model, calls, detector)) for detector in ("confabulation", "rsrng")]
    assert counts == [1, 1]
    assert [alert.detector for alert in alerts(lookup_model, calls)] == ["confabulation"]


def test_rsrng_scores_each_frame_by_the_calls_up_to_it(lookup_model):
    calls = work_with_lookups(500, seed=1) + flood(200)
    frames = Detector(lookup_model, detector="rsrng").score({"call": calls}).frames
    assert frames[:-600].max() < 0.1 < frames[-300] < frames[-1]


def test_a_table_has_no_rsrng_detector(machine_model):
    with pytest.raises(InputError, match="only a model of system calls"):
        Detector(machine_model, detector="rsrng")
    with pytest.raises(InputError, match="unknown detector"):
        Detector(machine_model, detector="both")


def mild_attack(seed):
    """One lookup every fifth request is too little to be news by itself."""
    pieces = [service_calls(5, 100 * seed + piece) + flood(1) for piece in range(18)]
    return [call for piece in pieces for call in piece]


@pytest.fixture(scope="module", params=[1, 12], ids=["one attack", "twelve"])
def supervised(request):
    data, stream = as_streams([service_calls(40 + 3 * seed, seed) for seed in range(100)])
    attacks, attack_stream = as_streams([mild_attack(seed) for seed in range(request.param)])
    return compile_arrays(data, stream=stream, attacks=attacks, attack_stream=attack_stream)


def test_the_like_of_a_given_attack_alerts_also_deep_in_a_long_life(supervised):
    quiet = service_calls(5000, seed=500)
    assert not alerts(supervised, quiet, "rsrng")
    for calls in mild_attack(99), quiet + mild_attack(98) + quiet:
        (alert,) = alerts(supervised, calls, "rsrng")
        assert alert.kind is Kind.KNOWN_ATTACK
        assert alert.reasons[0].lexicon in ("share of connect", "share of socket")


def test_given_attacks_do_not_blind_the_verdict_to_other_kinds(supervised):
    normal = [service_calls(100, seed) for seed in range(500, 540)]
    data, stream = as_streams([normal[0] + STRANGE * 90, normal[1] + INTRUSION * 5, *normal])
    combined, rsrng = (
        Detector(supervised, detector=detector).score(data, stream=stream)
        for detector in ("combined", "rsrng")
    )
    assert [alert.stream.name for alert in combined.alerts if alert.kind is Kind.ANOMALY] == [
        "0",
        "1",
    ]
    assert {alert.stream.name for alert in combined.alerts} == {"0", "1"}
    assert rsrng.alerts[0].stream.name == "0"
    for scores in combined, rsrng:
        assert set(np.argsort(list(scores.streams.values()))[-2:]) == {0, 1}

"""A start-up that training saw once must not blind the sensor in the middle of a request."""

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.runtime_c.api import Detector
from support.data import service_calls
from support.models import delay

START_UP = [f"start{number}" for number in range(150)] + ["socket", "connect", "bind"]
SNOOPING = [f"snoop{number}" for number in range(20)]
REQUEST = ["accept4", "read", "stat"]
IDLE = ["epoll_wait", "clock_gettime", "epoll_wait"] * 3
WORK = service_calls(30, seed=1)
LISTING = [*IDLE, "getdents64", "close"]


@pytest.fixture(scope="module")
def stored():
    return compile_arrays({"call": START_UP + service_calls(3000) + LISTING + service_calls(1000)})


def reasons(stored, calls, **options):
    alerts = Detector(stored).score({"call": calls}, **options).alerts
    return [alert.reasons[0].observed.split(", ")[-1] for alert in alerts]


def test_the_start_up_makes_the_ordinary_buckets_slow_and_is_quiet_itself(stored):
    assert delay(stored.model) > 150
    assert reasons(stored, START_UP + service_calls(5000, seed=2) + LISTING + WORK) == []


def test_a_short_stretch_alerts_just_after_a_request_and_not_elsewhere(stored):
    assert reasons(stored, WORK + REQUEST + SNOOPING) == ["snoop0"]
    assert reasons(stored, WORK + IDLE + SNOOPING) == []


def test_one_unfamiliar_turn_after_a_request_is_not_an_alert(stored):
    assert reasons(stored, WORK + REQUEST + ["brk"] + WORK) == []


@pytest.mark.parametrize("call", ["connect", "ptrace"])
def test_one_powerful_call_out_of_place_alerts_anywhere(stored, call):
    assert reasons(stored, WORK + IDLE + [call] + WORK) == [call]


def test_a_powerful_call_that_training_made_out_of_place_alerts_only_after_a_request(stored):
    assert reasons(stored, [*WORK, *IDLE, "openat", "getdents64"]) == []
    assert reasons(stored, [*WORK, *REQUEST, "getdents64"]) == ["getdents64"]


def test_a_stream_that_has_not_settled_is_not_guarded(stored):
    assert reasons(stored, [*REQUEST, "connect"]) == []
    assert reasons(stored, [*IDLE * 2, *REQUEST, "connect"]) == ["connect"]


@pytest.mark.parametrize(("pause", "is_repeat"), [(1, True), (3600, False)])
def test_after_a_long_sleep_the_same_cause_is_another_incident(stored, pause, is_repeat):
    calls = [*WORK, *REQUEST, "connect", *WORK]
    time = np.repeat([1.8e9, 1.8e9 + pause], len(calls))
    alerts = Detector(stored).score({"call": calls * 2}, time=time).alerts
    assert [alert.is_repeat for alert in alerts] == [False, is_repeat]


def print_jobs(count, stray):
    """Short runs by call number, of which only `stray` ones take an odd turn."""
    job = [*["5", "3", "6"] * 12, "9", "4", "4", "6", "10", "1"]
    runs = [[*job[:20], "9", *job[20:]] if n in stray else job for n in range(count)]
    return np.concatenate(runs), np.repeat(np.arange(count), list(map(len, runs)))


def test_of_calls_by_number_one_that_is_new_alerts_and_one_that_is_misplaced_does_not():
    calls, stream = print_jobs(400, stray={7})
    detector = Detector(compile_arrays({"call": calls}, stream=stream))
    calls, stream = print_jobs(5, stray={0})
    calls[stream == 1] = np.where(np.arange(42) == 25, "10", calls[stream == 1])
    calls[stream == 2] = np.where(np.arange(42) == 25, "77", calls[stream == 2])
    found = detector.score({"call": calls}, stream=stream).alerts
    assert [alert.stream.name for alert in found] == ["2"]

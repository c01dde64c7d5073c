"""A start-up that training saw once must not blind the sensor in the middle of a request."""

import pytest

from anrad.compiler.api import compile_arrays
from anrad.model_format.model import frames_to_alert
from anrad.runtime_c.api import Detector
from support.data import service_calls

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
    assert frames_to_alert(stored.model.networks[0].decision) > 150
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


@pytest.mark.parametrize(("pause", "expected"), [(1, 1), (60, 2)])
def test_after_a_sleep_the_same_thread_can_start_another_incident(stored, pause, expected):
    first, second = [*WORK, *REQUEST, "connect"], [*IDLE * 3, *REQUEST, "ptrace"]
    time = [1.8e9] * len(first) + [1.8e9 + pause] * len(second)
    assert len(reasons(stored, first + second, time=time)) == expected

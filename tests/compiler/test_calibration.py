import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.compiler.calibration.budget import upper_bound
from anrad.compiler.store.clock import Clock
from anrad.model_format.storage import load
from anrad.runtime_c.api import Detector
from support.calls import NOON, process_batch, write_recording
from support.commands import replay, run
from support.data import machine_rows, service_calls
from support.models import delay


def frames_to_alert(calls):
    return delay(
        compile_arrays(
            {"call": calls},
        ).model
    )


def with_bursts(requests, seed):
    """Normal work, with bursts of rare calls of many lengths."""
    random, calls = np.random.default_rng(seed), np.array(service_calls(requests, seed))
    for start in range(0, len(calls) - 300, 300):
        length = min(random.geometric(0.15), 200)
        calls[start : start + length] = [f"rare{n}" for n in random.integers(400, size=length)]
    return {"call": calls}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_fresh_normal_data_raises_no_alert(preset):
    calls = compile_arrays({"call": service_calls(5000)}, preset=preset)
    assert not Detector(calls).score({"call": service_calls(50_000, seed=1)}).alerts


def test_fresh_normal_rows_raise_no_alert(machine_model):
    assert not Detector(machine_model).score(machine_rows(100_000, seed=1)).alerts


def test_one_stray_call_is_no_incident_and_a_few_are(service_model):
    def alerts(strays):
        return (
            Detector(service_model)
            .score({"call": service_calls(9) + strays + service_calls(9)})
            .alerts
        )

    assert (len(alerts(["uname"])), len(alerts(["uname"] * 8))) == (0, 1)


def test_work_seen_in_only_one_block_of_time_raises_the_threshold():
    job, work = [f"job{n}" for n in range(30)], service_calls(1000)
    assert frames_to_alert(job * 2 + work * 5) > 60
    assert frames_to_alert((work + job) * 5) < 10


def test_with_enough_data_the_budget_is_met_and_used():
    stored = compile_arrays(with_bursts(40_000, 0), budget=200)
    assert 100 < stored.model.budget.vouched <= 200
    fresh = with_bursts(100_000, 1)
    assert 50 < len(Detector(stored).score(fresh).alerts) / len(fresh["call"]) * 1e6 <= 200


def test_short_data_vouches_for_three_alerts_in_its_own_length():
    rows = machine_rows(2881)
    budget = compile_arrays(rows, time=1.8e9 + 60 * np.arange(2881)).model.budget
    assert (budget.clocked, budget.vouched) == (True, pytest.approx(3 / 2, 0.02))
    budget = compile_arrays(rows).model.budget
    assert (budget.clocked, budget.vouched) == (False, pytest.approx(3e6 / 2881, 0.02))


@pytest.mark.parametrize(("alerts", "exact"), [(0, 2.996), (1, 4.744), (10, 16.962)])
def test_the_upper_bound_is_poissons(alerts, exact):
    assert upper_bound(alerts) == pytest.approx(exact, 0.01)


def test_the_clock_counts_neither_pauses_nor_the_same_hour_twice():
    clock, morning = Clock(), np.arange(0.0, 7201, 10)
    for times in morning, morning + 30 * 86_400, morning:
        clock.add(times)
    assert clock.seconds == 2 * 7200


def test_a_runtimes_housekeeping_never_alerts_however_unfamiliar(service_model):
    chores = ["futex", "mprotect", "madvise", "sched_yield", "brk", "mmap", "munmap"]
    random, calls = np.random.default_rng(0), service_calls(2000, seed=1)
    for place in random.integers(len(calls), size=300):
        calls[place:place] = random.choice(chores, random.integers(1, 20)).tolist()
    assert not Detector(service_model).score({"call": calls}).alerts


@pytest.mark.parametrize(
    ("rounds", "counted", "alerts"), [([], 0, 1), ([3], 1, 1), (range(20), 0, 0)]
)
def test_launches_that_were_new_when_held_out_are_counted(tmp_path, rounds, counted, alerts):
    """A parent that starts something new all the time is not judged by what it starts."""

    def launch(program, n):
        return process_batch(service_calls(3), program, 100 + n, NOON + 3600 * n, "/bin/web")

    day = []
    for n in range(20):
        day += [process_batch(service_calls(300, n), time=NOON + 3600 * n), launch("/bin/sh", n)]
        day += [launch(f"/tmp/job{n}", n)] * (n in rounds)
    run("anrad-compile", write_recording(tmp_path / "normal", day), "-o", tmp_path / "model")
    assert load(tmp_path / "model").model.budget.held_out_alerts == counted
    later = write_recording(tmp_path / "later", [launch("/bin/nc", 30)])
    assert len(replay(tmp_path / "model", later)[0]) == alerts

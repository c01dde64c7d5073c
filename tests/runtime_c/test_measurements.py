"""What an operator gets from a table with a clock: which changes alert, and in which words."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays, update_arrays
from anrad.runtime_c.api import Detector

MONDAY = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
DAY = 288  # rows


def minutes(count, first=0):
    return MONDAY + 60.0 * np.arange(first, first + count)


def sensors(count, seed):
    random = np.random.default_rng(seed)
    return {name: random.normal(50, 2, count) for name in ("flow", "heat", "level", "speed")}


def told(model, rows, time):
    alerts = Detector(model).score(rows, time=time).alerts
    return [(alert.frame, alert.reasons[0].text) for alert in alerts]


@pytest.fixture(scope="module")
def plant():
    return compile_arrays(sensors(10_000, 0), time=minutes(10_000))


CHANGES = {
    "a small shift that lasts": (lambda v: v + 5, 60, "heat "),
    "a jump of three rows": (lambda v: np.append(v[:3] + 25, v[3:]), 3, "heat "),
    "less noise": (lambda v: 50 + (v - 50) / 20, 200, "heat is quieter: it moves by 0."),
    "a stuck sensor": (lambda v: 0 * v + 50.5, 25, "heat has been stuck at 50.5 for "),
    "an empty one": (lambda v: v * np.nan, 10, "heat has been empty for "),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_alerts_once_in_a_short_sentence(plant, change):
    (changed, delay, words), rows = CHANGES[change], sensors(25_000, 1)
    rows["heat"][5000:] = changed(rows["heat"][5000:])
    ((frame, text),) = told(plant, rows, minutes(25_000, 10_000))
    assert 5000 <= frame <= 5000 + delay
    assert text.startswith(words)
    assert len(text) < 70


def test_more_noise_is_told_as_such_and_then_borne(plant):
    rows = sensors(25_000, 1)
    rows["heat"][5000:] += 2 * (rows["heat"][5000:] - 50)
    *first_jump, (frame, text) = told(plant, rows, minutes(25_000, 10_000))
    assert len(first_jump) <= 1
    assert 5000 <= frame < 5150
    assert text.startswith("heat is noisier: it moves by ")


def test_noise_and_one_wild_cell_raise_nothing(plant):
    rows = sensors(100_000, 2)
    rows["flow"][500], rows["heat"][900] = -9999, 1e300
    assert not told(plant, rows, minutes(100_000, 10_000))


def test_slow_drift_is_followed_but_not_without_end(plant):
    rows = sensors(40_000, 3)
    rows["heat"] += np.arange(40_000) / 2000  # a spread in three days
    (frame, text), *later = told(plant, rows, minutes(40_000, 10_000))
    assert 8000 < frame < 16_000
    assert text.startswith("heat ")
    assert len(later) <= 2


def test_a_jump_is_seen_on_top_of_a_shift_that_was_told(plant):
    rows = sensors(6000, 4)
    rows["heat"][1000:] += 8
    rows["heat"][5000:5003] += 30
    assert [frame // 100 for frame, _ in told(plant, rows, minutes(6000, 10_000))] == [10, 50]


def test_columns_that_jump_together_are_one_alert_with_the_worst_first(plant):
    rows = sensors(2000, 5)
    for name, size in ("speed", 200), ("flow", -40), ("level", 90):
        rows[name][1000] += size
    (alert,) = Detector(plant).score(rows, time=minutes(2000, 10_000)).alerts
    assert [reason.lexicon for reason in alert.reasons] == ["speed", "level", "flow"]


def office(first_day, days, seed, zone="UTC"):
    """Load from 9 to 18 on weekdays and a nightly job, by the clock on the wall."""
    random, start = np.random.default_rng(seed), datetime.fromtimestamp(MONDAY, UTC)
    moments = [start + timedelta(days=first_day, minutes=5 * n) for n in range(days * DAY)]
    local = [moment.astimezone(ZoneInfo(zone)) for moment in moments]
    is_busy = np.array([9 <= t.hour < 18 and t.weekday() < 5 for t in local])
    has_job = np.array([t.hour == 4 and t.minute < 30 for t in local])
    rows = {
        "load": 20 + 60 * is_busy + random.normal(0, 2, len(local)),
        "disk": 10 + 300 * has_job + random.normal(0, 1, len(local)),
    }
    return rows, np.array([moment.timestamp() for moment in moments])


@pytest.fixture(scope="module")
def fortnight():
    rows, time = office(0, 14, 0)
    return compile_arrays(rows, time=time)


# The day from Monday, the hours, the column and its value, and the words.
UNTIMELY = {
    "an idle working day": (2, 9, 18, "load", 20, "at this hour on this weekday"),
    "a busy night": (3, 1, 3, "load", 80, "at this hour on this weekday"),
    "a busy Sunday": (6, 11, 15, "load", 80, "at this hour on this weekday"),
    "the nightly job at noon": (1, 12, 12.5, "disk", 310, "at this hour"),
}


@pytest.mark.parametrize("case", UNTIMELY)
def test_a_usual_value_at_the_wrong_time_alerts(fortnight, case):
    (day, first, last, name, value, words), (rows, time) = UNTIMELY[case], office(14, 14, 1)
    span = slice(day * DAY + int(first * 12), day * DAY + int(last * 12))
    rows[name][span] += value - rows[name][span].mean()
    ((frame, text),) = told(fortnight, rows, time)
    assert span.start <= frame < span.stop
    assert text.startswith(f"{name} is ")
    assert text.endswith(words)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles", "Australia/Sydney"])
@pytest.mark.parametrize("first_day", [28, 56, 77])
def test_daylight_saving_raises_nothing(zone, first_day):
    rows, time = office(first_day, 14, 0, zone)
    assert not told(compile_arrays(rows, time=time), *office(first_day + 14, 250, 1, zone))


@pytest.mark.parametrize("length", [1, 5, 20])
def test_a_short_nightly_job_is_normal(length):
    def work(first, seed):
        rows, time = sensors(14 * 1440, seed), minutes(14 * 1440, first)
        rows["flow"][(time // 60 - 200) % 1440 < length] += 100
        rows["heat"][(time // 60 - 200) % 1440 < length] += 40
        return rows, time

    rows, time = work(0, 0)
    assert not told(compile_arrays(rows, time=time), *work(14 * 1440, 1))


def test_an_update_teaches_a_new_job_and_only_at_its_hour(fortnight):
    def with_job(first_day, hour, seed):
        rows, time = office(first_day, 7, seed)
        rows["disk"][time % 86_400 // 1800 == 2 * hour] += 200
        return rows, time

    rows, time = with_job(14, 20, 1)
    assert told(fortnight, rows, time)
    model = update_arrays(fortnight, rows, time=time)
    assert not told(model, *with_job(21, 20, 2))
    assert len(told(model, *with_job(21, 12, 2))) == 7


def requests(count, seed, restarts=(), rates=40):
    random = np.random.default_rng(seed)
    total = 10**9 + random.poisson(np.broadcast_to(rates, count) * 60.0).cumsum()
    for row in restarts:
        total[row:] -= total[row] - 7
    return {"requests": total, "memory": random.normal(600, 30, count)}


@pytest.mark.parametrize("restarts", [(), (200,), (200, 900, 2000)])
def test_a_counter_is_judged_by_its_rate_through_restarts(restarts):
    model = compile_arrays(requests(3000, 0, restarts), time=minutes(3000))
    rows = requests(9000, 1, (50, 4000), np.where(np.arange(9000) // 100 == 70, 4, 40))
    ((frame, text),) = told(model, rows, minutes(9000, 3000))
    assert 7000 <= frame < 7005
    assert text.startswith("requests fell to 4")
    assert text.endswith(" a second")


def test_gaps_and_repeated_times_raise_nothing():
    def work(first, seed):
        time = minutes(6000, first)
        rows = requests(6000, seed) | {"heat": 50 + 20 * np.sin(time / 30_000)}
        rows["heat"] += np.random.default_rng(seed).normal(0, 0.1, 6000)
        return rows, time

    (known, time), (rows, later) = work(0, 0), work(6000, 1)
    model = compile_arrays(known, time=time)
    kept = np.r_[:1000, 1800:3000, 2990:4000, np.arange(4000, 4500).repeat(2), 4560:6000]
    assert not told(model, {name: column[kept] for name, column in rows.items()}, later[kept])


@pytest.mark.parametrize("order", ["newest first", "shuffled"])
def test_rows_are_judged_in_the_order_of_their_clock(plant, order):
    rows, time = sensors(2000, 6), minutes(2000, 10_000)
    rows["heat"][700:800] += 20
    moved = (
        np.arange(2000)[::-1]
        if order == "newest first"
        else np.random.default_rng(0).permutation(2000)
    )
    plain = Detector(plant).score(rows, time=time)
    scores = Detector(plant).score({n: v[moved] for n, v in rows.items()}, time=time[moved])
    assert np.array_equal(scores.frames, plain.frames[moved])
    assert [moved[alert.frame] for alert in scores.alerts] == [plain.alerts[0].frame]


def test_one_row_at_a_time_gives_the_same():
    model = compile_arrays(requests(3000, 0, [200]), time=minutes(3000))
    rows = requests(600, 1, [50], np.where(np.arange(600) // 100 == 4, 4, 40))
    time, detector = minutes(600, 3000) + 9000 * (np.arange(600) > 200), Detector(model)
    whole = detector.score(rows, time=time)
    single = [
        detector.score_one({name: float(v[n]) for name, v in rows.items()}, time=time[n])
        for n in range(600)
    ]
    assert [verdict.score for verdict in single] == whole.frames.tolist()
    assert [a.reasons for verdict in single for a in verdict.alerts] == [whole.alerts[0].reasons]


def test_each_odd_row_of_a_table_without_order_is_its_own_alert():
    model, rows = compile_arrays(sensors(10_000, 0)), sensors(5000, 1)
    odd = [100, 103, 110, 2000, 2002]
    rows["heat"][odd] = 90
    rows["flow"][4000:4200] = 0
    alerts = Detector(model).score(rows).alerts
    assert [alert.frame for alert in alerts] == [*odd, 4000]
    assert alerts[0].reasons[0].text.startswith("heat is 90, usually 4")

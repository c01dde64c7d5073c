"""Counting and judging mixes in C, against plain references."""

from collections import Counter

import numpy as np
import pytest

from anrad.model_format.detectors.rsrng import DISCRIMINANT, EXCESS, MIX_WIDTH, SHORTFALL, Judge
from anrad.runtime_c.detectors.rsrng.judges import Judges
from anrad.runtime_c.detectors.rsrng.mixes import GLANCE, LAST, SETTLED, WHOLE, MixCounter
from anrad.runtime_c.native import INSTRUCTION_SETS, Frames
from support.mixes import plain_recent_mixes, plain_score


def given(iterator):
    return [
        (about.copy(), Counter({symbol: int(row[symbol]) for symbol in row.nonzero()[0].tolist()}))
        for mixes in iterator
        for about, row in zip(*mixes, strict=True)
    ]


def count(counter, symbols, stream=0, owner=0, context=0, time=np.nan, cuts=()):
    def column(value, kind):
        return np.broadcast_to(value, len(symbols)).astype(kind)

    rows = np.arange(1, len(symbols) + 1)
    arrays = column(stream, np.int32), column(context, np.int32), column(0, np.uint8)
    frames = Frames(*arrays, column(symbols, float)[:, None], rows, column(time, float))
    spans = zip([0, *cuts], [*cuts, len(symbols)], strict=True)
    owners = column(owner, np.int32)
    parts = ((frames.part(slice(*span)), owners[slice(*span)]) for span in spans)
    return [mix for part in parts for mix in given(counter.count(*part))]


@pytest.mark.parametrize("length", [1, 31, 32, 250, 251, 500, 777, 9000])
def test_recent_mixes_are_the_last_two_steps_however_the_input_is_cut(length):
    random, counter = np.random.default_rng(length), MixCounter()
    symbols = random.integers(2, 40, length).tolist()
    mixes = count(counter, symbols, cuts=np.sort(random.integers(length, size=9)).tolist())
    mixes += given(counter.end([0]))
    recent = [(about["position"], counts) for about, counts in mixes if not about["flags"] & WHOLE]
    assert recent == plain_recent_mixes(symbols)
    assert all(about["calls"] == counts.total() for about, counts in mixes)


def test_a_whole_mix_holds_a_short_life_and_starts_afresh_in_a_long_one():
    counter, symbols = MixCounter(), np.random.default_rng(0).integers(2, 9, 5000).tolist()
    mixes = count(counter, symbols[:4000], 0) + count(counter, symbols, 1)
    mixes += given(counter.end([0, 1]))
    whole = [(about["stream"], counts) for about, counts in mixes if about["flags"] & WHOLE]
    first, rest = Counter(symbols[:4000]), Counter(symbols[3750:])
    assert whole == [(1, first), (0, first), (1, rest)]
    settled = [
        about["position"] for about, _ in mixes if about["flags"] == SETTLED and about["stream"]
    ]
    assert settled == list(range(2250, 5001, 250))


def test_threads_are_counted_together_until_the_last_one_ends():
    counter = MixCounter()
    assert not count(counter, [2, 3, 4, 5], stream=[0, 1, 2, 0], owner=[7, 7, 8, 7])
    ((first, counts),) = given(counter.end([0]))
    assert (first["flags"], counts) == (WHOLE | GLANCE, Counter([2, 3, 5]))
    count(counter, [6], stream=1, owner=7)
    *_, (last, counts) = given(counter.end([1]))
    assert (last["flags"], counts) == (WHOLE | LAST, Counter([2, 3, 5, 6]))
    assert counter.open_streams == [2]


def test_an_exec_ends_one_mix_and_begins_another():
    counter = MixCounter()
    (_, _), (before, counts) = count(counter, [2, 2, 3], owner=7, context=[1, 1, 2])
    assert (before["context"], before["frame"], counts) == (1, 1, Counter([2, 2]))
    assert given(counter.end([0]))[-1][1] == Counter([3])


def test_a_slow_process_is_judged_by_the_clock():
    mixes = count(MixCounter(), [2] * 100, time=np.arange(100) * 3600.0)
    assert [(about["position"], about["calls"]) for about, _ in mixes] == [
        (32, 32),
        (64, 64),
        (96, 64),
    ]


def test_many_processes_keep_their_own_counts_and_reuse_the_room():
    counter, streams = MixCounter(), np.arange(3000)
    for _ in range(3):
        # These owners share one chain of the table.
        count(counter, 2 + streams % 600, stream=streams, owner=1 + 16381 * streams)
        order = np.random.default_rng(0).permutation(streams).tolist()
        whole = [counts for about, counts in given(counter.end(order)) if about["flags"] & WHOLE]
        assert whole == [Counter([min(2 + slot % 600, MIX_WIDTH - 1)]) for slot in order]
    assert counter._counter.processes_used == 3000


@pytest.mark.parametrize("readout", [SHORTFALL, EXCESS, DISCRIMINANT])
@pytest.mark.parametrize(("prototypes", "roots"), [(1, 0), (17, 1), (300, 4)])
def test_c_scores_match_numpy_and_every_instruction_set_agrees(readout, prototypes, roots):
    random = np.random.default_rng(prototypes)
    symbols = np.sort(random.choice(MIX_WIDTH, 300, replace=False)).astype(np.uint16)
    judge = Judge(
        readout,
        roots,
        doubt=5,
        ignored=symbols[:9],
        symbols=symbols,
        relevance=random.random(300, np.float32) * 2,
        other_relevance=0.5,
        prototypes=random.random(300 * prototypes, np.float32) / 10,
        terms=random.random(prototypes, np.float32) / 10,
        bias=-1.5,
    )
    counts = random.integers(8, size=(60, MIX_WIDTH)).astype(np.uint16)
    counts *= random.random(counts.shape) < np.linspace(0, 1, 60)[:, None] ** 3
    scores = [
        Judges([judge], instructions).score(counts).tolist() for instructions in INSTRUCTION_SETS
    ]
    assert scores[0] == pytest.approx([plain_score(judge, count) for count in counts], abs=2e-5)
    assert all(score == scores[0] for score in scores)

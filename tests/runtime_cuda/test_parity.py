"""The kernels give exactly the scores of C."""

import threading

import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.compiler.detectors.confabulation.references import with_references
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.detectors.confabulation.windows import Windows
from anrad.runtime_cuda import pipeline
from anrad.runtime_cuda.api import Detector
from anrad.runtime_cuda.probes import probe_frames
from anrad.runtime_cuda.recall import CudaRecall
from support.data import INTRUSION, machine_rows, service_calls
from support.models import first, with_networks
from support.tables import exact_scores, random_model, random_windows

pytestmark = pytest.mark.usefixtures("gpu")

RAGGED = 0, 1, 2, 7, 8, 9, 31, 32, 33, 65, 257


def on_gpu(model):
    return CudaRecall(model, pytest.fail)


def frames(windows):
    return Windows.of(windows), np.zeros(len(windows), np.int32)


@pytest.mark.parametrize(("seed", "features"), [(0, 1), (1, 1), (2, 2), (3, 3)])
def test_batches_of_any_size_match_trying_every_symbol(seed, features):
    model, windows = random_model(seed, features), random_windows(seed, sum(RAGGED), features)
    recall = on_gpu(model)
    pieces = [recall.score(*frames(piece)) for piece in np.split(windows, np.cumsum(RAGGED)[:-1])]
    assert np.array_equal(np.concatenate(pieces), exact_scores(model, windows))


def test_the_block_for_each_lexicon_matches_on_many_frames():
    model = random_model(4, 2)
    windows, recall = probe_frames(model, 160)[0], on_gpu(model)
    pieces = [recall.score(*frames(piece)) for piece in np.split(windows, 20)]
    assert np.array_equal(np.concatenate(pieces), exact_scores(model, windows))


def test_tabulated_references_match():
    model = next(model for model in map(tabulated, map(random_model, range(20))) if model)
    windows = probe_frames(model, 300)[0]
    assert np.array_equal(on_gpu(model).score(*frames(windows)), exact_scores(model, windows))


def tabulated(model):
    network = with_references(first(model), model)
    return any(len(lexicon.references) for lexicon in network.lexicons) and with_networks(
        model, network
    )


def test_frames_of_unlike_networks_share_a_warp():
    one, other = (first(random_model(seed)) for seed in (1, 2))
    many, few = (
        other._replace(lexicons=other.lexicons * 3),
        one._replace(lexicons=one.lexicons[3:4]),
    )
    model = with_networks(random_model(1), one, many, few)
    windows, network = probe_frames(model, 200)
    for size in 5, 200:
        given = Windows.of(windows[:size]), network[:size]
        assert np.array_equal(on_gpu(model).score(*given), Recall(model).score(*given))


@pytest.mark.parametrize(("limit", "size"), [("CHUNK_FRAMES", 37), ("CHUNK_SYMBOLS", 130)])
def test_a_batch_of_more_chunks_than_lanes_keeps_its_order(monkeypatch, limit, size):
    monkeypatch.setattr(pipeline, limit, size)
    model, windows = random_model(5), random_windows(5, 300)
    assert np.array_equal(on_gpu(model).score(*frames(windows)), exact_scores(model, windows))


def test_the_probes_reach_known_symbols_of_every_lexicon(service_model):
    model = service_model.model
    recall = Recall(model)
    scores = np.array([recall.introspect(0, window) for window in probe_frames(model, 64)[0]])
    assert ((scores >= 0) & (scores < 65535)).any(axis=0).all()
    assert (scores == 65535).any(axis=0).all()


def test_the_python_api_gives_the_same_scores_reasons_and_alerts():
    calls = {"call": [*service_calls(100, 1), *INTRUSION * 3, *service_calls(50, 2)]}
    rows = machine_rows(600, 1)
    rows["heat"][300:330] += 200
    machines = np.arange(5000) % 3
    for stored, data, options in (
        (compile_arrays({"call": service_calls(3000)}), calls, {}),
        (compile_arrays(machine_rows(5000), context=machines), rows, {"context": machines[:600]}),
    ):
        cuda, c = (
            Detector(stored, backend=backend).score(data, **options) for backend in ("cuda", "c")
        )
        assert np.array_equal(cuda.frames, c.frames)
        assert c.alerts
        assert repr(cuda[1:]) == repr(c[1:])


def test_one_thread_may_load_what_another_uses_and_frees():
    model, windows, made = random_model(0), random_windows(0, 40), []
    loader = threading.Thread(target=lambda: made.append(on_gpu(model)))
    loader.start()
    loader.join()
    assert np.array_equal(made.pop().score(*frames(windows)), exact_scores(model, windows))

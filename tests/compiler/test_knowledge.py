import numpy as np
import pytest

from anrad.compiler.api import compile_arrays
from anrad.compiler.detectors.confabulation import knowledge, memory, tally
from anrad.compiler.detectors.confabulation.binning import fit_edges
from anrad.compiler.detectors.confabulation.structure import Node
from anrad.compiler.settings import DEFAULT, PAPER
from anrad.compiler.store import frames
from anrad.model_format import section
from anrad.model_format.detectors.confabulation import Cell
from anrad.runtime_c.detectors.confabulation.windows import Windows
from support.data import machine_rows

NODE, COUNTS = Node((Cell(0),), (Cell(0, 1),)), [6]


def counted(*pairs):
    return tally.count([NODE], Windows.of(np.array(pairs, np.uint16)[:, :, None]), COUNTS, 2)[0]


def test_the_size_of_chunks_does_not_change_the_model(monkeypatch):
    rows, streams = machine_rows(9000), np.arange(9000) % 7
    whole = compile_arrays(rows, stream=streams)
    monkeypatch.setattr(frames, "_CHUNK_CELLS", 1)
    chunked = compile_arrays(rows, stream=streams)
    assert section.pack(chunked.model) == section.pack(whole.model)
    assert chunked.training == whole.training


def test_a_link_is_its_mean_over_the_episodes_that_had_its_target():
    episodes = [counted((2, 3), (4, 3), (2, 5)), counted((2, 3))]
    closed = [knowledge.close_episode(episode, NODE, COUNTS, 0.01, 0) for episode in episodes]
    lexicon = memory.build_lexicon(
        knowledge.knowledge_of(tally.merge(closed), 0.01), NODE, COUNTS, 0.01, 0
    )
    expected = [(np.log(50) + np.log(100)) / 2, np.log(100), np.log(50) / 2]
    assert lexicon.weights / knowledge.excitation_scale(0.01, 0) == pytest.approx(expected, 1e-3)


def test_past_its_limit_a_lexicon_forgets_its_rarest_symbols(monkeypatch):
    monkeypatch.setattr(tally, "MAX_SYMBOLS", 2)
    merged = tally.merge([counted((2, 3), (2, 4), (2, 5)), counted((2, 3), (4, 5))])
    assert merged.keys.tolist() == [3, 5]
    assert [divmod(pair, 2) for pair in merged.pairs.tolist()] == [(2, 0), (2, 1), (4, 1)]
    assert merged.pair_counts.tolist() == [2, 1, 1]


def test_a_heavy_tail_is_spread_over_the_bins_except_in_the_papers_preset():
    sizes = np.random.default_rng(0).lognormal(5, 3, 5000)

    def fullest(settings):
        return np.histogram(sizes, fit_edges(sizes, sizes.min(), sizes.max(), settings))[0].max()

    assert fullest(DEFAULT) < 2000 < 4900 < fullest(PAPER)


def test_a_few_distinct_values_get_a_bin_each():
    values = np.array([0, 1, 2, 1000] * 50, float)
    assert np.histogram(values, fit_edges(values, 0, 1000, DEFAULT))[0].tolist() == [50] * 4

"""Tabulates the highest excitation of large lexicons whose supports have few combinations."""

import math

import numpy as np

from anrad.model_format.model import Lexicon, Model, Network, symbol_counts
from anrad.runtime_c.recall import Recall
from anrad.runtime_c.windows import Windows

_MOST_COMBINATIONS = 1 << 17
_MOST_COMBINATIONS_PER_SYMBOL = 32  # a smaller lexicon is quick enough to search
_FEWEST_SYMBOLS = 256
_MOST_SYMBOLS_LAID = 1 << 24


def with_references(network: Network, shell: Model) -> Network:
    counts = symbol_counts(shell.features, network.edges)
    recall = Recall(shell._replace(networks=(network,)))

    def tabulated(index: int, lexicon: Lexicon) -> Lexicon:
        shape = [counts[support.feature] for support in lexicon.supports]
        size, symbols = math.prod(shape), len(lexicon.keys)
        most = min(
            _MOST_COMBINATIONS,
            _MOST_COMBINATIONS_PER_SYMBOL * symbols,
            _MOST_SYMBOLS_LAID // (shell.window * len(counts)),
        )
        if symbols <= _FEWEST_SYMBOLS or size > most:
            return lexicon
        windows = np.zeros((size, shell.window, len(counts)), np.uint16)
        for support, own in zip(lexicon.supports, np.indices(shape), strict=True):
            windows[:, -1 - support.lag, support.feature] = own.ravel()
        return lexicon._replace(references=recall.highest(0, index, Windows.of(windows)))

    lexicons = tuple(tabulated(*pair) for pair in enumerate(network.lexicons))
    return network._replace(lexicons=lexicons)

"""Tabulates the highest excitation of large lexicons whose supports have few combinations."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from anrad.model_format.detectors.confabulation import (
    NAME,
    Lexicon,
    Network,
    Section,
    symbol_counts,
)
from anrad.model_format.model import Model
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.detectors.confabulation.windows import Windows

_MOST_COMBINATIONS = 1 << 17
_MOST_COMBINATIONS_PER_SYMBOL = 32  # a smaller lexicon is quick enough to search
_FEWEST_SYMBOLS = 256
_MOST_SYMBOLS_LAID = 1 << 24


def recall_of(model: Model, networks: Sequence[Network], threads: int = 1) -> Recall:
    return Recall(model._replace(sections={NAME: Section(tuple(networks))}), threads)


def with_references(network: Network, model: Model) -> Network:
    counts = symbol_counts(model.features, network.edges)
    recall = cache(lambda: recall_of(model, [network]))

    def tabulated(index: int, lexicon: Lexicon) -> Lexicon:
        shape = [counts[support.feature] for support in lexicon.supports]
        size, symbols = math.prod(shape), len(lexicon.keys)
        most = min(
            _MOST_COMBINATIONS,
            _MOST_COMBINATIONS_PER_SYMBOL * symbols,
            _MOST_SYMBOLS_LAID // (model.window * len(counts)),
        )
        if symbols <= _FEWEST_SYMBOLS or size > most:
            return lexicon
        windows = np.zeros((size, model.window, len(counts)), np.uint16)
        for support, indice in zip(lexicon.supports, np.indices(shape), strict=True):
            windows[:, -1 - support.lag, support.feature] = indice.ravel()
        return lexicon._replace(references=recall().highest(0, index, Windows.of(windows)))

    lexicons = tuple(tabulated(*pair) for pair in enumerate(network.lexicons))
    return network._replace(lexicons=lexicons)

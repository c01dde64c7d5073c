"""Models with random tables, of shapes that training seldom makes, and their exact scores."""

import math

import numpy as np

from anrad.model_format.detectors.confabulation import MAX_WEIGHT, Cell, Lexicon, Network
from anrad.model_format.model import SCORE_ONE, Budget, Context, Feature, Model, Reading
from support.models import first, with_networks

NAMES = 30
KNOWN = NAMES + 2
WINDOW = 4


def random_model(seed, features=1):
    random = np.random.default_rng(seed)
    cells = [Cell(feature, lag) for feature in range(features) for lag in range(WINDOW)]
    lexicons = []
    for order, symbols in (1, 20), (2, 250), (2, 700), (3, 9000), (2, 0):
        shuffled = [cells[index] for index in random.permutation(len(cells))]
        supports = shuffled[: random.integers(1, min(8, len(cells)) + 1)]
        lexicons.append(_lexicon(random, tuple(shuffled[-order:]), tuple(supports), symbols))
    network = Network((np.zeros(0),) * features, tuple(lexicons))
    vocabulary = tuple(map(str, range(NAMES)))
    columns = tuple(Feature(f"x{index}", False, vocabulary) for index in range(features))
    budget, contexts = Budget(False, 1.0, 1.0), (Context("", 1),)
    return with_networks(
        Model(Reading(), columns, WINDOW, contexts, "default", budget, {}, ()), network
    )


def _lexicon(random, parts, supports, symbols):
    keys = np.sort(random.choice(KNOWN ** len(parts), symbols, replace=False))
    fullness = random.choice([0, 0.002, 0.02, 0.5], (KNOWN * len(supports), 1))
    rows, targets = np.nonzero(random.random((len(fullness), symbols)) < fullness)
    return Lexicon(
        parts,
        supports,
        keys.astype(np.uint64),
        (random.integers(MAX_WEIGHT + 1, size=symbols) * random.integers(2)).astype(np.int16),
        np.searchsorted(rows, np.arange(len(fullness) + 1)).astype(np.uint32),
        targets.astype(np.uint16),
        random.integers(1, MAX_WEIGHT + 1, len(targets)).astype(np.int16),
        np.zeros(0, np.int16),
    )


def random_windows(seed, count, features=1):
    """Windows with absent, empty and unseen symbols, and with repeats for the caches."""
    random = np.random.default_rng(seed)
    distinct = random.integers(KNOWN + 2, size=(count // 2, WINDOW, features), dtype=np.uint16)
    return distinct[random.integers(len(distinct), size=count)]


def exact_scores(model, windows):
    """Try every candidate symbol on every window, in integers."""
    sums, tested = np.zeros((2, len(windows)), np.int64)
    for lexicon in first(model).lexicons:
        links = np.zeros((len(lexicon.row_starts) - 1, len(lexicon.keys)), np.int64)
        rows = np.repeat(np.arange(len(links)), np.diff(lexicon.row_starts))
        links[rows, lexicon.targets] = lexicon.weights
        symbol_of = {key: symbol for symbol, key in enumerate(lexicon.keys.tolist())}
        for index, window in enumerate(windows.tolist()):
            digits = [window[-1 - cell.lag][cell.feature] for cell in lexicon.parts]
            if 0 in digits:
                continue
            excitations = lexicon.priors.astype(np.int64)
            for k, cell in enumerate(lexicon.supports):
                if 0 < (source := window[-1 - cell.lag][cell.feature]) < KNOWN:
                    excitations += links[k * KNOWN + source]
            key = sum(digit * KNOWN**place for place, digit in enumerate(reversed(digits)))
            symbol = symbol_of.get(key if max(digits) < KNOWN else math.inf)
            highest = excitations.max(initial=0)
            observed = 0 if symbol is None else excitations[symbol]
            sums[index] += (highest - observed) * SCORE_ONE // max(highest, 1)
            tested[index] += 1
    return sums // np.maximum(tested, 1)

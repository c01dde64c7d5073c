"""Made-up frames that reach every path of recall: known combinations, new ones and gaps."""

import numpy as np

from anrad.model_format.arrays import I32, U16
from anrad.model_format.detectors.confabulation import Lexicon, networks_of, radix, symbol_counts
from anrad.model_format.model import FIRST_VALUE, Model


def probe_frames(model: Model, wanted: int) -> tuple[U16, I32]:
    """Give windows, as `Windows.of` takes them, and their networks. Every network has some."""
    random, networks = np.random.default_rng(0), len(networks_of(model))
    each = -(-wanted // networks)
    windows = np.empty((each, networks, model.window, len(model.features)), np.uint16)
    for index, network in enumerate(networks_of(model)):
        counts = symbol_counts(model.features, network.edges)
        block = windows[:, index]
        block[:] = random.integers(np.add(counts, 1), size=block.shape)
        # A random window would hardly ever hold a symbol of a composite.
        lexicons = [lexicon for lexicon in network.lexicons if len(lexicon.keys)]
        planted = block[each // 4 :]
        order = random.permutation(len(lexicons))[: len(planted)]
        for turn, chosen in enumerate(order.tolist()):
            _plant(planted[turn :: len(order)], lexicons[chosen], counts, random)
    network_of = np.tile(np.arange(networks, dtype=np.int32), each)
    return windows.reshape(-1, *windows.shape[2:]), network_of


def _plant(windows: U16, lexicon: Lexicon, counts: list[int], random: np.random.Generator) -> None:
    keys = random.choice(lexicon.keys, len(windows)).astype(np.int64)
    for part in reversed(lexicon.parts):
        keys, digits = np.divmod(keys, radix(part, counts))
        values = FIRST_VALUE + ((digits - FIRST_VALUE) << part.coarseness)
        windows[:, -1 - part.lag, part.feature] = np.where(digits < FIRST_VALUE, digits, values)

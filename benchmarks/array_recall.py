"""The same recall in array operations, as one would write it in CuPy. It also runs on numpy."""

import math

import numpy as np

from anrad.model_format.detectors.confabulation import networks_of, radix, symbol_counts
from anrad.model_format.model import ABSENT, FIRST_VALUE, SCORE_ONE
from anrad.runtime_c.detectors.confabulation.windows import cell_offset

MOST_CELLS = 1 << 28  # frames times symbols, at once
MOST_KEYS = 1 << 22  # that get a table, in place of a search


class ArrayRecall:
    def __init__(self, model, xp):
        (network,) = networks_of(model)
        self._xp, self._counts = xp, symbol_counts(model.features, network.edges)
        self._lexicons = [self._uploaded(lexicon) for lexicon in network.lexicons]
        self._step = MOST_CELLS // max(len(lexicon.keys) + 1 for lexicon in network.lexicons)

    def _uploaded(self, lexicon):
        """The last symbol stands for an unseen one, and is never excited."""
        links = np.zeros((len(lexicon.row_starts) - 1, len(lexicon.keys) + 1), np.int16)
        rows = np.repeat(np.arange(len(links)), np.diff(lexicon.row_starts))
        links[rows, lexicon.targets] = lexicon.weights
        space = math.prod(radix(part, self._counts) for part in lexicon.parts)
        table = np.full(space if space <= MOST_KEYS else 0, len(lexicon.keys))
        if len(table):
            table[lexicon.keys] = np.arange(len(lexicon.keys))
        keys = np.append(lexicon.keys.astype(np.int64), 2**63 - 1)
        priors = np.append(lexicon.priors, np.int16(0))
        return lexicon, *map(self._xp.asarray, (keys, table, priors, links))

    def score(self, windows, _network):
        xp = self._xp
        tape, positions = xp.asarray(windows.tape), xp.asarray(windows.positions).astype(xp.int32)
        starts = range(0, len(positions), self._step)
        scores = xp.concatenate([self._score(tape, positions[i : i + self._step]) for i in starts])
        return scores if xp is np else scores.get()

    def _score(self, tape, positions):
        xp, counts, gathered = self._xp, self._counts, {}

        def digits_of(cell):
            """Give the cell's digits, with 0 for no known symbol, and where it is there at all."""
            if cell not in gathered:
                symbols = tape[positions + cell_offset(cell, counts)].astype(xp.int64)
                known = xp.where(symbols < counts[cell.feature], symbols, ABSENT)
                merged = FIRST_VALUE + ((known - FIRST_VALUE) >> cell.coarseness)
                gathered[cell] = xp.where(known < FIRST_VALUE, known, merged), symbols != ABSENT
            return gathered[cell]

        total, tested, frames = 0, 0, xp.arange(len(positions))
        for lexicon, keys, table, priors, links in self._lexicons:
            key, is_tested = 0, True
            for part in lexicon.parts:
                digits, is_there = digits_of(part)
                key, is_tested = key * radix(part, counts) + digits, is_there & is_tested
            if len(table):
                symbol = table[key]
            else:
                symbol = xp.searchsorted(keys, key)
                symbol = xp.where(keys[symbol] == key, symbol, len(keys) - 1)
            sums, first = xp.broadcast_to(priors, (len(positions), len(priors))), 0
            for support in lexicon.supports:
                sums = sums + links[first + digits_of(support)[0]]
                first += counts[support.feature]
            highest = sums.max(axis=1).astype(xp.int32)
            short = (highest - sums[frames, symbol]) * SCORE_ONE // xp.maximum(highest, 1)
            total, tested = total + short * is_tested, tested + is_tested
        return (total // xp.maximum(tested, 1)).astype(xp.uint16)

"""The amended equations of docs/method.md in plain float64, counted from the rows."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict

UNSEEN = object()


def histories(model, network, columns, streams):
    """Give each row's stream so far, newest first, with numbers turned into bins."""
    pasts = defaultdict(list)
    for index, stream in enumerate(streams):
        row = [
            _bin(edges.tolist(), columns[feature.name][index])
            if feature.numeric
            else columns[feature.name][index]
            for feature, edges in zip(model.features, network.edges, strict=True)
        ]
        pasts[stream] = [row, *pasts[stream]][: model.window]
        yield pasts[stream]


def _bin(edges, value):
    if math.isnan(value):
        return "empty"
    return bisect_right(edges, value) - 1 if edges[0] <= value < edges[-1] else UNSEEN


def _symbol(cells, history):
    if any(cell.lag >= len(history) for cell in cells):
        return None
    values = [history[cell.lag][cell.feature] for cell in cells]
    pairs = zip(values, cells, strict=True)
    return tuple(v // 2**cell.coarseness if isinstance(v, int) else v for v, cell in pairs)


class PlainLexicon:
    def __init__(self, lexicon, episodes, p0, band_gap=0.0):
        self.parts, self.supports, self.p0 = lexicon.parts, lexicon.supports, p0
        self.counts, self.episodes, self.link_sums = Counter(), Counter(), Counter()
        for episode in episodes:
            symbols, pairs, with_support = Counter(), Counter(), Counter()
            for history in episode:
                if (target := _symbol(self.parts, history)) is not None:
                    symbols[target] += 1
                    for k, source in self.sources(history):
                        pairs[k, source, target] += 1
                        with_support[k, target] += 1
            self.counts.update(symbols)
            self.episodes.update(symbols.keys())
            for (k, source, target), count in pairs.items():
                if (p := count / with_support[k, target]) > p0:
                    self.link_sums[k, source, target] += math.log(p / p0) + band_gap
        self.total = self.counts.total()

    def sources(self, history):
        symbols = [_symbol([support], history) for support in self.supports]
        return [(k, symbol) for k, symbol in enumerate(symbols) if symbol is not None]

    def excitation(self, target, sources):
        if target not in self.counts:
            return 0.0
        prior = max(0.0, math.log(self.counts[target] / self.total / self.p0))
        links = sum(self.link_sums.get((k, source, target), 0) for k, source in sources)
        return prior + links / self.episodes[target]

    def test(self, history):
        """Return the score and the highest excitation, or None if a part is absent."""
        if (observed := _symbol(self.parts, history)) is None:
            return None
        sources = self.sources(history)
        highest = max((self.excitation(target, sources) for target in self.counts), default=0)
        return (1 - self.excitation(observed, sources) / highest if highest else 0.0), highest


def frame_score(lexicons, history, scale):
    """Return the score, and the most that rounding to `scale` steps a unit can change it.

    Each of the n + 1 terms of an excitation is off by half a step at most, so a ratio of two is
    off by (n + 1) steps over the highest, less its own error. Two divisions round down as well.
    """
    scores, bounds = [], []
    for lexicon in lexicons:
        if result := lexicon.test(history):
            terms = len(lexicon.supports) + 1
            scores.append(result[0])
            bounds.append(terms / max(result[1] * scale - terms / 2, 1))
    tested = max(len(scores), 1)
    return sum(scores) / tested, sum(bounds) / tested + 2 / 65535

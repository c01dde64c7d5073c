"""A bounded random sample of one context's frames: first for its bins, then for its structure."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, product

import numpy as np

from anrad.compiler.detectors.confabulation.binning import fit_edges
from anrad.compiler.detectors.confabulation.information import Variable, similarity
from anrad.compiler.detectors.confabulation.screening import SHORTLIST, shortlists
from anrad.compiler.settings import Settings
from anrad.compiler.store.frames import ContextFrames
from anrad.compiler.store.numbers import extended, usable
from anrad.compiler.store.sampling import picks, picks_among
from anrad.compiler.store.shards import Shard
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import F64, I64, U16
from anrad.model_format.detectors.confabulation import Cell, symbol_counts
from anrad.model_format.model import ABSENT, Feature
from anrad.runtime_c.detectors.confabulation.windows import Windower, Windows

Parts = tuple[Cell, ...]

_MOST_FRAMES = 100_000
_FEWEST_FRAMES = 1_000
_PAIR_CELLS = 16_000_000  # frames times pairs of features: it bounds the time spent comparing
_TELLING = 0.01
_NARROW_TABLE = 24
_CACHED_CELLS = 8_000_000


def sample_size(features: int) -> int:
    return min(max(_PAIR_CELLS // features**2, _FEWEST_FRAMES), _MOST_FRAMES)


def learn_edges(
    stored: ContextFrames, features: Sequence[Feature], settings: Settings
) -> tuple[F64, ...]:
    if not any(feature.numeric for feature in features):
        return (np.zeros(0),) * len(features)
    chosen = picks(stored.count, max(_CACHED_CELLS // 4 // len(features), _FEWEST_FRAMES))
    low = high = np.full(len(features), np.nan)
    pieces = []
    for start, frames in stored.chunks():
        values = usable(frames.values)
        low, high = extended(low, high, values)
        pieces.append(values[picks_among(chosen, start, len(values))])
    sample = np.concatenate(pieces)
    return tuple(
        fit_edges(sample[:, index], low[index], high[index], settings)
        if feature.numeric
        else np.zeros(0)
        for index, feature in enumerate(features)
    )


def sample_windows(
    stored: ContextFrames,
    features: Sequence[Feature],
    edges: Sequence[F64],
    window: int,
    workers: Workers,
) -> U16:
    chosen = picks(stored.count, sample_size(len(features)))
    starts = [shard.start for shard in stored.shards()]
    among = np.split(chosen, chosen.searchsorted(starts[1:]))
    found = stored.spread(workers, _windows, lambda n: (among[n], features, edges, window))
    return np.concatenate([windows for _, windows in found])


def _windows(
    shard: Shard,
    _workers: Workers,
    chosen: I64,
    features: Sequence[Feature],
    edges: Sequence[F64],
    window: int,
) -> Iterator[U16]:
    windower = Windower(features, window, [edges])
    for start, frames in shard.chunks():
        laid = windower.lay(frames)
        picked = laid.positions[picks_among(chosen, start, len(frames.stream))]
        yield Windows(laid.tape, picked).copied(len(features), window)


class Sample:
    """Windows of symbols, and how alike any two combinations of their cells are."""

    def __init__(
        self, windows: U16, frames: int, features: Sequence[Feature], edges: Sequence[F64]
    ) -> None:
        """The windows were drawn from so many `frames`."""
        self.features = features
        self.counts = symbol_counts(features, edges)
        # Look back only as far as a fair share of frames can, and only at those frames.
        has_lag = windows[:, ::-1, 0] != ABSENT
        self.window = int(np.count_nonzero(has_lag.mean(axis=0) >= 0.25))
        self._windows = Windows.of(windows[has_lag[:, self.window - 1]])
        self.frames = len(self._windows.positions)
        self.share = self.frames / frames
        self._shuffle = np.random.RandomState(0).permutation(self.frames)
        self.variable = lru_cache(max(_CACHED_CELLS // self.frames, 64))(self._variable)
        self._similarities: dict[tuple[Parts, Parts], float] = {}
        self._shortlists = self._shortlisted()
        if self.window > 1 and not self._history_tells():
            self.window = 1

    def candidates(self, feature: int) -> list[Cell]:
        """The cells, now or one frame back, that are worth comparing with a feature."""
        return [cell for cell in self._shortlists[feature] if cell.lag < self.window]

    def _shortlisted(self) -> list[list[Cell]]:
        features = range(len(self.features))
        cells = [Cell(feature, lag) for lag in range(min(2, self.window)) for feature in features]
        if len(features) <= SHORTLIST:
            return [cells] * len(features)
        variables = [self.variable((cell,)) for cell in cells]
        lists = shortlists(variables[: len(features)], variables).tolist()
        return [[cells[index] for index in sorted(indices)] for indices in lists]

    def _history_tells(self) -> bool:
        """Rows in no order are unrelated to those before them."""
        features, lags = range(len(self.features)), range(1, self.window)
        across: Iterable[tuple[int, int, int]] = product(features, features, lags)
        if len(features) > _NARROW_TABLE:  # it is tried only one frame back
            across = (
                (feature, c.feature, 1)
                for feature in features
                for c in self.candidates(feature)
                if c.lag
            )
        itself = ((feature, feature, lag) for feature in features for lag in lags)
        return any(self._tells(*pair) for pair in chain(itself, across))

    def _tells(self, feature: int, earlier: int, lag: int) -> bool:
        # In nats, since two rare values that meet once by chance look wholly alike.
        latest, other = (Cell(feature),), (Cell(earlier, lag),)
        return self.similarity(latest, other) * self.variable(latest).entropy > _TELLING

    def similarity(self, first: Parts, second: Parts) -> float:
        """Pairs that differ only by a shift in time are measured once."""
        if (found := self._similarities.get((first, second))) is not None:
            return found
        if lag := min([cell.lag for cell in first + second]):
            found = self.similarity(shifted(first, -lag), shifted(second, -lag))
        else:
            found = similarity(self.variable(min(first, second)), self.variable(max(first, second)))
        self._similarities[first, second] = self._similarities[second, first] = found
        return found

    def _variable(self, parts: Parts) -> Variable:
        return Variable.of(self._windows.keys(parts, self.counts), self._shuffle)


def shifted(parts: Parts, lag: int) -> Parts:
    return tuple(Cell(cell.feature, cell.lag + lag, cell.coarseness) for cell in parts)

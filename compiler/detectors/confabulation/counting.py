"""Counts one context in blocks, so that any block can be left out of a network."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anrad.compiler.detectors.confabulation import tally
from anrad.compiler.detectors.confabulation.knowledge import close_episode, knowledge_of
from anrad.compiler.detectors.confabulation.structure import Node
from anrad.compiler.detectors.confabulation.tally import Tally
from anrad.compiler.settings import Settings
from anrad.compiler.store.folds import BLOCKS, Folds, members
from anrad.compiler.store.frames import ContextFrames
from anrad.compiler.store.numbers import extended, usable
from anrad.compiler.store.shards import Shard
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import F64, I64
from anrad.model_format.detectors.confabulation import Knowledge, symbol_counts
from anrad.model_format.frames import is_calls
from anrad.model_format.model import Feature
from anrad.runtime_c.detectors.confabulation.windows import Windower, Windows

_CHUNKS_A_MERGE = 6


class Counts:
    def __init__(
        self,
        features: Sequence[Feature],
        edges: Sequence[F64],
        nodes: Sequence[Node],
        settings: Settings,
    ) -> None:
        self._features = features
        self._edges, self._nodes, self._settings = edges, nodes, settings
        self.symbols = symbol_counts(features, edges)
        self._lows = np.full((BLOCKS, len(features)), np.nan)
        self._highs = self._lows.copy()
        self._calls = np.zeros((BLOCKS, self.symbols[0] * is_calls(features)), np.int64)
        self._tallies: list[list[Tally]] = [[] for _ in range(BLOCKS)]

    def count(self, stored: ContextFrames, workers: Workers) -> None:
        if self._settings.episode_frames:  # which run on from one shard into the next
            self._count(stored.whole(), workers, stored.folds)
            return
        given = stored.folds, self._features, self._edges, self._nodes, self._settings
        shards: list[list[list[Tally]]] = [[] for _ in range(BLOCKS)]
        for _, counts in stored.spread(workers, _counted, lambda _: given):
            self._calls += counts._calls
            self._lows = np.fmin(self._lows, counts._lows)
            self._highs = np.fmax(self._highs, counts._highs)
            for parts, tallies in zip(shards, counts._tallies, strict=True):
                parts.append(tallies)
                if len(parts) == _CHUNKS_A_MERGE:
                    parts[:] = [_added(parts)]
        self._tallies = list(map(_added, shards))

    def _count(self, shard: Shard, workers: Workers, folds: Folds) -> None:
        chunks: list[list[list[Tally]]] = [[] for _ in range(BLOCKS)]  # of each episode in hand
        for (block, ends_episode), tallies in workers.map(tally.count, self._tasks(shard, folds)):
            chunks[block].append(tallies)
            if ends_episode:
                self._finish(block, chunks[block])
            elif len(chunks[block]) == _CHUNKS_A_MERGE:
                chunks[block] = [_added(chunks[block])]
        for block, rest in enumerate(chunks):
            if rest:
                self._finish(block, rest)

    def knowledge(self, without: int | None = None) -> list[Knowledge]:
        """Merge every block but one."""
        merged = _added([self._tallies[block] for block in self._others(without)])
        closed = merged if self._settings.episode_frames else self._closed(merged)
        return [knowledge_of(lexicon, self._settings.p0) for lexicon in closed]

    def calls(self, without: int | None = None) -> I64:
        return np.asarray(self._calls[self._others(without)].sum(axis=0))

    def ranges(self, known: Sequence[F64]) -> list[tuple[F64, F64]]:
        """Give, for each block, how far the other blocks and the `known` edges reach."""
        lows, highs = self._lows.copy(), self._highs.copy()
        for feature, edges in enumerate(self._edges):
            if not len(edges):
                lows[:, feature] = highs[:, feature] = np.nan
            elif known and len(known[feature]):
                lows[:, feature] = np.fmin(lows[:, feature], known[feature][0])
                highs[:, feature] = np.fmax(highs[:, feature], known[feature][-1])
        others = map(self._others, range(BLOCKS))
        return [(np.fmin.reduce(lows[among]), np.fmax.reduce(highs[among])) for among in others]

    def _tasks(
        self, shard: Shard, folds: Folds
    ) -> Iterator[tuple[tuple[int, bool], tuple[Any, ...]]]:
        features = self._features
        window, step = self._settings.window, self._settings.episode_frames or 1 << 62
        windower, done = Windower(features, window, [self._edges]), [0] * BLOCKS
        for frames in shard.in_blocks(folds):
            tape, all_positions = windower.lay(frames.in_one_context())
            for block, among in members(frames.context):
                self._note_values(block, frames.values[among])
                positions = all_positions[among]
                for part in np.split(
                    positions, range(step - done[block] % step, len(positions), step)
                ):
                    done[block] += len(part)
                    windows = Windows(tape[: part[-1] + len(features)], part)
                    yield (
                        (block, done[block] % step == 0),
                        (self._nodes, windows, self.symbols, window),
                    )

    def _note_values(self, block: int, values: F64) -> None:
        if size := self._calls.shape[1]:
            self._calls[block] += np.bincount(values.ravel().astype(np.intp), minlength=size)
        elif any(map(len, self._edges)):
            ranges = extended(self._lows[block], self._highs[block], usable(values))
            self._lows[block], self._highs[block] = ranges

    def _finish(self, block: int, chunks: list[list[Tally]]) -> None:
        episode = self._closed(_added(chunks)) if self._settings.episode_frames else _added(chunks)
        self._tallies[block] = _added([self._tallies[block], episode])
        chunks.clear()

    def _others(self, without: int | None) -> list[int]:
        filled = [block for block in range(BLOCKS) if self._tallies[block]]
        return [block for block in filled if block != without] or filled

    def _closed(self, tallies: Sequence[Tally]) -> list[Tally]:
        p0, gap = self._settings.p0, self._settings.band_gap
        pairs = zip(tallies, self._nodes, strict=True)
        return [close_episode(*pair, self.symbols, p0, gap) for pair in pairs]


def _counted(shard: Shard, workers: Workers, folds: Folds, *given: Any) -> list[Counts]:
    counts = Counts(*given)
    counts._count(shard, workers, folds)
    return [counts]


def _added(parts: list[list[Tally]]) -> list[Tally]:
    return [tally.merge(lexicon) for lexicon in zip(*filter(None, parts), strict=True)]

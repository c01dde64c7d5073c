"""Counts one context in blocks, so that any block can be left out of a network."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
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
# A task costs much for each lexicon, so a wide table's few rows a chunk are gathered.
_FRAMES_A_TASK, _SYMBOLS_A_TASK = 1 << 15, 1 << 22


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

    def knowledge(self, lexicon: int, withouts: Sequence[int | None]) -> list[Knowledge]:
        """Merge every block but one, for each of `withouts`."""
        filled = self._others(None)
        groups = [list(map(filled.index, self._others(without))) for without in withouts]
        merged = tally.sums([self._tallies[block][lexicon] for block in filled], groups)
        if not self._settings.episode_frames:
            merged = [self._closed(one, self._nodes[lexicon]) for one in merged]
        return [knowledge_of(one, self._settings.p0) for one in merged]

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
        held: list[list[Windows]] = [[] for _ in range(BLOCKS)]

        def task(block: int) -> tuple[tuple[int, bool], tuple[Any, ...]]:
            windows, held[block] = _joined(held[block]), []
            return (block, done[block] % step == 0), (self._nodes, windows, self.symbols, window)

        for frames in shard.in_blocks(folds):
            tape, all_positions = windower.lay(frames.in_one_context())
            for block, among in members(frames.context):
                self._note_values(block, frames.values[among])
                positions = all_positions[among]
                for part in np.split(
                    positions, range(step - done[block] % step, len(positions), step)
                ):
                    done[block] += len(part)
                    first = max(int(part[0]) - window * len(features), 0)
                    stretch = tape[first : part[-1] + len(features)].copy()
                    held[block].append(Windows(stretch, part - first))
                    is_enough = sum(len(one.positions) for one in held[block]) >= _FRAMES_A_TASK
                    is_enough |= sum(len(one.tape) for one in held[block]) >= _SYMBOLS_A_TASK
                    if is_enough or done[block] % step == 0:
                        yield task(block)
        yield from (task(block) for block in range(BLOCKS) if held[block])

    def _note_values(self, block: int, values: F64) -> None:
        if size := self._calls.shape[1]:
            self._calls[block] += np.bincount(values.ravel().astype(np.intp), minlength=size)
        elif any(map(len, self._edges)):
            ranges = extended(self._lows[block], self._highs[block], usable(values))
            self._lows[block], self._highs[block] = ranges

    def _finish(self, block: int, chunks: list[list[Tally]]) -> None:
        episode = _added(chunks)
        if self._settings.episode_frames:
            episode = list(map(self._closed, episode, self._nodes))
        self._tallies[block] = _added([self._tallies[block], episode])
        chunks.clear()

    def _others(self, without: int | None) -> list[int]:
        filled = [block for block in range(BLOCKS) if self._tallies[block]]
        return [block for block in filled if block != without] or filled

    def _closed(self, counted: Tally, node: Node) -> Tally:
        return close_episode(
            counted, node, self.symbols, self._settings.p0, self._settings.band_gap
        )


def _counted(shard: Shard, workers: Workers, folds: Folds, *given: Any) -> list[Counts]:
    counts = Counts(*given)
    counts._count(shard, workers, folds)
    return [counts]


def _joined(parts: Sequence[Windows]) -> Windows:
    starts = accumulate((len(part.tape) for part in parts), initial=0)
    positions = [part.positions + start for part, start in zip(parts, starts, strict=False)]
    return Windows(np.concatenate([part.tape for part in parts]), np.concatenate(positions))


def _added(parts: list[list[Tally]]) -> list[Tally]:
    return [tally.merge(lexicon) for lexicon in zip(*filter(None, parts), strict=True)]

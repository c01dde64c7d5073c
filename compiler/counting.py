"""Counts one context in blocks of time, so that any block can be left out of a network."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anrad.compiler import tally
from anrad.compiler.binning import extended, usable
from anrad.compiler.knowledge import close_episode, knowledge_of
from anrad.compiler.settings import Settings
from anrad.compiler.spool import Shelf
from anrad.compiler.structure import Node
from anrad.compiler.tally import Tally
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import F64
from anrad.model_format.model import Feature, symbol_counts
from anrad.model_format.training import Knowledge
from anrad.runtime_c.windows import Windower

BLOCKS = 5
_CHUNKS_A_MERGE = 6


def block_starts(frames: int) -> list[int]:
    blocks = min(BLOCKS, frames)
    return [frames * block // blocks for block in range(blocks)]


class Counts:
    def __init__(
        self,
        shelf: Shelf,
        features: Sequence[Feature],
        edges: Sequence[F64],
        nodes: Sequence[Node],
        settings: Settings,
        workers: Workers,
    ) -> None:
        self._edges, self._nodes, self._settings = edges, nodes, settings
        self.symbols = symbol_counts(features, edges)
        self.starts = block_starts(shelf.frames)
        self._tallies: list[list[Tally]] = [[] for _ in self.starts]
        self._lows = np.full((len(self.starts), len(features)), np.nan)
        self._highs = self._lows.copy()

        ends = [*self.starts[1:], shelf.frames]
        step = settings.episode_frames or shelf.frames
        spans = zip(self.starts, ends, strict=True)
        cuts = sorted({*ends, *(cut for span in spans for cut in range(*span, step))})
        chunks: list[list[Tally]] = []  # of the episode in hand
        for span, tallies in workers.map(tally.count, self._tasks(shelf, features, cuts)):
            block, chunks = self.block_of(span.start), [*chunks, tallies]
            if cuts[bisect_right(cuts, span.start)] == span.stop:
                episode, chunks = _added(chunks), []
                finished = self._closed(episode) if settings.episode_frames else episode
                self._tallies[block] = _added([self._tallies[block], finished])
            elif len(chunks) == _CHUNKS_A_MERGE:
                chunks = [_added(chunks)]

    def _tasks(
        self, shelf: Shelf, features: Sequence[Feature], cuts: Sequence[int]
    ) -> Iterator[tuple[range, tuple[Any, ...]]]:
        window = self._settings.window
        windower = Windower(features, window, [self._edges])
        for start, frames in shelf.chunks(cuts):
            if any(map(len, self._edges)):
                block, lows, highs = self.block_of(start), self._lows, self._highs
                lows[block], highs[block] = extended(
                    lows[block], highs[block], usable(frames.values)
                )
            laid = windower.lay(frames)
            used = laid._replace(tape=laid.tape[: laid.positions[-1] + len(features)])
            yield (
                range(start, start + len(frames.stream)),
                (self._nodes, used, self.symbols, window),
            )

    def block_of(self, frame: int) -> int:
        return bisect_right(self.starts, frame) - 1

    def knowledge(self, without: int | None = None) -> list[Knowledge]:
        """Merge every block but one."""
        merged = _added([self._tallies[block] for block in self._others(without)])
        closed = merged if self._settings.episode_frames else self._closed(merged)
        return [knowledge_of(own, self._settings.p0) for own in closed]

    def outside_others(self, block: int, values: F64, known: Sequence[F64]) -> F64:
        """Push values past the bins if neither another block nor the `known` edges reached them,
        as new data would be."""
        is_binned = np.array([len(edges) > 0 for edges in self._edges])
        if not is_binned.any():
            return values
        others = self._others(block)
        low, high = np.fmin.reduce(self._lows[others]), np.fmax.reduce(self._highs[others])
        for feature, edges in enumerate(known):
            if len(edges):
                low[feature] = np.fmin(low[feature], edges[0])
                high[feature] = np.fmax(high[feature], edges[-1])
        return np.where(is_binned & ((values < low) | (values > high)), np.inf, values)

    def _others(self, without: int | None) -> list[int]:
        return [block for block in range(len(self.starts)) if block != without] or [0]

    def _closed(self, tallies: Sequence[Tally]) -> list[Tally]:
        p0, gap = self._settings.p0, self._settings.band_gap
        pairs = zip(tallies, self._nodes, strict=True)
        return [close_episode(*pair, self.symbols, p0, gap) for pair in pairs]


def _added(parts: list[list[Tally]]) -> list[Tally]:
    return [tally.merge(own) for own in zip(*filter(None, parts), strict=True)]

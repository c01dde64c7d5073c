"""Counts one context in blocks, so that any block can be left out of a network."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anrad.compiler.detectors.confabulation import tally
from anrad.compiler.detectors.confabulation.knowledge import close_episode, knowledge_of
from anrad.compiler.detectors.confabulation.structure import Node
from anrad.compiler.detectors.confabulation.tally import Tally
from anrad.compiler.settings import Settings
from anrad.compiler.store.folds import BLOCKS, members
from anrad.compiler.store.frames import ContextFrames
from anrad.compiler.store.numbers import extended, usable
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import F64, I64
from anrad.model_format.detectors.confabulation import Knowledge, symbol_counts
from anrad.model_format.frames import is_calls
from anrad.model_format.model import Feature
from anrad.runtime_c.detectors.confabulation.windows import Windower, Windows
from anrad.runtime_c.native import Frames

_CHUNKS_A_MERGE = 6


class Counts:
    def __init__(
        self,
        stored: ContextFrames,
        features: Sequence[Feature],
        edges: Sequence[F64],
        nodes: Sequence[Node],
        settings: Settings,
        workers: Workers,
    ) -> None:
        self._edges, self._nodes, self._settings = edges, nodes, settings
        self.symbols = symbol_counts(features, edges)
        self._lows = np.full((BLOCKS, len(features)), np.nan)
        self._highs = self._lows.copy()
        self._calls = np.zeros((BLOCKS, self.symbols[0] * is_calls(features)), np.int64)
        self._tallies: list[list[Tally]] = [[] for _ in range(BLOCKS)]
        chunks: list[list[list[Tally]]] = [[] for _ in range(BLOCKS)]  # of each episode in hand
        for (block, ends_episode), tallies in workers.map(
            tally.count, self._tasks(stored, features)
        ):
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

    def outside_others(self, frames: Frames, known: Sequence[F64]) -> F64:
        """Push values past the bins if neither another block nor the `known` edges reached them,
        as new data would be."""
        is_binned, values = np.array([len(edges) > 0 for edges in self._edges]), frames.values
        for block, among in members(frames.context) if is_binned.any() else ():
            others = self._others(block)
            low, high = np.fmin.reduce(self._lows[others]), np.fmax.reduce(self._highs[others])
            for feature, edges in enumerate(known):
                if len(edges):
                    low[feature] = np.fmin(low[feature], edges[0])
                    high[feature] = np.fmax(high[feature], edges[-1])
            part = values[among]
            values[among] = np.where(is_binned & ((part < low) | (part > high)), np.inf, part)
        return values

    def _tasks(
        self, stored: ContextFrames, features: Sequence[Feature]
    ) -> Iterator[tuple[tuple[int, bool], tuple[Any, ...]]]:
        window, step = self._settings.window, self._settings.episode_frames or stored.count
        windower, done = Windower(features, window, [self._edges]), [0] * BLOCKS
        for frames in stored.in_blocks():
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


def _added(parts: list[list[Tally]]) -> list[Tally]:
    return [tally.merge(lexicon) for lexicon in zip(*filter(None, parts), strict=True)]

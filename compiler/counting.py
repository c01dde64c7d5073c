"""Counts one context in blocks of time, so that any block can be left out of a network."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from anrad.compiler import knowledge
from anrad.compiler.binning import usable
from anrad.compiler.settings import Settings
from anrad.compiler.spool import Shelf
from anrad.compiler.structure import Node
from anrad.model_format.arrays import F64
from anrad.model_format.model import Feature, Lexicon, symbol_counts
from anrad.model_format.training import Tally
from anrad.runtime_c.windows import Windower

BLOCKS = 5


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
    ) -> None:
        self._edges, self._nodes, self._settings = edges, nodes, settings
        self._symbols = symbol_counts(features, edges)
        self.starts = block_starts(shelf.frames)
        self._tallies: list[list[Tally]] = [[] for _ in self.starts]
        self._lows = np.full((len(self.starts), len(features)), np.nan)
        self._highs = self._lows.copy()

        ends = [*self.starts[1:], shelf.frames]
        step = settings.episode_frames or shelf.frames
        spans = zip(self.starts, ends, strict=True)
        cuts = sorted({*ends, *(cut for span in spans for cut in range(*span, step))})
        windower = Windower(features, settings.window, [edges])
        episode: list[Tally] = []
        for start, frames in shelf.chunks(cuts):
            block, windows = self.block_of(start), windower.lay(frames)
            episode = _added(episode, [knowledge.count(n, windows, self._symbols) for n in nodes])
            if cuts[bisect_right(cuts, start)] == start + len(frames.stream):
                finished = self._closed(episode) if settings.episode_frames else episode
                self._tallies[block], episode = _added(self._tallies[block], finished), []
            values = usable(frames.values)
            self._lows[block] = np.fmin(self._lows[block], np.fmin.reduce(values))
            self._highs[block] = np.fmax(self._highs[block], np.fmax.reduce(values))

    def block_of(self, frame: int) -> int:
        return bisect_right(self.starts, frame) - 1

    def tallies(self, without: int | None = None) -> list[Tally]:
        """Merge every block but one into closed episodes."""
        blocks = [self._tallies[block] for block in self._others(without)]
        merged = [knowledge.merge(own) for own in zip(*blocks, strict=True)]
        return merged if self._settings.episode_frames else self._closed(merged)

    def lexicons(self, tallies: Sequence[Tally]) -> tuple[Lexicon, ...]:
        p0, gap = self._settings.p0, self._settings.band_gap
        pairs = zip(tallies, self._nodes, strict=True)
        return tuple(knowledge.build_lexicon(*pair, self._symbols, p0, gap) for pair in pairs)

    def outside_others(self, block: int, values: F64) -> F64:
        """Push values past the bins if no other block reached them, as new data would be."""
        others = self._others(block)
        low, high = np.fmin.reduce(self._lows[others]), np.fmax.reduce(self._highs[others])
        is_binned = np.array([len(edges) > 0 for edges in self._edges])
        return np.where(is_binned & ((values < low) | (values > high)), np.inf, values)

    def _others(self, without: int | None) -> list[int]:
        return [block for block in range(len(self.starts)) if block != without] or [0]

    def _closed(self, tallies: Sequence[Tally]) -> list[Tally]:
        p0, gap = self._settings.p0, self._settings.band_gap
        pairs = zip(tallies, self._nodes, strict=True)
        return [knowledge.close_episode(*pair, self._symbols, p0, gap) for pair in pairs]


def _added(totals: list[Tally], more: list[Tally]) -> list[Tally]:
    return [knowledge.merge(pair) for pair in zip(totals, more, strict=True)] if totals else more

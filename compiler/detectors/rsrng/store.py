"""The mixes of the training input, counted as the runtime counts them and kept on disk."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from anrad.compiler.store.array_file import ArrayFile, Arrays
from anrad.compiler.store.frames import ContextFrames
from anrad.compiler.store.shards import Shard
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import I32, I64, U16, Array
from anrad.model_format.detectors.rsrng import MIX_WIDTH
from anrad.runtime_c.detectors.rsrng.judges import directions
from anrad.runtime_c.detectors.rsrng.mixes import GLANCE, MixCounter, Mixes
from anrad.runtime_c.native import Frames

_MIXES_A_PIECE = 2048
_PIECES_A_TASK = 64
_SHARE_STEPS = 4
_SALT = np.random.default_rng(0).integers(2**31, size=MIX_WIDTH).astype(np.float64)


class Piece(NamedTuple):
    """Mixes of one context."""

    about: Array
    signatures: I64
    counts: Array  # up to the last column in use


class ContextMixes:
    """Some contexts' mixes, in the order of the input."""

    def __init__(self, file: ArrayFile, places: Sequence[int]) -> None:
        self._file, self._places = file, places

    def __bool__(self) -> bool:
        return bool(self._places)

    def pieces(self) -> Iterator[tuple[Array, U16]]:
        return ((self._file[at], widened(self._file[at + 2])) for at in self._places)

    def signed(self) -> Iterator[tuple[Array, I64]]:
        return ((self._file[at], self._file[at + 1]) for at in self._places)

    def shares(self) -> Iterator[tuple[Arrays, Arrays]]:
        """Yield a task's worth of pieces: what is known about the mixes, and their counts."""
        for places in batched(self._places, _PIECES_A_TASK):
            yield Arrays(self._file, places), Arrays(self._file, [at + 2 for at in places])

    def take(self, rising: I64) -> U16:
        taken, start = [np.zeros((0, MIX_WIDTH), np.uint16)], 0
        for place in self._places:
            end = start + len(self._file[place + 1])
            if len(inside := rising[slice(*rising.searchsorted([start, end]))]):
                taken.append(widened(self._file[place + 2][inside - start]))
            start = end
        return np.concatenate(taken)


def widened(narrow: Array) -> U16:
    counts = np.zeros((len(narrow), MIX_WIDTH), np.uint16)
    counts[:, : narrow.shape[1]] = narrow
    return counts


def signatures(counts: U16) -> I64:
    """Give equal numbers to mixes of the same calls in about the same shares."""
    used = np.flatnonzero(counts.any(axis=0))
    roots = directions(counts[:, used], 1, np.zeros(0, np.uint16))
    return np.asarray(np.ceil(_SHARE_STEPS * roots) @ _SALT[used], np.int64)


class Mixer:
    """Turns frames into pieces."""

    def __init__(self) -> None:
        self._counter = MixCounter()
        self._waiting: list[Mixes] = []
        self._waiting_mixes = 0

    def add(self, frames: Frames, owners: I32, ended: Sequence[int]) -> Iterator[Piece]:
        yield from self._kept(self._counter.count(frames, owners))
        yield from self._kept(self._counter.end(ended))

    def finish(self) -> Iterator[Piece]:
        yield from self._kept(self._counter.end(self._counter.open_streams))
        yield from self._pieces()

    def _kept(self, given: Iterable[Mixes]) -> Iterator[Piece]:
        for mixes in given:
            is_due = mixes.about["flags"] & GLANCE == 0
            self._waiting.append(Mixes(mixes.about[is_due], mixes.counts[is_due]))
            self._waiting_mixes += len(is_due)
            if self._waiting_mixes >= _MIXES_A_PIECE:
                yield from self._pieces()

    def _pieces(self) -> Iterator[Piece]:
        if not self._waiting:
            return
        about, counts = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_mixes = [], 0
        width = np.flatnonzero(counts.any(axis=0)).max(initial=0) + 1
        for context in np.unique(about["context"]).tolist():
            is_inside = about["context"] == context
            inside = counts[is_inside, :width]
            yield Piece(about[is_inside], signatures(inside), inside)


class MixStore:
    def __init__(self) -> None:
        self._file = ArrayFile()
        self._places: dict[int, list[int]] = {}  # by context

    def close(self) -> None:
        self._file.close()

    def add(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            self._places.setdefault(int(piece.about["context"][0]), []).append(len(self._file))
            for array in piece:
                self._file.append(array)

    def count(self, stored: ContextFrames, workers: Workers) -> None:
        self.add(piece for _, piece in stored.spread(workers, _mixed, lambda _: ()))

    def of(self, contexts: Iterable[int] | None = None) -> ContextMixes:
        chosen = self._places if contexts is None else contexts
        return ContextMixes(
            self._file, sorted(at for context in chosen for at in self._places.get(context, ()))
        )


def _mixed(shard: Shard, _workers: Workers) -> Iterator[Piece]:
    mixer = Mixer()
    for batch in shard.batches():
        yield from mixer.add(*batch)
    yield from mixer.finish()

"""The mixes of the training input, counted as the runtime counts them and kept on disk."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anrad.compiler.store.array_file import ArrayFile, Arrays
from anrad.compiler.store.frames import ContextFrames
from anrad.compiler.store.sampling import picks_among
from anrad.compiler.store.shards import Shard
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import I32, I64, U16, U32, Array
from anrad.model_format.detectors.rsrng import MIX_WIDTH
from anrad.runtime_c.detectors.rsrng.judges import directions
from anrad.runtime_c.detectors.rsrng.mixes import GLANCE, MixCounter, Mixes
from anrad.runtime_c.native import Frames

_MIXES_A_PIECE = 2048
_MIXES_A_SHARE = 100_000
_SHARE_STEPS = 4
_MARK = np.dtype([("signature", "i8"), ("last_time", "f8"), ("last_row", "i8"), ("flags", "u1")])
_SALT = np.random.default_rng(0).integers(2**31, size=MIX_WIDTH).astype(np.float64)


class Piece(NamedTuple):
    """Mixes of one context."""

    about: Array
    marks: Array  # what sampling goes by
    cells: U32  # the flat indexes of the counts that are not 0, above those counts


class Share(NamedTuple):
    """A task's worth of pieces."""

    start: int  # mixes before it
    abouts: Iterable[Array]
    marks: Iterable[Array]
    cells: Iterable[U32]


class ContextMixes:
    """Some contexts' mixes, in the order of the input."""

    def __init__(self, file: ArrayFile, pieces: Sequence[tuple[int, int]]) -> None:
        """Each piece is a place in the file and a number of mixes."""
        self._file, self._pieces = file, pieces

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def pieces(self) -> Iterator[tuple[Array, U16]]:
        for place, size in self._pieces:
            yield self._file[place], counts_of(self._file[place + 2], size, np.arange(size))

    def shares(self) -> list[Share]:
        groups: list[tuple[int, list[int]]] = []
        start = 0
        for place, size in self._pieces:
            if not groups or start - groups[-1][0] >= _MIXES_A_SHARE:
                groups.append((start, []))
            groups[-1][1].append(place)
            start += size
        return [
            Share(start, *(Arrays(self._file, [at + n for at in places]) for n in range(3)))
            for start, places in groups
        ]

    def take(self, rising: I64) -> U16:
        taken, start = [np.zeros((0, MIX_WIDTH), np.uint16)], 0
        for place, size in self._pieces:
            if len(inside := picks_among(rising, start, size)):
                taken.append(counts_of(self._file[place + 2], size, inside))
            start += size
        return np.concatenate(taken)


def counts_of(cells: U32, size: int, chosen: I64) -> U16:
    """Spell out some of a piece's `size` mixes."""
    bounds = cells[0].searchsorted(np.arange(size + 1, dtype=np.uint32) * MIX_WIDTH)
    lengths = bounds[chosen + 1] - bounds[chosen]
    among = (bounds[chosen] - lengths.cumsum() + lengths).repeat(lengths)
    places, values = cells.take(among + np.arange(len(among)), 1)
    counts = np.zeros((len(chosen), MIX_WIDTH), np.uint16)
    counts[np.arange(len(chosen)).repeat(lengths), places % MIX_WIDTH] = values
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
        for context in np.unique(about["context"]).tolist():
            is_inside = about["context"] == context
            inside = counts[is_inside]
            places = np.flatnonzero(inside > 0)
            cells = np.array([places, inside.take(places)], np.uint32)
            own, marks = about[is_inside], np.zeros(len(inside), _MARK)
            for name in "last_time", "last_row", "flags":
                marks[name] = own[name]
            marks["signature"] = signatures(inside)
            yield Piece(own, marks, cells)


class MixStore:
    def __init__(self) -> None:
        self._file = ArrayFile()
        self._places: dict[int, list[tuple[int, int]]] = {}  # by context

    def close(self) -> None:
        self._file.close()

    def add(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            places = self._places.setdefault(int(piece.about["context"][0]), [])
            places.append((len(self._file), len(piece.about)))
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

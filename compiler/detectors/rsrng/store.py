"""The mixes of the training input, counted as the runtime counts them and kept on disk."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from anrad.compiler.store.array_file import ArrayFile
from anrad.model_format.arrays import I64, U16, Array
from anrad.model_format.detectors.rsrng import MIX_WIDTH
from anrad.model_format.frames import Batch
from anrad.runtime_c.detectors.rsrng.judges import directions
from anrad.runtime_c.detectors.rsrng.mixes import GLANCE, MixCounter, Mixes
from anrad.runtime_c.native import Frames

_MIXES_A_PIECE = 2048
_SHARE_STEPS = 4
_SALT = np.random.default_rng(0).integers(2**31, size=MIX_WIDTH).astype(np.float64)


class ContextMixes:
    """Some contexts' mixes, in the order of the input."""

    def __init__(self, store: "MixStore", places: Sequence[int]) -> None:
        self._store, self._places = store, places

    def __bool__(self) -> bool:
        return bool(self._places)

    def pieces(self) -> Iterator[tuple[Array, U16]]:
        return ((self._store.about(place), self._store.counts(place)) for place in self._places)

    def take(self, rising: I64) -> U16:
        taken, start = [np.zeros((0, MIX_WIDTH), np.uint16)], 0
        for place in self._places:
            end = start + len(self._store.about(place))
            if len(inside := rising[slice(*rising.searchsorted([start, end]))]):
                taken.append(self._store.counts(place)[inside - start])
            start = end
        return np.concatenate(taken)


def signatures(counts: U16) -> I64:
    """Give equal numbers to mixes of the same calls in about the same shares."""
    used = np.flatnonzero(counts.any(axis=0))
    roots = directions(counts[:, used], 1, np.zeros(0, np.uint16))
    return np.asarray(np.ceil(_SHARE_STEPS * roots) @ _SALT[used], np.int64)


class MixStore:
    def __init__(self) -> None:
        self._counter = MixCounter()
        self._file = ArrayFile()
        self._waiting: list[Mixes] = []
        self._waiting_mixes = 0
        self._places: dict[int, list[int]] = {}  # by context

    def close(self) -> None:
        self._file.close()

    def add(self, batch: Batch, frames: Frames) -> None:
        self._keep(self._counter.count(frames, batch.owner))
        self._keep(self._counter.end(batch.ended))

    def finish(self) -> None:
        self._keep(self._counter.end(self._counter.open_streams))
        self._write()

    def of(self, contexts: Iterable[int] | None = None) -> ContextMixes:
        chosen = self._places if contexts is None else contexts
        return ContextMixes(
            self, sorted(at for context in chosen for at in self._places.get(context, ()))
        )

    def about(self, place: int) -> Array:
        return self._file[place]

    def counts(self, place: int) -> U16:
        narrow = self._file[place + 1]
        counts = np.zeros((len(narrow), MIX_WIDTH), np.uint16)
        counts[:, : narrow.shape[1]] = narrow
        return counts

    def _keep(self, given: Iterable[Mixes]) -> None:
        for mixes in given:
            is_due = mixes.about["flags"] & GLANCE == 0
            self._waiting.append(Mixes(mixes.about[is_due], mixes.counts[is_due]))
            self._waiting_mixes += len(is_due)
            if self._waiting_mixes >= _MIXES_A_PIECE:
                self._write()

    def _write(self) -> None:
        if not self._waiting:
            return
        about, counts = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_mixes = [], 0
        width = np.flatnonzero(counts.any(axis=0)).max(initial=0) + 1
        for context in np.unique(about["context"]).tolist():
            is_inside = about["context"] == context
            self._places.setdefault(context, []).append(len(self._file))
            self._file.append(about[is_inside])
            self._file.append(counts[is_inside, :width])

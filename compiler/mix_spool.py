"""The mixes of the training input, counted as the runtime counts them and kept on disk."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from anrad.compiler.array_file import ArrayFile
from anrad.model_format.arrays import F32, F64, I32, I64, U16, Array
from anrad.model_format.frames import Batch
from anrad.model_format.mixing import MIX_WIDTH, Judge
from anrad.runtime_c.judges import Judges, directions
from anrad.runtime_c.mixes import GLANCE, MixCounter, Mixes
from anrad.runtime_c.native import Frames

_MIXES_A_PIECE = 2048
_ABOUT = np.dtype(
    [("process", np.int64), ("frame", np.int64), ("calls", np.int16), ("flags", np.uint8)]
)
_SHARE_STEPS = 4


class MixShelf:
    """Some contexts' mixes. Indexes into `about` name them."""

    def __init__(self, spool: "MixSpool", places: Sequence[int]) -> None:
        self._spool, self._places = spool, places
        self.about = np.concatenate([np.zeros(0, _ABOUT), *map(spool.about, places)])

    def pieces(self) -> Iterator[tuple[slice, U16]]:
        start = 0
        for counts in map(self._spool.counts, self._places):
            yield slice(start, start + len(counts)), counts
            start += len(counts)

    def take(self, rising: I64) -> U16:
        return np.concatenate(
            [
                counts[rising[slice(*rising.searchsorted([span.start, span.stop]))] - span.start]
                for span, counts in self.pieces()
            ]
        )

    def scores(self, judges: Sequence[Judge], which: Array) -> F32:
        runtime = Judges(judges)
        return np.concatenate([runtime.score(own, which[span]) for span, own in self.pieces()])

    def signatures(self) -> I64:
        """Give equal numbers to mixes of the same calls in about the same shares."""
        salt = np.random.default_rng(0).integers(2**31, size=MIX_WIDTH).astype(np.float64)
        signatures = []
        for _, counts in self.pieces():
            used = np.flatnonzero(counts.any(axis=0))
            roots = directions(counts[:, used], 1, np.zeros(0, np.uint16))
            signatures.append(np.ceil(_SHARE_STEPS * roots) @ salt[used])
        return np.concatenate(signatures).astype(np.int64)


class MixSpool:
    def __init__(self) -> None:
        self._counter = MixCounter()
        self._file = ArrayFile()
        self._waiting: list[Mixes] = []
        self._waiting_mixes = 0
        self._places: dict[int, list[int]] = {}  # by context

    def close(self) -> None:
        self._file.close()

    def add(self, batch: Batch, contexts: I32, symbols: F64) -> None:
        frames = Frames.of(batch, contexts, symbols)
        self._keep(self._counter.count(frames, batch.owner, 0, len(contexts)))
        self._keep(self._counter.end(batch.ended))

    def finish(self) -> None:
        self._keep(self._counter.end(self._counter.open_streams))
        self._write()

    def shelf(self, contexts: Iterable[int] | None = None) -> MixShelf:
        chosen = self._places if contexts is None else contexts
        return MixShelf(self, sorted(at for own in chosen for at in self._places.get(own, ())))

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
        for context in np.unique(about["network"]).tolist():
            is_own = about["network"] == context
            self._places.setdefault(context, []).append(len(self._file))
            self._file.append(about[is_own][list(_ABOUT.names or ())].astype(_ABOUT))
            self._file.append(counts[is_own, :width])

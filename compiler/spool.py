"""The training frames, read once and kept on disk, so that memory does not follow the input."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from anrad.compiler.array_file import ArrayFile
from anrad.compiler.clock import Clock
from anrad.compiler.mix_spool import MixShelf, MixSpool
from anrad.model_format.arrays import F64, I32, Array, Bool
from anrad.model_format.errors import InputError
from anrad.model_format.frames import TIME_OF_DAY, Batch, is_calls
from anrad.model_format.model import MAX_NETWORKS, MAX_VALUES, Binary, Feature, Launch, Lineage
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.native import Frames, grown
from anrad.runtime_c.windows import GAP, START

_CHUNK_CELLS = 1 << 19
# The time of day is a feature only if training saw so many of its hours on so many days.
_FEWEST_HOURS, _FEWEST_DAYS = 18, 3


def check_vocabularies(features: Sequence[Feature], encoder: Encoder, batch: Batch) -> None:
    for feature, names in zip(features, encoder.names, strict=True):
        if len(names) > MAX_VALUES:
            raise InputError(
                f"{batch.streams[batch.stream[0]].file or 'the data'}: column {feature.name!r} "
                f"has more than {MAX_VALUES} different values; leave it out with --ignore"
            )


def learned_features(features: Sequence[Feature], encoder: Encoder) -> tuple[Feature, ...]:
    pairs = zip(features, encoder.names, strict=True)
    return tuple(feature._replace(vocabulary=tuple(names)) for feature, names in pairs)


class _Place(NamedTuple):
    piece: int
    frames: int


class Shelf:
    """The frames of one context, in input order."""

    def __init__(self, spool: "Spool", context: str) -> None:
        self.context = context
        self.frames = 0
        self._spool = spool
        self._places: list[_Place] = []

    def called(self, context: str) -> "Shelf":
        renamed = copy(self)
        renamed.context = context
        return renamed

    def add(self, place: _Place) -> None:
        self._places.append(place)
        self.frames += place.frames

    def chunks(self, cuts: Sequence[int] = ()) -> Iterator[tuple[int, Frames]]:
        """Yield frames with the index of the first. No chunk crosses one of the rising `cuts`."""
        start = 0
        for records in self._gathered():
            end = start + len(records)
            inside = [cut for cut in cuts if start < cut < end]
            for first, last in zip([start, *inside], [*inside, end], strict=True):
                yield first, self._spool.as_frames(records[first - start : last - start])
            start = end

    def _gathered(self) -> Iterator[Array]:
        pieces, frames = [], 0
        for place in self._places:
            pieces.append(self._spool.read(place))
            frames += place.frames
            if frames >= self._spool.chunk_frames or place is self._places[-1]:
                # As bytes, since numpy would copy records field by field.
                raw = [own.view(np.uint8) for own in pieces]
                yield (np.concatenate(raw) if len(raw) > 1 else raw[0]).view(pieces[0].dtype)
                pieces, frames = [], 0


class Spool:
    """Holds a shelf of all frames, and one for each named context."""

    def __init__(self, features: Sequence[Feature], is_settled: bool) -> None:
        """If the features are settled, as in an update, none is left out."""
        self._is_settled = is_settled
        # Sorted, so that the order of a table's columns cannot change the model.
        self._features = sorted(features, key=lambda feature: feature.name.casefold())
        self._encoder = Encoder(self._features)
        cell = np.float64 if any(feature.numeric for feature in features) else np.uint16
        self.record = np.dtype(
            [("stream", np.int32), ("flags", np.uint8), ("values", cell, (len(features),))]
        )
        self.chunk_frames = max(1024, _CHUNK_CELLS // len(features))
        self._file = ArrayFile()
        self.general = Shelf(self, "")
        self._shelves = [self.general]
        self._shelf_of = {"": 0}
        self._last_shelf = np.zeros(0, np.int32)  # for each stream; -1 before its first frame
        self._clock = Clock()
        self._launches: set[Launch] = set()
        self._binaries: set[Binary] = set()
        self._left_out: set[str] = set()
        self.has_mixes = is_calls(features)
        self._mixes, self._attacks = MixSpool(), MixSpool()

    def close(self) -> None:
        for own in self._file, self._mixes, self._attacks:
            own.close()

    @property
    def frames(self) -> int:
        return self.general.frames

    @property
    def seconds(self) -> float | None:
        """The time that the input covers, if it has a clock."""
        return self._clock.seconds if 2 * self._clock.frames > self.frames else None

    @property
    def features(self) -> tuple[Feature, ...]:
        features = learned_features(self._features, self._encoder)
        return tuple(own for own in features if own.name not in self._left_out)

    @property
    def lineage(self) -> Lineage | None:
        files = sorted(binary for binary in self._binaries if binary.fingerprint)
        return Lineage(tuple(sorted(self._launches)), tuple(files)) if self._binaries else None

    @property
    def named(self) -> dict[str, Shelf]:
        return {shelf.context: shelf for shelf in self._shelves[1:]}

    def shelf(self, context: str) -> Shelf:
        """Give a named context's shelf, which may be empty."""
        return (
            self._shelves[self._shelf_of[context]]
            if context in self._shelf_of
            else Shelf(self, context)
        )

    def add(self, batch: Batch) -> None:
        records = np.empty(len(batch.stream), self.record)
        records["stream"] = batch.stream
        values, shelf = self._encode(batch), self._shelf_indexes(batch)
        records["values"] = values
        if self.has_mixes:
            self._mixes.add(batch, shelf, values)
        is_start = self._starts(batch.stream, shelf)
        records["flags"] = np.where(is_start, START, batch.gap * GAP)
        self._last_shelf[[slot for slot in batch.ended if slot < len(self._last_shelf)]] = -1
        self._clock.add(batch.time)
        for _, _, process, is_exec in batch.sightings:
            self._binaries.add(Binary(process.program, process.binary))
            if is_exec and process.parent_program:
                self._launches.add(Launch(process.parent_program, process.program))
        for start in range(0, len(records), self.chunk_frames):
            chunk = slice(start, start + self.chunk_frames)
            self._shelve(records[chunk], shelf[chunk])

    def finish(self, attacks: Iterable[Batch]) -> None:
        """Take the attacks, once all normal input is in. Only their mixes are kept."""
        self._mixes.finish()
        if not self._is_settled and self._clock.hours_seen_on(_FEWEST_DAYS) < _FEWEST_HOURS:
            self._left_out = {own.name for own in self._features if own == TIME_OF_DAY}
        for batch in attacks:
            self._attacks.add(batch, self._shelf_indexes(batch), self._encode(batch))
        self._attacks.finish()

    def mixes(self, context: str | None) -> tuple[MixShelf, MixShelf]:
        """Give the normal mixes and the attacks of one context, or of all. Attacks of no context
        serve every one."""
        if context is None:
            return self._mixes.shelf(), self._attacks.shelf()
        own = self._shelf_of.get(context, MAX_NETWORKS)
        return self._mixes.shelf([own]), self._attacks.shelf([0, own])

    def read(self, place: _Place) -> Array:
        return self._file[place.piece]

    def as_frames(self, records: Array) -> Frames:
        values = records["values"]
        if self._left_out:
            values = values.compress([own.name not in self._left_out for own in self._features], 1)
        return Frames.for_training(records["stream"], records["flags"], values)

    def _encode(self, batch: Batch) -> F64:
        values = self._encoder.encode(batch.columns, len(batch.stream))
        check_vocabularies(self._features, self._encoder, batch)
        return values

    def _shelf_indexes(self, batch: Batch) -> I32:
        codes, names = batch.context
        table = np.zeros(len(names) + 1, np.int32)
        for code in np.flatnonzero(np.bincount(codes + 1)[1:]).tolist():
            if names[code] not in self._shelf_of:
                if len(self._shelves) == MAX_NETWORKS:
                    raise InputError(f"the input has more than {MAX_NETWORKS - 1} contexts")
                self._shelf_of[names[code]] = len(self._shelves)
                self._shelves.append(Shelf(self, names[code]))
            table[code] = self._shelf_of[names[code]]
        return table[codes]

    def _starts(self, stream: I32, shelf: I32) -> Bool:
        """Mark each stream's first frame, and its first in another context."""
        self._last_shelf = grown(self._last_shelf, int(stream.max(initial=0)) + 1, fill=-1)
        runs = np.flatnonzero(np.diff(stream, prepend=-1) | np.diff(shelf, prepend=-1))
        runs = runs[np.argsort(stream[runs], kind="stable")]
        run_stream, run_shelf = stream[runs], shelf[runs]
        is_first = np.diff(run_stream, prepend=-1) != 0
        before = np.where(is_first, self._last_shelf[run_stream], np.roll(run_shelf, 1))
        is_last = np.roll(is_first, -1)
        self._last_shelf[run_stream[is_last]] = run_shelf[is_last]
        is_start = np.zeros(len(stream), bool)
        is_start[runs[before != run_shelf]] = True
        return is_start

    def _shelve(self, records: Array, shelf: I32) -> None:
        whole = self._write(records)
        self.general.add(whole)
        if (shelf == shelf[0]).all():
            if shelf[0]:
                self._shelves[shelf[0]].add(whole)
            return
        order = np.argsort(shelf.astype(np.int16), kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(shelf[order])) + 1):
            if shelf[own[0]]:
                self._shelves[shelf[own[0]]].add(self._write(records.take(own)))

    def _write(self, records: Array) -> _Place:
        return _Place(self._file.append(records), len(records))

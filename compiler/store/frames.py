"""The training frames, read once and kept on disk, so that memory does not follow the input."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from anrad.compiler.store.array_file import ArrayFile
from anrad.compiler.store.clock import Clock
from anrad.compiler.store.folds import Folds
from anrad.compiler.store.sampling import picks, picks_among
from anrad.model_format.arrays import I32, Array, Bool
from anrad.model_format.errors import InputError
from anrad.model_format.frames import TIME_OF_DAY, Batch
from anrad.model_format.model import MAX_CONTEXTS, MAX_VALUES, Feature, Series
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.native import GAP, START, Frames, grown
from anrad.runtime_c.steps import Stepper

_CHUNK_CELLS = 1 << 19
_FRAMES_THAT_CUT_BLOCKS = 20_000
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


class ContextFrames:
    """The frames of one context, in input order. Their rows count all frames of the input."""

    def __init__(self, store: "FrameStore", number: int) -> None:
        self.number = number  # in the store
        self.count = 0
        self.series = Series()
        self._store = store
        self._pieces: list[int] = []

    def add(self, piece: int, frames: int) -> None:
        self._pieces.append(piece)
        self.count += frames

    @cached_property
    def folds(self) -> Folds:
        chosen = picks(self.count, _FRAMES_THAT_CUT_BLOCKS)
        pieces = [
            records[["time", "row"]][picks_among(chosen, start, len(records))]
            for start, records in self._records()
        ]
        return Folds(
            *(np.concatenate([piece[name] for piece in pieces]) for name in ("time", "row"))
        )

    def chunks(self) -> Iterator[tuple[int, Frames]]:
        """Yield frames with the index of the first."""
        stepper = Stepper([self.series], len(self._store.features))
        for start, records in self._records():
            yield start, stepper.step(self._store.as_frames(records))

    def in_blocks(self) -> Iterator[Frames]:
        """Yield frames whose context is their block."""
        for _, frames in self.chunks():
            yield frames._replace(context=self.folds.blocks(frames.time, frames.row))

    def _records(self) -> Iterator[tuple[int, Array]]:
        pieces, start, size = [], 0, 0
        for piece in self._pieces:
            pieces.append(self._store.file[piece])
            size += len(pieces[-1])
            if size >= self._store.chunk_frames or piece == self._pieces[-1]:
                # As bytes, since numpy would copy records field by field.
                raw = [records.view(np.uint8) for records in pieces]
                whole = (np.concatenate(raw) if len(raw) > 1 else raw[0]).view(pieces[0].dtype)
                yield start, whole
                pieces, start, size = [], start + size, 0


class FrameStore:
    """Holds all frames together, and those of each named context."""

    def __init__(self, features: Sequence[Feature]) -> None:
        # Sorted, so that the order of a table's columns cannot change the model.
        self._features = sorted(features, key=lambda feature: feature.name.casefold())
        self._encoder = Encoder(self._features)
        cell = np.float64 if any(feature.numeric for feature in features) else np.uint16
        fields = ("stream", np.int32), ("flags", np.uint8), ("row", np.int64), ("time", np.float64)
        self._record = np.dtype([*fields, ("values", cell, (len(features),))])
        self.chunk_frames = max(1024, _CHUNK_CELLS // len(features))
        self.file = ArrayFile()
        self.general = ContextFrames(self, 0)
        self.contexts = {"": self.general}
        self._last_context = np.zeros(0, np.int32)  # for each stream; -1 before its first frame
        self._clock = Clock()
        self._left_out: set[str] = set()

    def close(self) -> None:
        self.file.close()

    @property
    def seconds(self) -> float | None:
        """The time that the input covers, if it has a clock."""
        return self._clock.seconds if 2 * self._clock.frames > self.general.count else None

    @property
    def features(self) -> tuple[Feature, ...]:
        features = learned_features(self._features, self._encoder)
        return tuple(feature for feature in features if feature.name not in self._left_out)

    def encode(self, batch: Batch) -> Frames:
        """Give a batch as frames, with contexts by their numbers here."""
        values = self._encoder.encode(batch.columns, len(batch.stream))
        check_vocabularies(self._features, self._encoder, batch)
        rows = self.general.count + 1 + np.arange(len(values))
        return Frames.of(batch._replace(row=rows), self._numbers(batch), values)

    def add(self, batch: Batch) -> Frames:
        frames = self.encode(batch)
        records = np.empty(len(batch.stream), self._record)
        for name in "stream", "row", "time", "values":
            records[name] = getattr(frames, name)
        records["flags"] = np.where(
            self._starts(frames.stream, frames.context), START, batch.gap * GAP
        )
        self._last_context[[slot for slot in batch.ended if slot < len(self._last_context)]] = -1
        self._clock.add(batch.time)
        for start in range(0, len(records), self.chunk_frames):
            chunk = slice(start, start + self.chunk_frames)
            self._write(records[chunk], frames.context[chunk])
        return frames

    def settle_features(self) -> None:
        """Leave out what the input cannot teach."""
        if (
            self._clock.hours_seen_on(_FEWEST_DAYS) < _FEWEST_HOURS
            and TIME_OF_DAY in self._features
        ):
            self._left_out = {TIME_OF_DAY.name}

    def as_frames(self, records: Array) -> Frames:
        values = records["values"]
        if self._left_out:
            values = values.compress([f.name not in self._left_out for f in self._features], 1)
        stream, flags, row, time = (
            records[name].copy() for name in ("stream", "flags", "row", "time")
        )
        return Frames(stream, np.zeros_like(stream), flags, values.astype(np.float64), row, time)

    def _numbers(self, batch: Batch) -> I32:
        codes, names = batch.context
        table = np.zeros(len(names) + 1, np.int32)
        for code in np.flatnonzero(np.bincount(codes + 1)[1:]).tolist():
            if names[code] not in self.contexts:
                if len(self.contexts) == MAX_CONTEXTS:
                    raise InputError(f"the input has more than {MAX_CONTEXTS - 1} contexts")
                self.contexts[names[code]] = ContextFrames(self, len(self.contexts))
            table[code] = self.contexts[names[code]].number
        return table[codes]

    def _starts(self, stream: I32, context: I32) -> Bool:
        """Mark each stream's first frame, and its first in another context."""
        self._last_context = grown(self._last_context, int(stream.max(initial=0)) + 1, fill=-1)
        runs = np.flatnonzero(np.diff(stream, prepend=-1) | np.diff(context, prepend=-1))
        runs = runs[np.argsort(stream[runs], kind="stable")]
        run_stream, run_context = stream[runs], context[runs]
        is_first = np.diff(run_stream, prepend=-1) != 0
        before = np.where(is_first, self._last_context[run_stream], np.roll(run_context, 1))
        is_last = np.roll(is_first, -1)
        self._last_context[run_stream[is_last]] = run_context[is_last]
        is_start = np.zeros(len(stream), bool)
        is_start[runs[before != run_context]] = True
        return is_start

    def _write(self, records: Array, context: I32) -> None:
        whole, contexts = self.file.append(records), list(self.contexts.values())
        self.general.add(whole, len(records))
        if (context == context[0]).all():
            if context[0]:
                contexts[context[0]].add(whole, len(records))
            return
        order = np.argsort(context.astype(np.int16), kind="stable")
        for frames in np.split(order, np.flatnonzero(np.diff(context[order])) + 1):
            if number := context[frames[0]]:
                contexts[number].add(self.file.append(records.take(frames)), len(frames))

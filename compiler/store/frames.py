"""The training frames, read once and kept on disk, so that memory does not follow the input."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from anrad.compiler.store.array_file import ArrayFile, Arrays
from anrad.compiler.store.clock import Clock
from anrad.compiler.store.folds import Folds
from anrad.compiler.store.sampling import picks, picks_among
from anrad.compiler.store.shards import RUN, Shard, joined
from anrad.feeds.recordings.frames import Runs
from anrad.feeds.workers import INLINE, Workers
from anrad.model_format.arrays import I32, I64, Array, Bool
from anrad.model_format.errors import InputError
from anrad.model_format.frames import TIME_OF_DAY, Batch, is_calls
from anrad.model_format.model import MAX_CONTEXTS, MAX_VALUES, Feature, Series
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.native import GAP, START, Frames, grown

_CHUNK_CELLS = 1 << 18
# Calls are cut into shards of this weight where no stream is open, and at the longest anywhere.
_SHARD_WEIGHT, _LONGEST_SHARD, _WEIGHT_OF_A_RUN = 1 << 22, 4, 8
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
        self._shards: list[list[int]] = [[]]  # the places of their runs, which their values follow
        self._sizes = [0]
        self._weight = 0  # of the last

    def add(self, place: int, runs: int, frames: int) -> None:
        self._shards[-1].append(place)
        self._sizes[-1] += frames
        self._weight += frames + _WEIGHT_OF_A_RUN * runs
        self.count += frames

    def cut(self) -> None:
        if self._weight >= _SHARD_WEIGHT:
            self._shards.append([])
            self._sizes.append(0)
            self._weight = 0

    @cached_property
    def folds(self) -> Folds:
        chosen, start = picks(self.count, _FRAMES_THAT_CUT_BLOCKS), 0
        times, rows = [], []
        for runs in self.whole().runs:
            ends = runs["length"].cumsum()
            picked = picks_among(chosen, start, int(ends[-1]))
            among = ends.searchsorted(picked, "right")
            times.append(runs["time"][among])
            rows.append(runs["row"][among] + runs["length"][among] - ends[among] + picked)
            start += int(ends[-1])
        return Folds(np.concatenate(times), np.concatenate(rows))

    def whole(self) -> Shard:
        return self._shard(0, [place for places in self._shards for place in places])

    def shards(self) -> list[Shard]:
        found = zip(accumulate(self._sizes, initial=0), self._sizes, self._shards, strict=False)
        return [self._shard(start, places) for start, size, places in found if size]

    def chunks(self) -> Iterator[tuple[int, Frames]]:
        return self.whole().chunks()

    def in_blocks(self) -> Iterator[Frames]:
        return self.whole().in_blocks(self.folds)

    def spread[Result](
        self,
        workers: Workers,
        work: Callable[..., Iterable[Result]],
        arguments: Callable[[int], tuple[Any, ...]],
    ) -> Iterator[tuple[int, Result]]:
        """Yield what `work(shard, workers, *arguments(index))` does, after each shard's index.

        A table is one shard of any size. It stays here, and `work` may hand parts of it on.
        """
        shards = self.shards()
        if len(shards) == 1 and (workers.is_local or not self._store.is_calls):
            yield from ((0, result) for result in work(shards[0], workers, *arguments(0)))
            return
        tasks = ((n, (work, shard, arguments(n))) for n, shard in enumerate(shards))
        for index, results in workers.map(_worked, tasks):
            yield from ((index, result) for result in results)

    def _shard(self, start: int, places: list[int]) -> Shard:
        store, after = self._store, [place + 1 for place in places]
        runs, values = Arrays(store.file, places), Arrays(store.file, after)
        return Shard(start, runs, values, self.series, store.is_kept, store.chunk_frames)


def _worked[Result](
    work: Callable[..., Iterable[Result]], shard: Shard, arguments: tuple[Any, ...]
) -> list[Result]:
    return list(work(shard, INLINE, *arguments))


class FrameStore:
    """Holds all frames together, and those of each named context."""

    def __init__(self, features: Sequence[Feature]) -> None:
        # Sorted, so that the order of a table's columns cannot change the model.
        self._features = sorted(features, key=lambda feature: feature.name.casefold())
        self._encoder = Encoder(self._features)
        self.is_calls = is_calls(features)
        self._has_numbers = any(feature.numeric for feature in features)
        self.chunk_frames = max(1024, _CHUNK_CELLS // len(features))
        self.file = ArrayFile()
        self.general = ContextFrames(self, 0)
        self.contexts = {"": self.general}
        self._last_context = np.zeros(0, np.int32)  # for each stream; -1 before its first frame
        self._clock = Clock()
        self.is_kept = np.ones(len(features), bool)
        self.count = 0
        self._waiting: list[tuple[Array, Array]] = []
        self._waiting_frames = self._uncut_weight = 0

    def close(self) -> None:
        self.file.close()

    @property
    def seconds(self) -> float | None:
        """The time that the input covers, if it has a clock."""
        return self._clock.seconds if 2 * self._clock.frames > self.count else None

    @property
    def features(self) -> tuple[Feature, ...]:
        features = learned_features(self._features, self._encoder)
        return tuple(feature for feature, kept in zip(features, self.is_kept, strict=True) if kept)

    def encode(self, batch: Batch) -> Frames:
        """Give a batch as frames, with contexts by their numbers here."""
        values = self._encoder.encode(batch.columns, len(batch.stream))
        check_vocabularies(self._features, self._encoder, batch)
        rows = self.count + 1 + np.arange(len(values))
        return Frames.of(batch._replace(row=rows), self._numbers(batch), values)

    def add(self, given: Batch | Runs) -> Frames:
        """Give the frames of the batch, or the first of each run."""
        if isinstance(given, Runs):
            batch, lengths, columns = given
            values = self._encoder.encode(columns, int(lengths.sum()))
            firsts = lengths.cumsum() - lengths
            frames = self.encode(batch)._replace(row=self.count + 1 + firsts)
            heads, owners = frames, batch.owner
        else:
            batch, frames = given, self.encode(given)
            heads, owners, values = frames, batch.owner, frames.values
            lengths = np.ones(len(values), np.int64)
            if self.is_calls:
                firsts = self._firsts_of_runs(frames, owners)
                heads = Frames._make([*(array[firsts] for array in frames[:-1]), frames.fullness])
                owners, lengths = owners[firsts], np.diff(firsts, append=len(values))
        ends = [*batch.ended, -1] if self.is_calls else []
        runs = np.zeros(len(lengths) + len(ends), RUN)
        filled = runs[: len(lengths)]
        for name in "stream", "context", "row", "time":
            filled[name] = getattr(heads, name)
        filled["length"], filled["owner"], runs["stream"][len(lengths) :] = lengths, owners, ends
        is_start = self._starts(heads.stream, heads.context)
        filled["flags"] = np.where(is_start, START, heads.flags * GAP)
        self._last_context[[slot for slot in batch.ended if slot < len(self._last_context)]] = -1
        self._clock.add(heads.time, lengths)
        self.count += len(values)
        if not self._has_numbers:
            values = values.astype(np.uint8 if values.max(initial=0) < 256 else np.uint16)
        self._keep(runs, values)
        return frames

    def flush(self) -> None:
        if not self._waiting:
            return
        runs, values = joined(self._waiting)
        self._waiting, self._waiting_frames = [], 0
        firsts = np.append([0], runs["length"].cumsum())
        cuts = firsts.searchsorted(np.arange(self.chunk_frames, len(values), self.chunk_frames))
        for first, end in pairwise(sorted({0, *cuts.tolist(), len(runs)})):
            self._write(runs[first:end], values[firsts[first] : firsts[end]])

    def settle_features(self) -> None:
        """Leave out what the input cannot teach."""
        if (
            self._clock.hours_seen_on(_FEWEST_DAYS) < _FEWEST_HOURS
            and TIME_OF_DAY in self._features
        ):
            self.is_kept[self._features.index(TIME_OF_DAY)] = False

    def _firsts_of_runs(self, frames: Frames, owners: I32) -> I64:
        is_first = frames.flags > 0
        is_first[:: self.chunk_frames] = True
        # Times by their bits, so that unknown ones are equal.
        for column in frames.stream, frames.context, owners, frames.time.view(np.int64):
            is_first[1:] |= column[1:] != column[:-1]
        return np.flatnonzero(is_first)

    def _keep(self, runs: Array, values: Array) -> None:
        self._waiting.append((runs, values))
        self._waiting_frames += len(values) + len(runs)
        self._uncut_weight += len(values) + _WEIGHT_OF_A_RUN * len(runs)
        shards = self._uncut_weight // _SHARD_WEIGHT * self.is_calls
        is_cut = shards >= _LONGEST_SHARD or (shards and self._last_context.max() < 0)
        if is_cut or not self.is_calls or self._waiting_frames >= self.chunk_frames:
            self.flush()
        if is_cut:
            self._uncut_weight = 0
            for frames in self.contexts.values():
                frames.cut()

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

    def _write(self, runs: Array, values: Array) -> None:
        def written(runs: Array, values: Array) -> tuple[int, int, int]:
            place = self.file.append(runs)
            self.file.append(values)
            return place, len(runs), len(values)

        whole, contexts = written(runs, values), list(self.contexts.values())
        self.general.add(*whole)
        among = np.flatnonzero(runs["length"])
        context = runs["context"][among]
        if (context == context[:1]).all():
            if context[:1].any():
                contexts[context[0]].add(*whole)
            return
        firsts = runs["length"].cumsum() - runs["length"]
        order = np.argsort(context.astype(np.int16), kind="stable")
        for its in np.split(among[order], np.flatnonzero(np.diff(context[order])) + 1):
            if number := runs["context"][its[0]]:
                lengths = runs["length"][its]
                frames = (firsts[its] - lengths.cumsum() + lengths).repeat(lengths)
                frames += np.arange(len(frames))
                contexts[number].add(*written(runs.take(its), values.take(frames, 0)))

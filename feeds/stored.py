"""Files, folders and standard input as one feed."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from itertools import groupby
from typing import TYPE_CHECKING, Any

from anrad.feeds.formats import READERS, RECORDING_MAGIC, recognise
from anrad.feeds.job import Hints, Job
from anrad.feeds.recordings.frames import Runs, heads_of
from anrad.feeds.source import HEAD_BYTES, STDIN, Source, expand
from anrad.feeds.troubles import BAD_LINE, Trouble
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch
from anrad.model_format.model import Feature, Model, Reading
from anrad.model_format.storage import MAGIC

if TYPE_CHECKING:
    from anrad.feeds.workers import Workers

_NO_HINTS = Hints()


class StoredFeed:
    """Batches from stored input. Without `features`, `job` has them once a batch has been read."""

    def __init__(
        self,
        paths: Sequence[str],
        reading: Reading,
        warn: Callable[[str], None],
        features: Sequence[Feature] | None = None,
        hints: Hints = _NO_HINTS,
    ) -> None:
        if reading.format is not None and reading.format not in READERS:
            raise InputError(f"unknown format {reading.format!r}; give one of {', '.join(READERS)}")
        self._paths, self._records = paths, 0
        self.job = Job(expand(paths), reading, features, hints, warn)
        self.report: Callable[[Trouble], object] = lambda trouble: warn(trouble.message)

    @classmethod
    def for_model(
        cls, paths: Sequence[str], model: Model, forced: str | None, warn: Callable[[str], None]
    ) -> "StoredFeed":
        """Read input as the model's was read, unless another format is `forced`."""
        feed = cls(paths, Reading(forced or model.reading.format), warn, model.features)
        feed.job.follow(model)
        return feed

    def with_features(self, features: Sequence[Feature]) -> "StoredFeed":
        return StoredFeed(self._paths, self.job.reading, self.job.warn, features)

    def refuse_to_share(self, attacks: "StoredFeed") -> None:
        """Raise if a file would be learned both as normal and as an attack."""
        theirs = set(map(os.path.realpath, attacks.job.files))
        for file in self.job.files if theirs else ():
            if os.path.realpath(file) in theirs:
                raise InputError(f"{file}: is both normal input and an attack; keep the two apart")

    def refuse_to_overwrite(self, output: str) -> None:
        """Raise if `output` is one of the input files, other than an old model among them."""
        if not os.path.isfile(output):
            return
        target = os.stat(output)
        for file in self.job.files:
            if os.path.samestat(target, os.fstat(0) if file == STDIN else os.stat(file)):
                with open(output, "rb") as old:
                    if old.read(len(MAGIC)) != MAGIC:
                        raise InputError(f"{output}: this is also input; write somewhere else")

    def __iter__(self) -> Iterator[Batch]:
        return self._not_empty(self._pieces())

    def in_runs(self, workers: "Workers") -> Iterator[Batch | Runs]:
        """Have the workers unpack recordings, and leave their calls in runs."""
        self.job.workers = workers
        return self._not_empty(self._pieces())

    def batches(self) -> Iterator[Batch]:
        """Read input that may hold nothing."""
        return self._pieces()

    def _not_empty(self, pieces: Iterator[Any]) -> Iterator[Any]:
        frames = 0
        for piece in pieces:
            frames += len(heads_of(piece).stream)
            yield piece
        if not frames:
            raise InputError(f"{', '.join(self._paths[:3])}: the input holds no frames")

    def _pieces(self) -> Iterator[Any]:
        for name, group in groupby(self._sources(), key=lambda pair: pair[0]):
            reader = import_module(f"anrad.feeds.{READERS[name]}")
            for piece in self._framed(reader.read((source for _, source in group), self.job)):
                batch = heads_of(piece)
                if len(batch.stream) or batch.ended or batch.sightings or batch.unscored:
                    yield piece
        troubles = self.job.troubles
        if troubles.totals.get(BAD_LINE, 0) > self._records:
            raise InputError(
                f"most of the input cannot be read, so check its --format: "
                f"{troubles.take(BAD_LINE).message}"
            )
        for cause in troubles.causes():
            self.report(troubles.take(cause))

    def _framed(self, pieces: Iterable[Any]) -> Iterator[Batch | Runs]:
        """A reader of system calls gives batches; any other gives row groups."""
        framer = None
        for piece in pieces:
            if isinstance(piece, Batch | Runs):
                self._records += len(heads_of(piece).row)
                yield piece
                continue
            self._records += len(piece.rows)
            from anrad.feeds.framing import Framer  # late, since Arrow is large

            framer = framer or Framer(self.job)
            yield from framer.add(piece)
        yield from framer.end() if framer else ()

    def _sources(self) -> Iterator[tuple[str, Source]]:
        for path in self.job.files:
            with Source(path) as source:
                head = source.head
                if head.startswith(MAGIC):
                    self._pass_over(path, "is a model, not input")
                elif head.startswith(RECORDING_MAGIC):
                    yield "recording", source
                elif len(head) < HEAD_BYTES // 2 and not head.strip():
                    self._pass_over(path, "is empty")
                else:
                    yield self._format_of(source), source

    def _format_of(self, source: Source) -> str:
        forced = self.job.reading.format
        found = recognise(source.path, source.head, forced)
        if self.job.features is None and not forced and found in ("trace", "pid-call"):
            from anrad.feeds.calls.guessing import check_are_calls  # late, for its table

            check_are_calls(source.path, source.head, found)
        return found

    def _pass_over(self, path: str, why: str) -> None:
        if len(self.job.files) == 1:
            raise InputError(f"{path}: the file {why}")
        self.job.warn(f"{path} {why}; passed over")

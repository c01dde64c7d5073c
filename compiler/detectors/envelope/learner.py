"""Learns the envelopes that a feed asks for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from anrad.compiler.calibration.held_out import Signal
from anrad.compiler.detectors import DetectorLearner, Task
from anrad.compiler.detectors.envelope.cells import (
    Records,
    count_cells,
    merge_cells,
    remember_cells,
)
from anrad.compiler.store.array_file import ArrayFile
from anrad.compiler.store.folds import BLOCKS
from anrad.compiler.store.frames import check_vocabularies, learned_features
from anrad.compiler.store.sampling import picks, picks_among
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import F32, I16, I64
from anrad.model_format.detectors.envelope import (
    NAME,
    NO_CELLS,
    NOVELTY,
    PRESENCE,
    Cells,
    Envelope,
    Section,
    State,
)
from anrad.model_format.frames import Batch
from anrad.model_format.model import FIRST_VALUE
from anrad.runtime_c.alerting.buckets import Buckets
from anrad.runtime_c.alerting.pace import ROWS
from anrad.runtime_c.detectors.envelope.lookup import Lookup, evidence_in, fill
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.native import Frames

_PIECE_FRAMES = 1 << 18
_SAMPLE_FRAMES = 200_000
_ZOOMS = range(11)
_MOST_MISSED = 0.05  # of a route's held-out positions
_FEWEST_TO_ZOOM_BY = 20
_LEAK_OVER_TYPICAL, _HIGHEST_LEAK = 3, 0.75
# Real training data holds real incidents, such as detours. More would hide short trips.
_CLEARANCE = 1.2
_COLUMNS = "stream", "flags", "row", "time", "values"

Blocks = list[tuple[I64, Records]]  # for each block, which frames are in it, and those


class Learner(DetectorLearner):
    section: Section

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        self._encoder = Encoder(section.features)
        self._file, self._threads = ArrayFile(), Workers()
        self._waiting: list[Records] = []
        self._frames = self._written = 0

    def close(self) -> None:
        self._threads.close()
        self._file.close()

    def add(self, batch: Batch, frames: Frames, is_attack: bool) -> None:
        records = {name: np.array(getattr(frames, name)) for name in _COLUMNS[:-1]}
        records["values"] = self._encoder.encode(batch.columns, len(batch.stream))
        check_vocabularies(self.section.features, self._encoder, batch)
        self._waiting.append(records)
        self._frames += len(batch.stream)
        if self._frames - self._written >= _PIECE_FRAMES:
            self._write()

    def learn(self, task: Task) -> tuple[Section, State]:
        task.progress("learning envelopes")
        self._write()
        self._folds = task.plans[0].frames.folds
        ages = task.earlier.training.states[NAME].cell_ages if task.earlier else ()
        sample, blanks, zooms = self._sample(), [], np.zeros(0, np.int16)
        for envelope in self.section.envelopes:
            is_zoomed = any(axis.zooms for axis in envelope.rule.axes)
            if is_zoomed and envelope.rule.kind == PRESENCE:  # those after it share its zooms
                zooms = self._zooms(envelope, sample)
            blanks.append(envelope._replace(zooms=zooms) if is_zoomed else envelope)
        counted = zip_longest(blanks, ages, self._tallies(blanks, task))
        envelopes, ages, folds = zip(*(_learned(*one, task) for one in counted), strict=True)
        features = learned_features(self.section.features, self._encoder)
        return self.section._replace(
            features=features, envelopes=self._survey(task, envelopes, folds)
        ), State(ages)

    def _write(self) -> None:
        columns = [[records[name] for records in self._waiting] for name in _COLUMNS]
        whole = [np.concatenate(parts) for parts in columns if parts]
        for start in range(0, self._frames - self._written, _PIECE_FRAMES):
            for column in whole:
                self._file.append(column[start : start + _PIECE_FRAMES])
        self._waiting, self._written = [], self._frames

    def _pieces(self) -> Iterator[Records]:
        for first in range(0, len(self._file), len(_COLUMNS)):
            yield {name: self._file[first + n] for n, name in enumerate(_COLUMNS)}

    def _sample(self) -> Records:
        chosen, start, pieces = picks(self._frames, _SAMPLE_FRAMES), 0, []
        for records in self._pieces():
            pieces.append(_taken(records, picks_among(chosen, start, len(records["row"]))))
            start += len(records["row"])
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in _COLUMNS}

    def _blocks(self, records: Records) -> Blocks:
        blocks = self._folds.blocks(records["time"], records["row"])
        members = [np.flatnonzero(blocks == block) for block in range(BLOCKS)]
        return [(frames, _taken(records, frames)) for frames in members]

    def _each[Result](self, function: Callable[..., Result], *lists: Iterable[Any]) -> list[Result]:
        """Map on this host's cores, since look-ups cannot be sent to a cluster."""
        tasks = enumerate(zip(*lists, strict=True))
        return [result for _, result in self._threads.map(function, tasks)]

    def _zooms(self, envelope: Envelope, sample: Records) -> I16:
        """Give each route the finest cells in which its held-out positions are nearly all known."""
        feature = envelope.rule.axes[0].feature
        groups = sample["values"][:, feature].astype(np.int64)
        symbols = FIRST_VALUE + len(self._encoder.names[feature])
        chosen, blocks = np.full(symbols, -1, np.int16), self._blocks(sample)
        sizes = np.bincount(groups, minlength=symbols)
        is_open = (sizes >= _FEWEST_TO_ZOOM_BY) & (np.arange(symbols) >= FIRST_VALUE)
        chosen[: len(envelope.zooms)] = envelope.zooms  # known cells have their size for good
        is_open &= chosen < 0
        parts = [records for _, records in blocks]
        for zoom in _ZOOMS:
            if not is_open.any():
                break
            zooms = np.where(is_open, zoom, -1).astype(np.int16)
            trial = envelope._replace(zooms=zooms, cells=NO_CELLS)
            lookups = _held_out(trial, self._each(partial(count_cells, trial), parts))
            missed = np.nan_to_num(_scores(lookups, blocks))
            serves = is_open & (np.bincount(groups, missed, symbols) <= _MOST_MISSED * sizes)
            chosen[serves], is_open = zoom, is_open & ~serves
        return chosen

    def _tallies(self, envelopes: Sequence[Envelope], task: Task) -> list[list[Cells]]:
        """Count each envelope's cells in each block."""

        def counted(blocks: Blocks, envelope: Envelope, earlier: list[Cells]) -> list[Cells]:
            return [
                merge_cells(
                    envelope.rule, [cells, count_cells(envelope, _trusted(envelope, records, task))]
                )
                for cells, (_, records) in zip(earlier, blocks, strict=True)
            ]

        tallies = [[NO_CELLS] * BLOCKS for _ in envelopes]
        for records in self._pieces():
            tallies = self._each(partial(counted, self._blocks(records)), envelopes, tallies)
        return tallies

    def _survey(
        self, task: Task, envelopes: Sequence[Envelope], folds: Sequence[list[Lookup]]
    ) -> tuple[Envelope, ...]:
        """Give the envelopes their leaks, which an update keeps."""
        rules, sums = [envelope.rule for envelope in envelopes], np.zeros((2, len(envelopes)))
        survey = task.held_out.survey(
            NAME, None, [Signal(rule.name, rule.fewest_frames, _CLEARANCE) for rule in rules]
        )
        buckets = Buckets(survey.bars, len(rules), ROWS, is_survey=True)
        with closing(ArrayFile()) as file:
            for records in self._pieces():
                scores = np.stack(self._each(partial(_scores, blocks=self._blocks(records)), folds))
                file.append(scores := evidence_in(rules, records["values"], scores))
                sums += [np.nansum(scores, axis=1, dtype=float), (scores >= 0).sum(axis=1)]
            typical = sums[0] / np.maximum(sums[1], 1)
            leaks = np.clip(
                _LEAK_OVER_TYPICAL * typical, [rule.leak for rule in rules], _HIGHEST_LEAK
            )
            leaky = tuple(
                e if task.earlier or e.rule.is_alone else e._replace(leak=leak)
                for e, leak in zip(envelopes, leaks.tolist(), strict=True)
            )
            section = self.section._replace(envelopes=leaky)
            for records, scores in zip(self._pieces(), file.arrays(), strict=True):
                stream, flags, row, time = (records[name] for name in _COLUMNS[:-1])
                frames = Frames(
                    stream, self._folds.blocks(time, row), flags, np.zeros(0), row, time
                )
                for peaks in fill(buckets, frames, section, records["values"], scores):
                    survey.add(peaks)
        return leaky


def _taken(records: Records, frames: I64) -> Records:
    return {name: column.take(frames, axis=0) for name, column in records.items()}


def _trusted(envelope: Envelope, records: Records, task: Task) -> Records:
    """Unattended, a glitch too short to alert would widen a range for good."""
    if not task.plans[0].episode.is_unattended:
        return records
    rule, most = envelope.rule, 0.0
    if task.earlier and rule.kind == NOVELTY:  # or an open group would come to look closed
        most = float(task.earlier.model.thresholds_of(NAME, [rule.name])[0, 0])
    return _taken(records, np.flatnonzero(~(Lookup(envelope).scores(records["values"]) > most)))


def _learned(
    envelope: Envelope, age: F32 | None, tallies: list[Cells], task: Task
) -> tuple[Envelope, F32, list[Lookup]]:
    """Give the envelope, its cells' ages, and for each block a look-up that has not seen it."""
    episode = task.plans[0].episode
    cells, ages = remember_cells(envelope, age, merge_cells(envelope.rule, tallies), episode)
    learned = envelope._replace(cells=cells)
    folds = [Lookup(learned)] * BLOCKS if episode.is_accepted else _held_out(envelope, tallies)
    return learned, ages, folds


def _held_out(envelope: Envelope, tallies: list[Cells]) -> list[Lookup]:
    others = ([envelope.cells, *tallies[:block], *tallies[block + 1 :]] for block in range(BLOCKS))
    return [Lookup(envelope._replace(cells=merge_cells(envelope.rule, other))) for other in others]


def _scores(lookups: list[Lookup], blocks: Blocks) -> F32:
    scores = np.empty(sum(len(frames) for frames, _ in blocks), np.float32)
    for lookup, (frames, records) in zip(lookups, blocks, strict=True):
        scores[frames] = lookup.scores(records["values"])
    return scores

"""Learns the envelopes that a feed asks for. See docs/envelopes.md."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import zip_longest

import numpy as np

from anrad.compiler.array_file import ArrayFile
from anrad.compiler.bucket_calibration import calibrate_bucket, leak_for, replayed
from anrad.compiler.counting import BLOCKS
from anrad.compiler.envelope_cells import count_cells, merge_cells, remember_cells
from anrad.compiler.episode import Episode
from anrad.compiler.sample import picks, picks_among
from anrad.compiler.spool import check_vocabularies, learned_features
from anrad.model_format.arrays import F32, I16, I64, Array
from anrad.model_format.envelopes import NO_CELLS, PRESENCE, Cells, Envelope
from anrad.model_format.frames import Batch
from anrad.model_format.model import FIRST_VALUE, Atlas
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.envelope_watch import weights_of
from anrad.runtime_c.envelopes import Lookup

_PIECE_FRAMES = 1 << 18
_SAMPLE_FRAMES = 200_000
_ZOOMS = range(11)
_MOST_MISSED = 0.05  # of a route's held-out positions
_FEWEST_TO_ZOOM_BY = 20


class AtlasLearner:
    def __init__(self, blank: Atlas) -> None:
        self._blank, self._encoder = blank, Encoder(blank.features)
        fields = [("stream", np.int32), ("flags", np.uint8), ("time", np.float64)]
        self._record = np.dtype(
            [*fields, ("values", np.float64, (len(blank.features),))], align=True
        )
        self._file = ArrayFile()
        self._waiting: list[Array] = []
        self._frames = self._written = 0

    def close(self) -> None:
        self._file.close()

    def add(self, batch: Batch) -> None:
        records = np.empty(len(batch.stream), self._record)
        records["stream"], records["flags"], records["time"] = batch.stream, batch.gap, batch.time
        records["values"] = self._encoder.encode(batch.columns, len(records))
        check_vocabularies(self._blank.features, self._encoder, batch)
        self._waiting.append(records)
        self._frames += len(records)
        if self._frames - self._written >= _PIECE_FRAMES:
            self._write()

    def learn(
        self, allowed: int, idles: Sequence[F32], episode: Episode
    ) -> tuple[Atlas, tuple[F32, ...], int]:
        """Give the envelopes, their cells' ages, and how many of the `allowed` held-out alerts they
        raise. `idles` are the ages so far, or empty if the envelopes are blank."""
        self._write()
        sample = self._sample()
        self._cuts = np.quantile(sample["time"], np.arange(1, BLOCKS) / BLOCKS)
        results, zooms = [], np.zeros(0, np.int16)
        for envelope, idle in zip_longest(self._blank.envelopes, idles):
            is_zoomed = any(axis.zooms for axis in envelope.rule.axes)
            if is_zoomed and envelope.rule.kind == PRESENCE:  # those after it share its zooms
                zooms = self._zooms(envelope, sample)
            zoomed = envelope._replace(zooms=zooms) if is_zoomed else envelope
            results.append(
                self._learn(zoomed, allowed // len(self._blank.envelopes), idle, episode)
            )
        envelopes, ages, alerts = zip(*results, strict=True)
        features = learned_features(self._blank.features, self._encoder)
        return self._blank._replace(features=features, envelopes=envelopes), ages, sum(alerts)

    def _write(self) -> None:
        records = np.concatenate([np.zeros(0, self._record), *self._waiting])
        for start in range(0, len(records), _PIECE_FRAMES):
            self._file.append(records[start : start + _PIECE_FRAMES])
        self._waiting, self._written = [], self._frames

    def _sample(self) -> Array:
        chosen, start, pieces = picks(self._frames, _SAMPLE_FRAMES), 0, []
        for records in self._file.arrays():
            pieces.append(records[picks_among(chosen, start, len(records))])
            start += len(records)
        return np.concatenate(pieces)

    def _blocks(self, records: Array) -> list[tuple[I64, Array]]:
        """Split by time, not by order: a file may be sorted by route or by vehicle."""
        blocks = self._cuts.searchsorted(records["time"])
        members = [np.flatnonzero(blocks == block) for block in range(BLOCKS)]
        return [(own, records[own]) for own in members]

    def _zooms(self, envelope: Envelope, sample: Array) -> I16:
        """Give each route the finest cells in which its held-out positions are nearly all known."""
        feature = envelope.rule.axes[0].feature
        groups = sample["values"][:, feature].astype(np.int64)
        symbols = FIRST_VALUE + len(self._encoder.names[feature])
        chosen, blocks = np.full(symbols, -1, np.int16), self._blocks(sample)
        sizes = np.bincount(groups, minlength=symbols)
        is_open = (sizes >= _FEWEST_TO_ZOOM_BY) & (np.arange(symbols) >= FIRST_VALUE)
        chosen[: len(envelope.zooms)] = envelope.zooms  # known cells have their size for good
        is_open &= chosen < 0
        for zoom in _ZOOMS:
            zooms = np.where(is_open, zoom, -1).astype(np.int16)
            trial = envelope._replace(zooms=zooms, cells=NO_CELLS)
            lookups = _held_out(trial, [count_cells(trial, own) for _, own in blocks])
            missed = np.nan_to_num(_scores(lookups, blocks))
            serves = is_open & (np.bincount(groups, missed, symbols) <= _MOST_MISSED * sizes)
            chosen[serves], is_open = zoom, is_open & ~serves
        return chosen

    def _learn(
        self, envelope: Envelope, allowed: int, idle: F32 | None, episode: Episode
    ) -> tuple[Envelope, F32, int]:
        rule, tallies, before = envelope.rule, [NO_CELLS] * BLOCKS, Lookup(envelope)
        for records in self._file.arrays():
            if episode.is_unattended:  # a glitch too short to alert would widen a range for good
                records = records[~(before.scores(np.ascontiguousarray(records["values"])) > 0)]
            counted = [count_cells(envelope, own) for _, own in self._blocks(records)]
            tallies = [merge_cells(rule, pair) for pair in zip(tallies, counted, strict=True)]
        cells, ages = remember_cells(envelope, idle, merge_cells(rule, tallies), episode)
        learned = envelope._replace(cells=cells)
        lookups = (
            [Lookup(learned)] * BLOCKS if episode.is_accepted else _held_out(envelope, tallies)
        )
        with closing(ArrayFile()) as file:
            for records in self._file.arrays():
                scores = _scores(lookups, self._blocks(records))
                weights = weights_of(self._blank, records["values"])
                for array in records["stream"], records["flags"], scores, weights:
                    file.append(array)
            held_out = partial(replayed, file)
            leak = leak_for(held_out, rule.leak) if idle is None else envelope.leak
            capacity, alerts = calibrate_bucket(held_out, leak, rule.fewest_frames, allowed)
        capacity = episode.threshold(None if idle is None else envelope.capacity, capacity)
        return learned._replace(leak=leak, capacity=capacity), ages, alerts


def _held_out(envelope: Envelope, tallies: list[Cells]) -> list[Lookup]:
    others = ([envelope.cells, *tallies[:block], *tallies[block + 1 :]] for block in range(BLOCKS))
    return [Lookup(envelope._replace(cells=merge_cells(envelope.rule, own))) for own in others]


def _scores(lookups: list[Lookup], blocks: list[tuple[I64, Array]]) -> F32:
    scores = np.empty(sum(len(own) for own, _ in blocks), np.float32)
    for lookup, (own, records) in zip(lookups, blocks, strict=True):
        scores[own] = lookup.scores(np.ascontiguousarray(records["values"]))
    return scores

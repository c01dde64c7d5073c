"""Learns each context's network, afresh or on top of an earlier one."""

import math
from collections.abc import Sequence

import numpy as np

from anrad.compiler.detectors import DetectorLearner, Earlier, Task
from anrad.compiler.detectors.confabulation.binning import widened
from anrad.compiler.detectors.confabulation.counting import Counts
from anrad.compiler.detectors.confabulation.held_out import survey_network
from anrad.compiler.detectors.confabulation.memory import build_lexicon, remember, renumbered
from anrad.compiler.detectors.confabulation.references import with_references
from anrad.compiler.detectors.confabulation.sample import Sample, learn_edges, sample_windows
from anrad.compiler.detectors.confabulation.structure import Node, learn_structure
from anrad.compiler.settings import Settings
from anrad.compiler.store.folds import BLOCKS
from anrad.compiler.store.frames import ContextFrames
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import F64, U16
from anrad.model_format.detectors.confabulation import (
    MAX_KEY_SPACE,
    NAME,
    Knowledge,
    Lexicon,
    Network,
    Section,
    State,
    radix,
    symbol_counts,
)
from anrad.model_format.errors import InputError
from anrad.model_format.frames import is_calls
from anrad.model_format.model import Feature

_BYTES_A_LINK = 8  # with its share of the symbols


class Learner(DetectorLearner):
    @staticmethod
    def serves(features: Sequence[Feature], settings: Settings) -> bool:
        return True

    def learn(self, task: Task) -> tuple[Section, State]:
        if task.earlier:
            p0, gap, _ = task.earlier.training.states[NAME]
            task = task._replace(settings=task.settings._replace(p0=p0, band_gap=gap))
        learned = task.each_context(_learn, "structuring")
        networks, knowledge = zip(*learned, strict=True)
        settings = task.settings
        return Section(networks, settings.paper_bucket), State(
            settings.p0, settings.band_gap, knowledge
        )


def _learn(task: Task, index: int) -> tuple[Network, tuple[Knowledge, ...]]:
    def say(stage: str) -> None:
        task.progress(f"{stage}: network {index + 1} of {len(task.plans)}")

    say("structuring")
    builder, stored = _Builder(task, index), task.plans[index].frames
    if stored.count:
        say("counting")
        builder.count(stored, task.workers)
    network, knowledge, folds = task.workers.call(builder.networks)
    if builder.counts:
        say("scoring held-out blocks")
        typical = survey_network(task, index, folds, builder.counts, builder.old)
        network = network._replace(typical=typical)
    return network, knowledge


def _structure(
    windows: U16, frames: int, features: Sequence[Feature], edges: Sequence[F64], settings: Settings
) -> list[Node]:
    return learn_structure(Sample(windows, frames, features, edges), settings)


class _Builder:
    """Holds all that one context's networks are made of, and can be sent to a worker."""

    def __init__(self, task: Task, index: int) -> None:
        _, stored, earlier, self._episode = task.plans[index]
        self._model, self._settings = task.model, task.settings
        self.old: Network | None = None
        self.counts: Counts | None = None
        self._known: list[Knowledge] = []
        features, settings, workers = task.model.features, task.settings, task.workers
        self._edges = learn_edges(stored, features, settings) if stored.count else ()
        if task.earlier and earlier is not None:
            self._restate(task.earlier, earlier)
        else:
            windows = sample_windows(stored, features, self._edges, settings.window, workers)
            given = windows, stored.count, features, self._edges, settings
            self._nodes = workers.call(_structure, *given)
        self._symbols = symbol_counts(features, self._edges)

    def count(self, stored: ContextFrames, workers: Workers) -> None:
        self.counts = Counts(self._model.features, self._edges, self._nodes, self._settings)
        self.counts.count(stored, workers)

    def networks(self) -> tuple[Network, tuple[Knowledge, ...], list[Network]]:
        """Give the network, its knowledge, and the network that each block is scored by."""
        # What has been accepted is scored as it will be when it comes again.
        is_held_out = self.counts is not None and not self._episode.is_accepted
        withouts: list[int | None] = [None, *range(BLOCKS * is_held_out)]
        scale = self._settings.p0, self._settings.band_gap
        knowledge, lexicons = [], []
        for index, node in enumerate(self._nodes):
            known = self._knowledge(index, withouts)
            knowledge.append(known[0])
            lexicons.append([build_lexicon(one, node, self._symbols, *scale) for one in known])
        network, *folds = map(self._network, zip(*lexicons, strict=True), withouts)
        return with_references(network, self._model), tuple(knowledge), folds or [network] * BLOCKS

    def _restate(self, earlier: Earlier, index: int) -> None:
        """Take the earlier network, in the new input's wider vocabulary and range."""
        self.old = old = earlier.model.sections[NAME].networks[index]
        pairs = zip(old.edges, self._edges or old.edges, strict=True)
        self._edges = tuple(widened(*pair, self._episode.is_unattended) for pair in pairs)
        self._nodes = [Node(lexicon.parts, lexicon.supports) for lexicon in old.lexicons]
        before = symbol_counts(earlier.model.features, old.edges)
        after = symbol_counts(self._model.features, self._edges)
        if any(
            math.prod(radix(p, after) for p in node.parts) > MAX_KEY_SPACE for node in self._nodes
        ):
            raise InputError("the input has too many new names for this model; compile it afresh")
        known = zip(earlier.training.states[NAME].knowledge[index], self._nodes, strict=True)
        self._known = [renumbered(*pair, before, after) for pair in known]

    def _knowledge(self, lexicon: int, withouts: Sequence[int | None]) -> list[Knowledge]:
        if not self.counts:
            return [self._known[lexicon]]
        new = self.counts.knowledge(lexicon, withouts)
        room = self._settings.table_bytes // _BYTES_A_LINK // len(self._nodes)
        old = self._known[lexicon] if self._known else None
        return [remember(old, one, self._episode, room) for one in new]

    def _network(self, lexicons: tuple[Lexicon, ...], without: int | None) -> Network:
        calls = np.zeros(self._symbols[0] * is_calls(self._model.features), np.int64)
        calls += self.counts.calls(without) if self.counts else 0
        if self.old:
            calls[: len(self.old.calls)] += self.old.calls
        return Network(self._edges, lexicons, self.old.typical if self.old else 0, calls)

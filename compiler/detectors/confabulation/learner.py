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
from anrad.compiler.detectors.confabulation.sample import Sample, learn_edges
from anrad.compiler.detectors.confabulation.structure import Node, learn_structure
from anrad.compiler.settings import Settings
from anrad.compiler.store.folds import BLOCKS
from anrad.model_format.detectors.confabulation import (
    MAX_KEY_SPACE,
    NAME,
    Knowledge,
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
        learned = [_ContextLearner(task, index).learn() for index in range(len(task.plans))]
        networks, knowledge = zip(*learned, strict=True)
        settings = task.settings
        return Section(networks, settings.paper_bucket), State(
            settings.p0, settings.band_gap, knowledge
        )


class _ContextLearner:
    def __init__(self, task: Task, index: int) -> None:
        self._task, self._index, self._plan = task, index, task.plans[index]
        self._old: Network | None = None
        self._known: list[Knowledge] = []
        self._counts: Counts | None = None
        features, stored, settings = task.model.features, self._plan.frames, task.settings
        self._say("structuring")
        self._edges = learn_edges(stored, features, settings) if stored.count else ()
        if task.earlier and self._plan.earlier is not None:
            self._restate(task.earlier, self._plan.earlier)
        else:
            self._nodes = learn_structure(
                Sample(stored, features, self._edges, settings.window), settings
            )
        self._symbols = symbol_counts(features, self._edges)
        if stored.count:
            self._say("counting")
            self._counts = Counts(
                stored, features, self._edges, self._nodes, settings, task.workers
            )

    def learn(self) -> tuple[Network, tuple[Knowledge, ...]]:
        old, knowledge = self._old, self._knowledge()
        network = self._network(knowledge)
        if self._counts:
            self._say("scoring held-out blocks")
            # What has been accepted is scored as it will be when it comes again.
            is_accepted = self._plan.episode.is_accepted
            folds = [
                network if is_accepted else self._network(self._knowledge(n), n)
                for n in range(BLOCKS)
            ]
            typical = survey_network(self._task, self._index, folds, self._counts, old)
            network = network._replace(typical=typical)
        return with_references(network, self._task.model), tuple(knowledge)

    def _say(self, stage: str) -> None:
        self._task.progress(f"{stage}: network {self._index + 1} of {len(self._task.plans)}")

    def _restate(self, earlier: Earlier, index: int) -> None:
        """Take the earlier network, in the new input's wider vocabulary and range."""
        self._old = old = earlier.model.sections[NAME].networks[index]
        pairs = zip(old.edges, self._edges or old.edges, strict=True)
        self._edges = tuple(widened(*pair, self._plan.episode.is_unattended) for pair in pairs)
        self._nodes = [Node(lexicon.parts, lexicon.supports) for lexicon in old.lexicons]
        before = symbol_counts(earlier.model.features, old.edges)
        after = symbol_counts(self._task.model.features, self._edges)
        if any(
            math.prod(radix(p, after) for p in node.parts) > MAX_KEY_SPACE for node in self._nodes
        ):
            raise InputError("the input has too many new names for this model; compile it afresh")
        known = zip(earlier.training.states[NAME].knowledge[index], self._nodes, strict=True)
        self._known = [renumbered(*pair, before, after) for pair in known]

    def _knowledge(self, without: int | None = None) -> list[Knowledge]:
        new = self._counts.knowledge(without) if self._counts else []
        if not (new and self._known):
            return new or self._known
        room = self._task.settings.table_bytes // _BYTES_A_LINK // len(new)
        return [
            remember(*pair, self._plan.episode, room) for pair in zip(self._known, new, strict=True)
        ]

    def _network(self, knowledge: Sequence[Knowledge], without: int | None = None) -> Network:
        scale = self._task.settings.p0, self._task.settings.band_gap
        pairs = zip(knowledge, self._nodes, strict=True)
        lexicons = tuple(build_lexicon(*pair, self._symbols, *scale) for pair in pairs)
        calls = np.zeros(self._symbols[0] * is_calls(self._task.model.features), np.int64)
        calls += self._counts.calls(without) if self._counts else 0
        if self._old:
            calls[: len(self._old.calls)] += self._old.calls
        return Network(self._edges, lexicons, self._old.typical if self._old else 0, calls)

"""Learns one context's network and gauges, afresh or on top of its past."""

from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import groupby
from typing import NamedTuple

from anrad.compiler.binning import widened
from anrad.compiler.calibration import CLEARANCE, calibrate
from anrad.compiler.counting import Counts
from anrad.compiler.episode import Episode
from anrad.compiler.gauges import learn_gauges, update_gauges
from anrad.compiler.guard import add_guard
from anrad.compiler.held_out import HeldOut
from anrad.compiler.memory import build_lexicon, remember
from anrad.compiler.past import Learned, with_counts
from anrad.compiler.references import with_references
from anrad.compiler.sample import Sample, learn_edges
from anrad.compiler.settings import Settings
from anrad.compiler.spool import Shelf
from anrad.compiler.structure import learn_structure
from anrad.feeds.workers import Workers
from anrad.model_format.frames import is_calls
from anrad.model_format.model import Bucket, Decision, Model, Network, symbol_counts
from anrad.model_format.training import Knowledge, NetworkTraining
from anrad.runtime_c.recall import Recall
from anrad.runtime_c.windows import Windower

# Envelopes catch the known kinds of fault, and the network is there for the rest.
_CLEARANCE_BESIDE_ENVELOPES = 3.0
_UNCALIBRATED = Decision((Bucket(0, 0),), None, 0, 1)
_BYTES_A_LINK = 8  # with its share of the symbols

Say = Callable[[str], None]


class Lesson(NamedTuple):
    """What the learners of one context share."""

    shell: Model  # with no networks
    settings: Settings
    workers: Workers
    progress: Say
    past: Learned | None
    episode: Episode


class NetworkLearner:
    def __init__(self, shelf: Shelf, lesson: Lesson) -> None:
        self._shelf, self._lesson = shelf, lesson
        shell, settings, workers, progress, self._past, episode = lesson
        features = shell.features
        progress("structuring")
        self._edges = learn_edges(shelf, features, settings)
        if self._past:
            old = self._past.network.edges
            pairs = zip(old, self._edges, strict=True)
            self._edges = tuple(widened(*pair, episode.is_unattended) for pair in pairs)
            before, after = (symbol_counts(features, own) for own in (old, self._edges))
            self._past, self._nodes = with_counts(self._past, before, after), self._past.nodes
        else:
            sample = Sample(shelf, features, self._edges, settings.window)
            self._nodes = learn_structure(sample, settings)
            numeric = (index for index, feature in enumerate(features) if feature.numeric)
            self._is_ordered = any(map(sample.persists, numeric))
        progress("counting")
        self._counts = Counts(shelf, features, self._edges, self._nodes, settings, workers)

    def learn(self, allowed: int) -> tuple[Learned, int]:
        """Give the network, and how many of the `allowed` held-out alerts it raises."""
        shell, settings, _, progress, past, episode = self._lesson
        gauges, used = None, 0
        if past and past.network.gauges:
            old = past.network.gauges
            gauges, used = update_gauges(self._shelf, shell.features, old, episode, allowed // 2)
        elif not past and settings.has_gauges and any(own.numeric for own in shell.features):
            gauges, used = learn_gauges(self._shelf, shell.features, self._is_ordered, allowed // 2)
        progress("calibrating")
        decision, alerts = self._calibrated(allowed - used)
        knowledge = self._knowledge()
        network = with_references(self._network(knowledge), shell)
        episodes = (
            past.training.episodes + episode.weight * (not episode.is_accepted) if past else 1
        )
        learned = Learned(
            network._replace(decision=decision, gauges=gauges),
            NetworkTraining(tuple(knowledge), episodes),
        )
        return learned, alerts + used

    def _knowledge(self, without: int | None = None) -> list[Knowledge]:
        new = self._counts.knowledge(without)
        if not self._past:
            return new
        room = self._lesson.settings.table_bytes // _BYTES_A_LINK // len(new)
        pairs = zip(self._past.training.knowledge, new, strict=True)
        return [remember(*pair, self._lesson.episode, room) for pair in pairs]

    def _network(self, knowledge: Sequence[Knowledge]) -> Network:
        scale = self._lesson.settings.p0, self._lesson.settings.band_gap
        pairs = zip(knowledge, self._nodes, strict=True)
        lexicons = tuple(build_lexicon(*pair, self._counts.symbols, *scale) for pair in pairs)
        frames = self._shelf.frames + (self._past.network.frames if self._past else 0)
        return Network(self._shelf.context, frames, self._edges, lexicons, _UNCALIBRATED)

    def _calibrated(self, allowed: int) -> tuple[Decision, int]:
        shell, settings, _, _, past, episode = self._lesson
        old = past.network.decision if past else None
        with closing(HeldOut()) as held_out:
            self._score_held_out(held_out)
            span = max(len({part.lag for part in node.parts}) for node in self._nodes)
            clearance = _CLEARANCE_BESIDE_ENVELOPES if shell.atlas else CLEARANCE
            decision, alerts = calibrate(
                held_out, allowed, settings.paper_bucket, span, clearance, old, episode
            )
            if is_calls(shell.features) and not settings.paper_bucket:
                decision = add_guard(decision, held_out, shell.features[0], old, episode)
        return decision, alerts

    def _score_held_out(self, held_out: HeldOut) -> None:
        """Score each block of time with a network of the past and the other blocks. What has been
        accepted is scored as it will be when it comes again."""
        shell, counts = self._lesson.shell, self._counts
        holds_out = not self._lesson.episode.is_accepted
        known = self._past.network.edges if self._past else ()
        windower = Windower(shell.features, shell.window, [self._edges])
        chunks = self._shelf.chunks(counts.starts)
        for block, own in groupby(chunks, lambda c: counts.block_of(c[0]) if holds_out else None):
            recall = Recall(shell._replace(networks=(self._network(self._knowledge(block)),)))
            for _, frames in own:
                values = frames.values
                values = values if block is None else counts.outside_others(block, values, known)
                windows = windower.lay(frames._replace(values=values))
                scores = recall.score(windows, frames.network)
                held_out.add(frames, scores, windows.tape[windows.positions])

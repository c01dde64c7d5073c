"""Scores each block with a network of the others, and surveys the levels that it reaches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import Any

import numpy as np

from anrad.compiler.calibration.held_out import CLEARANCE, Signal, Survey
from anrad.compiler.detectors import Task
from anrad.compiler.detectors.confabulation.counting import Counts
from anrad.compiler.detectors.confabulation.references import recall_of
from anrad.compiler.store.array_file import ArrayFile, Arrays
from anrad.compiler.store.folds import Folds, members
from anrad.compiler.store.shards import Shard
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import F64, U16, Array
from anrad.model_format.detectors import gauge
from anrad.model_format.detectors.confabulation import (
    AFTER_INPUT,
    GATE,
    NAME,
    ROW_SIGNALS,
    SIGNALS,
    SINGLE_AFTER_INPUT,
    SINGLE_CALLS,
    SINGLE_ROW,
    STRETCHES,
    Network,
)
from anrad.model_format.frames import is_calls
from anrad.model_format.model import NEVER, SCORE_ONE, TABLE, Model
from anrad.runtime_c.detectors.confabulation.decision import PAPER_CAPACITY, Decider, leaks_of
from anrad.runtime_c.detectors.confabulation.windows import Windower

_FEWEST_FRAMES = 2  # that do not yet alert
_FEWEST_CALLS = 7  # one unfamiliar turn spoils the five windows after it
_OUT_OF_PLACE = 0.25  # of the way from the guard's leak to 1: most lexicons are then unseen
_GATES = 32
# Envelopes or gauges catch the known kinds of fault, and the network is there for the rest.
_CLEARANCE_BESIDE_OTHERS = 3.0
_LEAST_ROW_SCORE, _ROW_CLEARANCE = 0.2, 1.2


def survey_network(
    task: Task, context: int, folds: Sequence[Network], counts: Counts, old: Network | None
) -> int:
    """Give the typical score."""
    model, (_, stored, _, episode) = task.model, task.plans[context]
    is_gauged = gauge.NAME in task.detectors
    ranges = None
    if any(map(len, folds[0].edges)) and not episode.is_accepted:
        ranges = counts.ranges(old.edges if old else ())
    total, places = 0, defaultdict(list)
    given = stored.folds, model, folds, ranges
    with closing(ArrayFile()) as file:
        for shard, scores in stored.spread(task.workers, _scores, lambda _: given):
            total += int(scores.sum(dtype=np.int64))
            places[shard].append(file.append(scores))
        typical = total // stored.count
        if old:  # the leaks follow it, and only data that shows all normal work may move them
            typical = old.typical + round(episode.share * (typical - old.typical)) * (
                not episode.is_unattended
            )
        networks = [_without_tables(network)._replace(typical=typical) for network in folds]
        if task.settings.paper_bucket:
            signals = [Signal(GATE, max(typical, 1) / SCORE_ONE, 1)]
        else:
            signals = _signals(model, networks[0], is_gauged)
        survey = task.held_out.survey(NAME, context, signals)
        common = stored.folds, model, networks, is_gauged
        for _, found in stored.spread(
            task.workers, _peaks, lambda n: (Arrays(file, places[n]), survey.blank(), *common)
        ):
            survey.absorb(found)
    return typical


def _without_tables(network: Network) -> Network:
    """Leave what it takes to decide on its scores."""
    arrays: dict[str, Any] = {
        name: np.zeros(0, part.dtype)
        for name, part in network.lexicons[0]._asdict().items()
        if isinstance(part, np.ndarray)
    }
    emptied = (lexicon._replace(**arrays) for lexicon in network.lexicons)
    return network._replace(lexicons=tuple(emptied))


def _scores(
    shard: Shard,
    workers: Workers,
    folds: Folds,
    model: Model,
    networks: Sequence[Network],
    ranges: Sequence[tuple[F64, F64]] | None,
) -> Iterator[U16]:
    """Values outside their block's range are pushed past the bins, as new data would be."""
    recall = recall_of(model, networks, workers.cores)
    windower = Windower(model.features, model.window, [networks[0].edges])
    for frames in shard.in_blocks(folds):
        if ranges:
            for block, among in members(frames.context):
                (low, high), part = ranges[block], frames.values[among]
                frames.values[among] = np.where((part < low) | (part > high), np.inf, part)
        yield recall.score(windower.lay(frames.in_one_context()), frames.context)


def _peaks(
    shard: Shard,
    _workers: Workers,
    scores: Iterable[U16],
    survey: Survey,
    folds: Folds,
    model: Model,
    networks: Sequence[Network],
    is_gauged: bool,
) -> list[Survey]:
    windower = Windower(model.features, model.window, [networks[0].edges])

    def peaks(bars: F64, gates: Sequence[int] = ()) -> Iterator[Array]:
        names = model.features[0].vocabulary
        decider = Decider(model, networks, names, bars, gates, True, is_gauged)
        for frames, scored in zip(shard.in_blocks(folds), scores, strict=True):
            yield from decider.decide(frames, scored, windower.lay(frames.in_one_context()))

    if survey.signals[0].name == GATE:  # a stretch's level is the gate that would keep it out
        gates = np.linspace(SCORE_ONE, networks[0].typical, _GATES + 1).astype(int).tolist()
        for above, gate in pairwise(gates):
            if above / SCORE_ONE > survey.bars[0]:
                for found in peaks(np.full(len(SIGNALS), PAPER_CAPACITY), [gate] * len(networks)):
                    found["level"] = above / SCORE_ONE
                    survey.add(found)
    else:
        for found in peaks(survey.bars):
            survey.add(found)
    survey.prune()
    return [survey]


def _signals(model: Model, network: Network, is_gauged: bool) -> list[Signal]:
    # One odd frame spoils every window that holds it, and must not alert by itself.
    span = max(len({part.lag for part in lexicon.parts}) for lexicon in network.lexicons)
    floors: dict[str, float] = dict.fromkeys(STRETCHES, max(_FEWEST_FRAMES, span))
    if is_calls(model.features):
        leak = leaks_of(network.typical)[-1] / SCORE_ONE
        floors |= dict.fromkeys(STRETCHES + AFTER_INPUT, _FEWEST_CALLS)
        floors |= dict.fromkeys(
            SINGLE_AFTER_INPUT + SINGLE_CALLS, leak + _OUT_OF_PLACE * (1 - leak)
        )
        return [Signal(name, floors[name]) for name in SIGNALS]
    is_table = model.reading.subject == TABLE
    clearance = CLEARANCE if is_table and not is_gauged else _CLEARANCE_BESIDE_OTHERS
    signals = [
        Signal(name, floors.get(name, NEVER), clearance, is_firm=is_gauged) for name in ROW_SIGNALS
    ]
    cells = (cell for lexicon in network.lexicons for cell in lexicon.parts + lexicon.supports)
    if is_table and not model.budget.clocked and not any(cell.lag for cell in cells):
        signals[-1] = Signal(SINGLE_ROW, _LEAST_ROW_SCORE, _ROW_CLEARANCE, stands_alone=True)
    return signals

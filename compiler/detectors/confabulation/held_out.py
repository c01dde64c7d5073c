"""Scores each block with a network of the others, and surveys the levels that it reaches."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from anrad.compiler.calibration.held_out import CLEARANCE, Signal
from anrad.compiler.detectors import Task
from anrad.compiler.detectors.confabulation.counting import Counts
from anrad.compiler.detectors.confabulation.references import recall_of
from anrad.compiler.store.array_file import ArrayFile
from anrad.model_format.arrays import F64, Array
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
    recall, total = recall_of(model, folds), 0
    windower = Windower(model.features, model.window, [folds[0].edges])
    with closing(ArrayFile()) as file:
        for frames in stored.in_blocks():
            if not episode.is_accepted:
                frames = frames._replace(
                    values=counts.outside_others(frames, old.edges if old else ())
                )
            scores = recall.score(windower.lay(frames.in_one_context()), frames.context)
            total += int(scores.sum(dtype=np.int64))
            file.append(scores)
        typical = total // stored.count
        if old:  # the leaks follow it, and only data that shows all normal work may move them
            typical = old.typical + round(episode.share * (typical - old.typical)) * (
                not episode.is_unattended
            )
        networks = [network._replace(typical=typical) for network in folds]

        def peaks(bars: F64, gates: Sequence[int] = ()) -> Iterator[Array]:
            names = model.features[0].vocabulary
            decider = Decider(model, networks, names, bars, gates, True, is_gauged)
            for frames, scores in zip(stored.in_blocks(), file.arrays(), strict=True):
                yield from decider.decide(frames, scores, windower.lay(frames.in_one_context()))

        if task.settings.paper_bucket:  # a stretch's level is the gate that would keep it out
            survey = task.held_out.survey(
                NAME, context, [Signal(GATE, max(typical, 1) / SCORE_ONE, 1)]
            )
            gates = np.linspace(SCORE_ONE, typical, _GATES + 1).astype(int).tolist()
            for above, gate in zip(gates, gates[1:], strict=False):  # noqa: RUF007
                if above / SCORE_ONE > survey.bars[0]:
                    for found in peaks(np.full(len(SIGNALS), PAPER_CAPACITY), [gate] * len(folds)):
                        found["level"] = above / SCORE_ONE
                        survey.add(found)
        else:
            survey = task.held_out.survey(NAME, context, _signals(model, networks[0], is_gauged))
            for found in peaks(survey.bars):
                survey.add(found)
    return typical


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

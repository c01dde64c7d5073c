"""Learns each context's gauges, and surveys what they read on held-out blocks."""

from collections.abc import Sequence

from anrad.compiler.calibration.held_out import Signal
from anrad.compiler.detectors import DetectorLearner, Task
from anrad.compiler.detectors.gauge.limits import with_limits
from anrad.compiler.detectors.gauge.scales import with_scales
from anrad.compiler.detectors.gauge.tree import learn_tree
from anrad.compiler.detectors.gauge.updating import updated
from anrad.compiler.settings import Settings
from anrad.compiler.store.folds import BLOCKS
from anrad.model_format.detectors.gauge import NAME, SIGNALS, Gauges, Section, State
from anrad.model_format.model import Feature
from anrad.runtime_c.alerting.buckets import Buckets
from anrad.runtime_c.alerting.pace import ROWS
from anrad.runtime_c.detectors.gauge.gauger import Gauger

_LONE_ROWS_FLOOR, _RUNNING_FLOOR = 5.5, 2.5  # three rows far outside, or one such running mean
_JUMP_FLOOR = 0.15


class Learner(DetectorLearner):
    @staticmethod
    def serves(features: Sequence[Feature], settings: Settings) -> bool:
        return settings.has_gauges and any(feature.numeric for feature in features)

    def learn(self, task: Task) -> tuple[Section, State]:
        return Section(tuple(task.each_context(self._learn, "learning gauges"))), State()

    def _learn(self, task: Task, context: int) -> Gauges:
        _, stored, earlier, episode = task.plans[context]
        old: Gauges | None = None if earlier is None else self.section.gauges[earlier]
        features = len(task.model.features)
        if old and not stored.count:
            return old
        task.progress("learning gauges")
        if old:
            gauges, old, has_empties = updated(stored, old, episode)
            folds = [gauges] * (BLOCKS + 1)
        else:
            gauges, has_empties = learn_tree(stored, task.model.features)
            folds = with_scales(stored, gauges, task.model)
        frames = task.model.contexts[context].frames
        *folds, gauges = with_limits(stored, folds, features, has_empties, old, episode, frames)

        # A control limit has stood clear of training already, so only jumps spend the budget.
        floor = _LONE_ROWS_FLOOR if gauges.charts.shift_rate == 1 else _RUNNING_FLOOR
        signals = (
            Signal(SIGNALS[0], floor, 1.0, is_switch=True, is_firm=True),
            Signal(SIGNALS[1], _JUMP_FLOOR, stands_alone=gauges.jumps.stand_alone),
        )
        survey = task.held_out.survey(NAME, context, signals)
        buckets = Buckets(survey.bars, len(gauges.features) + 1, ROWS, is_survey=True)
        gauger = Gauger(folds, features, buckets, is_in_blocks=True)
        for block in stored.in_blocks():
            survey.add(gauger.follow(block)[1])
        return gauges

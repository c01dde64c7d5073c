"""The compiler's passes, from batches to a model. A first compile is an update of nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from anrad.compiler.calibration.budget import alerts_allowed, upper_bound
from anrad.compiler.calibration.held_out import HeldOut
from anrad.compiler.calibration.thresholds import calibrate
from anrad.compiler.contexts import plan_contexts
from anrad.compiler.detectors import DetectorLearner, Earlier, Say, Task, learner_of
from anrad.compiler.episode import Trust
from anrad.compiler.hosts import Hosts
from anrad.compiler.settings import Settings
from anrad.compiler.store.frames import FrameStore
from anrad.feeds.recordings.frames import Runs, heads_of
from anrad.feeds.workers import INLINE, Workers
from anrad.model_format.detectors import DETECTORS, gauge
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Batch, is_calls, is_calls_by_name
from anrad.model_format.model import MAX_VALUES, Budget, Feature, Model, ModelFile, Reading
from anrad.model_format.system_calls import HOUSEKEEPING_CALLS
from anrad.model_format.training import Training, pack_training

_SECONDS_A_DAY = 86_400
_IN_A_MILLION_ROWS = 100.0  # about one a day, at a row every ten seconds


def train(
    batches: Iterable[Batch | Runs],
    features: Sequence[Feature],
    reading: Reading,
    settings: Settings,
    wanted: float | None,
    progress: Say = lambda _message: None,
    attacks: Callable[[Sequence[Feature]], Iterable[Batch]] | None = None,
    blanks: Mapping[str, Any] | None = None,
    workers: Workers | None = None,
    earlier: Earlier | None = None,
    hosts: Hosts | None = None,
) -> ModelFile:
    """Learn a model that raises about `wanted` false alerts a day, or in a million frames.

    `attacks` reads examples of attacks, given the features of the normal input. `blanks` are
    sections that the feed asks to have filled in. `hosts` is told what only one host did.
    """
    if attacks and not is_calls(features):
        raise AnradError("only system calls can be learned with attacks; this input is a table")
    if wanted is not None and not 0 < wanted <= 1e6:
        raise AnradError("the false-alarm budget must be above 0 and at most a million")
    hosts, is_chosen = hosts or Hosts(), not earlier or earlier.trust is Trust.CHOSEN
    given = earlier.model.sections if earlier else blanks or {}
    if blanks:  # envelopes judge the numbers
        settings = settings._replace(has_gauges=False)
    with ExitStack() as stack:
        store = stack.enter_context(closing(FrameStore(features)))
        learners = {
            name: stack.enter_context(closing(learner_of(name)(given.get(name))))
            for name in DETECTORS
            if name in given or (not earlier and learner_of(name).serves(features, settings))
        }
        for piece in batches:
            batch, frames = heads_of(piece), store.add(piece)
            if is_chosen:
                hosts.add(batch)
            for learner in learners.values():
                learner.add(batch, frames, is_attack=False)
            progress(f"reading: {store.count:,} frames")
        store.flush()
        hosts.check_trusted()
        if not earlier:
            store.settle_features()
        for batch in attacks(store.features) if attacks else ():
            frames = store.encode(batch)
            for learner in learners.values():
                learner.add(batch, frames, is_attack=True)

        clocked = earlier.model.budget.clocked if earlier else store.seconds is not None
        exposure = (store.seconds or 0) / _SECONDS_A_DAY if clocked else store.general.count / 1e6
        is_gauged = gauge.NAME in learners
        wanted = wanted or (_IN_A_MILLION_ROWS if is_gauged and not clocked else 1.0)
        plans, contexts, histories = plan_contexts(store, reading, earlier, is_gauged)
        learned = _with_housekeeping_calls(store.features)
        budget = Budget(clocked, wanted, wanted)
        model = Model(reading, learned, settings.window, contexts, settings.name, budget, {}, ())
        model = model._replace(progress=earlier.model.progress) if earlier else model
        counts_general = sum(plan.frames.count for plan in plans[1:]) < store.general.count
        held_out = HeldOut(alerts_allowed(wanted * exposure, is_gauged), counts_general)
        workers = workers or stack.enter_context(closing(Workers()))
        task = Task(
            model, plans, settings, earlier, held_out, workers, progress, learners.keys(), hosts
        )
        return _learn(task, learners, Training(histories, {}, 0, exposure))


def _learn(task: Task, learners: Mapping[str, DetectorLearner], training: Training) -> ModelFile:
    names = list(learners)
    # Here, shards of calls fill the cores. And with many contexts a detector may fork, which it
    # must not while another is at work.
    takes_turns = is_calls(task.model.features) or len(task.plans) > 1
    leaders = INLINE if task.workers.is_local and takes_turns else task.workers
    pairs = leaders.lead(lambda n, _: learners[names[n]].learn(task), range(len(names)))
    learned = {name: pair for name, pair in zip(names, pairs, strict=True) if pair}
    # Detectors may have finished in any order.
    task.held_out.surveys.sort(key=lambda one: names.index(one.detector))
    task.progress("calibrating")
    thresholds, alerts = calibrate(task)
    states = {name: state for name, (_, state) in learned.items()}
    training = training._replace(states=states, held_out_alerts=alerts)
    if task.earlier:
        # Data that was picked by its alerts, or by their absence, vouches for nothing.
        old, vouches = task.earlier.training, task.earlier.trust is Trust.CHOSEN
        training = training._replace(
            held_out_alerts=old.held_out_alerts + vouches * alerts,
            exposure=old.exposure + vouches * training.exposure,
            updates=old.updates + 1,
            refined_until=old.refined_until,
        )
    alerts = training.held_out_alerts
    budget = task.model.budget._replace(
        vouched=upper_bound(alerts) / training.exposure, held_out_alerts=alerts
    )
    sections = {name: section for name, (section, _) in learned.items()}
    model = task.model._replace(budget=budget, sections=sections, thresholds=thresholds)
    return ModelFile(model, pack_training(training))


def _with_housekeeping_calls(features: tuple[Feature, ...]) -> tuple[Feature, ...]:
    """Give them symbols, even those that training never saw, so that a model can pass them over."""
    if not is_calls_by_name(features):
        return features
    names = tuple(dict.fromkeys([*features[0].vocabulary, *HOUSEKEEPING_CALLS]))
    return (features[0]._replace(vocabulary=names[:MAX_VALUES]),)

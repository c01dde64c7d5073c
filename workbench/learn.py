"""anrad learn: takes the model of `anrad-agent watch` a step further. See docs/deploying.md."""

import argparse
import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from anrad.agent.config import path_of, read_config
from anrad.agent.service.install import learning_mark
from anrad.compiler.settings import DEFAULT
from anrad.compiler.training import train
from anrad.compiler.updating import earlier_of, update
from anrad.feeds.job import CALL_FEATURES
from anrad.model_format.effects import READ, Effect
from anrad.model_format.errors import tell
from anrad.model_format.frames import CALL, Batch, Labels, Stream, make_batch
from anrad.model_format.model import LEARNING, PARTIAL, WHOLE, ModelFile, Progress, Reading
from anrad.model_format.storage import load, save
from anrad.model_format.training import pack_training
from anrad.runtime_c.alerting.grace import START_SECONDS, Starts
from anrad.workbench.feedback.deployment import Deployment
from anrad.workbench.feedback.selection import filtered
from anrad.workbench.feedback.unalerted import unalerted

_FEWEST_CALLS, _FEWEST_SECONDS, _LONGEST_STEP_SECONDS = 1000, 60.0, 3600.0
_HELD_OUT_SHARE = 0.2
_UNWRITTEN_SECONDS = 3.0  # the agent may not have logged an alert on these yet

_NO_WORK = "it has seen under a minute of work, or under 1,000 calls"
_STILL_NEW = "the latest work would still have raised alerts"
_NO_START = "it has not seen the service start; restart that once"


def run(options: argparse.Namespace) -> int:
    config = read_config(path_of(options.agent))
    path = options.model or config.model
    if not os.path.exists(path):
        save(_blank(), path)
    elif load(path, training=False).model.progress.stage not in (LEARNING, PARTIAL):
        with suppress(FileNotFoundError):
            os.unlink(learning_mark(path))
    elif os.path.exists(config.alerts):
        deployment = Deployment(options)
        with deployment.locked():
            new = _step(deployment)
            if new and new.model.progress != deployment.stored.model.progress:
                save(new, path)  # the agent looks for it
                tell(
                    "; ".join([f"{path} is {new.model.progress.stage}", *new.model.progress.lacks])
                )
    return 0


def _blank() -> ModelFile:
    """Give a model that allows nothing, and has no threshold."""
    zeros = np.zeros(_FEWEST_CALLS, np.int32)
    columns, rows = {CALL: Labels(zeros, ["read"])}, np.arange(len(zeros)) + 1
    batch = make_batch(columns, zeros, rows, [Stream("", "")], [0], time=rows.astype(float))
    batches = [batch._replace(effects=[Effect(0, READ, "/")])]
    blank = train(batches, CALL_FEATURES, Reading(), DEFAULT, None)
    progress = Progress(LEARNING, (_NO_WORK,))
    return blank._replace(model=blank.model._replace(thresholds=(), progress=progress))


def _step(deployment: Deployment) -> ModelFile | None:
    old, config = deployment.stored, deployment.config
    before, earlier = old.model.progress, earlier_of(old, deployment.model_path)
    since = earlier.training.refined_until
    work = _Work(deployment, since if since <= time.time() else 0.0)
    # Leaving out what has alerted takes a replay, and can only make the work less.
    if not work.is_due(before):
        return None
    work.measure(work.batches())
    if not work.is_due(before):
        return None
    seconds, has_start = before.seconds + work.seconds, before.has_start or work.has_start
    if before.stage == LEARNING:
        cut = work.last - _HELD_OUT_SHARE * work.seconds
        if seconds < config.learning_time and not (
            any(len(batch.stream) for batch in work.batches(until=cut))
            and work.is_quiet(_compiled(work.batches(until=cut)), PARTIAL, cut)
        ):
            return _at(old, before._replace(lacks=(_STILL_NEW,)))
        new, is_quiet = _compiled(work.batches()), False
    else:
        new, is_quiet = update(earlier, work.batches()), work.is_quiet(old, WHOLE, since)
    too_short = f"it has learned {_span(seconds)} of {_span(config.learning_time)}"
    lacks = (
        *[too_short] * (seconds < config.learning_time),
        *[_NO_START] * (not has_start),
        *[_STILL_NEW] * (not is_quiet and seconds >= config.learning_time),
    )
    training = earlier_of(new, deployment.model_path).training._replace(refined_until=work.last)
    new = new._replace(training=pack_training(training))
    return _at(new, Progress(PARTIAL if lacks else WHOLE, lacks, seconds, has_start))


def _compiled(batches: Iterator[Batch]) -> ModelFile:
    return train(batches, CALL_FEATURES, Reading(), DEFAULT, None)


def _at(stored: ModelFile, progress: Progress) -> ModelFile:
    return stored._replace(model=stored.model._replace(progress=progress))


def _has_start(batches: Iterator[Batch]) -> bool:
    """Say whether the manager started something that stayed, as a reload's command does not."""
    started: dict[int, float] = {}  # by pid, children too
    starts = Starts()
    for batch in batches:
        started |= starts.among(batch)
        for *_, process, _ in batch.sightings:
            if process.parent_pid in started:
                started.setdefault(process.pid, started[process.parent_pid])
        for pid in started.keys() & np.unique(batch.owner).tolist():
            if batch.time[batch.owner == pid].max() - started[pid] > START_SECONDS:
                return True
    return False


def _span(seconds: float) -> str:
    return f"{seconds / 3600:.0f} h" if seconds >= 7200 else f"{seconds / 60:.0f} min"


class _Work:
    """The agent's recent frames that the model has not learned, less what has alerted."""

    def __init__(self, deployment: Deployment, since: float) -> None:
        self._deployment, self._since, self._files = deployment, since, deployment.recent(since)
        self.bytes, self.last = 0, time.time() - _UNWRITTEN_SECONDS
        self.measure(self._between(deployment.batches(self._files)))
        with suppress(FileNotFoundError):
            self.bytes = sum(file.stat().st_size for file in self._files[1:])
        # A start may lie across the end of the last step.
        self.has_start = _has_start(deployment.batches(deployment.recent(since - _FEWEST_SECONDS)))

    def measure(self, batches: Iterator[Batch]) -> None:
        self.calls, first, last = 0, math.inf, -math.inf
        for batch in batches:
            self.calls += len(batch.time)
            first, last = batch.time.min(initial=first), batch.time.max(initial=last)
        self.last, self.seconds = float(last), float(max(last - first, 0))

    def is_due(self, before: Progress) -> bool:
        config = self._deployment.config
        if before.stage == LEARNING:
            least = min(_FEWEST_SECONDS, config.learning_time)
            return self.calls >= _FEWEST_CALLS and self.seconds >= least
        step = min(before.seconds, _LONGEST_STEP_SECONDS, config.learning_time)
        is_due = self.seconds >= step or self.has_start > before.has_start
        return bool(self.calls) and (is_due or 2 * self.bytes > config.recent_size)

    def batches(self, since: float = -math.inf, until: float = math.inf) -> Iterator[Batch]:
        clear = unalerted(self._deployment, self._deployment.batches(self._files))
        return self._between(clear, since, until)

    def _between(
        self, batches: Iterator[Batch], since: float = -math.inf, until: float = math.inf
    ) -> Iterator[Batch]:
        since, until = max(since, self._since), min(until, self.last)
        return filtered(batches, lambda batch: (batch.time > since) & (batch.time <= until))

    def is_quiet(self, stored: ModelFile, stage: str, since: float) -> bool:
        model = _at(stored, Progress(stage)).model
        return next(self._deployment.replay(self.batches(since), model), None) is None

"""anrad-agent run, live: alerts, reloads, and saying so whenever the sensor is blind."""

import os
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from anrad.agent.alerting import Alerting
from anrad.agent.config import Config
from anrad.agent.delivery.journal import Journal
from anrad.agent.delivery.records import notice, timestamp
from anrad.agent.service.health import Health, Sink, status_facts, write_metrics, write_status
from anrad.feeds.calls.kernel_probe import release_free_memory
from anrad.feeds.live.targets import LiveFeed, Losses
from anrad.model_format.atomic import check_writable
from anrad.model_format.backoff import Backoff
from anrad.model_format.errors import AnradError, ModelError, tell
from anrad.model_format.frames import is_calls, is_calls_by_name
from anrad.model_format.model import ModelFile
from anrad.model_format.storage import load
from anrad.runtime_c.scorer import Scorer

_CHECK_SECONDS = 5.0
_LONGEST_LOSS_SECONDS = 600.0


def load_for(config: Config) -> ModelFile:
    path = config.model
    stored = load(path, training=False)
    if config.feeds:
        if is_calls(stored.model.features):
            raise ModelError(f"{path}: this model is of system calls; give processes to watch")
        return stored
    if not is_calls(stored.model.features):
        raise ModelError(f"{path}: this model is not of system calls; give it a --feed")
    if not is_calls_by_name(stored.model.features):
        raise ModelError(f"{path}: this model knows calls by number; compile one from a recording")
    return stored


class Watcher[Piece](ABC):
    frames_are: str

    def __init__(self, config: Config) -> None:
        self._config = config
        stored = load_for(config)
        if config.metrics:
            check_writable(config.metrics)
        self._journal = Journal(config, may_wait=False)
        self._alerting = Alerting(stored, self._journal, config)
        self._loaded: SimpleQueue[tuple[Scorer, str] | Exception] = SimpleQueue()
        self._is_loading = self._wants_reload = self._metrics_fail = False
        self._targets: dict[str, bool] = {}
        self._blind: list[str] = []
        self._upgraded: list[str] = []
        self._reload_error = ""
        self._losses = Losses()
        self._published = 0, False  # the alerts, and whether any frame had come
        self._loss_backoff = Backoff(1.0, _LONGEST_LOSS_SECONDS)
        self._check_due = self._heartbeat_due = 0.0

    def start(self, feed: LiveFeed[Any]) -> None:
        self._feed = feed
        self._targets = feed.matching()
        self._say_health("started", f"watching {', '.join(self._targets)} with {feed.name}")
        self._report_interruption()
        self._heartbeat_due = time.monotonic() + self._config.heartbeat
        self._alerting.tick()
        self._check()

    @abstractmethod
    def take(self, piece: Piece, /) -> None: ...

    def tick(self) -> bool:
        now = time.monotonic()
        self._follow_reload()
        self._alerting.tick()
        if self._loss_backoff.is_due(now):
            self._report_losses(now)
        if now >= self._heartbeat_due:
            self._heartbeat_due = now + self._config.heartbeat
            self._check()
            level = "info" if all(self._targets.values()) else "warning"
            self._journal.write(
                notice("heartbeat", self.status(), level, **self._health().fields())
            )
        elif now >= self._check_due:
            self._check()
        elif self._published != (self._alerting.alerts, self._alerting.frames > 0):
            self._publish()
        self._journal.keep_up()
        return True

    def reload(self) -> None:
        self._wants_reload = True
        self._follow_reload()

    def stop(self) -> None:
        self._alerting.close()
        self._report_losses(time.monotonic())
        self._say_health("stopped", f"stopped: {self.status()}")
        self._publish(has_stopped=True)
        self._journal.close()

    def status(self) -> str:
        blind = [label for label, matches in self._targets.items() if not matches]
        counts = self._alerting.frames, self._feed.losses().calls, self._alerting.alerts
        text = "{} scored: {:,}; lost: {:,}; alerts: {:,}".format(self.frames_are, *counts)
        if incidents := len(self._alerting.open_incidents()):
            text += f"; open incidents: {incidents:,}"
        return f"{text}; nothing from {', '.join(blind)}" if blind else text

    def _follow_reload(self) -> None:
        """Load on another thread, so that frames go on being scored meanwhile."""
        if self._is_loading:
            with suppress(Empty):
                self._finish_reload(self._loaded.get_nowait())
                release_free_memory()
        if self._wants_reload and not self._is_loading:
            self._wants_reload, self._is_loading = False, True
            threading.Thread(target=self._load, daemon=True).start()

    def _load(self) -> None:
        try:
            stored = load_for(self._config)
            self._loaded.put((self._alerting.prepare(stored), stored.digest))
        except (AnradError, MemoryError) as error:
            self._loaded.put(error)

    def _finish_reload(self, outcome: tuple[Scorer, str] | Exception) -> None:
        self._is_loading = False
        self._reload_error = str(outcome) if isinstance(outcome, Exception) else ""
        if isinstance(outcome, Exception):
            self._say_health("reload-failed", f"{outcome}; the old model stays in use", "error")
            self._publish()
            return
        scorer, digest = outcome
        if (digest, scorer.recall.backend) != (self._alerting.digest, self._alerting.backend):
            self._swap(scorer, digest)
        self._say_health("reloaded", f"reloaded {self._config.model}")
        self._publish()

    def _swap(self, scorer: Scorer, digest: str) -> None:
        self._alerting.swap(scorer, digest)

    @abstractmethod
    def _look_at_targets(self) -> None:
        """Bring `_targets` up to date."""

    def _report_interruption(self) -> None:
        last = status_facts(self._journal.path) if self._journal.path else None
        if last and not (last["has_stopped"] or self._journal.was_closed):
            since = timestamp(last["updated"])
            message = f"the last run was killed or crashed; nothing was watched from about {since}"
            self._journal.say(notice("interrupted", message, "warning", since=since))

    def _report_losses(self, now: float) -> None:
        """Tell of the first loss at once, and of lasting ones less and less often."""
        losses, before = self._feed.losses(), self._losses
        if losses == before:
            self._loss_backoff.reset()
            return
        self._losses = losses
        self._loss_backoff.lengthen(now)
        lost, effects = losses.calls - before.calls, losses.effects - before.effects
        counts = {self.frames_are: lost, "effects": effects}
        what = " and ".join(f"{count:,} {noun}" for noun, count in counts.items() if count)
        what = what or f"{losses.records - before.records:,} of the probe's records"
        message = f"{what} were lost and not scored, because the sensor fell behind"
        self._journal.say(
            notice("events-lost", message, "warning", lost=lost, lost_effects=effects)
        )

    def _check(self) -> None:
        self._check_due = time.monotonic() + _CHECK_SECONDS
        self._look_at_targets()
        self._publish()
        release_free_memory()

    def _publish(self, has_stopped: bool = False) -> None:
        health = self._health()
        self._published = health.alerts, health.frames > 0
        if self._journal.path:
            with suppress(AnradError):  # it lies beside the log, whose troubles are reported
                write_status(self._journal.path, health, has_stopped)
        if path := self._config.metrics:
            try:
                write_metrics(path, os.path.splitext(os.path.basename(path))[0], health)
                self._metrics_fail = False
            except AnradError as error:
                if not self._metrics_fail:
                    tell(f"the metrics cannot be written: {error}")
                self._metrics_fail = True

    def _say_health(self, action: str, message: str, level: str = "info") -> None:
        self._journal.say(notice(action, message, level, **self._health().fields()))

    def _health(self) -> Health:
        journal = self._journal
        return Health(
            os.path.abspath(self._config.model),
            self._alerting.digest,
            self._alerting.backend,
            self._alerting.mute.until,
            self._feed.name,
            self._targets,
            self._alerting.frames,
            self._alerting.alerts,
            *self._feed.losses(),
            not journal.has_failed,
            journal.unlogged,
            {
                forwarder.url: Sink(
                    forwarder.is_up, journal.sequence - forwarder.delivered, forwarder.undelivered
                )
                for forwarder in journal.forwarders
            },
            {},
            self._alerting.open_incidents(),
            self._blind,
            self._reload_error,
            self._alerting.model.progress.stage,
            list(self._alerting.model.progress.lacks),
            self._upgraded,
        )

"""anrad-agent run on traced processes."""

import math
import time

from anrad.agent.aliases import Aliases
from anrad.agent.config import Config
from anrad.agent.delivery.records import notice
from anrad.agent.service.health import progress_words
from anrad.agent.upgrades import Upgrades, changed_at
from anrad.agent.watcher import Watcher
from anrad.feeds.live.targets import LiveFeed
from anrad.model_format.detectors import effects
from anrad.model_format.errors import printable
from anrad.model_format.frames import CALL, Batch, Column, Labels
from anrad.runtime_c.scorer import Scorer

_PATCH_DAY_SECONDS = 3600.0


class CallWatcher(Watcher[Batch]):
    frames_are = "calls"

    def __init__(self, config: Config) -> None:
        self._model_time = changed_at(config.model)
        super().__init__(config)
        self._aliases = Aliases(config.aliases)
        self._misses: dict[str, int] = {}
        self._sees_io_uring = True
        self._upgrades, self._upgrade_told = Upgrades(self._report_upgrade), -math.inf
        self._upgrades.follow(self._alerting.model, config.model)

    def start(self, feed: LiveFeed[Batch]) -> None:
        super().start(feed)
        self._sees_io_uring = getattr(feed, "sees_io_uring", False)
        if effects.NAME not in self._alerting.model.sections:
            self._say_blind(
                "effects",
                "the model knows no effects, so files and addresses are not judged; "
                "compile it from a new recording",
            )

    def take(self, batch: Batch) -> None:
        calls = batch.columns[CALL]
        if not self._sees_io_uring and "io_uring" not in self._blind and _uses_io_uring(calls):
            self._say_blind(
                "io_uring",
                f"a watched process uses io_uring, whose operations {self._feed.name} cannot see "
                "here; that takes eBPF and Linux 6.0 or later",
            )
        self._alerting.take(self._upgrades.apply(self._aliases.apply(batch)))

    def _swap(self, scorer: Scorer, digest: str) -> None:
        before, (stage, lacks, *_) = self._alerting.model.progress.stage, scorer.model.progress
        super()._swap(scorer, digest)
        self._upgrades.follow(scorer.model, self._config.model)
        self._upgraded = []
        if stage and stage != before:
            self._journal.say(notice("learned", progress_words(stage, lacks), stage=stage))

    def _report_upgrade(self, program: str, package: str) -> None:
        """One patch day is one notice, however many programs it reaches."""
        self._upgraded.append(printable(program))
        if time.monotonic() - self._upgrade_told >= _PATCH_DAY_SECONDS:
            self._upgrade_told = time.monotonic()
            message = (
                f"the package {package} has replaced {program} or a library of it; files, "
                "addresses and launches are judged as before, but its order of calls hardly counts"
            )
            self._journal.say(notice("package-upgraded", message, package=printable(package)))

    def _follow_learning(self) -> None:
        """The unit that learns may not signal the agent."""
        before, self._model_time = self._model_time, changed_at(self._config.model)
        if self._alerting.model.progress.lacks and self._model_time != before:
            self.reload()

    def _say_blind(self, what: str, message: str) -> None:
        self._blind.append(what)
        self._journal.say(notice("blind", message, "warning", blind_to=[what]))

    def _look_at_targets(self) -> None:
        self._follow_learning()
        self._targets = self._feed.matching()
        for label, matches in self._targets.items():
            before = self._misses.get(label, 1)  # at the start there is no restart to wait for
            self._misses[label] = 0 if matches else before + 1
            if self._misses[label] == 2:  # one miss may be a restart
                message = f"{label} matches no process, so nothing of it is watched"
                self._journal.say(notice("target-missing", message, "warning", target=label))
            elif matches and before >= 2:
                self._journal.say(notice("target-found", f"{label} is watched again", target=label))


def _uses_io_uring(calls: Column) -> bool:
    return isinstance(calls, Labels) and any(n.startswith("io_uring_") for n in calls.used().names)

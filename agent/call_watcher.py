"""anrad-agent run on traced processes."""

from anrad.agent.aliases import Aliases
from anrad.agent.config import Config
from anrad.agent.delivery.records import notice
from anrad.agent.watcher import Watcher
from anrad.feeds.live.targets import LiveFeed
from anrad.model_format.detectors import effects
from anrad.model_format.frames import CALL, Batch, Column, Labels


class CallWatcher(Watcher[Batch]):
    frames_are = "calls"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._aliases = Aliases(config.aliases)
        self._misses: dict[str, int] = {}
        self._sees_io_uring = True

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
        self._alerting.take(self._aliases.apply(batch))

    def _say_blind(self, what: str, message: str) -> None:
        self._blind.append(what)
        self._journal.say(notice("blind", message, "warning", blind_to=[what]))

    def _look_at_targets(self) -> None:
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

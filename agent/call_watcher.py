"""anrad-agent run on traced processes."""

from anrad.agent.aliases import Aliases
from anrad.agent.config import Config
from anrad.agent.delivery.records import notice
from anrad.agent.watcher import Watcher
from anrad.model_format.frames import Batch


class CallWatcher(Watcher[Batch]):
    frames_are = "calls"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._aliases = Aliases(config.aliases)
        self._misses: dict[str, int] = {}

    def take(self, batch: Batch) -> None:
        self._alerting.take(self._aliases.apply(batch))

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

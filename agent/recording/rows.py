"""Records a live feed of rows."""

from anrad.agent.config import Config
from anrad.agent.recording.recorder import Recorder
from anrad.agent.service.feed_health import FeedHealth
from anrad.feeds.live.row_feed import RowFeed
from anrad.feeds.recordings.row_groups import recorded
from anrad.feeds.row_group import RowGroup
from anrad.model_format.errors import tell


class RowRecorder(Recorder[RowGroup]):
    noun = "row"

    def __init__(self, config: Config, feed: RowFeed) -> None:
        super().__init__(config)
        self._health = FeedHealth(feed, config.silence, lambda record: tell(record["message"]))

    def take(self, row_group: RowGroup) -> None:
        self._frames += len(row_group.rows)
        self._health.hear(row_group.origin)
        self._writer.add_row_group(recorded(row_group))

    def tick(self) -> bool:
        self._health.check()
        return super().tick()

    def stop(self) -> None:
        self._health.check(is_last=True)
        super().stop()

"""anrad-agent record and anrad-agent run."""

import argparse
import math
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

from anrad.agent.aliases import Aliases
from anrad.agent.config import Config, configure
from anrad.model_format.command import trade_memory_for_time
from anrad.model_format.errors import AnradError, tell

if TYPE_CHECKING:
    from anrad.agent.loop import Consumer
    from anrad.feeds.live.row_feed import RowFeed
    from anrad.feeds.live.targets import LiveFeed

_NO_TARGET = "say what to watch: --unit, --cgroup, --pid, --feed, or a command after --"


def record(options: argparse.Namespace) -> int:
    from anrad.agent.loop import drive

    config = configure(options)
    if not config.recording:
        raise AnradError("give the file to record into, with -o")
    duration = config.duration or math.inf
    if _wants_feed(config, options):
        from anrad.agent.recording.rows import RowRecorder

        return drive(partial(open_feed, config), partial(RowRecorder, config), duration)
    from anrad.agent.recording.calls import CallRecorder

    return drive(partial(_open_tracer, config, options), lambda _: CallRecorder(config), duration)


def run(options: argparse.Namespace) -> int:
    config = configure(options)
    if not config.model:
        raise AnradError("give a model, made by anrad-compile")
    if options.replay:
        if options.command or options.pids or options.units or options.cgroups or options.feeds:
            raise AnradError("give either --replay or something to watch, not both")
        return _replay(config, options)
    from anrad.agent.loop import drive

    if _wants_feed(config, options):
        from anrad.agent.feed_watcher import FeedWatcher

        trade_memory_for_time()
        return drive(partial(open_feed, config), partial(FeedWatcher, config))

    def prepare(_feed: object) -> "Consumer[Any]":
        # Imported once the probe is loaded, which briefly takes memory of its own.
        from anrad.agent.call_watcher import CallWatcher

        return CallWatcher(config)

    return drive(partial(_open_tracer, config, options), prepare)


def _wants_feed(config: Config, options: argparse.Namespace) -> bool:
    targets = config.targets(options.command)
    if config.feeds and targets:
        raise AnradError("an agent watches either processes or feeds; start one for each")
    if not config.feeds and not targets:
        raise AnradError(_NO_TARGET + ("; or give --replay" if "replay" in options else ""))
    return bool(config.feeds)


def open_feed(config: Config) -> "RowFeed":
    from anrad.feeds.live.row_feed import RowFeed
    from anrad.feeds.live.transport import FeedOptions

    options = FeedOptions(config.format or None, config.poll, config.key_file, config.key_header)
    return RowFeed(config.feeds, options)


def _open_tracer(config: Config, options: argparse.Namespace) -> "LiveFeed[Any]":
    from anrad.feeds.calls.tracers import open_live

    return open_live(config.targets(options.command), tell)


def _replay(config: Config, options: argparse.Namespace) -> int:
    from anrad.agent.alerting import Alerting
    from anrad.agent.delivery.journal import Journal
    from anrad.agent.delivery.records import trouble_record
    from anrad.feeds.stored import StoredFeed
    from anrad.model_format.storage import load

    stored = load(config.model, training=False)
    feed = StoredFeed.for_model(options.replay, stored.model, options.format, tell)
    # Old events must not reach the live log or its collectors just because they share a file.
    config.alerts, config.syslog = options.alerts or "", options.syslog or []
    config.recent_size = 0
    if config.alerts:
        feed.refuse_to_overwrite(config.alerts)
    aliases = Aliases(config.aliases)
    with (
        closing(Journal(config)) as journal,
        closing(Alerting(stored, journal, config)) as alerting,
    ):
        feed.report = lambda trouble: journal.say(trouble_record(trouble))
        for batch in feed:
            alerting.take(aliases.apply(batch))
            journal.keep_up()
    tell(f"frames scored: {alerting.frames:,}; alerts: {alerting.alerts:,}")
    return int(journal.has_failed)

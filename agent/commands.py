"""anrad-agent record and anrad-agent run."""

import argparse
import math
from contextlib import closing
from functools import partial

from anrad.agent.aliases import Aliases
from anrad.agent.config import Config, configure
from anrad.model_format.errors import AnradError, tell

_NO_TARGET = "say what to watch: --unit, --cgroup, --pid, or a command after --"


def record(options: argparse.Namespace) -> int:
    from anrad.agent.loop import drive
    from anrad.agent.recorder import Recorder

    config = configure(options)
    if not config.recording:
        raise AnradError("give the file to record into, with -o")
    if not (targets := config.targets(options.command)):
        raise AnradError(_NO_TARGET)
    prepare = partial(Recorder, config.recording, config.recording_size)
    return drive(targets, config, prepare, config.duration or math.inf)


def run(options: argparse.Namespace) -> int:
    config = configure(options)
    if not config.model:
        raise AnradError("give a model, made by anrad-compile")
    if options.replay:
        if options.command or options.pids or options.units or options.cgroups:
            raise AnradError("give either --replay or something to watch, not both")
        return _replay(config, options)
    if not (targets := config.targets(options.command)):
        raise AnradError(f"{_NO_TARGET}; or give --replay")

    from anrad.agent.loop import Consumer, drive

    def prepare() -> Consumer:
        # Imported once the probe is loaded, which briefly takes memory of its own.
        from anrad.agent.watcher import Watcher

        return Watcher(config)

    return drive(targets, config, prepare)


def _replay(config: Config, options: argparse.Namespace) -> int:
    from anrad.agent.alerting import Alerting
    from anrad.agent.journal import Journal
    from anrad.agent.records import trouble_record
    from anrad.feeds.stored import StoredFeed
    from anrad.model_format.storage import load

    stored = load(config.model, training=False)
    feed = StoredFeed.for_model(options.replay, stored.model, options.format, tell)
    # Old events must not reach the live log or its collectors just because they share a file.
    config.alerts, config.syslog = options.alerts or "", options.syslog or []
    if config.alerts:
        feed.refuse_to_overwrite(config.alerts)
    aliases = Aliases(config.aliases)
    with closing(Journal(config)) as journal, closing(Alerting(stored, journal)) as alerting:
        feed.report = lambda trouble: journal.say(trouble_record(trouble))
        for batch in feed:
            alerting.take(aliases.apply(batch))
            journal.keep_up()
    tell(f"frames scored: {alerting.frames:,}; alerts: {alerting.alerts:,}")
    return int(journal.has_failed)

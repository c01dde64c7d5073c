"""What anrad-compile does with its options."""

import argparse
import ctypes
from contextlib import closing, suppress
from itertools import chain

from anrad.compiler.changes import changes
from anrad.compiler.cores import Cores
from anrad.compiler.hosts import Hosts
from anrad.compiler.progress import Progress
from anrad.compiler.settings import DEFAULT, PRESETS
from anrad.compiler.summary import doubts, summary
from anrad.compiler.training import train
from anrad.compiler.updating import earlier_of, update
from anrad.feeds.formats import DATE_ORDERS
from anrad.feeds.job import Hints
from anrad.feeds.stored import StoredFeed
from anrad.feeds.workers import Workers
from anrad.model_format.atomic import check_writable
from anrad.model_format.detectors import envelope
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import column_key
from anrad.model_format.model import ModelFile, Reading, Role
from anrad.model_format.storage import load, save

_M_ARENA_MAX = -8  # of glibc's malloc.h
_SETTLED_BY_THE_MODEL = "stream", "time", "context", "preset", "subject"


def compile_files(options: argparse.Namespace) -> None:
    _share_one_heap()
    progress, hosts = Progress(), Hosts(options.trust)
    old = load(options.update) if options.update else None
    feed, attacks = _feeds(options, old, progress)
    try:
        with closing(_workers(options.scheduler)) as workers:
            reader = attacks.with_features if options.attacks else None
            if old:
                stored = update(
                    earlier_of(old, options.update),
                    feed.in_runs(workers) if options.paths else (),
                    attacks=reader,
                    wanted=options.budget,
                    episode_frames=options.episode,
                    progress=progress.step,
                    workers=workers,
                    hosts=hosts,
                )
            else:
                batches, job = feed.in_runs(workers), feed.job
                first = next(batches)  # settles the features
                settings = PRESETS[options.preset or DEFAULT.name]
                stored = train(
                    chain([first], batches),
                    job.features or (),
                    job.reading,
                    settings._replace(episode_frames=options.episode or settings.episode_frames),
                    options.budget,
                    progress.step,
                    reader,
                    job.envelopes and {envelope.NAME: job.envelopes},
                    workers,
                    hosts=hosts,
                )
    finally:
        progress.clear()
    save(stored, options.output)
    lines = changes(old.model, stored.model) if old else summary(stored.model)
    for line in [*lines, *(f"warning: {doubt}" for doubt in doubts(stored.model)), *hosts.lines()]:
        progress.say(line)
    progress.say(f"wrote {options.output}")


def _share_one_heap() -> None:
    """With a heap for each thread, what one has freed is of no use to the next."""
    with suppress(AttributeError):  # not glibc
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _feeds(
    options: argparse.Namespace, old: ModelFile | None, progress: Progress
) -> tuple[StoredFeed, StoredFeed]:
    reading = Reading(options.format, options.stream, options.time, options.context)
    reading = reading._replace(day_first=DATE_ORDERS.get(options.dates))
    if old:
        _refuse_other_settings(options, old)
        feed = StoredFeed.for_model(options.paths, old.model, options.format, progress.say)
        if options.dates:
            feed.job.reading = feed.job.reading._replace(day_first=reading.day_first)
    else:
        roles = list(map(Role._make, options.role))
        hints = Hints(options.ignore, options.categorical, options.keep, roles, options.subject)
        feed = StoredFeed(options.paths, reading, progress.say, hints=hints)
    check_writable(options.output)
    attacks = StoredFeed(options.attacks, reading, progress.say)
    feed.refuse_to_share(attacks)
    for source in feed, attacks:
        source.refuse_to_overwrite(options.output)
    return feed, attacks


def _refuse_other_settings(options: argparse.Namespace, old: ModelFile) -> None:
    """The flags of the first compile may be given again, as a script would."""
    settled = old.model.reading._asdict() | {"preset": old.model.preset}
    differing = [
        name
        for name in _SETTLED_BY_THE_MODEL
        if (given := getattr(options, name))
        and column_key(given) != column_key(settled[name] or "")
        and (name, column_key(given)) != ("time", column_key(settled["date"] or ""))
    ]
    numeric = {column_key(feature.name): feature.numeric for feature in old.model.features}
    differing += ["ignore"] * any(column_key(name) in numeric for name in options.ignore)
    differing += ["keep"] * any(column_key(name) not in numeric for name in options.keep)
    differing += ["categorical"] * any(
        numeric.get(column_key(n), True) for n in options.categorical
    )
    roles = {(role.role, column_key(role.column)) for role in old.model.reading.roles}
    differing += ["role"] * any(
        (role, column_key(name)) not in roles for role, name in options.role
    )
    if differing:
        raise AnradError(
            f"{options.update} was compiled with another --{differing[0]}; "
            "drop that option, or compile afresh without --update"
        )


def _workers(scheduler: str | None) -> Workers:
    if not scheduler:
        return Cores()
    from anrad.compiler.cluster import Cluster

    return Cluster(scheduler)

"""anrad-agent doctor: tries each thing that the agent needs, and says how to mend what fails."""

import argparse
import grp
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from anrad.agent.commands import open_feed
from anrad.agent.config import Config, read_config
from anrad.agent.delivery.syslog import Connection
from anrad.agent.service.install import GROUP, IS_PACKAGED, UNIT_FOLDER, check_python_is_reachable
from anrad.agent.watcher import load_for
from anrad.feeds.calls.cgroups import unified_root
from anrad.feeds.calls.kernel_feed import KernelFeed
from anrad.feeds.calls.kernel_probe import Probe
from anrad.model_format.errors import AnradError, printable

_UNIT = f"{'/usr/lib/systemd/system' if IS_PACKAGED else UNIT_FOLDER}/anrad-agent@.service"


class Check(NamedTuple):
    name: str
    attempt: Callable[[], str]
    is_needed: bool = True


def doctor(options: argparse.Namespace) -> int:
    failed = False
    for check in _checks(read_config(options.config) if options.config else None):
        try:
            verdict, detail = "ok", check.attempt()
        except (AnradError, OSError) as error:
            verdict, detail = "MISSING" if check.is_needed else "note", str(error)
            failed |= check.is_needed
        print(printable(f"{verdict:<8}{check.name}: {detail}"))
    return int(failed)


def _checks(config: Config | None) -> Iterator[Check]:
    yield Check("eBPF", _probe, is_needed=not (config and config.feeds))
    yield Check("cgroups", lambda: f"version 2 at {unified_root()}", is_needed=False)
    yield Check("strace", _strace, is_needed=False)
    yield Check("systemd", _systemd, is_needed=False)
    yield Check("Python", check_python_is_reachable, is_needed=False)
    if config:
        yield Check("model", partial(_model, config))
        yield Check("targets", partial(_targets, config))
        for url in config.syslog:
            yield Check(f"syslog {url}", partial(_collector, url, config))


def _probe() -> str:
    Probe().close()
    return f"the probe loads into Linux {os.uname().release}"


def _strace() -> str:
    if path := shutil.which("strace"):
        return path
    raise AnradError("not installed; install it to trace commands where BPF is not permitted")


def _systemd() -> str:
    if not os.path.isdir("/run/systemd/system"):
        raise AnradError("not running, so --unit matches nothing; use --pid, --cgroup or a command")
    if not os.path.exists(_UNIT):
        raise AnradError("the units are not installed; run `anrad-agent install NAME --unit UNIT`")
    return "the units are installed"


def _model(config: Config) -> str:
    if not config.model:
        raise AnradError('none is set; add model = "PATH" to the configuration')
    stored = load_for(config)
    status, is_ours = os.stat(config.model), False
    with suppress(KeyError):
        is_ours = status.st_gid == grp.getgrnam(GROUP).gr_gid
    if os.path.exists(_UNIT) and not status.st_mode & (0o044 if is_ours else 0o004):
        raise AnradError(
            "the unit's user cannot read it; after `anrad-agent install`, "
            f"run `chgrp {GROUP} {config.model}; chmod 640 {config.model}`"
        )
    return f"{config.model} ({stored.digest[:12]})"


def _targets(config: Config) -> str:
    if config.feeds:
        return f"{open_feed(config).label}; nothing was read from it"
    if not (targets := config.targets([])):
        raise AnradError('none is set; add units = ["NAME"] to the configuration')
    with closing(KernelFeed(targets)) as feed:
        feed.start()
        matching = feed.matching()
    if missing := [label for label, matches in matching.items() if not matches]:
        raise AnradError(f"no process matches {', '.join(missing)}; start it or mend the name")
    return ", ".join(matching)


def _collector(url: str, config: Config) -> str:
    with closing(Connection(url, config)) as connection:
        try:
            connection.open()
        except OSError as error:
            raise AnradError(f"{error}; check the address, the collector and syslog_ca") from error
    return "nothing was sent, so it may or may not listen" if url.startswith("udp") else "connected"

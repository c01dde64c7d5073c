"""anrad accept: that was a false alarm."""

import argparse
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from datetime import time as time_of_day
from itertools import chain
from pathlib import Path

from anrad.agent.config import read_config, seconds_of
from anrad.agent.delivery.records import reason_of
from anrad.compiler.episode import Trust
from anrad.compiler.updating import earlier_of, update
from anrad.model_format.errors import AnradError, printable, tell
from anrad.model_format.frames import Batch
from anrad.model_format.model import Model
from anrad.workbench.feedback.deployment import Deployment, Incident
from anrad.workbench.feedback.selection import (
    frames_of_alert,
    frames_of_span,
    frames_of_upgrade,
    with_own_effects,
    with_own_files,
)

_MOST_SHOWN = 50


class _Choice:
    """What is accepted of one agent's files."""

    def __init__(self, options: argparse.Namespace, agent: str, ids: list[int]) -> None:
        self.deployment = deployment = Deployment(
            argparse.Namespace(agent=agent, model=options.model)
        )
        if options.config:
            given = read_config(options.config)
            deployment.config.sensitive, deployment.config.excused = given.sensitive, given.excused
        is_named = bool(ids) or deployment.is_evidence
        if is_named == bool(options.start) or (options.end and not options.start):
            raise AnradError("give either the ids of alerts, or a span of time with --from")
        self._left_out = list(map(deployment.incident, options.left_out))
        self._span = span = options.start and (
            _moment(options.start),
            _moment(options.end) if options.end else math.inf,
        )
        wanted: Sequence[int | None] = ids if ids else (None,)  # evidence knows its own
        named = _logged_in(deployment, *span) if span else map(deployment.incident, wanted)
        self.incidents = {one.id: one for one in named if one not in self._left_out}
        self._has_recent = bool(span and deployment.recent(span[0]))
        self.is_wide = self._has_recent or any(one.is_upgrade for one in self.incidents.values())

    def frames(self) -> Iterator[Batch]:
        deployment, span, left_out = self.deployment, self._span, self._left_out
        if self._has_recent:
            yield from frames_of_span(deployment, span[0], span[1], left_out)
        for incident in self.incidents.values():
            if incident.is_upgrade and not span:
                batches = frames_of_upgrade(deployment, incident, left_out)
            elif not span or deployment.evidence(incident):
                batches = frames_of_alert(deployment, incident, self.incidents)
            else:
                continue
            if not incident.is_upgrade:
                batches = with_own_files(deployment, incident, batches)
            yield from with_own_effects(deployment, incident, batches)


def run(options: argparse.Namespace) -> int:
    ids = [given for given in options.ids if isinstance(given, int)]
    files = [given for given in options.ids if isinstance(given, str)]
    choices = [_Choice(options, options.agent, ids)]
    deployment = choices[0].deployment
    options.model = deployment.model_path
    choices += (_Choice(options, file, []) for file in files)

    def frames() -> Iterator[Batch]:
        return chain.from_iterable(choice.frames() for choice in choices)

    with deployment.locked():
        if not any(len(batch.stream) for batch in frames()):
            raise AnradError("no frames were kept of that time; see evidence_size and recent_size")
        print("This would be learned as normal:")
        _show([one.headline for choice in choices for one in choice.incidents.values()])
        if any(choice.is_wide for choice in choices):
            print("Those frames hold, repeats included:")
            _show(_alerts(deployment, None, frames()) or ["no alert"])
        new = update(
            earlier_of(deployment.stored, deployment.model_path, Trust.ACCEPTED),
            frames(),
            widens_accepted=options.pattern,
            sensitive=deployment.config.policy().sensitive,
        )
        # With no log to tell what else belongs to an alert, all the rest of its file is named.
        whole = [Path(choice.deployment.log) for choice in choices if choice.deployment.is_evidence]
        rest = chain.from_iterable(c.frames() for c in choices if not c.deployment.is_evidence)
        checked = chain(deployment.batches(whole), rest)
        for message in _alerts(deployment, new.model, checked)[:_MOST_SHOWN]:
            tell(f"warning: this would still alert: {message}")
        deployment.offer(new, options.output, options.yes)
    return 0


def _logged_in(deployment: Deployment, start: float, end: float) -> list[Incident]:
    firsts = (
        incident for sequence, incident in deployment.incidents.items() if incident.id == sequence
    )
    return [first for first in firsts if start <= first.end <= end]


def _alerts(deployment: Deployment, model: Model | None, batches: Iterator[Batch]) -> list[str]:
    alerts = deployment.replay(batches, model)
    reasons = Counter(f"{a.context or a.stream.name}: {reason_of(a)}" for a in alerts)
    return [printable(f"{count} x {reason}") for reason, count in reasons.items()]


def _show(lines: list[str]) -> None:
    more = [f"and {len(lines) - _MOST_SHOWN:,} more"] * (len(lines) > _MOST_SHOWN)
    for line in chain(lines[:_MOST_SHOWN], more):
        print(f"  {line}")


def _moment(text: str) -> float:
    """Times with no zone are local."""
    with suppress(ValueError):
        if ":" in text[:3]:
            clock = time_of_day.fromisoformat("0" * (text[1] == ":") + text)
            return datetime.combine(date.today(), clock).timestamp()
        return datetime.fromisoformat(text).timestamp()
    with suppress(AnradError):
        if not text.isdecimal():
            return time.time() - seconds_of(text.removesuffix("ago").strip(), text)
    raise AnradError(f"{text}: give a time such as 14:00, 2027-01-02T14:00 or 2h, which means ago")

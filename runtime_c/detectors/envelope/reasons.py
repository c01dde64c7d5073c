"""How a frame lies outside an envelope, in words and real units."""

import math
from collections.abc import Mapping, Sequence
from string import Template

from anrad.model_format.arrays import F64
from anrad.model_format.detectors.envelope import COMPASS, PRESENCE, SECTORS, Envelope
from anrad.model_format.model import FIRST_VALUE, Feature
from anrad.runtime_c.alerting.reasons import Reason, with_unit
from anrad.runtime_c.detectors.envelope.lookup import Lookup


def envelope_reason(
    envelope: Envelope,
    lookup: Lookup,
    score: float,
    features: Sequence[Feature],
    names: Sequence[Sequence[str]],
    row: F64,
    labels: Mapping[str, str],
) -> Reason:
    """`labels` are the frame's values in its columns of names."""
    rule = envelope.rule
    if lookup.groups:
        members, samples = lookup.groups.known(lookup.keys(row[None]))
        watched = _duration(samples * rule.sample_seconds)
        text = f"{filled(rule.words, labels)} in {watched} of training traffic"
        expected = f"one of {members:,} known"
        return Reason(rule.name, score, expected, filled(rule.cause, labels), text)
    if rule.kind == PRESENCE:
        group = rule.axes[0].feature
        index = int(row[group]) - FIRST_VALUE
        name = names[group][index] if 0 <= index < len(names[group]) else "something new"
        if not len(envelope.zooms):
            return Reason(rule.name, score, "", name, f"{rule.name} {name} is new")
        step = rule.axes[-1].step * 2 ** int(envelope.zooms[int(row[group])])
        far = with_unit(f"over {step:g}", features[rule.axes[-1].feature])
        return Reason(rule.name, score, name, far, f"{far} from every path taken by {name}")
    usual, target = lookup.usual(row), features[rule.target]
    if rule.kind == COMPASS:
        expected = _arcs(usual.sectors)
    elif math.isinf(usual.low):
        expected = f"at most {_short(usual.high)}"
    elif math.isinf(usual.high):
        expected = f"at least {_short(usual.low)}"
    else:
        expected = " to ".join(dict.fromkeys(map(_short, (usual.low, usual.high))))
    observed = with_unit(_short(row[rule.target]), target)
    start = filled(rule.words, {**labels, "observed": observed}) or f"{target.name} {observed}"
    text = f"{start}, expected {expected} {rule.where}".rstrip()
    return Reason(rule.name, score, expected, observed, text)


def filled(words: str, labels: Mapping[str, str]) -> str:
    return Template(words).safe_substitute(labels)


def _duration(seconds: float) -> str:
    return f"{_short(seconds / 60)} min" if seconds < 7200 else f"{_short(seconds / 3600)} h"


def _short(number: float) -> str:
    return f"{number:.0f}" if abs(number) >= 10 else f"{float(f'{number:.2g}') + 0:g}"


def _arcs(sectors: int) -> str:
    def is_taken(sector: int) -> bool:
        return bool(sectors >> sector % SECTORS & 1)

    arcs = []
    for first in range(SECTORS):
        if is_taken(first) and not is_taken(first - 1):
            end = next(n for n in range(first, 2 * SECTORS) if not is_taken(n))
            arcs.append(f"{first * 360 // SECTORS} to {end % SECTORS * 360 // SECTORS or 360}")
    return " or ".join(arcs) or "any"

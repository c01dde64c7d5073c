"""Each program's profile, as a short tree."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from anrad.compiler.detectors import Description
from anrad.model_format.detectors.effects import NAME, Rule, Section
from anrad.model_format.errors import some
from anrad.model_format.model import Model
from anrad.model_format.patterns import shared_start

_MOST_NAMES, _MOST_LINES = 8, 40
_NETWORK = re.compile(r"[\da-f.:]+/\d+:[\d+]+")


def describe(model: Model) -> Description:
    section: Section = model.sections[NAME]
    profiles = dict(section.profiles)
    rules = [profiles.get(context.name) for context in model.contexts]
    boundless = [n for n, own in enumerate(rules) if any(r[1][:4] == "/**/" for r in own or ())]
    unseen = [n for n, own in enumerate(rules) if own is None and model.contexts[n].name]
    doubts = [
        (boundless, "it went to new places everywhere, so hardly any file is strange for it"),
        (unseen, "its input had no arguments, so what it touches is not judged; record it again"),
    ]
    return Description(
        contexts=[
            ({"effects": [rule._asdict() for rule in own]}, list(_tree(own))) if own else ({}, [])
            for own in rules
        ],
        sizes={"rules": sum(map(len, profiles.values()))},
        knows={
            "new rules": [
                f"{program or 'a program'} may {access} {pattern}"
                for program, own in section.profiles
                for access, pattern in own
            ]
        },
        doubts=[doubt for doubt in doubts if doubt[0]],
    )


def _tree(rules: Sequence[Rule]) -> Iterator[str]:
    for access, group in groupby(rules, key=lambda rule: rule.access):
        lines = list(_branches([rule.pattern for rule in group], "  "))
        yield f"may {access}"
        yield from lines[:_MOST_LINES]
        if len(lines) > _MOST_LINES:
            yield f"  and {len(lines) - _MOST_LINES:,} more lines; --json has all"


def _branches(patterns: Sequence[str], indent: str) -> Iterator[str]:
    inner = defaultdict(list)
    for pattern in patterns:
        is_inner = "/" in pattern and not _NETWORK.fullmatch(pattern)
        inner[pattern.partition("/")[0] + "/" if is_inner else ""].append(pattern)
    if names := [name for name in inner.pop("", ()) if name]:
        yield indent + some(names, _MOST_NAMES)
    for below in inner.values():
        folder = "".join(f"{name}/" for name in shared_start(p.split("/")[:-1] for p in below))
        first, *rest = list(_branches([p[len(folder) :] for p in below], indent + "  ")) or [""]
        if not rest and "/" not in first:
            yield f"{indent}{folder}  {first.strip()}".rstrip()
        else:
            yield from (indent + folder, first, *rest)

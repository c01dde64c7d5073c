"""Says whether an effect is strange for its program, and words what it did in training instead."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from operator import contains
from typing import NamedTuple

from anrad.model_format.detection import HIGH, MEDIUM
from anrad.model_format.detectors.effects import NAME, PACES, Allowance, Section
from anrad.model_format.effects import ACTIONS, CONNECT, LISTEN, PACED, READ, RUN, Effect, shortened
from anrad.model_format.errors import some
from anrad.model_format.frames import executable_of
from anrad.model_format.model import NEVER, Model
from anrad.model_format.objects import Policy, Sensitivity, canonical, matcher
from anrad.model_format.patterns import (
    ANY_NAME,
    SCRIPT_KINDS,
    Patterns,
    address_of,
    name_of,
    shared_start,
)
from anrad.runtime_c.alerting.alert import Kind

_MOST_PLACES = 3


class Finding(NamedTuple):
    kind: Kind
    cause: str
    severity: str
    access: str
    path: str
    matters: bool = False


class Judge:
    def __init__(self, model: Model, policy: Policy) -> None:
        self._section: Section = model.sections[NAME]
        self._allowances = {name: Allowance(rules) for name, rules in self._section.profiles}
        self._contexts = {context.name: n for n, context in enumerate(model.contexts)}
        self._paces = model.thresholds_of(NAME, PACES).tolist()
        self.sensitivity = Sensitivity(policy.sensitive)
        self._excuses = [
            (matcher([program]), access, matcher([canonical(glob)]), canonical(glob))
            for program, access, glob in policy.excuses
        ]

    def knows(self, program: str) -> bool:
        return program in self._allowances

    def most_files(self, program: str, access: str) -> float:
        paces = self._paces[self._contexts.get(program, 0)]
        return float(paces[PACED.index(access)]) if access in PACED else NEVER

    def findings(
        self, program: str, effect: Effect, judged: Iterable[tuple[str, str, bool]], host: str
    ) -> Iterator[Finding]:
        """`judged` is what its `sensitivity` makes of the effect."""
        if effect.action == RUN and not effect.error:
            return  # lineage knows the program that it turned out to be
        if program and program in self._contexts and not self.knows(program):
            return
        allowance, action = self._allowance(program), ACTIONS[effect.action]
        for access, path, matters in judged:
            if self._excuses and self._is_excused(program, access, path, matters):
                continue
            if not allowance.allows(access, path, matters, host) and not self._is_folder(
                allowance, effect, access, path, matters, host
            ):
                kind = Kind.NEW_LAUNCH if access == RUN else Kind.NEW_EFFECT
                place = path if matters else _place(allowance.of(access), access, path)
                severity = HIGH if matters else action.severity
                yield Finding(kind, f"{access} {shortened(place)}", severity, access, path, matters)
            elif access == action.access and effect.pace > self.most_files(program, access):
                severity = MEDIUM if access == READ else HIGH
                yield Finding(Kind.BURST, f"{access} many files", severity, access, path)

    def instead(self, program: str, finding: Finding) -> str:
        """Word what training had."""
        access, path = finding.access, finding.path
        patterns, (_, past, present, _) = self._allowance(program).of(access), ACTIONS[access]
        if finding.matters:
            return f"{shortened(path)} is sensitive, and no rule lets it {present} that"
        if not self.knows(program):
            return "no program did that in training"
        if not patterns.all:
            return (
                f"in training it {past} nothing" if access in PACED else "it never did in training"
            )
        if access in (CONNECT, LISTEN) or "/" not in path or access == RUN:
            known = _nearest_first(patterns.all, path)
            return f"in training it {past} only {some(known, _MOST_PLACES)}"
        if path[-1] != "/" and (names := patterns.beside(path)):
            return f"in training it {past} only {some(_widest(names), _MOST_PLACES)} there"
        folders, files = _places(patterns, path)
        places = [f"below {some(folders, _MOST_PLACES)}"] * bool(folders)
        places += [some(files, _MOST_PLACES)] * (bool(files) and len(folders) <= _MOST_PLACES)
        return f"in training it {past} only {', and '.join(places)}"

    def _allowance(self, program: str) -> Allowance:
        return self._allowances.get(program) or self._general

    @cached_property
    def _general(self) -> Allowance:
        return Allowance(rule for profile in self._section.profiles for rule in profile.rules)

    def _is_excused(self, program: str, access: str, path: str, matters: bool) -> bool:
        """A wide excuse does not reach an object that matters; one that names it does."""
        names = program, executable_of(program)
        return any(
            (not matters or self.sensitivity.matters(access, glob))
            for is_program, excused, is_object, glob in self._excuses
            if excused == access and is_object(path) and any(map(is_program, names))
        )

    @staticmethod
    def _is_folder(
        allowance: Allowance, effect: Effect, access: str, path: str, matters: bool, host: str
    ) -> bool:
        """Only an open that has worked tells a folder from a file."""
        is_unsure = effect.error or effect.action not in PACED
        name = path.rpartition("/")[2]
        if matters or not is_unsure or not name or name_of(name).kind or "/" not in path:
            return False
        return access in PACED and allowance.allows(access, f"{path}/", False, host)


def _place(patterns: Patterns, access: str, path: str) -> str:
    """All files of one kind in a known folder are one cause, and so is a new folder, less its
    scripts."""
    *folders, last = path.split("/")
    if access == RUN or not folders:
        return last
    depth = patterns.known_depth(path)
    place = "".join(f"{name_of(name).shape}/" for name in folders[: depth + 2])
    name = name_of(last)
    if not last or (depth < len(folders) and name.kind not in SCRIPT_KINDS):
        return place
    return place + (ANY_NAME + name.kind if len(folders) > 2 or name.kind else name.shape)


def _nearest_first(patterns: Iterable[str], name: str) -> list[str]:
    """Rules for an address's own host or port come first."""
    address = address_of(name)
    words = set(map(str, address or ()))
    return sorted(patterns, key=lambda text: (words.isdisjoint(text.rsplit(":", 1)), text))


def _widest(names: list[str]) -> list[str]:
    wild = [name for name in names if name.startswith(ANY_NAME)]
    return wild + [n for n in names if n not in wild and ANY_NAME + name_of(n).kind not in wild]


def _places(patterns: Patterns, path: str) -> tuple[list[str], list[str]]:
    """Give the branches that leave a path, and the files along it; the nearest first."""
    texts, branches, beside = path.split("/")[:-1], defaultdict(list), defaultdict(list)
    forms = [name_of(text).as_folder for text in texts]
    for pattern in patterns.all:
        *names, last = pattern.split("/")
        shared = len(list(takewhile(bool, map(contains, forms, names))))
        if shared < len(names):
            branches[-shared, names[shared]].append(texts[:shared] + names[shared:])
        else:
            beside[-shared].append(last)
    folders = ("/".join(shared_start(branches[key])) for key in sorted(branches))
    files = (
        "/".join([*texts[:-depth], name])
        for depth in sorted(beside)
        for name in _widest(sorted(set(beside[depth])))
    )
    return list(dict.fromkeys(folders)), list(files)

"""The part of a model that knows what each program touches. See docs/effects.md."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from anrad.model_format.arrays import F32
from anrad.model_format.checks import distinct, in_range, require_fit, within
from anrad.model_format.effects import DELETE, PACED, READ, RUN, WRITE
from anrad.model_format.model import Model
from anrad.model_format.patterns import Patterns, is_wild, literal, name_of, spellings

NAME = "effects"
NEW_EFFECT = "new effect"  # its level is 1
PACES = tuple(f"files to {access} a second" for access in PACED)
SIGNALS = NEW_EFFECT, *PACES
MAX_RULES = 200_000


class Rule(NamedTuple):
    access: str
    pattern: str


class Profile(NamedTuple):
    program: str
    rules: tuple[Rule, ...]


class Section(NamedTuple):
    profiles: tuple[Profile, ...]  # of the programs that were watched by a feed that sees effects


class State(NamedTuple):
    idle: F32  # for each rule of each profile, the age since anything matched it


def validate(section: Section, _model: Model) -> None:
    rules = [rule for profile in section.profiles for rule in profile.rules]
    distinct("a program's profile", [profile.program for profile in section.profiles])
    within("the number of rules", len(rules), 0, MAX_RULES)


def validate_state(state: State, section: Section, _model: Model) -> None:
    rules = sum(len(profile.rules) for profile in section.profiles)
    require_fit(len(state.idle) == rules and in_range(state.idle))


_NOTHING = Patterns(())


class Allowance:
    """What some rules allow."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        by_access = defaultdict(list)
        for access, pattern in rules:
            by_access[access].append(pattern)
        self._patterns = {access: Patterns(patterns) for access, patterns in by_access.items()}
        self.allows = lru_cache(512)(self._allows)

    def of(self, access: str) -> Patterns:
        return self._patterns.get(access, _NOTHING)

    def _allows(self, access: str, path: str, matters: bool, host: str = "") -> bool:
        return any(self.rules_for(access, path, matters, host))

    def rules_for(self, access: str, path: str, matters: bool, host: str = "") -> Iterator[Rule]:
        for spelling in spellings(path, host):
            yield from self._rules_for(access, spelling, matters)

    def _rules_for(self, access: str, path: str, matters: bool) -> Iterator[Rule]:
        if access == RUN:  # a search of PATH fails in every folder but one
            path = name_of(path.rpartition("/")[2]).shape
        if matters or access == RUN:
            exact = path if access == RUN else literal(path)
            yield from [Rule(access, exact)] * (exact in self.of(access).all)
            return
        yield from (Rule(access, pattern) for pattern in self.of(access).matching(path))
        if access in (READ, DELETE):
            # It may read what it writes, and clear away those of its files that come and go.
            written = list(self.of(WRITE).matching(path))
            if access == READ or all(map(is_wild, written)):
                yield from (Rule(WRITE, pattern) for pattern in written)

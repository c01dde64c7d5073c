"""One program's effects across hosts: what differs on each, and what only one did."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from anrad.compiler.detectors.effects.generalisation import CLOSED_FOLDERS
from anrad.compiler.detectors.effects.observations import Observation
from anrad.compiler.detectors.effects.profile import learn_profile, rules_of
from anrad.compiler.hosts import SEVERAL_HOSTS, Hosts
from anrad.model_format.detectors.effects import Allowance, Rule
from anrad.model_format.effects import ACTIONS, READ, RUN, shortened
from anrad.model_format.patterns import ANY_NAME, SCRIPT_KINDS, address_of, kind_of


def with_own_names(seen: Sequence[Observation], hosts: Hosts) -> Iterator[Observation]:
    """It takes a second host to show that a name is the host's, and not by chance the same.

    With no other host to ask, both readings are learned.
    """
    for one in seen:
        is_unsure = bool(one.as_written) and one.done_by != SEVERAL_HOSTS
        if not is_unsure or len(hosts.running[one.program]) <= 1:
            yield one
        for pattern in one.as_written if is_unsure else ():
            yield replace(one, rule=Rule(one.rule.access, pattern))


def for_any_host(seen: Sequence[Observation], hosts: Hosts) -> list[Observation]:
    """Open the places that differ on each host, and leave out what only one host did."""
    if len(hosts.names) <= 1:
        return list(seen)
    seen = _with_open_places(seen, hosts)
    odd = {id(one): one for one in _odd(seen, hosts)}
    _tell(list(odd.values()), hosts)
    return [one for one in seen if id(one) not in odd]


def _with_open_places(seen: Sequence[Observation], hosts: Hosts) -> list[Observation]:
    lone = [one for one in seen if one.done_by in hosts.names and not one.is_exact]
    owners: dict[Rule, set[str]] = defaultdict(set)
    for one in lone:
        for place in _places(one.rule):
            owners[place].add(one.host)
    opened = {
        id(one): replace(one, rule=place, done_by=SEVERAL_HOSTS)
        for one in lone
        for place in _places(one.rule)
        if hosts.are_most(owners[place], one.program)
    }
    return [opened.get(id(one), one) for one in seen]


def _places(rule: Rule) -> Iterator[Rule]:
    """Give the rule with any one of its names left open."""
    access, pattern = rule
    if address := address_of(pattern):
        yield Rule(access, f"{address.scope}:{address.port}")
        return
    names = pattern.split("/")
    for depth, name in enumerate(names[1:], 1):
        kind = kind_of(name.replace("#", "0")) if depth == len(names) - 1 else ""
        folder = "/".join(names[:depth]) + "/"
        if name and folder not in CLOSED_FOLDERS and (access == READ or kind not in SCRIPT_KINDS):
            yield Rule(access, "/".join([folder + ANY_NAME + kind, *names[depth + 1 :]]))


def _odd(seen: Sequence[Observation], hosts: Hosts) -> Iterator[Observation]:
    """Hold out each host in turn. The cheaper patterns go first, and mostly leave nothing."""
    lone: dict[str, list[Observation]] = defaultdict(list)
    doubted = [one for one in seen if hosts.needs_a_second(one.done_by)]
    shared = rules_of(one for one in seen if not hosts.needs_a_second(one.done_by))
    for one in _missed(doubted, shared):
        lone[one.host].append(one)
    for host, own in lone.items():
        others = [one for one in seen if one.done_by != host]
        if left := _missed(own, rules_of(others)):
            yield from _missed(left, learn_profile(others)[0])


def _missed(seen: Sequence[Observation], rules: set[Rule]) -> list[Observation]:
    allowance = Allowance(rules)
    return [one for one in seen if not any(one.rules_in(allowance))]


def _tell(odd: Sequence[Observation], hosts: Hosts) -> None:
    """A folder gets one line, and so does each object that matters."""
    places: dict[tuple[str, str, str], dict[str, Observation]] = defaultdict(dict)
    for one in odd:
        access, pattern = one.rule
        folder = "" if one.is_exact else pattern.rpartition("/")[0]
        if not (access == RUN and one.has_worked):  # which lineage tells as a launch
            places[one.host, access, folder or one.example][one.example] = one
    for (host, access, _), examples in places.items():
        first, *rest = examples.values()
        deed = ACTIONS[access].past if first.has_worked else f"tried to {ACTIONS[access].present}"
        more = f" and {len(rest):,} more there" if rest else ""
        words = f"{first.program} {deed} {shortened(first.example)}{more}"
        hosts.leave_out(host, words, 0 if first.is_exact else 1 + (access == READ))

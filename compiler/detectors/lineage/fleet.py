"""The launches and files that only one host of many had."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from anrad.compiler.hosts import Hosts
from anrad.model_format.detectors.lineage import Binary, Launch, Section, is_same_file


def without_odd(
    launches: Mapping[Launch, str], binaries: Mapping[Binary, str], old: Section, hosts: Hosts
) -> Section:
    """Each launch and file comes with who had it."""
    odd_launches = dict(_odd({k: v for k, v in launches.items() if k not in old.launches}, hosts))
    for (parent, program), host in odd_launches.items():
        hosts.leave_out(host, f"{parent} started {program}")
    files: dict[str, list[str]] = defaultdict(list)
    for binary in (*old.binaries, *binaries):
        files[binary.program] += [binary.fingerprint] * bool(binary.fingerprint)
    # One host may know a file by its size alone, and the others by its content.
    unmatched = {
        binary: host
        for binary, host in binaries.items()
        if sum(is_same_file(binary.fingerprint, other) for other in files[binary.program]) == 1
    }
    odd_files = dict(_odd(unmatched, hosts))
    started = {launch.program for launch in odd_launches}
    known = {binary.program for binary in old.binaries}
    for (program, fingerprint), host in odd_files.items():
        if program in known or not hosts.is_alone_with(program):
            hosts.leave_out(host, f"{program} ran from another file ({fingerprint})")
        elif program not in started:
            hosts.leave_out(host, f"{program} ran")
    return Section(
        tuple(launch for launch in launches if launch not in odd_launches),
        tuple(sorted(b for b in binaries if b.fingerprint and b not in odd_files)),
    )


def _odd[Pair: (Launch, Binary)](
    done_by: Mapping[Pair, str], hosts: Hosts
) -> Iterator[tuple[Pair, str]]:
    """A build runner starts programs of its own on every host, and none of those stands out."""
    lone = {pair: host for pair, host in done_by.items() if hosts.needs_a_second(host)}
    owners = defaultdict(set)
    for (program, _), host in lone.items():
        owners[program].add(host)
    return ((p, host) for p, host in lone.items() if not hosts.are_most(owners[p[0]], p[0]))

"""The hosts that the input came from, and what only one of them did. See docs/fleets.md."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from anrad.model_format.errors import AnradError, some
from anrad.model_format.frames import Batch

SEVERAL_HOSTS = "*"  # in place of the one host that did something
_FEWEST_HOSTS = 5  # among which one can stand out
_FEWEST_DIFFERING = 3
_MOST_LINES = 12  # for a host


def joined(known: str, host: str) -> str:
    """Say who has done a thing, now that `host` has too."""
    return host if known == host else SEVERAL_HOSTS


class Hosts:
    def __init__(self, trusted: Collection[str] = ()) -> None:
        self.names: set[str] = set()
        self.running: dict[str, set[str]] = defaultdict(set)  # by program
        self._trusted = set(trusted)
        self._left_out: dict[str, list[tuple[int, str]]] = defaultdict(list)  # by host

    def add(self, batch: Batch) -> None:
        for sighting in batch.sightings:
            if host := batch.streams[sighting.stream].host:
                self.names.add(host)
                self.running[sighting.process.program].add(host)

    def check_trusted(self) -> None:
        if unknown := sorted(self._trusted - self.names):
            known = some(sorted(self.names), 10) or "none"
            raise AnradError(f"--trust {unknown[0]}: no recording is of it; they name {known}")

    def needs_a_second(self, host: str) -> bool:
        """Say whether what this host alone did is left out."""
        return len(self.names) >= _FEWEST_HOSTS and host in self.names and host not in self._trusted

    def is_alone_with(self, program: str) -> bool:
        return len(self.running[program]) == 1

    def are_most(self, hosts: Collection[str], program: str) -> bool:
        """Where most hosts each have something of their own, the next one will too."""
        return len(hosts) >= _FEWEST_DIFFERING and 2 * len(hosts) > len(self.running[program])

    def leave_out(self, host: str, words: str, rank: int = 0) -> None:
        """The lowest ranks are listed first."""
        self._left_out[host].append((rank, words))

    def lines(self) -> Iterator[str]:
        if len(self.names) > 1:
            yield f"the recordings are of {len(self.names):,} hosts"
        for host, found in sorted(self._left_out.items()):
            yield f"warning: only {host} did this, which may be an intrusion and is not learned:"
            yield from (f"  {words}" for _, words in sorted(found)[:_MOST_LINES])
            if len(found) > _MOST_LINES:
                yield f"  and {len(found) - _MOST_LINES:,} more; replay its recording to see all"
        if self._left_out:
            yield "if that is normal, add --trust HOST; if not, compile without that host's files"

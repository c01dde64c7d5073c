"""Groups the agent's records for a report. Memory follows the groups that are kept."""

import json
import math
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from anrad.agent.delivery.records import Record
from anrad.feeds.source import Source
from anrad.model_format.detection import SEVERITIES
from anrad.model_format.errors import tell
from anrad.model_format.patterns import name_of, without_host
from anrad.workbench.report.excerpts import Excerpt

MOST_EXAMPLES = 5
_MOST_GROUPS = 20_000
_MOST_PLACES = 2000
_MOST_MOMENTS = 20
_MOST_REPEATS = 10
_MOST_HOSTS, _MOST_IDS = 1000, 100  # of a group, and of each host in it


@dataclass
class Group:
    who: str
    what: str
    count: int = 0
    severity: int = 0
    first: float = math.inf
    last: float = -math.inf
    ids: dict[str, dict[int, None]] = field(default_factory=dict)  # by host
    examples: list[tuple[str, str]] = field(default_factory=list)  # who tells it, and what
    repeats: dict[tuple[str, str], None] = field(default_factory=dict)  # from folded records
    timeline: list[tuple[str, str]] = field(default_factory=list)  # of the first that has one
    excerpt: Excerpt | None = None  # around the first

    def note(self, host: str, record: Record, message: str) -> None:
        details = record["anrad"]
        sequence = int(details.get("repeat_of") or record["event"].get("sequence", 0))
        if host in self.ids or len(self.ids) < _MOST_HOSTS:
            ids = self.ids.setdefault(host, {})
            ids |= {sequence: None} if sequence and len(ids) < _MOST_IDS else {}
        teller = f"{host} #{sequence}".strip() if sequence else host
        if len(self.examples) < MOST_EXAMPLES:
            is_folded = "repeat_of" in details
            self.examples.append((teller, message if is_folded else message.partition(": ")[2]))
        for example in details.get("examples", ())[: _MOST_REPEATS - len(self.repeats)]:
            self.repeats[teller, str(example)[:1000]] = None


class Incidents:
    def __init__(self) -> None:
        self.groups: dict[tuple[str, str], Group] = {}
        self._spelled: dict[tuple[str, str], tuple[str, str]] = {}  # each group's key, by {host}
        self.alerts = 0
        self.is_scoring = False
        self.times, self.scores, self.thresholds = array("d"), array("d"), array("d")
        self.places: list[tuple[float, float]] = []
        self.in_degrees = False
        self.warnings: Counter[str] = Counter()
        self.latest_warnings: dict[str, str] = {}
        self.troubled_hosts: dict[str, dict[str, None]] = defaultdict(dict)

    def read_log(self, source: Source) -> None:
        unread = 0
        for block in source.blocks():
            for line in filter(bytes.strip, block.text.split(b"\n")):
                try:
                    self.add(json.loads(line))
                except (
                    ValueError,
                    KeyError,
                    TypeError,
                    AttributeError,
                    RecursionError,
                    OverflowError,
                ):
                    unread += 1
        if unread:
            tell(f"{source.path}: {unread:,} lines are no records of the agent; passed over")

    def add(self, record: Record) -> Group | None:
        event, details, message = record["event"], record["anrad"], str(record["message"])[:1000]
        host = str(record.get("host", {}).get("hostname", ""))[:255]
        if event["kind"] != "alert":
            if record["log"]["level"] != "info":
                self.warnings[str(event["action"])] += 1
                self.latest_warnings[str(event["action"])] = message
                self.troubled_hosts[str(event["action"])][host] = None
            return None
        time = datetime.fromisoformat(record["@timestamp"]).timestamp()
        count, severity = int(details["count"]), SEVERITIES.index(details["severity"])
        score, threshold = float(details["score"]), float(details["threshold"])
        who = record.get("process", {}).get("executable") or details["stream"]
        reason = details["reasons"][0] if details["reasons"] else {"lexicon": "", "observed": ""}
        # A program's lexicons are all about "call", so its incidents differ by what was seen.
        is_about_calls = reason["lexicon"].startswith(("call", "lineage"))
        what = reason["observed"].rpartition(", ")[2] if is_about_calls else reason["lexicon"]
        what = next(iter(details.get("causes", ())), what)  # which older logs lack
        key = str(who), f"{event['action']}: {what}"
        if "effect" in details:
            key = self._across_hosts(key, host)
        if key not in self.groups and len(self.groups) >= _MOST_GROUPS:
            key = "others", ""
        group = self.groups.setdefault(key, Group(*key))
        group.count, group.severity = group.count + count, max(group.severity, severity)
        if "end" in event or not self.is_scoring:  # or the time would be that of the report
            group.first, group.last = min(group.first, time), max(group.last, time)
        group.note(host, record, message)
        group.timeline = group.timeline or [
            (str(moment.get("time", ""))[11:23], str(moment["text"])[:1000])
            for moment in details.get("timeline", ())[:_MOST_MOMENTS]
        ]
        self.alerts += count
        for values, value in (self.times, time), (self.scores, score), (self.thresholds, threshold):
            values.append(value)
        if (place := details.get("place")) and len(self.places) < _MOST_PLACES:
            self.in_degrees = "latitude" in place
            east, north = ("longitude", "latitude") if self.in_degrees else ("x", "y")
            self.places.append((float(place[east]), float(place[north])))
        return group

    def _across_hosts(self, key: tuple[str, str], host: str) -> tuple[str, str]:
        """Join causes that differ only by their hosts' own names."""
        who, what = key
        head, slash, path = what.partition("/")
        # A cause may have # for the numbers in a name.
        general = who, head + slash + without_host(without_host(path, host), name_of(host).shape)
        if general == key or key in self.groups:
            return key
        first = self._spelled.setdefault(general, key) if len(self.groups) < _MOST_GROUPS else key
        if first != key and first in self.groups:
            self.groups[first].what = general[1]
        return first

    def worst_first(self) -> list[tuple[str, Group]]:
        groups = sorted(
            self.groups.values(), key=lambda group: (-group.severity, -group.count, group.first)
        )
        return [(SEVERITIES[group.severity], group) for group in groups]

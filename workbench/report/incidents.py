"""Groups the agent's records for a report. Memory follows the groups that are kept."""

import json
import math
from array import array
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from anrad.agent.delivery.records import Record
from anrad.feeds.source import Source
from anrad.model_format.detection import SEVERITIES
from anrad.model_format.errors import tell
from anrad.workbench.report.excerpts import Excerpt

MOST_EXAMPLES = 5
_MOST_GROUPS = 20_000
_MOST_PLACES = 2000
_MOST_MOMENTS = 20


@dataclass
class Group:
    who: str
    what: str
    count: int = 0
    severity: int = 0
    first: float = math.inf
    last: float = -math.inf
    examples: list[str] = field(default_factory=list)
    timeline: list[tuple[str, str]] = field(default_factory=list)  # of the first that has one
    excerpt: Excerpt | None = None  # around the first


class Incidents:
    def __init__(self) -> None:
        self.groups: dict[tuple[str, str], Group] = {}
        self.alerts = 0
        self.is_scoring = False
        self.times, self.scores, self.thresholds = array("d"), array("d"), array("d")
        self.places: list[tuple[float, float]] = []
        self.in_degrees = False
        self.warnings: Counter[str] = Counter()
        self.latest_warnings: dict[str, str] = {}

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
        if event["kind"] != "alert":
            if record["log"]["level"] != "info":
                self.warnings[str(event["action"])] += 1
                self.latest_warnings[str(event["action"])] = message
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
        if key not in self.groups and len(self.groups) >= _MOST_GROUPS:
            key = "others", ""
        group = self.groups.setdefault(key, Group(*key))
        group.count, group.severity = group.count + count, max(group.severity, severity)
        if "end" in event or not self.is_scoring:  # or the time would be that of the report
            group.first, group.last = min(group.first, time), max(group.last, time)
        if len(group.examples) < MOST_EXAMPLES:
            group.examples.append(message)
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

    def worst_first(self) -> list[tuple[str, Group]]:
        groups = sorted(
            self.groups.values(), key=lambda group: (-group.severity, -group.count, group.first)
        )
        return [(SEVERITIES[group.severity], group) for group in groups]

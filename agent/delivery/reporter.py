"""Writes an incident's alert at once, and sums up what follows less and less often."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from anrad.agent.delivery.records import Record, alert_record, also, listed
from anrad.model_format.backoff import Backoff
from anrad.runtime_c.alerting.alert import Alert, Joined
from anrad.runtime_c.alerting.tracker import MOST_CAUSES, Incident

_FIRST_SECONDS, _LONGEST_SECONDS = 60.0, 3600.0
_FIRST_DEED_SECONDS = 0.25
_MOST_EXAMPLES, _MOST_JOINED = 10, 1000


@dataclass
class _Report:
    sequence: int  # of the first record
    latest: Alert
    backoff: Backoff
    deed_backoff: Backoff  # a further effect or launch cannot wait for a minute
    # Since its last record:
    count: int = 0
    whose: dict[int | str, None] = field(default_factory=dict)
    examples: dict[str, None] = field(default_factory=dict)
    causes: dict[Joined, None] = field(default_factory=dict)


class Reporter:
    """Time is that of the frames, so that a replay writes what the live run did."""

    def __init__(self, write: Callable[[Record], int], model_digest: str) -> None:
        self._write, self.digest = write, model_digest
        self.is_muted = False
        self._reports: dict[int, _Report] = {}  # by incident; those with news stand last
        self._pending: dict[int, _Report] = {}
        self._withheld: set[int] = set()  # incidents of which the collectors have not heard

    def sequence_of(self, incident: int) -> int:
        return self._reports[incident].sequence if incident in self._reports else 0

    def add(self, alert: Alert, now: float, joined: Collection[Joined]) -> int | None:
        """Give the id of the alert's record, unless it is a repeat. `joined` are further causes."""
        self.advance(now)
        if report := self._reports.pop(alert.incident, None):
            self._reports[alert.incident] = self._pending[alert.incident] = report
            report.count, report.latest = report.count + 1, alert
            _add_example(report.whose, alert.process.pid if alert.process else alert.stream.name)
            _add_example(report.examples, "; ".join(reason.text for reason in alert.reasons))
            self.join(alert.incident, joined)
            return None
        if len(self._reports) == MOST_CAUSES:
            self._forget(next(iter(self._reports)))
        backoff = Backoff(_FIRST_SECONDS, _LONGEST_SECONDS)
        backoff.lengthen(now)
        deed_backoff = Backoff(_FIRST_DEED_SECONDS, _FIRST_SECONDS)
        deed_backoff.lengthen(now)
        sequence = self._put(alert_record(alert, self.digest, joined))
        self._reports[alert.incident] = _Report(sequence, alert, backoff, deed_backoff)
        if self.is_muted:
            self._withheld.add(alert.incident)
        return sequence

    def join(self, incident: int, causes: Collection[Joined]) -> None:
        if report := self._reports.get(incident):
            self._pending[incident] = report
            report.causes |= dict.fromkeys(causes) if len(report.causes) < _MOST_JOINED else {}

    def advance(self, now: float) -> None:
        for incident, report in list(self._pending.items()):
            if report.backoff.is_due(now):
                report.backoff.lengthen(now)
                self._sum_up(incident)
            elif report.deed_backoff.is_due(now) and any(one.words for one in report.causes):
                report.deed_backoff.lengthen(now)
                self._sum_up(incident)

    def release(self, incidents: Callable[[], Iterable[Incident]], now: float) -> None:
        """Send what a mute has kept from the collectors, if it is still going on."""
        if self._withheld and not self.is_muted:
            still_open = {incident.number: incident for incident in incidents()}
            self._withheld &= still_open.keys()
            for number in sorted(self._withheld):
                if still_open[number].is_going_on(now):
                    self._withheld.remove(number)
                    self._sum_up(number, "has outlasted the mute")

    def flush(self) -> None:
        for incident in list(self._pending):
            self._sum_up(incident)

    def _forget(self, incident: int) -> None:
        if incident in self._pending:
            self._sum_up(incident)
        del self._reports[incident]
        self._withheld.discard(incident)

    def _sum_up(self, incident: int, *news: str) -> None:
        report = self._reports[incident]
        sequence, alert, count = report.sequence, report.latest, report.count
        self._reports[incident] = _Report(sequence, alert, report.backoff, report.deed_backoff)
        self._pending.pop(incident, None)
        if count:
            news += (f"was repeated {'once' if count == 1 else f'{count:,} times'}",)
        if report.causes:
            news += (also(report.causes),)
        record = alert_record(alert, self.digest)
        record["anrad"]["causes"] = listed(alert, report.causes)
        record["message"] = f"alert {sequence} {' and '.join(news)}; last: {record['message']}"
        record["anrad"] |= {
            "count": count,
            "repeat_of": sequence,
            "pids" if alert.process else "streams": list(report.whose),
            "examples": list(report.examples),
        }
        self._put(record)

    def _put(self, record: Record) -> int:
        if self.is_muted:
            record["anrad"]["muted"] = True
        return self._write(record)


def _add_example[Example](examples: dict[Example, None], example: Example) -> None:
    if len(examples) < _MOST_EXAMPLES:
        examples[example] = None

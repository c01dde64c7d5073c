"""Keeps the open incidents, and says which evidence is news. See docs/method.md.

Its only clock is that of the frames, so calibration, scoring, replay and the live agent agree.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from anrad.model_format.detection import LOW, SEVERITIES
from anrad.model_format.frames import Process
from anrad.runtime_c.alerting.alert import DEEDS, Alert, Evidence, Joined, Kind
from anrad.runtime_c.alerting.pace import LASTING_SECONDS, Pace

_QUIET_SECONDS, _QUIET_FRAMES = 600.0, 64  # both must pass before an incident is over
_TOGETHER_SECONDS, _TOGETHER_FRAMES = 2.0, 16
_STARTING_FRAMES = 256  # after a launch or an effect that has alerted, or of a fast feed
_TOGETHER_EFFECT_SECONDS = 0.5
_WIDESPREAD_STREAMS = 50
MOST_CAUSES, _MOST_INCIDENTS_A_STREAM = 4096, 64


@dataclass(eq=False, slots=True)
class Incident:
    number: int
    kind: Kind
    severity: str
    first: float  # the times that its evidence spans
    last: float
    grown: float  # when it last gained a cause
    period: float = 0.0  # seconds between its frames; 0 for system calls
    count: int = 1
    alert: Alert | None = None

    def is_open(self, now: float, last: float = math.inf) -> bool:
        quiet = max(_QUIET_SECONDS, _QUIET_FRAMES * self.period)
        return self.first - quiet <= now <= min(last, self.last) + quiet

    def is_going_on(self, now: float) -> bool:
        """A cause that lasts is heard of more often than this."""
        return now - self.last <= max(2 * LASTING_SECONDS, _QUIET_FRAMES / 2 * self.period)


@dataclass(slots=True)
class _Cause:
    """It ends by itself, so that it is news again even if its incident has gone on."""

    incident: Incident
    severity: str
    last: float


class _Onset(NamedTuple):
    """Where an incident last gained a cause, or was repeated."""

    incident: Incident
    position: int
    time: float


@dataclass(slots=True)
class _Trail:
    """What one stream has shown."""

    onset: _Onset | None = None
    positions: dict[int, int] = field(default_factory=dict)  # of each incident's latest evidence


class Tracker:
    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._causes: OrderedDict[tuple[Hashable, str], _Cause] = OrderedDict()
        self._trails: dict[int, _Trail] = {}
        self._families: OrderedDict[int, _Onset] = OrderedDict()  # by pid; negated for its launches
        self._recent: OrderedDict[str, deque[float]] = OrderedDict()  # times of alerts, by cause
        self._numbers = 0
        self.joined: list[Joined] = []  # causes that their incident's alert lacks

    def open_incidents(self, now: float) -> list[Incident]:
        distinct = {cause.incident.number: cause.incident for cause in self._causes.values()}
        return [distinct[number] for number in sorted(distinct) if distinct[number].is_open(now)]

    def add(
        self, evidence: Evidence, scope: Hashable, process: Process | None = None
    ) -> Incident | None:
        """Give the incident that the evidence opens or repeats; None if it only goes on.

        A cause is the same within a `scope`: a program, or else a stream.
        """
        trail = self._trails.setdefault(evidence.slot, _Trail())
        # A thread may have slept for hours in the middle of a stretch. Rows keep coming.
        times = [evidence.last_time] + [evidence.first_time] * (not self._pace.is_calls)
        is_unbroken = evidence.is_lasting and not self._pace.is_calls
        cause = self._find(scope, evidence.cause, () if is_unbroken else times)
        known = cause.incident if cause else None
        is_heard_of = known and evidence.is_lasting
        fellow = None if is_heard_of else self._arrived_with(evidence, trail, process, known)
        quiet_frames = 0 if evidence.stands_alone else _QUIET_FRAMES
        if (
            cause
            and known
            and _covers(known, cause.severity, evidence)
            and not evidence.has_escalated
        ):
            # However few calls lie between, an effect after a pause was done anew.
            is_anew = evidence.kind in DEEDS and (
                evidence.last_time - cause.last > _TOGETHER_EFFECT_SECONDS
            )
            cause.last = max(cause.last, evidence.last_time)
            lull = (
                evidence.position - evidence.frames - trail.positions.get(known.number, -math.inf)
            )
            self._note(known, evidence, trail)
            if fellow or evidence.is_lasting or (lull <= quiet_frames and not is_anew):
                is_fresh = evidence.last_time - known.first <= _TOGETHER_EFFECT_SECONDS
                if is_fresh and evidence.kind is Kind.NEW_EFFECT:  # another file in that place
                    self.joined.append(Joined(known.number, evidence.cause, evidence.words()))
                return None
            known.count += 1
            self._mark(known, evidence, trail, process)
            return known
        if is_unbroken:  # of the row as a whole, so it keeps no one cause from ending
            if trail.onset:
                self._note(trail.onset.incident, evidence, trail)
            return None
        # The calls that an effect took say nothing more.
        is_told = fellow and evidence.kind is Kind.ANOMALY and fellow.kind in DEEDS[:-1]
        if fellow and evidence.severity != LOW and not is_told:
            self.joined.append(Joined(fellow.number, evidence.cause, evidence.words()))
        incident = fellow or self._open(evidence)
        incident.grown = evidence.last_time
        is_shared = not (fellow or self._pace.is_calls) and self._is_widespread(evidence)
        cause = _Cause(incident, evidence.severity, evidence.last_time)
        _put(self._causes, (None if is_shared else scope, evidence.cause), cause)
        self._note(incident, evidence, trail)
        self._mark(incident, evidence, trail, process)
        return None if fellow else incident

    def tell(self, incident: Incident, alert: Alert, scope: Hashable, now: float) -> None:
        """Take an incident's alert. What that names is no longer news."""
        incident.alert = incident.alert or alert
        incident.severity = max(incident.severity, alert.severity, key=SEVERITIES.index)
        for name in alert.causes:
            if not (cause := self._find(scope, name, [now])):
                _put(self._causes, (scope, name), _Cause(incident, alert.severity, now))
            elif cause.incident is incident:
                cause.severity = incident.severity

    def end(self, streams: Iterable[int]) -> None:
        for slot in streams if self._trails else ():
            self._trails.pop(slot, None)

    def _find(self, scope: Hashable, name: str, times: Sequence[float]) -> _Cause | None:
        """Find a cause, if it is open at one of the times, or if none is given."""
        for key in (scope, name), (None, name):
            cause = self._causes.get(key)
            if cause and (not times or any(cause.incident.is_open(t, cause.last) for t in times)):
                self._causes.move_to_end(key)
                return cause
        return None

    def _open(self, evidence: Evidence) -> Incident:
        self._numbers += 1
        now = evidence.last_time
        return Incident(self._numbers, evidence.kind, evidence.severity, now, now, now)

    def _note(self, incident: Incident, evidence: Evidence, trail: _Trail) -> None:
        incident.last = max(incident.last, evidence.last_time)
        if evidence.frames > 1 and not self._pace.is_calls:
            incident.period = abs(evidence.last_time - evidence.first_time) / (evidence.frames - 1)
        incident.period = incident.period or evidence.interval
        if len(trail.positions) > _MOST_INCIDENTS_A_STREAM:
            del trail.positions[next(iter(trail.positions))]
        latest = trail.positions.get(incident.number, evidence.position)
        trail.positions[incident.number] = max(latest, evidence.position)

    def _mark(
        self, incident: Incident, evidence: Evidence, trail: _Trail, process: Process | None
    ) -> None:
        trail.onset = onset = _Onset(incident, evidence.position, evidence.last_time)
        if process and process.pid:
            _put(self._families, process.pid, onset)
            if evidence.kind is Kind.NEW_LAUNCH:
                _put(self._families, -process.parent_pid, onset)

    def _arrived_with(
        self, evidence: Evidence, trail: _Trail, process: Process | None, known: Incident | None
    ) -> Incident | None:
        """Find another incident that has just gained a cause in this stream, process or parent."""
        pids = (process.pid, process.parent_pid, -process.pid) if process else ()
        onsets = [self._families.get(pid) for pid in pids if pid]
        if onset := trail.onset:
            is_brief = self._pace.is_calls and onset.incident.kind not in DEEDS
            gap = evidence.position - evidence.frames - onset.position
            reach = _TOGETHER_FRAMES if is_brief else _STARTING_FRAMES
            if gap <= (0 if evidence.stands_alone else reach):
                onsets.insert(0, onset)
            else:
                onsets = [
                    other for other in onsets if other and other.incident is not onset.incident
                ]
        for incident, _, time in filter(None, onsets):
            seconds = max(_TOGETHER_SECONDS, _TOGETHER_FRAMES * incident.period)
            if evidence.kind in DEEDS and incident.kind is not Kind.NEW_LAUNCH:
                seconds = _TOGETHER_EFFECT_SECONDS
            # A repeat takes in only known causes, or a chronic one would hide all others.
            moment = time if known else incident.grown
            is_near = evidence.first_time - seconds <= moment <= evidence.last_time + seconds
            if is_near and incident is not known and _covers(incident, incident.severity, evidence):
                return incident
        return None

    def _is_widespread(self, evidence: Evidence) -> bool:
        """When very many streams do the same, as at a closed road, that is one incident."""
        times = self._recent.get(evidence.cause) or deque(maxlen=_WIDESPREAD_STREAMS)
        times.append(evidence.last_time)
        _put(self._recent, evidence.cause, times)
        return len(times) == _WIDESPREAD_STREAMS and max(times) - min(times) < _QUIET_SECONDS


def _covers(incident: Incident, severity: str, evidence: Evidence) -> bool:
    """Nothing hides behind an alert that says less."""
    is_graver = SEVERITIES.index(evidence.severity) > SEVERITIES.index(severity)
    lesser = DEEDS[: DEEDS.index(incident.kind)] if incident.kind in DEEDS else ()
    return not is_graver and evidence.kind in (Kind.ANOMALY, *lesser, incident.kind)


def _put[Key, Value](table: OrderedDict[Key, Value], key: Key, value: Value) -> None:
    table[key] = value
    table.move_to_end(key)
    if len(table) > MOST_CAUSES:
        table.popitem(last=False)

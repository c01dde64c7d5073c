"""Folds repeats of an alert into counts. The first is always told at once."""

import math
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

from anrad.agent.records import EXCUSES, Record, alert_record
from anrad.model_format.detection import Detection
from anrad.model_format.model import TABLE
from anrad.runtime_c.alert import Alert

_FIRST_SECONDS = 60.0
_LONGEST_SECONDS = 3600.0
_MOST_FOLDS = 1024
_MOST_EXAMPLES = 10
_WIDESPREAD_ALERTS, _WIDESPREAD_SECONDS = 50, 600.0

Example = TypeVar("Example")


@dataclass
class _Fold:
    sequence: int  # of the first alert's record
    ends: float
    seconds: float
    repeats: int = 0
    count: int = 0  # of those not yet reported
    latest: Alert | None = None
    whose: dict[int | str, None] = field(default_factory=dict)
    reasons: dict[str, None] = field(default_factory=dict)


class Folder:
    """Time is that of the frames, so that a replay folds as the live run did."""

    def __init__(self, write: Callable[[Record], int], model_digest: str) -> None:
        self._write, self._digest = write, model_digest
        self._folds: dict[Hashable, _Fold] = {}
        self._next_end = math.inf
        self._latest: dict[str, deque[float]] = {}  # the times of alerts, by their first reason

    def add(self, alert: Alert) -> tuple[int, int]:
        """Give the id of the alert's record, and how many times it has been repeated."""
        key = None if math.isnan(alert.last_time) else self._key(alert)
        if key is None:
            return self._write(alert_record(alert, self._digest)), 0
        self.advance(alert.last_time)
        fold = self._folds.get(key)
        if fold and alert.last_time >= fold.ends - 2 * _LONGEST_SECONDS:
            fold.count, fold.latest = fold.count + 1, alert
            _add_example(fold.whose, alert.process.pid if alert.process else alert.stream.name)
            _add_example(fold.reasons, "; ".join(reason.text for reason in alert.reasons))
            fold.repeats += 1
            return fold.sequence, fold.repeats
        if fold:  # the clock went back
            self._report(self._folds.pop(key))
        if len(self._folds) == _MOST_FOLDS:
            self._report(self._folds.pop(next(iter(self._folds))))
        sequence = self._write(alert_record(alert, self._digest))
        seconds = _LONGEST_SECONDS if alert.kind in EXCUSES else _FIRST_SECONDS
        self._folds[key] = _Fold(sequence, alert.last_time + seconds, seconds)
        self._next_end = min(self._next_end, self._folds[key].ends)
        return sequence, 0

    def _key(self, alert: Alert) -> Hashable:
        if process := alert.process:
            # Another program, place, user or reason is another incident. Only a new binary
            # explains many reasons at once; its launches stay apart.
            what = process.binary if alert.kind in EXCUSES else (process.user, _gist(alert))
            return process.program, process.unit, process.container, what
        if alert.subject == TABLE:
            return None
        # When very many streams do the same, as at a closed road, that is one incident.
        lexicon = alert.reasons[0].lexicon if alert.reasons else ""
        times = self._latest.setdefault(lexicon, deque(maxlen=_WIDESPREAD_ALERTS))
        times.append(alert.last_time)
        if len(times) == _WIDESPREAD_ALERTS and max(times) - min(times) < _WIDESPREAD_SECONDS:
            return lexicon
        return alert.stream, lexicon

    def advance(self, now: float) -> None:
        """Report the folds whose time is up. One that still repeats goes on, for twice as long."""
        if now < self._next_end:
            return
        for key, fold in list(self._folds.items()):
            if fold.count and now >= fold.ends:
                self._report(fold)
                seconds = min(2 * fold.seconds, _LONGEST_SECONDS)
                fold = self._folds[key] = _Fold(
                    fold.sequence, fold.ends + seconds, seconds, fold.repeats
                )
            if now >= fold.ends:
                del self._folds[key]
        self._next_end = min((fold.ends for fold in self._folds.values()), default=math.inf)

    def close(self) -> None:
        for fold in self._folds.values():
            self._report(fold)
        self._folds.clear()

    def _report(self, fold: _Fold) -> None:
        if fold.latest is None:
            return
        record = alert_record(fold.latest, self._digest)
        times = "once" if fold.count == 1 else f"{fold.count:,} times"
        record["message"] = f"alert {fold.sequence} was repeated {times}; last: {record['message']}"
        record["anrad"] |= {
            "count": fold.count,
            "repeat_of": fold.sequence,
            "pids" if fold.latest.process else "streams": list(fold.whose),
            "examples": list(fold.reasons),
        }
        self._write(record)


def _gist(alert: Alert) -> Hashable:
    """The shares in a mix's reasons differ each time, so only its foremost call counts."""
    if alert.detector is Detection.RSRNG:
        return alert.kind, *(reason.lexicon for reason in alert.reasons[:1])
    return tuple(reason.text for reason in alert.reasons)


def _add_example(examples: dict[Example, None], example: Example) -> None:
    if len(examples) < _MOST_EXAMPLES:
        examples[example] = None

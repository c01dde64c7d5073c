"""Keeps the two detectors from telling of one process's incident more than once."""

from typing import NamedTuple

from anrad.runtime_c.mixes import RECENT_CALLS

_CALM_CALLS = 3 * RECENT_CALLS  # from one accused mix to the next
_CALM_SECONDS = 600.0


class Mark(NamedTuple):
    position: int  # the calls that the process had made
    time: float

    def is_within(self, calls: int, earlier: "Mark | None") -> bool:
        if earlier is None or self.time - earlier.time > _CALM_SECONDS:
            return False
        return self.position - earlier.position <= calls


class MixIncidents:
    def __init__(self) -> None:
        self._processes: dict[int, dict[int | str, Mark]] = {}

    def __bool__(self) -> bool:
        return bool(self._processes)

    def accuse(self, process: int, accusers: list[int], now: Mark) -> bool:
        """Say whether this is news. An incident goes on while a judge keeps accusing."""
        marks = self._processes.setdefault(process, {})
        is_news = not now.is_within(_CALM_CALLS, marks.get("other alert")) and not all(
            now.is_within(_CALM_CALLS, marks.get(accuser)) for accuser in accusers
        )
        is_news = is_news and not now.is_within(RECENT_CALLS, marks.get("own alert"))
        marks.update(dict.fromkeys(accusers, now))
        if is_news:
            marks["own alert"] = now
        return is_news

    def note_other(self, process: int, now: Mark) -> bool:
        """Say whether an alert of another kind is news."""
        marks = self._processes.setdefault(process, {})
        marks["other alert"] = now
        return not now.is_within(RECENT_CALLS, marks.get("own alert"))

    def forget(self, process: int) -> None:
        self._processes.pop(process, None)

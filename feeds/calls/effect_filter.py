"""Passes each effect of a program once a second, and counts the files that it touches in one.

Files that it has only just made are not counted: they come with the load, and harm nothing.
"""

from collections import OrderedDict
from collections.abc import Hashable, Iterable

from anrad.feeds.calls.effect_rules import Touch
from anrad.feeds.calls.masking import masked_session
from anrad.model_format.effects import (
    ACTIONS,
    CHANGE,
    CREATE,
    PACED,
    READ,
    RUN,
    RUNNABLE,
    Effect,
)
from anrad.model_format.objects import canonical, is_public

REPEAT_SECONDS = 1.0
_MOST_HELD = 10_000


class EffectFilter:
    def __init__(self) -> None:
        # By hash, so that a flood of long names takes no room: the time, and what it counts for.
        self._recent: OrderedDict[int, tuple[float, int]] = OrderedDict()
        self._paces: dict[int, int] = {}

    def passed(
        self, found: Iterable[Touch], actor: Hashable, time: float, frame: int, error: int
    ) -> list[Effect]:
        """`actor` is the program, with whatever else keeps two of its kind apart."""
        self._forget(time)
        effects = []
        for action, name, source in found:
            if action == RUNNABLE and self._has_made(actor, f"{name}/"):
                action, name = CHANGE, f"{name}/"
            key = hash((actor, action, name, source, error))
            if key in self._recent:
                continue
            access, counter, pace = ACTIONS[action].access, 0, 0
            is_file = access in PACED and not error and not name.endswith("/")
            is_its_own = action == CREATE or self._has_made(actor, source or name)
            if is_file and not is_its_own and not (access == READ and is_public(canonical(name))):
                counter = hash((actor, access))
                pace = self._paces[counter] = self._paces.get(counter, 0) + 1
            if action != RUN:  # each has a command line of its own
                self._recent[key] = time, counter
            name, source = masked_session(name), masked_session(source)
            effects.append(Effect(frame, action, name, source, error, pace))
        return effects

    def _has_made(self, actor: Hashable, name: str) -> bool:
        return hash((actor, CREATE, name, "", 0)) in self._recent

    def _forget(self, now: float) -> None:
        while self._recent:
            time, counter = next(iter(self._recent.values()))
            if abs(now - time) < REPEAT_SECONDS and len(self._recent) < _MOST_HELD:
                return
            self._recent.popitem(last=False)
            if counter and (left := self._paces.pop(counter) - 1):
                self._paces[counter] = left

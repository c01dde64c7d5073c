"""Finds the effects that a thinned recording must keep, in bounded memory."""

from collections import Counter

from anrad.model_format.frames import Batch, context_at
from anrad.model_format.patterns import name_of

_RARE_BELOW = 8  # sightings
_MOST_A_PLACE, _MOST_HELD = 2048, 1 << 16  # shapes; so a day's uploads cannot crowd out the night
_PLACE_DEPTH = 4
_FASTER = 1.1


class RareEffects:
    def __init__(self) -> None:
        self._sightings: dict[int, int] = {}  # by the hash of a program, an action and a shape
        self._shapes: Counter[int] = Counter()  # in each place
        self._paces: dict[tuple[str, str], int] = {}
        self.count = 0  # of places

    def frames(self, batch: Batch) -> list[int]:
        """Give the frames whose effect is rare, or faster than any before."""
        rare = []
        for frame, action, name, source, error, pace in batch.effects or ():
            whose = context_at(batch, frame), action
            shape = tuple(name_of(part).shape for part in name.split("/"))
            key = hash((whose, shape if len(shape) > 1 else name, bool(source), error))
            place = hash((whose, shape[:-1][:_PLACE_DEPTH]))
            has_room = self._shapes[place] < _MOST_A_PLACE and len(self._sightings) < _MOST_HELD
            if key not in self._sightings and has_room:
                self.count += not self._shapes[place]
                self._sightings[key], self._shapes[place] = 0, self._shapes[place] + 1
            if self._sightings.get(key, _RARE_BELOW) < _RARE_BELOW:
                self._sightings[key] += 1
                rare.append(frame)
            elif pace > _FASTER * self._paces.get(whose, 0):
                self._paces[whose] = pace
                rare.append(frame)
        return rare

    def make_rare_again(self) -> None:
        self._sightings, self._paces = {}, {}
        self._shapes = Counter(dict.fromkeys(self._shapes, 1))

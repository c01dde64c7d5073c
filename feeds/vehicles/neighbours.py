"""Each report's nearest vehicle, and the gap to the one in front.

Time is cut into slices of one report interval. A report's neighbours are the others' last reports
from earlier slices, moved on at their speed. So nothing waits for later input, and the order of
vehicles within a slice changes nothing.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pykdtree.kdtree import KDTree

from anrad.feeds.vehicles.tracks import by_slot, on_compass
from anrad.feeds.workers import parsed_ahead
from anrad.model_format.arrays import F64, I64, firsts

_RADIUS = 200.0  # metres; further off is no neighbour
_CANDIDATES = 7
_SLICES_REMEMBERED = 2
_LONGEST_RECKONING = 10.0  # seconds
_HALF_A_LANE = 1.6
_SAME_WAY = 30.0  # degrees
_QUERIES_A_TREE = 1 << 13  # or more, since a layer is not cut
_QUERIES_AT_ONCE = 1 << 14

# Sightings have a row for each of these, and a column for each report.
SLOT, TIME, X, Y, SCALE, SPEED, HEADING, TYPE = range(8)


class Near(NamedTuple):
    """NaN where there is no such vehicle."""

    distance: F64
    speed: F64
    bearing: F64  # from the vehicle's own heading
    turn: F64  # the difference of the headings, up to 180
    type: F64
    gap_ahead: F64


class _Layered(NamedTuple):
    """Sightings by their indexes, each in the layer of an asked slice. The layers rise."""

    indexes: I64
    layers: I64

    def within(self, first: int, end: int) -> "_Layered":
        span = slice(*self.layers.searchsorted([first, end]))
        return _Layered(self.indexes[span], self.layers[span])

    def parts(self) -> Iterator["_Layered"]:
        for start in range(0, len(self.indexes), _QUERIES_AT_ONCE):
            span = slice(start, start + _QUERIES_AT_ONCE)
            yield _Layered(self.indexes[span], self.layers[span])


class Neighbours:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._carried = np.zeros((8, 0))

    def find(self, reports: F64) -> Near:
        found = np.full((len(Near._fields), reports.shape[1]), np.nan)
        if not reports.size:
            return Near(*found)
        old, known = self._carried.shape[1], np.hstack([self._carried, reports])
        slices = np.rint(known[TIME] / self._interval)
        by_time = known[TIME].argsort(kind="stable")
        new = by_time[by_time >= old]
        is_first = firsts(slices[new])
        asked, askers = slices[new[is_first]], _Layered(new, is_first.cumsum() - 1)
        # The middle of the batch stands for now, since one clock may be far off.
        now = slices[new[[(len(new) - 1) // 2, len(new) // 2]]].mean()
        until = self._carry(known, slices, by_time, now)
        next_layers = np.append(asked.searchsorted(slices[:old], "right"), np.zeros_like(new))
        next_layers[new] = askers.layers + 1
        others = _candidates(by_time, next_layers, until, asked)
        askers = _in_company(askers, others, known[SLOT], len(asked))
        times = asked * self._interval

        def search(layers: tuple[int, int]) -> list[tuple[I64, Near]]:
            near, asking = others.within(*layers), askers.within(*layers)
            tree = KDTree(_points(known, times, near))
            return [
                _look_around(known, tree, near.indexes, part.indexes, _points(known, times, part))
                for part in asking.parts()
            ]

        cuts = list(pairwise(dict.fromkeys([*askers.layers[::_QUERIES_A_TREE], len(asked)])))
        for _, results in parsed_ahead(search, cuts, len(cuts) < 2):
            for indexes, near in results:
                found[:, indexes - old] = near
        return Near(*found)

    def _carry(self, known: F64, slices: F64, by_time: I64, now: float) -> F64:
        """Give the last slice in which each sighting counts, and keep those that still may."""
        order = by_time[by_slot(known[SLOT][by_time])]
        slots, own = known[SLOT][order], slices[order]
        following = np.where(np.roll(firsts(slots), -1), np.inf, np.roll(own, -1))
        last = np.minimum(own + _SLICES_REMEMBERED, following)
        kept = np.flatnonzero((last >= now - 1) & (last > own))
        kept = kept[slots[kept] != np.append(slots[kept], [-1] * 3)[3:]]
        self._carried, until = known[:, order[kept]], np.empty(len(order))
        until[order] = last
        return until


def _candidates(by_time: I64, next_layers: I64, until: F64, asked: F64) -> _Layered:
    """List each sighting for every asked slice in which it is its vehicle's last."""
    slices = np.append(asked, [np.inf] * _SLICES_REMEMBERED)
    next_layers, until, parts = next_layers[by_time], until[by_time], []
    for more in range(_SLICES_REMEMBERED):
        counts = np.flatnonzero(slices[next_layers + more] <= until)
        parts.append((by_time[counts], next_layers[counts] + more))
    indexes, layers = map(np.concatenate, zip(*parts, strict=True))
    order = layers.argsort(kind="stable")
    return _Layered(indexes[order], layers[order])


def _in_company(askers: _Layered, others: _Layered, slots: F64, layers: int) -> _Layered:
    """Leave out the reports whose layer has no other vehicle, as with a lone receiver."""
    sizes = np.bincount(others.layers, minlength=layers)[askers.layers]
    some_slots = np.zeros(layers)
    some_slots[others.layers] = slots[others.indexes]
    has_company = sizes > (some_slots[askers.layers] == slots[askers.indexes])
    return _Layered(askers.indexes[has_company], askers.layers[has_company])


def _points(known: F64, times: F64, members: _Layered) -> F64:
    """Move sightings to the time of their layer. Layers lie far apart in a third dimension."""
    slot, time, x, y, scale, speed, heading = known[:TYPE].take(members.indexes, axis=1)
    seconds = (times[members.layers] - time).clip(-_LONGEST_RECKONING, _LONGEST_RECKONING)
    travel = speed * seconds / scale
    moved = np.flatnonzero((np.abs(travel) > 0) & ~np.isnan(heading))
    travel, angle = travel[moved], np.radians(heading[moved])
    x[moved] += travel * np.sin(angle)
    y[moved] += travel * np.cos(angle)
    # A hair apart, since the tree cannot split vehicles that are parked on one point.
    return np.column_stack([x, y, members.layers * (100 * _RADIUS) + slot * 1e-9])


def _look_around(
    known: F64, tree: KDTree, others: I64, askers: I64, points: F64
) -> tuple[I64, Near]:
    """Give the indexes of the askers that have a neighbour, and what is near each."""
    apart, found = tree.query(points, _CANDIDATES, distance_upper_bound=_RADIUS)
    # From here on there is an entry for each pair, and an asker's nearest comes first.
    pairs, places = np.flatnonzero(apart < np.inf), tree.data.reshape(-1, 3)
    asker, other = pairs // _CANDIDATES, found.ravel()[pairs].astype(np.intp)
    are_two = np.flatnonzero(known[SLOT][others[other]] != known[SLOT][askers][asker])
    pairs, asker, other = pairs[are_two], asker[are_two], other[are_two]
    is_nearest = firsts(asker)
    nearest, ranks = np.flatnonzero(is_nearest), is_nearest.cumsum() - 1
    indexes, their_indexes = askers[asker[nearest]], others[other]
    scale, heading = known[SCALE][indexes], known[HEADING][indexes]
    sine, cosine = (part(np.radians(heading))[ranks] for part in (np.sin, np.cos))
    east, north = ((places[:, n][other] - points[:, n][asker]) * scale[ranks] for n in (0, 1))
    ahead, right = east * sine + north * cosine, east * cosine - north * sine
    turn = 180 - np.abs(180 - np.abs(known[HEADING][their_indexes] - heading[ranks]))
    leads = (ahead > 0) & (np.abs(right) < _HALF_A_LANE) & ~(turn > _SAME_WAY)
    return indexes, Near(
        apart.ravel()[pairs[nearest]] * scale,
        known[SPEED][their_indexes[nearest]],
        on_compass(np.degrees(np.arctan2(right[nearest], ahead[nearest]))),
        turn[nearest],
        known[TYPE][their_indexes[nearest]],
        np.fmin.reduceat(np.where(leads, ahead, np.nan), nearest),
    )

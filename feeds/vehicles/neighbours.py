"""Each report's nearest vehicle, and the gap to the one in front.

Time is cut into slices of one report interval. A report's neighbours are the others' last reports
from earlier slices, moved on at their speed. So nothing waits for later input, and the order of
vehicles within a slice changes nothing.
"""

from typing import NamedTuple

import numpy as np
from pykdtree.kdtree import KDTree

from anrad.model_format.arrays import F64, I64

_RADIUS = 200.0  # metres; further off is no neighbour
_CANDIDATES = 7
_SLICES_REMEMBERED = 2
_LONGEST_RECKONING = 10.0  # seconds
_HALF_A_LANE = 1.6
_SAME_WAY = 30.0  # degrees
_QUERIES_AT_ONCE = 1 << 14

# The columns of a sighting.
SLOT, TIME, X, Y, SCALE, SPEED, HEADING, TYPE = range(8)


class Near(NamedTuple):
    """NaN where there is no such vehicle."""

    distance: F64
    speed: F64
    bearing: F64  # from the vehicle's own heading
    turn: F64  # the difference of the headings, up to 180
    type: F64
    gap_ahead: F64


class Neighbours:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._carried = np.zeros((0, 8))

    def find(self, reports: F64) -> Near:
        found = np.full((len(Near._fields), len(reports)), np.nan)
        if not len(reports):
            return Near(*found)
        asked, layers = np.unique(self._slices(reports), return_inverse=True)
        others, their_layers = self._candidates(reports, asked)
        if len(others):
            tree = KDTree(self._points(others, asked, their_layers))
            points = self._points(reports, asked, layers)
            for start in range(0, len(reports), _QUERIES_AT_ONCE):
                piece = slice(start, start + _QUERIES_AT_ONCE)
                found[:, piece] = _look_around(tree, others, points[piece], reports[piece])
        return Near(*found)

    def _slices(self, reports: F64) -> F64:
        return np.asarray(np.rint(reports[:, TIME] / self._interval))

    def _candidates(self, reports: F64, asked: F64) -> tuple[F64, I64]:
        """List each report for every asked slice in which it is its vehicle's last."""
        known = np.concatenate([self._carried, reports])
        known = known[np.lexsort([known[:, TIME], known[:, SLOT]])]
        slices = self._slices(known)
        is_last = np.append(known[1:, SLOT] != known[:-1, SLOT], True)
        until = np.minimum(
            slices + _SLICES_REMEMBERED, np.where(is_last, np.inf, np.roll(slices, -1))
        )
        # The middle of the batch stands for now, since one clock may be far off.
        is_recent = (until >= np.median(self._slices(reports)) - 1) & (until > slices)
        kept = np.flatnonzero(is_recent)
        self._carried = known[kept[known[kept, SLOT] != np.append(known[kept, SLOT], [-1] * 3)[3:]]]
        firsts, ends = (asked.searchsorted(bounds, "right") for bounds in (slices, until))
        members = [np.flatnonzero(firsts + more < ends) for more in range(_SLICES_REMEMBERED)]
        layers = [firsts[member] + more for more, member in enumerate(members)]
        return known[np.concatenate(members)], np.concatenate(layers)

    def _points(self, reports: F64, asked: F64, layers: I64) -> F64:
        """Move reports to the time of their layer. Layers lie far apart in a third dimension."""
        seconds = asked[layers] * self._interval - reports[:, TIME]
        seconds = seconds.clip(-_LONGEST_RECKONING, _LONGEST_RECKONING)
        angle = np.radians(reports[:, HEADING])
        travel = reports[:, SPEED] * seconds / reports[:, SCALE]
        # A hair apart, since the tree cannot split vehicles that are parked on one point.
        depth = layers * 100 * _RADIUS + reports[:, SLOT] * 1e-9
        east, north = (np.nan_to_num(travel * part(angle)) for part in (np.sin, np.cos))
        return np.column_stack([reports[:, X] + east, reports[:, Y] + north, depth])


def _look_around(tree: KDTree, others: F64, points: F64, reports: F64) -> Near:
    apart, found = tree.query(points, _CANDIDATES, distance_upper_bound=_RADIUS)
    found = np.where(np.isfinite(apart), found, 0).astype(np.intp)
    apart = np.where(others[:, SLOT][found] == reports[:, SLOT, None], np.inf, apart)
    places, scale = tree.data.reshape(-1, 3), reports[:, SCALE, None]
    east, north = ((places[:, axis][found] - points[:, axis, None]) * scale for axis in (0, 1))
    angle = np.radians(reports[:, HEADING, None])
    ahead = east * np.sin(angle) + north * np.cos(angle)
    right = east * np.cos(angle) - north * np.sin(angle)
    turn = 180 - np.abs(180 - np.abs(others[:, HEADING][found] - reports[:, HEADING, None]))
    leads = np.isfinite(apart) & (ahead > 0) & (np.abs(right) < _HALF_A_LANE) & ~(turn > _SAME_WAY)
    gap = np.where(leads, ahead, np.inf).min(axis=1)

    nearest = np.arange(len(points)), apart.argmin(axis=1)
    distance, other = apart[nearest] * scale[:, 0], others[found[nearest]]
    bearing = np.degrees(np.arctan2(right[nearest], ahead[nearest])) % 360
    facts = distance, other[:, SPEED], bearing, turn[nearest], other[:, TYPE]
    return Near._make(
        [
            *(np.where(np.isfinite(distance), fact, np.nan) for fact in facts),
            np.where(np.isfinite(gap), gap, np.nan),
        ]
    )

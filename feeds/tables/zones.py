"""Time zones by name or abbreviation, from the system's database."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from anrad.model_format.arrays import F64

_SEASONS = datetime(2025, 1, 15), datetime(2025, 7, 15)
_QUARTER_HOUR = 900  # clocks are changed only on one


def offsets(zone: str, local: F64) -> F64:
    """Give the seconds ahead of UTC at each local time; NaN if the zone is unknown."""
    if uses := abbreviations().get(zone):
        return np.full_like(local, uses.most_common(1)[0][0])
    if zone not in _zones():
        return np.full_like(local, np.nan)
    quarters, places = np.unique(np.nan_to_num(local).clip(0, 1e11) // _QUARTER_HOUR, False, True)
    walls = (datetime(1970, 1, 1) + timedelta(seconds=_QUARTER_HOUR * n) for n in quarters.tolist())
    return np.array([_offset(_zones()[zone], wall) for wall in walls])[places]


@cache
def abbreviations() -> dict[str, Counter[float]]:
    """Count the zones that mean each offset by an abbreviation."""
    found: dict[str, Counter[float]] = defaultdict(Counter)
    for zone in _zones().values():
        for moment in _SEASONS:
            found[str(zone.tzname(moment)).lower()][_offset(zone, moment)] += 1
    return found | {"mez": found["cet"], "mesz": found["cest"]}


@cache
def _zones() -> dict[str, ZoneInfo]:
    return {name.lower(): ZoneInfo(name) for name in sorted(available_timezones())}


def _offset(zone: ZoneInfo, wall: datetime) -> float:
    return (zone.utcoffset(wall) or timedelta()).total_seconds()

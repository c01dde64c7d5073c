"""Feature combination pooling (Chen et al., algorithm 1).

A combination is worth a lexicon when every pair in it is related. Sets grow level by level from
accepted ones and each level keeps only its best, so the cost never follows the number of subsets.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, starmap

Members = tuple[int, ...]


def pool(
    count: int,
    similarity: Callable[[int, int], float],
    above: float,
    most_order: int,
    most_per_level: int,
    *,
    anchored: bool = False,
) -> Iterator[list[Members]]:
    """Yield the accepted sets of order 2, 3 and so on, the most closely related first.

    Members that are `anchored` are lags: a set starts at 0, since its shifts are the same pattern.
    """
    related = [
        {other for other in range(member + 1, count) if similarity(member, other) > above}
        for member in range(count)
    ]

    recalled = cache(similarity)

    def closeness(members: Members) -> float:
        return sum(starmap(recalled, combinations(members, 2)))

    level: list[Members] = [(member,) for member in range(1 if anchored else count)]
    for _ in range(1, most_order):
        grown = [
            (*members, other)
            for members in level
            for other in sorted(set.intersection(*(related[member] for member in members)))
        ]
        level = sorted(grown, key=closeness, reverse=True)[:most_per_level]
        if not level:
            return
        yield level

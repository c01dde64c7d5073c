"""Units in cells, as in `12.5 ms` and `3.1 GiB`, and the factors between them."""

from collections import Counter

_MOST = 0.8  # of the cells; the others are mistakes
_PREFIXES = {
    "p": 1e-12,
    "n": 1e-9,
    "u": 1e-6,
    "\N{MICRO SIGN}": 1e-6,
    "\N{GREEK SMALL LETTER MU}": 1e-6,
    "m": 1e-3,
    "c": 1e-2,
    "h": 1e2,
    "k": 1e3,
    "K": 1e3,
    "M": 1e6,
    "G": 1e9,
    "T": 1e12,
    "P": 1e15,
    **{f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", 1)},
}
# Grafana writes large counts so, by themselves or before a unit.
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "B": 1e9, "Bil": 1e9, "Tri": 1e12}
_SECONDS = {
    "sec": 1,
    "second": 1,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hr": 3600,
    "hour": 3600,
    "d": 86_400,
    "day": 86_400,
    "week": 604_800,
    "month": 2_628_000,
    "year": 31_536_000,
}


def factor(unit: str, wanted: str) -> float | None:
    """Give how many of `wanted` make one `unit`; None if they measure different things.

    A bare number is in the unit wanted, unless that is itself a mere multiple.
    """
    given, target = _meanings(unit), _meanings(wanted)
    shared = next((base for base in given if base in target), None)
    return (None if unit else 1.0) if shared is None else given[shared] / target[shared]


def common_unit(counts: Counter[str]) -> str | None:
    """Choose a column's unit by the counts of its cells' units; None if they disagree."""
    if len(counts) > 1 and counts.keys() <= {"", *_MULTIPLES} and counts.keys() != {"", "B"}:
        return ""
    if counts[""] > _MOST * counts.total():
        return ""
    wanted = next(unit for unit, _ in counts.most_common() if unit)
    alike = sum(count for unit, count in counts.items() if factor(unit, wanted))
    return wanted if alike > _MOST * counts.total() else None


def _meanings(unit: str) -> dict[str, float]:
    """`mm` may be a unit by itself, or a thousandth of `m`."""
    meanings = {unit: 1.0}
    if seconds := _SECONDS.get(unit.removesuffix("s")):
        return meanings | {"s": float(seconds)}
    prefix = unit[:2] if unit[:2] in _PREFIXES else unit[:1]
    if prefix in _PREFIXES and unit != prefix:
        meanings[unit.removeprefix(prefix)] = _PREFIXES[prefix]
    multiple, _, rest = unit.partition(" ")
    return meanings | ({rest: _MULTIPLES[multiple]} if multiple in _MULTIPLES else {})

"""What an update changed, and how two models differ, in words."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from anrad.compiler.detectors import descriptions
from anrad.compiler.summary import doubts
from anrad.model_format.errors import some
from anrad.model_format.frames import is_calls
from anrad.model_format.model import NEVER, Model, scoring_bytes

_MOST_NAMED = 20
_NOTICEABLE, _PRINTED = 0.1, 0.001  # of a threshold


def changes(old: Model, new: Model) -> list[str]:
    (known_before, sizes_before), (known, sizes) = map(_inventory, (old, new))
    lists = {title: _beyond(names, known_before[title]) for title, names in known.items()}
    title = next(iter(known))
    lists[title.replace("new", "forgotten")] = _beyond(known_before[title], known[title])
    lists["thresholds"] = list(_thresholds(old, new, _NOTICEABLE))
    return [
        f"learned from {new.contexts[0].frames - old.contexts[0].frames:,} new frames",
        *(f"{title}: {some(names, _MOST_NAMED)}" for title, names in lists.items() if names),
        ", ".join(_resized(sizes_before, sizes, [noun for noun, n in sizes.items() if n])),
    ]


def differences(old: Model, new: Model) -> dict[str, list[str]]:
    """Give whole lists, by their titles. What only one model has is marked as diff does."""
    (known_before, sizes_before), (known, sizes) = map(_inventory, (old, new))
    for inventory, model in (known_before, old), (known, new):
        inventory["warnings"] = dict.fromkeys(doubts(model))
    lists = {
        title.removeprefix("new ").removeprefix("wider ").removesuffix(" of"): [
            *(f"- {name}" for name in _beyond(known_before[title], known[title])),
            *(f"+ {name}" for name in _beyond(known[title], known_before[title])),
        ]
        for title in known | known_before
    }
    resized = [n for n in sizes | sizes_before if sizes.get(n, 0) != sizes_before.get(n, 0)]
    lists["thresholds"] = [f"  {line}" for line in _thresholds(old, new, _PRINTED)]
    lists["sizes"] = [f"  {line}" for line in _resized(sizes_before, sizes, resized)]
    return {title: lines for title, lines in lists.items() if lines}


def _beyond(names: Iterable[str], others: Container[str]) -> list[str]:
    return [name for name in names if name not in others]


def _resized(before: dict[str, int], after: dict[str, int], nouns: list[str]) -> list[str]:
    return [f"{noun} {before.get(noun, 0):,} to {after.get(noun, 0):,}" for noun in nouns]


def _inventory(model: Model) -> tuple[dict[str, dict[str, None]], dict[str, int]]:
    """Give what a model knows, its contexts first, and how large it is."""
    known: dict[str, dict[str, None]] = defaultdict(dict)
    title = "new programs" if is_calls(model.features) else "new contexts"
    known[title] = {context.name: None for context in model.contexts if context.name}
    sizes: dict[str, int] = {}
    for part in descriptions(model):
        sizes |= part.sizes
        for title, names in part.knows.items():
            known[title] |= dict.fromkeys(names)
    return known, sizes | {"kB of scoring tables": round(scoring_bytes(model) / 1000)}


def _thresholds(old: Model, new: Model, least: float) -> Iterator[str]:
    earlier = {context.name: index for index, context in enumerate(old.contexts)}
    for detector, signal in dict.fromkeys(t[:2] for t in (*new.thresholds, *old.thresholds)):
        befores, afters = (m.thresholds_of(detector, [signal]).ravel() for m in (old, new))
        for (name, *_), after in zip(new.contexts, afters, strict=True):
            before = befores[earlier[name]] if name in earlier else NEVER
            if before < NEVER and abs(after - before) > least * before:
                level = f"{after:.4g}" if after < NEVER else "never alerting"
                yield f"{name} {detector} {signal} from {before:.4g} to {level}".lstrip()

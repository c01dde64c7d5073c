"""What an update changed, in words."""

from collections import defaultdict
from collections.abc import Iterator

from anrad.compiler.detectors import descriptions
from anrad.model_format.errors import some
from anrad.model_format.frames import is_calls
from anrad.model_format.model import NEVER, Model, scoring_bytes

_MOST_NAMED = 20
_NOTICEABLE = 0.1  # of a threshold


def changes(old: Model, new: Model) -> list[str]:
    (known_before, sizes_before), (known, sizes) = map(_inventory, (old, new))
    lists = {
        title: [n for n in names if n not in known_before[title]] for title, names in known.items()
    }
    title = next(iter(known))
    lists[title.replace("new", "forgotten")] = [
        n for n in known_before[title] if n not in known[title]
    ]
    lists["thresholds"] = list(_thresholds(old, new))
    return [
        f"learned from {new.contexts[0].frames - old.contexts[0].frames:,} new frames",
        *(f"{title}: {some(names, _MOST_NAMED)}" for title, names in lists.items() if names),
        ", ".join(
            f"{noun} {sizes_before.get(noun, 0):,} to {n:,}" for noun, n in sizes.items() if n
        ),
    ]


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


def _thresholds(old: Model, new: Model) -> Iterator[str]:
    earlier = {context.name: index for index, context in enumerate(old.contexts)}
    for detector, signal, _ in new.thresholds:
        befores, afters = (m.thresholds_of(detector, [signal]).ravel() for m in (old, new))
        for (name, *_), after in zip(new.contexts, afters, strict=True):
            before = befores[earlier[name]] if name in earlier else NEVER
            if before < NEVER and abs(after - before) > _NOTICEABLE * before:
                yield f"{name} {detector} {signal} from {before:.4g} to {after:.4g}".lstrip()

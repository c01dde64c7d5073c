"""One program's rules, and what they miss in a block that they were not learned from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from anrad.compiler.detectors.effects.generalisation import ALL_BLOCKS, generalised, is_steady
from anrad.compiler.detectors.effects.observations import Observation
from anrad.compiler.store.folds import BLOCKS
from anrad.model_format.detectors.effects import Allowance, Rule
from anrad.model_format.patterns import ANY_FOLDERS

_FEWEST_STRAY_FOLDERS = 20


def learn_profile(seen: Sequence[Observation]) -> tuple[set[Rule], list[Observation]]:
    """Give the rules, and the observations that would have alerted when they were held out."""
    misses = list(_misses(seen, ()))
    if trees := _growing_trees(misses):
        misses = list(_misses(seen, trees))
    return rules_of(seen, trees), misses


def rules_of(
    seen: Iterable[Observation], trees: Sequence[Rule] = (), blocks: int = ALL_BLOCKS
) -> set[Rule]:
    rules = set()
    by_access: dict[str, dict[str, int]] = defaultdict(dict)
    for observation in seen:
        if not (mask := observation.blocks & blocks):
            continue
        access, pattern = observation.rule
        if observation.is_exact:
            rules.add(observation.rule)
            continue
        for tree in trees:
            if tree.access == access and pattern.startswith(tree.pattern):
                pattern = f"{tree.pattern}{ANY_FOLDERS}/{pattern.rpartition('/')[2]}"
        by_access[access][pattern] = by_access[access].get(pattern, 0) | mask
    return rules | {
        Rule(access, pattern)
        for access, patterns in by_access.items()
        for pattern in generalised(access, patterns)
    }


def _misses(seen: Sequence[Observation], trees: Sequence[Rule]) -> Iterator[Observation]:
    for block in range(BLOCKS):
        if alone := [observation for observation in seen if observation.blocks == 1 << block]:
            others = Allowance(rules_of(seen, trees, ALL_BLOCKS ^ 1 << block))
            yield from (o for o in alone if not any(o.rules_in(others)))


def _growing_trees(misses: Iterable[Observation]) -> list[Rule]:
    """Find the deepest folders below which every block went to new places, as a backup does."""
    left = {
        (miss.rule.access, miss.rule.pattern.rpartition("/")[0] + "/"): miss.blocks
        for miss in misses
        if "/" in miss.rule.pattern and not miss.is_exact
    }
    trees = []
    for depth in range(max((folder.count("/") for _, folder in left), default=0), 0, -1):
        below = defaultdict(list)
        for access, folder in left:
            if folder.count("/") >= depth:
                below[Rule(access, "/".join(folder.split("/")[:depth]) + "/")].append(folder)
        for tree, folders in below.items():
            blocks = sum({left[tree.access, folder] for folder in folders})
            if len(folders) >= _FEWEST_STRAY_FOLDERS and is_steady(blocks):
                trees.append(tree)
                for folder in folders:
                    del left[tree.access, folder]
    return trees

"""Link selection (Chen et al., algorithm 3): supports like the lexicon and unlike each other."""

from anrad.compiler.detectors.confabulation.sample import Parts, Sample
from anrad.compiler.settings import Settings
from anrad.model_format.detectors.confabulation import Cell

# Other features' history is tried only for the few that are most alike in the present, or one
# frame back. Trying all of it would multiply the cost by the window.
_FEATURES_WITH_HISTORY = 4


def select_links(parts: Parts, sample: Sample, settings: Settings) -> Parts:
    taken = {Cell(part.feature, part.lag) for part in parts}

    def ranked(cells: list[Cell]) -> list[tuple[float, Cell]]:
        scored = [(sample.similarity(parts, (cell,)), cell) for cell in cells if cell not in taken]
        return sorted(scored, key=lambda pair: (-pair[0], pair[1].lag, pair[1].feature))

    near = _near_cells(parts, sample)
    closest = [cell.feature for _, cell in ranked(near)[:_FEATURES_WITH_HISTORY]]
    features = {*closest, *(part.feature for part in parts)}
    history = [Cell(feature, lag) for feature in features for lag in range(sample.window)]
    most = settings.most_links if len(parts) == 1 else settings.most_composite_links
    supports: list[Cell] = []
    for similarity, cell in ranked(list({*near, *history})):
        if similarity < settings.link_from or len(supports) == most:
            break
        if all(sample.similarity((cell,), (s,)) <= settings.redundant_above for s in supports):
            supports.append(cell)
    return tuple(supports)


def _near_cells(parts: Parts, sample: Sample) -> list[Cell]:
    """A composite tries only the features that are most like one of its own."""
    cells = list(dict.fromkeys(cell for part in parts for cell in sample.candidates(part.feature)))
    if len(parts) == 1:
        return cells
    singles = [(Cell(feature),) for feature in {part.feature for part in parts}]
    likeness = {cell: max(sample.similarity(one, (cell,)) for one in singles) for cell in cells}
    return sorted(cells, key=lambda cell: -likeness[cell])[: 8 * _FEATURES_WITH_HISTORY]

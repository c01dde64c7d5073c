"""A frame's outstanding lexicons, in words."""

import math
from collections.abc import Sequence

from anrad.model_format.arrays import F64, U16, Array
from anrad.model_format.detectors.confabulation import Cell, Lexicon, Network, radix, symbol_counts
from anrad.model_format.model import ABSENT, EMPTY, FIRST_VALUE, SCORE_ONE, Feature
from anrad.runtime_c.alerting.reasons import MOST_REASONS, Reason, amount, span, with_unit

_OUTSTANDING = 0.8  # the paper's bar, taken here as a share of the frame's highest score
_MOST_CONDITIONS = 3


def cell_name(cell: Cell, features: Sequence[Feature]) -> str:
    name = features[cell.feature].name
    return f"{name}[-{cell.lag}]" if cell.lag else name


def lexicon_name(lexicon: Lexicon, features: Sequence[Feature]) -> str:
    return ", ".join(cell_name(part, features) for part in lexicon.parts)


class Wording:
    """Words for one frame, given its window of symbols and its own values."""

    def __init__(
        self,
        features: Sequence[Feature],
        names: Sequence[Sequence[str]],
        network: Network,
        window: U16,
        values: F64,
        is_table: bool,
    ) -> None:
        self._features, self._names, self._network = features, names, network
        self._window, self._values, self._is_table = window, values, is_table
        self._counts = symbol_counts(features, network.edges)
        self._is_sequence = len(features) == 1 and not features[0].numeric

    def outstanding(self, scores: Array) -> list[int]:
        """Pick the simplest of the highest-scoring lexicons, each about other features."""
        lexicons = self._network.lexicons
        loud = (scores >= max(_OUTSTANDING * scores.max(), 1)).nonzero()[0].tolist()
        loud.sort(key=lambda index: (len(lexicons[index].parts), -scores[index]))
        chosen: list[int] = []
        told: set[int] = set()
        for index in loud:
            about = {part.feature for part in lexicons[index].parts}
            if told.isdisjoint(about) and len(chosen) < MOST_REASONS:
                told |= about
                chosen.append(index)
        return chosen

    def reason(self, index: int, score: int, reference: int) -> Reason:
        lexicon = self._network.lexicons[index]
        observed = ", ".join(map(self._observed, lexicon.parts))
        expected = self._expected(lexicon, reference)
        name = lexicon_name(lexicon, self._features)
        present = [cell for cell in lexicon.supports if self._symbol(cell) != ABSENT]
        if self._is_sequence:
            lead = self._lead_up(lexicon)
        elif self._is_table:
            text = self._sentence(lexicon, present, expected)
            return Reason(name, score / SCORE_ONE, expected, observed, text)
        else:
            conditions = [
                f"{cell_name(cell, self._features)} {self._observed(cell)}"
                for cell in present[:_MOST_CONDITIONS]
            ]
            lead = f"{name} (with {', '.join(conditions)})" if conditions else name
        text = f"{lead}: expected {expected}, saw {observed}"
        return Reason(name, score / SCORE_ONE, expected, observed, text)

    def _sentence(self, lexicon: Lexicon, supports: Sequence[Cell], expected: str) -> str:
        said = " and ".join(map(self._clause, lexicon.parts))
        if len(lexicon.parts) > 1:
            return f"{said}, which is rare"
        (part,) = lexicon.parts
        if self._symbol(part) >= self._counts[part.feature]:
            is_name = not self._features[part.feature].numeric
            return f"{said}, which is new" if is_name else f"{said}, beyond all of training"
        return f"{said}, usually {expected}" + "".join(
            f" when {self._clause(s)}" for s in supports[:1]
        )

    def _clause(self, cell: Cell) -> str:
        name = self._features[cell.feature].name
        if not cell.lag:
            return f"{name} is {self._observed(cell)}"
        when = "just before" if cell.lag == 1 else f"{cell.lag} rows before"
        return f"{name} was {self._observed(cell)} {when}"

    def _lead_up(self, lexicon: Lexicon) -> str:
        oldest = max(part.lag for part in lexicon.parts)
        before = [Cell(0, lag) for lag in range(len(self._window) - 1, oldest, -1)]
        known = [self._observed(cell) for cell in before if self._symbol(cell) != ABSENT]
        return f"after {', '.join(known[-_MOST_CONDITIONS:])}" if known else "at the start"

    def _symbol(self, cell: Cell) -> int:
        return int(self._window[-1 - cell.lag, cell.feature])

    def _observed(self, cell: Cell) -> str:
        value = self._values[cell.feature]
        if self._features[cell.feature].numeric and cell.lag == 0 and not math.isnan(value):
            feature = self._features[cell.feature]
            edges = self._network.edges[cell.feature]
            width = float(edges[-1] / 2 - edges[0] / 2) if len(edges) else 0
            # A feature with a unit is derived, and its last digits are noise.
            return with_unit(f"{value:.4g}" if feature.unit else amount(value, width), feature)
        return self._words(cell._replace(coarseness=0), self._symbol(cell))

    def _expected(self, lexicon: Lexicon, reference: int) -> str:
        if reference < 0:
            return "anything"
        key, words = int(lexicon.keys[reference]), []
        for part in reversed(lexicon.parts):
            key, digit = divmod(key, radix(part, self._counts))
            words.append(self._words(part, digit))
        return ", ".join(reversed(words))

    def _words(self, cell: Cell, symbol: int) -> str:
        if symbol in (ABSENT, EMPTY):
            return "nothing"
        index = symbol - FIRST_VALUE
        if not self._features[cell.feature].numeric:
            names = self._names[cell.feature]
            return names[index] if index < len(names) else "something new"
        edges = self._network.edges[cell.feature]
        bins = len(edges) - 1
        if bins < 1:
            return "a number"
        if index > bins:
            return f"under {edges[0]:.6g}"
        if index == bins:
            return f"over {edges[-1]:.6g}"
        first = index << cell.coarseness
        return span(edges[first], edges[min(first + (1 << cell.coarseness), bins)])

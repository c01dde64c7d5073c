"""The part of a model that judges the order of frames. See docs/method.md."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, I16, I64, U16, U32, U64
from anrad.model_format.checks import all_within, in_range, require, require_fit, rises, within
from anrad.model_format.frames import is_calls
from anrad.model_format.model import FIRST_VALUE, MAX_VALUES, SCORE_ONE, Feature, Model
from anrad.model_format.system_calls import SENSITIVE_CALLS

NAME = "confabulation"

MAX_LEXICONS = 8192
MAX_PARTS = 32
MAX_SUPPORTS = 8
MAX_SYMBOLS = 65535
MAX_KEY_SPACE = 2**63
MAX_WEIGHT = 32767 // (MAX_SUPPORTS + 1)  # a prior and every link add up within an int16

# The levels of these signals count frames that score 1.
STRETCHES = "long stretch", "medium stretch", "short stretch"
AFTER_INPUT = "after receiving", "after reading"
# The levels of these are one frame's score.
SINGLE_AFTER_INPUT = "sensitive call after receiving", "sensitive call after reading"
SINGLE_CALLS = "new call", *SENSITIVE_CALLS
SIGNALS = STRETCHES + AFTER_INPUT + SINGLE_AFTER_INPUT + SINGLE_CALLS
SINGLE_ROW = "single row"  # of a table without order; it takes the place of the first single call
ROW_SIGNALS = (*STRETCHES, *AFTER_INPUT, *SINGLE_AFTER_INPUT, SINGLE_ROW)
GATE = "gate"  # the paper's one signal: a score above it fills a unit, any other none


class Cell(NamedTuple):
    """One feature `lag` frames ago, with 2 ** `coarseness` neighbouring bins merged."""

    feature: int
    lag: int = 0
    coarseness: int = 0


class Lexicon(NamedTuple):
    """A key lexicon and the knowledge links into it.

    Symbol `t` is the combination of `parts` whose mixed-radix number is `keys[t]`. The links
    form one sparse matrix with a row for each symbol of each support, supports in order.
    """

    parts: tuple[Cell, ...]
    supports: tuple[Cell, ...]
    keys: U64
    priors: I16
    row_starts: U32
    targets: U16
    weights: I16
    references: I16  # the highest excitation for each combination of support symbols, or empty


class Network(NamedTuple):
    """Scores one context."""

    edges: tuple[F64, ...]  # for each feature; bin i is edges[i] <= value < edges[i + 1]
    lexicons: tuple[Lexicon, ...]
    typical: int = 0  # the mean held-out score
    calls: I64 = np.zeros(0, np.int64)  # of system calls: how often training had each symbol


class Section(NamedTuple):
    networks: tuple[Network, ...]  # for each context
    is_gated: bool = False


class Facts(NamedTuple):
    """Excitations before they are rounded, with how well each is attested."""

    means: F32  # over the episodes that had it
    episodes: F32
    idle: F32  # the age of the episodes since it was last seen


class Knowledge(NamedTuple):
    """All that is known of one lexicon."""

    keys: U64
    priors: Facts
    pairs: I64  # row * len(keys) + symbol, rising
    links: Facts


class State(NamedTuple):
    p0: float
    band_gap: float
    knowledge: tuple[tuple[Knowledge, ...], ...]  # for each context and lexicon


def networks_of(model: Model) -> tuple[Network, ...]:
    section: Section = model.sections[NAME]
    return section.networks


def symbol_counts(features: Sequence[Feature], edges: Sequence[F64]) -> list[int]:
    """Count each feature's known symbols."""
    return [
        FIRST_VALUE + (max(len(bins) - 1, 0) if feature.numeric else len(feature.vocabulary))
        for feature, bins in zip(features, edges, strict=True)
    ]


def radix(cell: Cell, counts: Sequence[int]) -> int:
    """Count the digits that a cell can contribute to a key."""
    values = counts[cell.feature] - FIRST_VALUE
    return FIRST_VALUE + -(-values >> cell.coarseness)


def validate(section: Section, model: Model) -> None:
    require(len(section.networks) == len(model.contexts), "each context needs a network")
    for network in section.networks:
        require(len(network.edges) == len(model.features), "each feature needs its bin edges")
        for feature, edges in zip(model.features, network.edges, strict=True):
            within("the number of bin edges", len(edges), 0, (MAX_VALUES + 1) * feature.numeric)
            require(np.isfinite(edges).all() and rises(edges), "bin edges must be finite and rise")
        within("the number of lexicons", len(network.lexicons), 1, MAX_LEXICONS)
        counts = symbol_counts(model.features, network.edges)
        for lexicon in network.lexicons:
            for cell in lexicon.parts + lexicon.supports:
                _validate_cell(model, cell)
            _validate_symbols(lexicon, counts)
            _validate_links(lexicon, counts)
        within("the typical score", network.typical, 0, SCORE_ONE)
        within("the number of calls", len(network.calls), 0, counts[0] * is_calls(model.features))
        all_within("a count of calls", network.calls, 2**53)


def _validate_cell(model: Model, cell: Cell) -> None:
    within("a cell's feature", cell.feature, 0, len(model.features) - 1)
    within("a cell's lag", cell.lag, 0, model.window - 1)
    most = 15 if model.features[cell.feature].numeric else 0
    within("a cell's coarseness", cell.coarseness, 0, most)


def _validate_symbols(lexicon: Lexicon, counts: Sequence[int]) -> None:
    within("the number of parts", len(lexicon.parts), 1, MAX_PARTS)
    within("the number of symbols", len(lexicon.keys), 0, MAX_SYMBOLS)
    key_space = math.prod(radix(part, counts) for part in lexicon.parts)
    within("a lexicon's key space", key_space, 1, MAX_KEY_SPACE)
    require(rises(lexicon.keys), "keys must rise")
    all_within("a key", lexicon.keys, key_space - 1)
    require(len(lexicon.priors) == len(lexicon.keys), "each symbol needs a prior")
    all_within("a prior", lexicon.priors, MAX_WEIGHT)


def _validate_links(lexicon: Lexicon, counts: Sequence[int]) -> None:
    within("the number of supports", len(lexicon.supports), 0, MAX_SUPPORTS)
    require(not any(cell.coarseness for cell in lexicon.supports), "a support is coarsened")
    starts, targets = lexicon.row_starts, lexicon.targets
    rows = sum(counts[cell.feature] for cell in lexicon.supports)
    require(len(starts) == rows + 1, "each support symbol needs a row")
    require(
        starts[0] == 0 and starts[-1] == len(targets) and (starts[1:] >= starts[:-1]).all(),
        "rows must cover the links in order",
    )
    require(len(lexicon.weights) == len(targets), "each link needs a weight")
    all_within("a link's weight", lexicon.weights, MAX_WEIGHT)
    all_within("a link's target", targets, len(lexicon.keys) - 1)
    in_order = np.ones(len(targets) + 1, bool)
    in_order[1:-1] = targets[1:] > targets[:-1]
    in_order[starts] = True
    require(in_order.all(), "targets must rise within a row")
    combinations = math.prod(counts[cell.feature] for cell in lexicon.supports)
    require(len(lexicon.references) in (0, combinations), "references must be whole or absent")


def validate_state(state: State, section: Section, model: Model) -> None:
    require_fit(1e-30 < state.p0 < 0.9 and 0 <= state.band_gap < 1e6)
    require_fit(list(map(len, state.knowledge)) == [len(n.lexicons) for n in section.networks])
    strongest = 1.0001 * (state.band_gap - math.log(state.p0))
    for network, known in zip(section.networks, state.knowledge, strict=True):
        counts = symbol_counts(model.features, network.edges)
        for lexicon, knowledge in zip(network.lexicons, known, strict=True):
            _check_knowledge(knowledge, lexicon, counts, strongest)


def _check_knowledge(
    knowledge: Knowledge, lexicon: Lexicon, counts: list[int], strongest: float
) -> None:
    keys, priors, pairs, links = knowledge
    require_fit(np.array_equal(keys, lexicon.keys) and rises(pairs))
    rows = sum(counts[support.feature] for support in lexicon.supports)
    all_within("a link of the training section", pairs, rows * len(keys) - 1)
    for size, facts in (len(keys), priors), (len(pairs), links):
        require_fit(
            all(len(column) == size for column in facts) and in_range(facts.means, 0, strongest)
        )
        require_fit(in_range(facts.episodes, 1) and in_range(facts.idle))

"""Every rule that the C runtime relies on. It indexes by these tables without checking again."""

import math
from collections.abc import Sequence

import numpy as np

from anrad.model_format import model as limits
from anrad.model_format.arrays import Array
from anrad.model_format.errors import MalformedError
from anrad.model_format.frames import is_calls
from anrad.model_format.mixing import (
    DISCRIMINANT,
    MAX_PROTOTYPES,
    MAX_ROOTS,
    MIX_WIDTH,
    Judge,
    Mixing,
)
from anrad.model_format.model import (
    Cell,
    Decision,
    Guard,
    Lexicon,
    Model,
    Network,
    radix,
    symbol_counts,
)

_LARGEST = 1e6  # so that no sum of single-precision products overflows


def validate(model: Model) -> None:
    """Raise MalformedError unless the model is safe to score with."""
    _within("the window", model.window, 1, limits.MAX_WINDOW)
    _within("the number of features", len(model.features), 1, limits.MAX_FEATURES)
    _within("the number of networks", len(model.networks), 1, limits.MAX_NETWORKS)
    _distinct("a feature", [feature.name for feature in model.features])
    _distinct("a context", [network.context for network in model.networks])
    for feature in model.features:
        most = 0 if feature.numeric else limits.MAX_VALUES
        _within("the size of a vocabulary", len(feature.vocabulary), 0, most)
        _distinct("a name in a vocabulary", feature.vocabulary)
    rates = model.budget.wanted, model.budget.vouched
    _require(all(0 < rate < math.inf for rate in rates), "a false-alarm rate is out of range")
    for network in model.networks:
        _validate_network(model, network)


def _validate_network(model: Model, network: Network) -> None:
    _require(len(network.edges) == len(model.features), "each feature needs its bin edges")
    for feature, edges in zip(model.features, network.edges, strict=True):
        most = limits.MAX_VALUES + 1 if feature.numeric else 0
        _within("the number of bin edges", len(edges), 0, most)
        _require(np.isfinite(edges).all() and _rises(edges), "bin edges must be finite and rise")
    _within("the number of lexicons", len(network.lexicons), 1, limits.MAX_LEXICONS)
    counts = symbol_counts(model.features, network.edges)
    for lexicon in network.lexicons:
        for cell in lexicon.parts + lexicon.supports:
            _validate_cell(model, cell)
        _validate_symbols(lexicon, counts)
        _validate_links(lexicon, counts)
    _validate_decision(network.decision)
    if guard := network.decision.guard:
        _require(len(counts) == 1 and not model.features[0].numeric, "a guard needs a lone name")
        _validate_guard(guard, counts[0])
    is_like_first = (network.mixing is None) == (model.networks[0].mixing is None)
    _require(is_like_first, "all networks must judge mixes, or none")
    if network.mixing:
        _require(is_calls(model.features), "only system calls have mixes")
        _validate_mixing(network.mixing, min(counts[0], MIX_WIDTH))


def _validate_cell(model: Model, cell: Cell) -> None:
    _within("a cell's feature", cell.feature, 0, len(model.features) - 1)
    _within("a cell's lag", cell.lag, 0, model.window - 1)
    most = 15 if model.features[cell.feature].numeric else 0
    _within("a cell's coarseness", cell.coarseness, 0, most)


def _validate_symbols(lexicon: Lexicon, counts: Sequence[int]) -> None:
    _within("the number of parts", len(lexicon.parts), 1, limits.MAX_PARTS)
    _within("the number of symbols", len(lexicon.keys), 0, limits.MAX_SYMBOLS)
    key_space = math.prod(radix(part, counts) for part in lexicon.parts)
    _within("a lexicon's key space", key_space, 1, limits.MAX_KEY_SPACE)
    _require(_rises(lexicon.keys), "keys must rise")
    _all_within("a key", lexicon.keys, key_space - 1)
    _require(len(lexicon.priors) == len(lexicon.keys), "each symbol needs a prior")
    _all_within("a prior", lexicon.priors, limits.MAX_WEIGHT)


def _validate_links(lexicon: Lexicon, counts: Sequence[int]) -> None:
    _within("the number of supports", len(lexicon.supports), 0, limits.MAX_SUPPORTS)
    _require(not any(cell.coarseness for cell in lexicon.supports), "a support is coarsened")
    starts, targets = lexicon.row_starts, lexicon.targets
    rows = sum(counts[cell.feature] for cell in lexicon.supports)
    _require(len(starts) == rows + 1, "each support symbol needs a row")
    _require(
        starts[0] == 0 and starts[-1] == len(targets) and (starts[1:] >= starts[:-1]).all(),
        "rows must cover the links in order",
    )
    _require(len(lexicon.weights) == len(targets), "each link needs a weight")
    _all_within("a link's weight", lexicon.weights, limits.MAX_WEIGHT)
    _all_within("a link's target", targets, len(lexicon.keys) - 1)
    in_order = np.ones(len(targets) + 1, bool)
    in_order[1:-1] = targets[1:] > targets[:-1]
    in_order[starts] = True
    _require(in_order.all(), "targets must rise within a row")
    combinations = math.prod(counts[cell.feature] for cell in lexicon.supports)
    _require(len(lexicon.references) in (0, combinations), "references must be whole or absent")


def _validate_decision(decision: Decision) -> None:
    _within("the number of buckets", len(decision.buckets), 1, limits.MAX_BUCKETS)
    for bucket in decision.buckets:
        _within("a bucket's leak", bucket.leak, 0, limits.SCORE_ONE)
        _within("a bucket's capacity", bucket.capacity, 0, limits.MAX_CAPACITY)
    _within("the gate", decision.gate or 0, 0, limits.SCORE_ONE)
    _within("the typical score", decision.typical, 0, limits.SCORE_ONE)
    _within("calm_frames", decision.calm_frames, 1, 2**31)


def _validate_guard(guard: Guard, symbols: int) -> None:
    _require(guard.symbols == symbols, "a guard must have its feature's symbols")
    _within("a guard's reach", guard.reach, 1, limits.MAX_PLACES)
    _within("the number of places", len(guard.places), 1, limits.MAX_PLACES)
    _require(len(guard.places) == 1 + guard.reach * len(guard.inputs), "a guard lacks places")
    for place in guard.places:
        _within("a place's capacity", place.capacity, 0, limits.MAX_CAPACITY)
        for symbol in guard.inputs + place.forbidden:
            _within("a guard's symbol", symbol, 0, symbols - 1)
    _within("settling_frames", guard.settling_frames, 0, 2**31)
    _within("out_of_place", guard.out_of_place, 0, limits.SCORE_ONE)


def _validate_mixing(mixing: Mixing, symbols: int) -> None:
    for judge in mixing.judges:
        _validate_judge(judge, symbols)
    _require(len(mixing.calls) == symbols, "each symbol needs its count of calls")
    _require(mixing.shares.judge.roots == 1, "shares must be judged by their square roots")
    alarms = [alarm for alarm in (mixing.shares, mixing.attacks) if alarm]
    figures = [mixing.attack_weight, *(figure for alarm in alarms for figure in alarm[1:])]
    _require(all(0 <= own <= _LARGEST for own in figures), "a mix's threshold is out of range")


def _validate_judge(judge: Judge, symbols: int) -> None:
    rows, count = len(judge.symbols), len(judge.terms)
    _within("a judge's readout", judge.readout, 0, DISCRIMINANT)
    _within("the number of roots", judge.roots, 0, MAX_ROOTS)
    _within("a judge's doubt", judge.doubt, 0, 2**16)
    _within("the number of prototypes", count, 1, MAX_PROTOTYPES)
    _require(rows > 0 and _rises(judge.symbols), "a judge's symbols must rise")
    _all_within("a judge's symbol", np.append(judge.symbols, judge.ignored), symbols - 1)
    _require(len(judge.relevance) == rows, "each symbol needs a relevance")
    _require(len(judge.prototypes) == rows * count, "prototypes must be whole")
    figures = judge.relevance, judge.prototypes, judge.terms, judge.other_relevance, judge.bias
    in_range = all(np.all(np.abs(own) <= _LARGEST) for own in figures)
    _require(in_range and judge.relevance.min() >= 0, "a judge's figure is out of range")


def _require(holds: bool | np.bool_, rule: str) -> None:
    if not holds:
        raise MalformedError(rule)


def _within(what: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise MalformedError(f"{what} is {value}, outside {low} to {high}")


def _all_within(what: str, values: Array, high: int) -> None:
    if len(values):
        _within(what, int(values.min()), 0, high)
        _within(what, int(values.max()), 0, high)


def _distinct(what: str, names: Sequence[str]) -> None:
    _require(len(set(names)) == len(names), f"{what} stands twice")


def _rises(values: Array) -> bool:
    return bool((values[1:] > values[:-1]).all())

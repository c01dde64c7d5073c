"""Every rule that the C runtime relies on. It indexes by these tables without checking again."""

import math
from collections.abc import Sequence

import numpy as np

from anrad.model_format import model as limits
from anrad.model_format.atlas_validation import validate_atlas
from anrad.model_format.checks import all_within, distinct, require, rises, within
from anrad.model_format.frames import is_calls
from anrad.model_format.gauges import Gauges
from anrad.model_format.mixing import (
    MIX_WIDTH,
)
from anrad.model_format.mixing_validation import validate_mixing
from anrad.model_format.model import (
    Cell,
    Decision,
    Guard,
    Lexicon,
    Model,
    Network,
    Reading,
    radix,
    symbol_counts,
)


def validate(model: Model) -> None:
    """Raise MalformedError unless the model is safe to score with."""
    within("the window", model.window, 1, limits.MAX_WINDOW)
    within("the number of features", len(model.features), 1, limits.MAX_FEATURES)
    within("the number of networks", len(model.networks), 1, limits.MAX_NETWORKS)
    distinct("a feature", [feature.name for feature in model.features])
    distinct("a context", [network.context for network in model.networks])
    for feature in model.features:
        most = 0 if feature.numeric else limits.MAX_VALUES
        within("the size of a vocabulary", len(feature.vocabulary), 0, most)
        distinct("a name in a vocabulary", feature.vocabulary)
    rates = model.budget.wanted, model.budget.vouched
    require(all(0 < rate < math.inf for rate in rates), "a false-alarm rate is out of range")
    for network in model.networks:
        _validate_network(model, network)
    if model.atlas:
        validate_atlas(model.atlas)
    _validate_reading(model.reading)


def _validate_reading(reading: Reading) -> None:
    require(reading.subject in limits.SUBJECTS, "the subject is not known")
    fleet = reading.fleet
    require((fleet is not None) == (reading.subject == limits.VEHICLES), "vehicles need a fleet")
    if fleet:
        is_sane = 1e-6 <= fleet.interval <= 1e9 and 0 < fleet.speed_unit < 1e3
        require(is_sane and abs(fleet.latitude) < 90, "a fleet's figure is out of range")
        roles = {own.role for own in reading.roles}
        is_placed = roles >= ({"latitude", "longitude"} if "latitude" in roles else {"x", "y"})
        require(is_placed and "time" in roles, "vehicles need a clock and a place")


def _validate_network(model: Model, network: Network) -> None:
    require(len(network.edges) == len(model.features), "each feature needs its bin edges")
    for feature, edges in zip(model.features, network.edges, strict=True):
        most = limits.MAX_VALUES + 1 if feature.numeric else 0
        within("the number of bin edges", len(edges), 0, most)
        require(np.isfinite(edges).all() and rises(edges), "bin edges must be finite and rise")
    within("the number of lexicons", len(network.lexicons), 1, limits.MAX_LEXICONS)
    counts = symbol_counts(model.features, network.edges)
    for lexicon in network.lexicons:
        for cell in lexicon.parts + lexicon.supports:
            _validate_cell(model, cell)
        _validate_symbols(lexicon, counts)
        _validate_links(lexicon, counts)
    _validate_decision(network.decision)
    if guard := network.decision.guard:
        require(len(counts) == 1 and not model.features[0].numeric, "a guard needs a lone name")
        _validate_guard(guard, counts[0])
    is_like_first = (network.mixing is None) == (model.networks[0].mixing is None)
    require(is_like_first, "all networks must judge mixes, or none")
    first = model.networks[0].gauges
    require((network.gauges is None) == (first is None), "all networks must have gauges, or none")
    if network.gauges and first:
        _validate_gauges(network.gauges, len(first.features), len(model.features))
    if network.mixing:
        require(is_calls(model.features), "only system calls have mixes")
        validate_mixing(network.mixing, min(counts[0], MIX_WIDTH))


def _validate_gauges(gauges: Gauges, count: int, features: int) -> None:
    arrays = [field for field in gauges if isinstance(field, np.ndarray)]
    within("the number of gauges", count, 1, features)
    require(all(len(array) == count for array in arrays), "each gauge needs its figures")
    require(rises(gauges.features), "the gauges' features must rise")
    all_within("a gauge's feature", gauges.features, features - 1)
    all_within("a gauge's parent", gauges.parents, count - 1)
    sizes = gauges.caps, gauges.level_factors, gauges.change_factors, gauges.limits
    positive = *sizes, gauges.pooled_limit, gauges.capacity, gauges.weight, gauges.network_weight
    is_sane = all(np.all((own > 1e-9) & (own < 1e9)) for own in map(np.asarray, positive))
    is_sane &= all(np.all(np.abs(own) < 1e9) for own in (gauges.slopes, gauges.empties))
    is_finite = np.isfinite(gauges.centres) & np.isfinite(gauges.factors) & (gauges.factors > 0)
    require(is_sane and is_finite.all(), "a gauge's figure is out of range")


def _validate_cell(model: Model, cell: Cell) -> None:
    within("a cell's feature", cell.feature, 0, len(model.features) - 1)
    within("a cell's lag", cell.lag, 0, model.window - 1)
    most = 15 if model.features[cell.feature].numeric else 0
    within("a cell's coarseness", cell.coarseness, 0, most)


def _validate_symbols(lexicon: Lexicon, counts: Sequence[int]) -> None:
    within("the number of parts", len(lexicon.parts), 1, limits.MAX_PARTS)
    within("the number of symbols", len(lexicon.keys), 0, limits.MAX_SYMBOLS)
    key_space = math.prod(radix(part, counts) for part in lexicon.parts)
    within("a lexicon's key space", key_space, 1, limits.MAX_KEY_SPACE)
    require(rises(lexicon.keys), "keys must rise")
    all_within("a key", lexicon.keys, key_space - 1)
    require(len(lexicon.priors) == len(lexicon.keys), "each symbol needs a prior")
    all_within("a prior", lexicon.priors, limits.MAX_WEIGHT)


def _validate_links(lexicon: Lexicon, counts: Sequence[int]) -> None:
    within("the number of supports", len(lexicon.supports), 0, limits.MAX_SUPPORTS)
    require(not any(cell.coarseness for cell in lexicon.supports), "a support is coarsened")
    starts, targets = lexicon.row_starts, lexicon.targets
    rows = sum(counts[cell.feature] for cell in lexicon.supports)
    require(len(starts) == rows + 1, "each support symbol needs a row")
    require(
        starts[0] == 0 and starts[-1] == len(targets) and (starts[1:] >= starts[:-1]).all(),
        "rows must cover the links in order",
    )
    require(len(lexicon.weights) == len(targets), "each link needs a weight")
    all_within("a link's weight", lexicon.weights, limits.MAX_WEIGHT)
    all_within("a link's target", targets, len(lexicon.keys) - 1)
    in_order = np.ones(len(targets) + 1, bool)
    in_order[1:-1] = targets[1:] > targets[:-1]
    in_order[starts] = True
    require(in_order.all(), "targets must rise within a row")
    combinations = math.prod(counts[cell.feature] for cell in lexicon.supports)
    require(len(lexicon.references) in (0, combinations), "references must be whole or absent")


def _validate_decision(decision: Decision) -> None:
    within("the number of buckets", len(decision.buckets), 1, limits.MAX_BUCKETS)
    for bucket in decision.buckets:
        within("a bucket's leak", bucket.leak, 0, limits.SCORE_ONE)
        within("a bucket's capacity", bucket.capacity, 0, limits.MAX_CAPACITY)
    within("the gate", decision.gate or 0, 0, limits.SCORE_ONE)
    within("the typical score", decision.typical, 0, limits.SCORE_ONE)
    within("calm_frames", decision.calm_frames, 1, 2**31)


def _validate_guard(guard: Guard, symbols: int) -> None:
    require(guard.symbols == symbols, "a guard must have its feature's symbols")
    within("a guard's reach", guard.reach, 1, limits.MAX_PLACES)
    within("the number of places", len(guard.places), 1, limits.MAX_PLACES)
    require(len(guard.places) == 1 + guard.reach * len(guard.inputs), "a guard lacks places")
    for place in guard.places:
        within("a place's capacity", place.capacity, 0, limits.MAX_CAPACITY)
        for symbol in guard.inputs + place.forbidden:
            within("a guard's symbol", symbol, 0, symbols - 1)
    within("settling_frames", guard.settling_frames, 0, 2**31)
    within("out_of_place", guard.out_of_place, 0, limits.SCORE_ONE)

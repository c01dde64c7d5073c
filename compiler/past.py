"""What an update starts from: the old model, restated in the new input's wider vocabulary."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anrad.compiler.memory import build_lexicon, renumbered
from anrad.compiler.references import with_references
from anrad.compiler.settings import Settings
from anrad.compiler.structure import Node
from anrad.model_format.errors import InputError
from anrad.model_format.mixing import MIX_WIDTH
from anrad.model_format.model import (
    EMPTY,
    MAX_KEY_SPACE,
    Decision,
    Model,
    Network,
    radix,
    symbol_counts,
)
from anrad.model_format.training import NetworkTraining


class Learned(NamedTuple):
    network: Network
    training: NetworkTraining

    @property
    def nodes(self) -> list[Node]:
        return [Node(own.parts, own.supports) for own in self.network.lexicons]


def restated(past: Learned, old: Model, shell: Model, settings: Settings) -> Learned:
    """Give a network that scores as it did, with the features of `shell`."""
    before, after = (symbol_counts(own.features, past.network.edges) for own in (old, shell))
    if before == after:
        return past
    past = with_counts(past, before, after)
    lexicons = tuple(
        build_lexicon(known, node, after, settings.p0, settings.band_gap)
        for known, node in zip(past.training.knowledge, past.nodes, strict=True)
    )
    network = past.network._replace(lexicons=lexicons)
    if mixing := network.mixing:
        calls = np.pad(mixing.calls, (0, min(after[0], MIX_WIDTH) - len(mixing.calls)))
        network = network._replace(mixing=mixing._replace(calls=calls))
    network = network._replace(decision=_with_symbols(network.decision, after[0]))
    return past._replace(network=with_references(network, shell))


def with_counts(past: Learned, before: Sequence[int], after: Sequence[int]) -> Learned:
    """Renumber the knowledge alone."""
    if any(math.prod(radix(p, after) for p in own.parts) > MAX_KEY_SPACE for own in past.nodes):
        raise InputError("the input has too many new names for this model; compile it afresh")
    pairs = zip(past.training.knowledge, past.nodes, strict=True)
    knowledge = tuple(renumbered(*pair, before, after) for pair in pairs)
    return past._replace(training=past.training._replace(knowledge=knowledge))


def _with_symbols(decision: Decision, symbols: int) -> Decision:
    """A call that has just been given a symbol stays forbidden wherever any new call was."""
    if not (guard := decision.guard):
        return decision
    added = tuple(range(guard.symbols, symbols))
    places = tuple(
        place._replace(forbidden=place.forbidden + added * (EMPTY in place.forbidden))
        for place in guard.places
    )
    return decision._replace(guard=guard._replace(symbols=symbols, places=places))

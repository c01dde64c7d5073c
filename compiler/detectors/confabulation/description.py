"""What each context's network has learned."""

from collections.abc import Iterator
from typing import Any

from anrad.compiler.detectors import Description
from anrad.model_format.detectors.confabulation import GATE, NAME, STRETCHES, Network, networks_of
from anrad.model_format.frames import is_calls
from anrad.model_format.model import FIRST_VALUE, NEVER, SCORE_ONE, Model, array_bytes
from anrad.runtime_c.detectors.confabulation.decision import PAPER_CAPACITY
from anrad.runtime_c.detectors.confabulation.reasons import cell_name, lexicon_name

_UNFAMILIAR_SCORE = 0.5
_SLOW_FRAMES = 1000


def frames_to_alert(model: Model) -> list[int | None]:
    """Count the unseen frames that an alert takes anywhere, for each context; None if none do."""
    if model.sections[NAME].is_gated:
        gates = model.thresholds_of(NAME, [GATE]).ravel()
        return [int(PAPER_CAPACITY) + 1 if gate < 1 else None for gate in gates]
    least = model.thresholds_of(NAME, STRETCHES).min(axis=1)
    return [int(level) + 1 if level < NEVER else None for level in least]


def describe(model: Model) -> Description:
    networks, delays = networks_of(model), frames_to_alert(model)
    lexicons = [lexicon for network in networks for lexicon in network.lexicons]
    facts = [_facts(model, *pair) for pair in zip(networks, delays, strict=True)]
    doubts = {
        "the data never changes, so any change will look anomalous": [
            all(len(lexicon.keys) <= 1 for lexicon in network.lexicons) for network in networks
        ],
        "most held-out frames looked new, so anomalies will hardly stand out; record more": [
            network.typical > _UNFAMILIAR_SCORE * SCORE_ONE for network in networks
        ],
        "some training data is like none of the rest, so most alerts take over "
        f"{_SLOW_FRAMES:,} odd frames; record each kind of work, and a restart, more than once": [
            (delay or 0) > _SLOW_FRAMES for delay in delays
        ],
        "blind: held-out data reached the highest score, so no order of frames can alert": [
            delay is None for delay in delays
        ],
    }
    return Description(
        contexts=[(context, list(_lines(context))) for context in facts],
        sizes={
            "networks": len(networks),
            "lexicons": len(lexicons),
            "links": sum(len(lexicon.supports) for lexicon in lexicons),
            "patterns": sum(len(lexicon.keys) for lexicon in lexicons),
        },
        knows=_known(model, networks),
        doubts=[
            ([n for n, holds in enumerate(found) if holds], text)
            for text, found in doubts.items()
            if any(found)
        ],
    )


def _known(model: Model, networks: tuple[Network, ...]) -> dict[str, list[str]]:
    if is_calls(model.features):
        calls = zip(model.features[0].vocabulary, networks[0].calls[FIRST_VALUE:], strict=False)
        return {"new calls": [name for name, count in calls if count]}
    ranges = [
        f"{feature.name} {edges[0]:.6g} to {edges[-1]:.6g}"
        for network in networks
        for feature, edges in zip(model.features, network.edges, strict=True)
        if len(edges)
    ]
    names = {
        f"new values of {feature.name}": list(feature.vocabulary) for feature in model.features
    }
    return names | {"wider ranges": ranges}


def _facts(model: Model, network: Network, delay: int | None) -> dict[str, Any]:
    bins = zip(model.features, network.edges, strict=True)
    return {
        "bytes": array_bytes(network),
        "bins": {feature.name: edges.tolist() for feature, edges in bins if feature.numeric},
        "typical_score": network.typical / SCORE_ONE,
        "fewest_frames_to_alert": delay,
        "lexicons": [
            {
                "name": lexicon_name(lexicon, model.features),
                "links": [cell_name(cell, model.features) for cell in lexicon.supports],
                "symbols": len(lexicon.keys),
                "weights": len(lexicon.weights),
                "bytes": array_bytes(lexicon),
            }
            for lexicon in network.lexicons
        ],
    }


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    yield f"typical score {facts['typical_score']:.3f}"
    if fewest := facts["fewest_frames_to_alert"]:
        yield f"unguarded, an alert takes {fewest} frames"
    width = max(len("lexicon"), *(len(lexicon["name"]) for lexicon in facts["lexicons"]))
    yield f"{'lexicon':<{width}}  {'symbols':>7}  {'bytes':>9}  links from"
    for lexicon in facts["lexicons"]:
        sizes = f"{lexicon['symbols']:>7,}  {lexicon['bytes']:>9,}"
        yield f"{lexicon['name']:<{width}}  {sizes}  {', '.join(lexicon['links']) or '-'}"

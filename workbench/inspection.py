"""anrad inspect: what a model has learned."""

import argparse
import json
import os
from collections.abc import Iterator
from typing import Any

from anrad.model_format.errors import printable
from anrad.model_format.gauges import Gauges, gauge_bytes
from anrad.model_format.model import (
    MAX_CAPACITY,
    SCORE_ONE,
    Decision,
    Model,
    ModelFile,
    Network,
    Reading,
    frames_to_alert,
    lexicon_bytes,
    scoring_bytes,
    table_bytes,
)
from anrad.model_format.storage import VERSION, load
from anrad.runtime_c.reasons import cell_name, lexicon_name
from anrad.workbench.atlas_inspection import atlas_text, describe_atlas
from anrad.workbench.mix_inspection import describe_mixing, mixing_text


def run(options: argparse.Namespace) -> int:
    facts = describe(load(options.model, training=False), os.path.getsize(options.model))
    print(json.dumps(facts, indent=2) if options.json else "\n".join(map(printable, _text(facts))))
    return 0


def describe(stored: ModelFile, file_bytes: int) -> dict[str, Any]:
    model = stored.model
    return {
        "format_version": VERSION,
        "sha256": stored.digest,
        "preset": model.preset,
        "file_bytes": file_bytes,
        "scoring_bytes": scoring_bytes(model),
        "window": model.window,
        "reading": _describe_reading(model.reading),
        "budget": {
            "unit": f"alerts {model.budget.unit}",
            "wanted": model.budget.wanted,
            "vouched": model.budget.vouched,
        },
        "launches": [own._asdict() for own in model.lineage.launches] if model.lineage else None,
        "features": [feature._asdict() for feature in model.features],
        "envelopes": describe_atlas(model.atlas) if model.atlas else [],
        "networks": [_describe_network(model, network) for network in model.networks],
    }


def _describe_reading(reading: Reading) -> dict[str, Any]:
    fleet = reading.fleet and reading.fleet._asdict()
    return reading._asdict() | {"roles": dict(reading.roles), "fleet": fleet}


def _describe_network(model: Model, network: Network) -> dict[str, Any]:
    decision = network.decision
    return {
        "context": network.context,
        "frames": network.frames,
        "scoring_bytes": table_bytes(network),
        "bins": {
            feature.name: edges.tolist()
            for feature, edges in zip(model.features, network.edges, strict=True)
            if feature.numeric
        },
        "thresholds": {
            "typical_score": decision.typical / SCORE_ONE,
            "gate": None if decision.gate is None else decision.gate / SCORE_ONE,
            "buckets": [
                {"leak": bucket.leak / SCORE_ONE, "capacity": bucket.capacity / SCORE_ONE}
                for bucket in (decision.buckets[:-1] if decision.guard else decision.buckets)
            ],
            "guard": _describe_guard(model, decision),
            "fewest_frames_to_alert": frames_to_alert(decision),
        },
        "lexicons": [
            {
                "name": lexicon_name(lexicon, model.features),
                "links": [cell_name(cell, model.features) for cell in lexicon.supports],
                "symbols": len(lexicon.keys),
                "weights": len(lexicon.weights),
                "bytes": lexicon_bytes(lexicon),
            }
            for lexicon in network.lexicons
        ],
        "gauges": network.gauges and _describe_gauges(model, network.gauges),
        "mixes": network.mixing and describe_mixing(network.mixing, model.features[0].vocabulary),
    }


def _describe_gauges(model: Model, gauges: Gauges) -> dict[str, Any]:
    names = [model.features[index].name for index in gauges.features]
    pairs = zip(names, gauges.parents.tolist(), strict=True)
    return {
        "bytes": gauge_bytes(gauges),
        "rows_are_ordered": gauges.is_ordered,
        "capacity": gauges.capacity,
        "follows": {name: names[parent] for name, parent in pairs if names[parent] != name},
    }


def _describe_guard(model: Model, decision: Decision) -> list[dict[str, Any]]:
    guard = decision.guard
    if guard is None:
        return []
    names = ["", "any new call", *model.features[0].vocabulary]
    near = [f"{n + 1} after {names[own]}" for own in guard.inputs for n in range(guard.reach)]
    return [
        {
            "place": name,
            "leak": decision.buckets[-1].leak / SCORE_ONE,
            "capacity": place.capacity / SCORE_ONE if place.capacity < MAX_CAPACITY else None,
            "forbidden": sorted(names[symbol] for symbol in place.forbidden),
        }
        for name, place in zip(["anywhere", *near], guard.places, strict=True)
    ]


def _text(facts: dict[str, Any]) -> Iterator[str]:
    budget = facts["budget"]
    yield f"model     {facts['sha256']}"
    yield f"format    {facts['format_version']}, {facts['preset']} preset"
    yield f"size      {facts['file_bytes']:,} bytes, {facts['scoring_bytes']:,} for scoring"
    yield f"budget    {budget['wanted']:g} {budget['unit']}; vouched for: {budget['vouched']:.3g}"
    yield f"window    {facts['window']} frames"
    for role, column in facts["reading"].items():
        if isinstance(column, dict):
            column = ", ".join(f"{name}={value}" for name, value in column.items())
        if column not in (None, ""):
            yield f"{role:<9} {column}"
    for feature in facts["features"]:
        kind = "number" if feature["numeric"] else f"{len(feature['vocabulary'])} names"
        yield f"feature   {feature['name']} ({kind})"
    for launch in facts["launches"] or ():
        yield f"launch    {launch['parent']} starts {launch['program']}"
    yield from atlas_text(facts["envelopes"])
    for network in facts["networks"]:
        yield ""
        yield from _network_text(network)


def _network_text(network: dict[str, Any]) -> Iterator[str]:
    thresholds = network["thresholds"]
    yield f"network {network['context'] or '(general)'}: {network['frames']:,} frames"
    yield f"  typical score {thresholds['typical_score']:.3f}"
    if thresholds["gate"] is not None:
        yield f"  a score above {thresholds['gate']:.3f} fills 1"
    for bucket in thresholds["buckets"]:
        limit = f"{bucket['leak']:.3f} + {bucket['capacity']:.2f}/n"
        yield f"  threshold for the mean of n frames: {limit}"
    for place in thresholds["guard"]:
        limit = place["capacity"] and f"{place['leak']:.3f} + {place['capacity']:.2f}/n, and "
        yield f"  guard, {place['place']}: {limit or ''}none of {len(place['forbidden'])} calls"
    fewest = thresholds["fewest_frames_to_alert"]
    yield (
        f"  unguarded, an alert takes {fewest} frames" if fewest else "  nothing can raise an alert"
    )
    width = max(len("lexicon"), *(len(lexicon["name"]) for lexicon in network["lexicons"]))
    yield f"  {'lexicon':<{width}}  {'symbols':>7}  {'bytes':>9}  links from"
    for lexicon in network["lexicons"]:
        sizes = f"{lexicon['symbols']:>7,}  {lexicon['bytes']:>9,}"
        yield f"  {lexicon['name']:<{width}}  {sizes}  {', '.join(lexicon['links']) or '-'}"
    if gauges := network["gauges"]:
        order = "in order" if gauges["rows_are_ordered"] else "in no order"
        yield f"  gauges: rows are {order}; capacity {gauges['capacity']:.1f}"
        yield from (f"  {name} follows {parent}" for name, parent in gauges["follows"].items())
    if network["mixes"]:
        yield from mixing_text(network["mixes"])

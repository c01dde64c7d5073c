"""anrad inspect: what a model has learned."""

import argparse
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from anrad.compiler.detectors import descriptions
from anrad.model_format.errors import printable, some
from anrad.model_format.model import NEVER, Model, ModelFile, scoring_bytes
from anrad.model_format.storage import load


def run(options: argparse.Namespace) -> int:
    stored = load(options.model, training=False)
    facts = describe(stored, os.path.getsize(options.model))
    lines = map(printable, _text(stored.model, facts))
    print(json.dumps(facts, indent=2) if options.json else "\n".join(lines))
    return 0


def describe(stored: ModelFile, file_bytes: int) -> dict[str, Any]:
    model, reading = stored.model, stored.model.reading
    facts: dict[str, Any] = {
        "format_version": stored.version,
        "sha256": stored.digest,
        "preset": model.preset,
        "file_bytes": file_bytes,
        "scoring_bytes": scoring_bytes(model),
        "window": model.window,
        "reading": reading._asdict()
        | {"roles": dict(reading.roles), "fleet": reading.fleet and reading.fleet._asdict()},
        "budget": {
            "unit": f"alerts {model.budget.unit}",
            "wanted": model.budget.wanted,
            "vouched": model.budget.vouched,
            "held_out_alerts": model.budget.held_out_alerts,
        },
        "features": [feature._asdict() for feature in model.features],
        "detectors": list(model.sections),
        "networks": [
            {"context": name, "frames": n, "thresholds": {}} for name, n, _ in model.contexts
        ],
    }
    for detector, signal, _ in model.thresholds:
        for context, (level,) in zip(
            facts["networks"], model.thresholds_of(detector, [signal]).tolist(), strict=True
        ):
            if level < NEVER:
                context["thresholds"].setdefault(detector, {})[signal] = level
    for part in descriptions(model):
        facts |= part.facts
        for context, (more, _) in zip(facts["networks"], part.contexts, strict=False):
            context |= more
    return facts


def _text(model: Model, facts: dict[str, Any]) -> Iterator[str]:
    budget, parts = facts["budget"], descriptions(model)
    yield f"model     {facts['sha256']}"
    yield f"format    {facts['format_version']}, {facts['preset']} preset"
    yield f"size      {facts['file_bytes']:,} bytes, {facts['scoring_bytes']:,} for scoring"
    yield f"budget    {budget['wanted']:g} {budget['unit']}; vouched for: {budget['vouched']:.3g}"
    yield f"window    {facts['window']} frames"
    for role, column in facts["reading"].items():
        if isinstance(column, dict):
            column = ", ".join(f"{name}={value}" for name, value in column.items())
        column = ", ".join(column) if isinstance(column, tuple) else column
        if column not in (None, ""):
            yield f"{role:<9} {column}"
    for feature in facts["features"]:
        kind = "number" if feature["numeric"] else f"{len(feature['vocabulary'])} names"
        yield f"feature   {feature['name']} ({kind})"
    yield from (line for part in parts for line in part.lines)
    for index, context in enumerate(facts["networks"]):
        yield ""
        yield f"network {context['context'] or '(general)'}: {context['frames']:,} frames"
        for detector, levels in context["thresholds"].items():
            signals = defaultdict(list)
            for signal, level in levels.items():
                signals[f"{level:.4g}"].append(signal)
            yield from (
                f"  threshold of {detector}, {some(names)}: {level}"
                for level, names in signals.items()
            )
        yield from (
            f"  {line}" for part in parts if part.contexts for line in part.contexts[index][1]
        )

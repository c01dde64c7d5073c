"""anrad evaluate: how well a model does on labelled input."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from anrad.feeds.source import STDIN, expand
from anrad.model_format.detection import Detection
from anrad.model_format.errors import InputError
from anrad.model_format.frames import column_key
from anrad.model_format.storage import load
from anrad.workbench.evaluation.labels import BESIDE, beside, by_folder
from anrad.workbench.evaluation.outcomes import Evaluation


def run(options: argparse.Namespace) -> int:
    model = load(options.model, training=False).model
    evaluation = Evaluation(model, Detection(options.detector), options.format)
    files = [file for file in expand(options.paths) if not file.endswith(BESIDE)]
    if options.label and column_key(options.label) in {column_key(f.name) for f in model.features}:
        raise InputError(f"the model has learned {options.label!r}; compile it with --ignore")
    if options.label or any(map(beside, files)):
        if options.normal or options.attacks or STDIN in files or not files:
            raise InputError("with labels for rows, give files or folders, and only those")
        facts = evaluation.by_frame(files, options.label)
    elif labels := by_folder(files, options.normal, options.attacks):
        facts = evaluation.by_stream(labels)
    else:
        raise InputError("give labelled input: paths, or --normal and --attacks")
    lines = (f"{name:<32}{value}" for name, value in summary(facts))
    print(json.dumps(facts) if options.json else "\n".join(lines))
    return 0


def summary(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield f"{facts['unit']}s", f"{facts['normal']:,} normal, {facts['anomalous']:,} anomalous"
    yield "ROC AUC", f"{facts['roc_auc']:.3f}"
    yield "average precision", f"{facts['average_precision']:.3f}"
    for rate, detection in facts["detection_at"].items():
        yield f"detected at {rate} false alarms", f"{detection:.1%}"
    yield "incidents that alert", f"{facts['caught']:,} of {facts['incidents']:,}"
    if facts["caught"]:
        seconds = facts["median_delay_seconds"]
        timed = "" if seconds is None else f", {seconds:,.1f} s"
        yield "median delay", f"{facts['median_delay_frames']:,.0f} frames{timed}"
    rate = f"{facts['false_alert_rate']:,.1f} {facts['false_alert_unit']}"
    yield "false alerts", f"{facts['false_alerts']:,}: {rate}; the budget is {facts['budget']}"

"""anrad, its paper preset and the peers on each labelled set. Usage: detection.py DATA [SET...]

A peer gets the best of its variants for each set, chosen on the test data.
"""

import json
import re
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import peers
from common import read_traces, replayed, run
from labelled_sets import SETS
from sklearn.metrics import average_precision_score, roc_auc_score

from anrad.feeds.stored import StoredFeed
from anrad.model_format.frames import Labels
from anrad.model_format.storage import load
from anrad.workbench.evaluation.labels import by_row

MEASURES = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}
MOST_NAMES = 16  # of a column, that get a dimension each


def evaluated(case, model, preset):
    ignored = [word for name in case.ignored for word in ("--ignore", name)]
    run("anrad-compile", case.training, "-o", model, "--preset", preset, *ignored)
    label = ["--label", case.label] * bool(case.label)
    return json.loads(
        run("anrad", "evaluate", model, case.test, "--json", *label, output=subprocess.PIPE)
    )


def frames_of(path, model):
    """Give anrad's own features as numbers, and each frame's stream and row."""
    pieces = []
    for batch in StoredFeed.for_model([str(path)], model, None, lambda _: None):
        columns = []
        for feature in model.features:
            column = batch.columns[feature.name]
            if isinstance(column, Labels):
                names = np.array([*column.names, ""])[column.codes]
                columns += [names == name for name in feature.vocabulary[:MOST_NAMES]]
            else:
                columns.append(np.nan_to_num(column))
        pieces.append([np.column_stack(columns).astype(float), batch.stream, batch.row])
    return map(np.concatenate, zip(*pieces, strict=True))


def peer_scores(case, model):
    if case.test.is_dir():
        normal, attacks = (read_traces(case.test / kind) for kind in ("normal", "attack"))
        labels = [0] * len(normal) + [1] * len(attacks)
        return labels, peers.on_traces(read_traces(case.training), normal + attacks)
    known, known_streams, _ = frames_of(case.training, model)
    rows, streams, numbers = frames_of(case.test, model)
    return by_row(str(case.test), case.label)[numbers], peers.on_rows(
        known, rows, known_streams, streams
    )


def compare(name, cases, measure, model):
    figures = defaultdict(list)
    for case in cases:
        figures["anrad, --preset paper"].append([evaluated(case, model, "paper")[measure]])
        figures["anrad"].append([evaluated(case, model, "default")[measure]])
        labels, scores = peer_scores(case, load(model).model)
        for peer, variants in scores:
            figures[peer].append([MEASURES[measure](labels, variant) for variant in variants])
    print(f"{name}: {measure}, the mean of {len(cases)}")
    for peer, values in figures.items():
        means = np.mean(values, axis=0)
        variants = f"   of {', '.join(f'{mean:.3f}' for mean in means)}" * (len(means) > 1)
        print(f"  {peer:24}{means.max():.3f}{variants}")


def first_reasons(cases, model):
    caught = right = 0
    for case in cases:
        run("anrad-compile", case.training, "-o", model)
        alerts = [alert["anrad"] for alert in replayed(model, case.test)[0]]
        for line in case.test.with_name("metrics-at-fault.txt").read_text().split():
            first, last, *faulty = map(int, re.findall(r"\d+", line))
            for alert in alerts:
                if alert["frames"]["first"] <= last + 1 and first < alert["frames"]["last"]:
                    named = re.search(r"\d+", alert["reasons"][0]["lexicon"])[0]
                    caught, right = caught + 1, right + (int(named) in faulty)
                    break
    print(f"  the first reason names a metric at fault in {right} of {caught} incidents caught")


def main(data, names):
    warnings.simplefilter("ignore")
    for name in names or SETS:
        with tempfile.TemporaryDirectory() as temporary:
            model, (prepare, measure) = Path(temporary, "model"), SETS[name]
            cases = prepare(data, Path(temporary))
            compare(name, cases, measure, model)
            if name == "smd":
                first_reasons(cases, model)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

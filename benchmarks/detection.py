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
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import peers
from common import read_traces, replayed, run
from counting import GRACE_ROWS
from labelled_sets import SETS, with_clocks
from sklearn.metrics import average_precision_score, roc_auc_score

from anrad.feeds.stored import StoredFeed
from anrad.model_format.detectors import envelope
from anrad.model_format.frames import MAX_STREAMS, Labels
from anrad.model_format.model import CAN
from anrad.model_format.storage import load
from anrad.workbench.evaluation.labels import by_row

MEASURES = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}


def evaluated(case, model, preset):
    ignored = [word for name in case.ignored for word in ("--ignore", name)]
    run("anrad-compile", case.training, "-o", model, "--preset", preset, *ignored)
    label = ["--label", case.label] * bool(case.label)
    return json.loads(
        run("anrad", "evaluate", model, case.test, "--json", *label, output=subprocess.PIPE)
    )


def features_of(model):
    """The network's, and the numbers whose ranges the envelopes hold."""
    features, envelopes, _ = model.sections.get(envelope.NAME, ((), (), None))
    targets = [features[e.rule.target] for e in envelopes if e.rule.kind == envelope.RANGE]
    return {feature.name: feature for feature in [*targets, *model.features]}.values()


def columns_of(paths, model):
    """Give anrad's own features by name, and each frame's stream, row and place among the paths."""
    pieces, features = [], features_of(model)
    for place, path in enumerate(paths):
        for batch in StoredFeed.for_model([str(path)], model, None, lambda _: None):
            columns = [
                np.array([*c.names, ""])[c.codes] if isinstance(c, Labels) else c
                for c in (batch.columns[feature.name] for feature in features)
            ]
            streams = batch.stream + place * MAX_STREAMS
            pieces.append([*columns, streams, batch.row, np.full(len(streams), place)])
    *columns, streams, rows, places = map(np.concatenate, zip(*pieces, strict=True))
    return dict(zip((f.name for f in features), columns, strict=True)), streams, rows, places


def as_numbers(columns, model):
    """Each name of a column gets a dimension."""
    parts = (
        np.nan_to_num(columns[f.name]) if f.numeric else columns[f.name][:, None] == f.vocabulary
        for f in features_of(model)
    )
    return np.column_stack(list(parts)).astype(float)


def frames_of(path, model):
    columns, streams, rows, _ = columns_of([path], model)
    return as_numbers(columns, model), streams, rows


def peer_figures(cases, model, measure):
    """Yield each peer's figures, cases by variants. The cases share their training."""
    training, test, *_ = cases[0]
    if test.is_dir():
        normal, attacks = (read_traces(test / kind) for kind in ("normal", "attack"))
        labels = [[0] * len(normal) + [1] * len(attacks)]
        places = np.zeros(len(labels[0]))
        scores = peers.on_traces(read_traces(training), normal + attacks)
    else:
        known, known_streams, *_ = columns_of([training], model)
        later, streams, rows, places = columns_of([case.test for case in cases], model)
        labels = [by_row(str(c.test), c.label)[rows[places == n]] for n, c in enumerate(cases)]
        vectors = as_numbers(known, model), as_numbers(later, model)
        scores = peers.on_rows(*vectors, known_streams, streams)
        if model.reading.subject == CAN:
            scores = chain([("ranges of each id", peers.by_id(known, later, streams))], scores)
    for peer, variants in scores:
        for place, truth in enumerate(labels):
            yield peer, [measure(truth, np.asarray(each)[places == place]) for each in variants]


def compare(name, cases, measure, model):
    figures = defaultdict(list)
    for _, group in groupby(cases, key=lambda case: case.training):
        for case in (alike := list(group)):
            figures["anrad, --preset paper"].append([evaluated(case, model, "paper")[measure]])
            figures["anrad"].append([evaluated(case, model, "default")[measure]])
        for peer, values in peer_figures(alike, load(model).model, MEASURES[measure]):
            figures[peer].append(values)
    print(f"{name}: {measure}, the mean of {len(cases)}")
    for peer, values in figures.items():
        means = np.mean(values, axis=0)
        variants = f"   of {', '.join(f'{mean:.3f}' for mean in means)}" * (len(means) > 1)
        print(f"  {peer:24}{means.max():.3f}{variants}")


def first_reasons(cases, model, scratch):
    caught = first_right = right = 0
    for case, timed in zip(cases, with_clocks(cases, scratch), strict=True):
        run("anrad-compile", timed.training, "-o", model)
        alerts = [alert["anrad"] for alert in replayed(model, timed.test)[0]]
        for line in case.test.with_name("metrics-at-fault.txt").read_text().split():
            first, last, *faulty = map(int, re.findall(r"\d+", line))
            for alert in alerts:
                if first < alert["frames"]["last"] <= last + GRACE_ROWS:
                    named = (re.search(r"\d+", reason["lexicon"])[0] for reason in alert["reasons"])
                    hits = [int(metric) in faulty for metric in named]
                    caught, first_right = caught + 1, first_right + hits[0]
                    right += any(hits[:3])
                    break
    print(f"  of {caught} incidents caught, a metric at fault is the first reason in {first_right}")
    print(f"  and among the first three in {right}")


def main(data, names):
    warnings.simplefilter("ignore")
    for name in names or SETS:
        with tempfile.TemporaryDirectory() as temporary:
            model, (prepare, measure) = Path(temporary, "model"), SETS[name]
            cases = prepare(data, Path(temporary))
            compare(name, cases, measure, model)
            if name == "smd":
                first_reasons(cases, model, Path(temporary))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

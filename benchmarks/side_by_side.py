"""anrad at default settings, beside peers whose thresholds let them raise as many false alerts."""

from collections import defaultdict

import numpy as np
import peers
from common import scored_streams
from counting import Figures, alerting_rows, best_on_rows, best_on_traces, by_rows, compiled
from detection import frames_of

from anrad.compiler.store.clock import Clock
from anrad.feeds.stored import StoredFeed
from anrad.model_format.storage import load
from anrad.workbench.evaluation.labels import by_row


def vouched_for(budget, model, path):
    frames, clock = 0, Clock()
    for batch in StoredFeed.for_model([str(path)], load(model).model, None, lambda _: None):
        frames += len(batch.stream)
        clock.add(batch.time)
    return budget["vouched"] * (clock.seconds / 86400 if "day" in budget["unit"] else frames / 1e6)


def on_traces(training, normal, attacks, model, read):
    """Each process of an attack is an incident."""
    budget = compiled(training, model)
    false = sum(int(line["alerts"]) for line in scored_streams(model, normal))
    hit = [line["alerts"] != "0" for line in scored_streams(model, attacks)] if attacks else []
    figures = Figures(sum(hit), len(hit), false, vouched_for(budget, model, normal))
    if not attacks:
        return figures, {}
    known, *tested = map(read, (training, normal, attacks))
    return figures, {
        name: best_on_traces(*np.split(peer(known, tested[0] + tested[1]), [len(tested[0])]), false)
        for name, peer in peers.ON_CALLS.items()
    }


def on_rows(cases, model, peer=None, quiet_rows=30):
    total, variants = Figures(), defaultdict(list)
    for case in cases:
        budget = compiled(case.training, model, *(f"--ignore={name}" for name in case.ignored))
        labels = by_row(str(case.test), case.label)
        figures = by_rows(labels, alerting_rows(model, case.test))
        total += figures._replace(vouched=vouched_for(budget, model, case.test))
        for variant, (rows, scores) in enumerate((peer or mahalanobis)(case, model)):
            variants[variant].append((labels, rows, scores))
    best = max(best_on_rows(scored, total.false, quiet_rows) for scored in variants.values())
    return total, {(peer or mahalanobis).__doc__: best}


def mahalanobis(case, model):
    """Mahalanobis"""
    (known, *_), (later, streams, rows) = (frames_of(path, load(model).model) for path in case[:2])
    centre, spread = known.mean(axis=0), np.where(known.std(axis=0) > 1e-12, known.std(axis=0), 1)
    known, later = (known - centre) / spread, (later - centre) / spread
    scores = peers.mahalanobis(known, later) / np.quantile(peers.mahalanobis(known, known), 0.99)
    return [(rows, peers.running_mean(scores, frames, streams)) for frames in (1, 5, 20)]

"""Counts incidents that are caught and alerts that are false, for anrad and for its peers."""

import csv
import json
import subprocess
from typing import NamedTuple

import numpy as np
from common import run

GRACE_ROWS = 10  # after an incident, in which an alert still catches it


class Figures(NamedTuple):
    caught: int = 0
    incidents: int = 0
    false: int = 0
    vouched: float = 0.0  # false alerts in so much data

    def __add__(self, other):
        return Figures(*map(sum, zip(self, other, strict=True)))


def compiled(training, model, *options):
    """Give the budget that the compiler vouches for."""
    run("anrad-compile", training, "-o", model, *options)
    return json.loads(run("anrad", "inspect", model, "--json", output=subprocess.PIPE))["budget"]


def alerting_rows(model, path):
    printed = run("anrad", "score", model, path, "--per", "frame", output=subprocess.PIPE)
    lines = csv.DictReader(printed.splitlines())
    return np.array([int(line["row"]) for line in lines if line["alert"] == "1"], int)


def by_rows(labels, rows):
    """`labels` go by row number. Each run of anomalous rows is an incident."""
    edges = np.flatnonzero(np.diff(labels, prepend=False, append=False))
    is_inside = (rows[:, None] >= edges[::2]) & (rows[:, None] < edges[1::2] + GRACE_ROWS)
    return Figures(
        int(is_inside.any(axis=0).sum()), len(edges) // 2, int((~is_inside.any(axis=1)).sum())
    )


def rearmed(rows, quiet_rows):
    """Of the rows over a threshold, give those that come after so many quiet ones."""
    return rows[np.diff(rows, prepend=-quiet_rows - 1) > quiet_rows]


def best_on_rows(cases, most_false, quiet_rows):
    """Give the most that one threshold catches. Each case has labels, row numbers and scores."""
    everything = np.concatenate([scores for *_, scores in cases])
    best = 0
    for threshold in np.quantile(everything, 1 - np.geomspace(1 / len(everything), 0.3, 150)):
        alerts = [
            rearmed(np.sort(rows[scores > threshold]), quiet_rows) for _, rows, scores in cases
        ]
        figures = sum(map(by_rows, [labels for labels, *_ in cases], alerts), Figures())
        best = max(best, figures.caught * (figures.false <= most_false))
    return best


def best_on_traces(normal, attacks, most_false):
    threshold = np.sort(np.append(normal, [-np.inf]))[max(len(normal) - most_false, 0)]
    return int((np.asarray(attacks) > threshold).sum())

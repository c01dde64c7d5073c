"""Each public set's alerts at default settings, beside a peer that may raise as many false ones."""

from collections import defaultdict
from functools import partial
from itertools import islice

import buses
import labelled_sets
import numpy as np
import peers
from common import pid_traces, read_traces, replayed, scored_streams
from counting import Figures, alerting_rows, best_on_traces, compiled
from detection import columns_of, frames_of
from labelled_sets import Case
from side_by_side import on_rows, on_traces, vouched_for
from traffic import ngsim_tracks, with_anomalies, write

from anrad.model_format.storage import load
from anrad.workbench.evaluation.labels import by_row

WHOLE, SECOND_HALF = slice(None), slice(1, None, 2)  # of the machines, series or experiments


def trace_folders(prepare, data, scratch):
    ((training, test, *_),) = prepare(data, scratch)
    return on_traces(training, test / "normal", test / "attack", scratch / "model", read_traces)


def unm_lpr(data, scratch):
    """One month trains and the next is watched. The exploit's 1,001 runs are one incident."""
    normal, exploit = data / "unm/normal/lpr", data / "unm/intrusion/lpr"
    months = normal / "lpr-normal-10.int", normal / "lpr-normal-11.int"
    figures, others = on_traces(*months, exploit, scratch / "model", pid_traces)
    one = figures._replace(caught=min(figures.caught, 1), incidents=1)
    return one, {name: min(caught, 1) for name, caught in others.items()}


def mit_lpr(data, scratch):
    folders = data / "mit-lpr/train", data / "mit-lpr/test/normal"
    return on_traces(*folders, None, scratch / "model", pid_traces)


def lpr_elsewhere(data, scratch):
    """UNM's print jobs train, and MIT's are watched."""
    folders = data / "unm/normal/lpr/lpr-normal-10.int", data / "mit-lpr"
    return on_traces(*folders, None, scratch / "model", pid_traces)


def hourly_median(case, _model):
    """hour-of-day median"""
    (hours, values), (later_hours, later) = (
        np.array([(row["timestamp"][11:13], row["value"]) for row in buses.rows_of(path)], float).T
        for path in case[:2]
    )
    usual = np.array([np.median(values[(hours == h) | (h not in hours)]) for h in range(24)])
    tail = np.quantile(np.abs(values - usual[hours.astype(int)]), 0.99) + 1e-9
    return [(np.arange(1, len(later) + 1), np.abs(later - usual[later_hours.astype(int)]) / tail)]


def smd(data, scratch, part=WHOLE):
    cases = labelled_sets.with_clocks(labelled_sets.smd(data, scratch)[part], scratch)
    return on_rows(cases, scratch / "model")


def nab(data, scratch, part=WHOLE):
    cases = [Case(s / "train.csv", s / "test.csv", "label") for s in sorted(data.glob("nab/*"))]
    return on_rows(cases[part], scratch / "model", hourly_median, quiet_rows=12)


def rows_of_set(prepare, data, scratch, part=WHOLE):
    return on_rows(prepare(data, scratch)[part], scratch / "model")


def darpa(data, scratch):
    """Each attack that the list names in a half is an incident. An alert counts for the attack in
    the frame that raised it, and is false if there is none."""
    total, model, variants = Figures(), scratch / "model", defaultdict(list)
    for case, kinds in labelled_sets.darpa_halves(data, scratch):
        budget = compiled(case.training, model)
        total += by_kinds(kinds, alerting_rows(model, case.test))
        total += Figures(vouched=vouched_for(budget, model, case.test))
        (known, known_streams, _), (later, streams, rows) = (
            frames_of(path, load(model).model) for path in case[:2]
        )
        # Those after the first four need River, or are slow.
        for name, scored in islice(peers.on_rows(known, later, known_streams, streams), 4):
            for variant, scores in enumerate(scored):
                variants[name, variant].append((kinds, rows, scores))
    best = defaultdict(int)
    for (name, _), scored in variants.items():
        best[name] = max(best[name], most_kinds(scored, total.false))
    return total, best


def by_kinds(kinds, rows):
    return Figures(
        len(set(kinds[rows]) - {""}), len(set(kinds) - {""}), int(sum(kinds[rows] == ""))
    )


def most_kinds(cases, most_false):
    """Give what a peer catches with its best threshold for each half. It need not re-arm."""
    caught = 0
    for kinds, rows, scores in cases:
        threshold = np.sort(scores[kinds[rows] == ""])[-1 - most_false]
        caught += by_kinds(kinds, rows[scores > threshold]).caught
    return caught


def can(data, scratch):
    """Each attack is an incident. An alert is false unless it names an attacked id."""
    model = scratch / "model"
    budget = compiled(data / "can/train.log", model)
    total, innocent, attacked = Figures(), [], []
    known, *_ = columns_of([data / "can/train.log"], learned := load(model).model)
    for log in sorted(data.glob("can/test/*.log")):
        lines, labels = log.read_text().splitlines(), by_row(str(log), None)
        ids = {"0x" + lines[row - 1].split()[2][:3] for row in np.flatnonzero(labels)}
        named = [any(name in alert["message"] for name in ids) for alert in replayed(model, log)[0]]
        total += Figures(any(named), bool(ids), named.count(False), vouched_for(budget, model, log))
        later, streams, *_ = columns_of([log], learned)
        scores = np.array(peers.by_id(known, later, streams))
        highest = {n: scores[:, later["id"] == n].max(axis=1) for n in np.unique(later["id"])}
        innocent += [highest[name] for name in highest.keys() - ids]
        attacked += [np.max([highest[name] for name in ids], axis=0)] if ids else []
    variants = zip(np.transpose(innocent), np.transpose(attacked), strict=True)
    return total, {"ranges of each id": max(best_on_traces(*v, total.false) for v in variants)}


def alerting_vehicles(model, path):
    return [
        line["stream"] for line in scored_streams(model, path) for _ in range(int(line["alerts"]))
    ]


def capmetro(data, scratch):
    """Each November day trains for the other. Trips are changed as in buses.py."""
    total, model = Figures(), scratch / "model"
    for days in buses.NOVEMBER, buses.NOVEMBER[::-1]:
        training, test = (data / f"capmetro/{day}.csv" for day in days)
        budget = compiled(training, model)
        total += Figures(
            0, 0, len(alerting_vehicles(model, test)), vouched_for(budget, model, test)
        )
        for _, changed in buses.changed_trips(training, test, scratch):
            total += Figures(len(set(alerting_vehicles(model, changed))), buses.TRIPS)
    return total, {}


def ngsim(data, scratch):
    """The first three fifths of the vehicles train. Anomalies are edited in as in vehicles.py."""
    tracks = sorted(ngsim_tracks(data / "ngsim/i80.parquet"), key=lambda track: track.time[0])
    normal, later = tracks[: len(tracks) * 3 // 5], tracks[len(tracks) * 3 // 5 :]
    model, test = scratch / "model", write(later, scratch / "test.csv")
    budget = compiled(write(normal, scratch / "training.csv"), model)
    total = Figures(0, 0, len(alerting_vehicles(model, test)), vouched_for(budget, model, test))
    for seed in range(5):
        changed, starts = with_anomalies(later, normal, 4, seed)
        total += Figures(
            len(starts.keys() & alerting_vehicles(model, write(changed, test))), len(starts)
        )
    return total, {}


SETS = {
    **{
        name: partial(trace_folders, labelled_sets.SETS[name][0])
        for name in ("adfa-ld", "plaid", "unm")
    },
    "unm-lpr": unm_lpr,
    "mit-lpr": mit_lpr,
    "lpr-elsewhere": lpr_elsewhere,
    "smd": smd,
    "nab": nab,
    **{name: partial(rows_of_set, labelled_sets.SETS[name][0]) for name in ("skab", "nsl-kdd")},
    "darpa-1998": darpa,
    "can": can,
    "capmetro": capmetro,
    "ngsim": ngsim,
}
SETS |= {f"{name}-half": partial(SETS[name], part=SECOND_HALF) for name in ("smd", "nab", "skab")}

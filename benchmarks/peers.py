"""The detectors that anrad is compared with. Each learns from normal data; higher is stranger."""

import math
from collections import Counter

import numpy as np
from common import WINDOW
from scipy.signal import lfilter
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.tree import DecisionTreeClassifier


def isolation_forest(known, rows):
    return -IsolationForest(random_state=0).fit(known).score_samples(rows)


def outlier_factor(known, rows):
    return -LocalOutlierFactor(novelty=True).fit(np.unique(known, axis=0)).score_samples(rows)


def neighbours(known, rows):
    return NearestNeighbors(n_neighbors=5).fit(known).kneighbors(rows)[0].mean(axis=1)


def mahalanobis(known, rows):
    precision = np.linalg.inv(np.cov(known.T) + 1e-3 * np.eye(known.shape[1]))
    apart = rows - known.mean(axis=0)
    return np.sqrt((apart @ precision * apart).sum(axis=1))


def half_space_trees(known, rows):
    from river.anomaly import HalfSpaceTrees  # which the tests do not install

    low, width = known.min(axis=0), np.ptp(known, axis=0) + 1e-9
    trees = HalfSpaceTrees(window_size=len(known) - 1, seed=0)  # it keeps only its last window
    for row in ((known - low) / width).tolist():
        trees.learn_one(dict(enumerate(row)))
    return np.array(
        [trees.score_one(dict(enumerate(row))) for row in ((rows - low) / width).tolist()]
    )


def cross_feature_trees(known, rows, are_codes=False):
    """Predict each feature from the others, and average the chance that was left for error."""
    errors, least = np.zeros(len(rows)), min(9.5 / len(known), 0.5)  # ten rows a leaf
    known, repeats = np.unique(known, axis=0, return_counts=True)
    for column in range(known.shape[1]):
        target, theirs = known[:, column], rows[:, column]
        if not are_codes:
            edges = np.linspace(target.min(), np.nextafter(target.max(), np.inf), 11)
            target, theirs = np.digitize(target, edges), np.digitize(theirs, edges)
        tree = DecisionTreeClassifier(min_weight_fraction_leaf=least, random_state=0)
        tree.fit(np.delete(known, column, axis=1), target, repeats)
        place = tree.classes_.searchsorted(theirs).clip(max=len(tree.classes_) - 1)
        leaves = tree.apply(np.delete(rows, column, axis=1))
        errors += 1 - tree.tree_.value[leaves, 0, place] * (tree.classes_[place] == theirs)
    return errors / known.shape[1]


ON_VECTORS = {
    "isolation forest": isolation_forest,
    "LOF": outlier_factor,
    "5-NN": neighbours,
    "Mahalanobis": mahalanobis,
    "HalfSpaceTrees": half_space_trees,
    "cross-feature trees": cross_feature_trees,
}


def running_mean(values, frames, streams):
    means = np.empty_like(values)
    for stream in np.unique(streams):
        series = values[streams == stream]
        sums, weights = (
            lfilter([1], [1, 1 / frames - 1], x, axis=0) for x in (series, np.ones_like(series))
        )
        means[streams == stream] = sums / weights
    return means


def smoothed(scores, streams):
    return running_mean(scores, 2, streams) + running_mean(scores, 30, streams)


def on_rows(known, rows, known_streams, streams):
    """Yield each peer's scores as they are, and with anrad's smoothing of scores and of input."""
    centre, spread = known.mean(axis=0), known.std(axis=0)
    known, rows = ((part - centre) / np.where(spread > 1e-12, spread, 1) for part in (known, rows))
    calm = running_mean(known, 5, known_streams), running_mean(rows, 5, streams)
    for name, peer in ON_VECTORS.items():
        plain = peer(known, rows)
        yield name, [plain, smoothed(plain, streams), smoothed(peer(*calm), streams)]


def by_id(known, rows, streams):
    """Hold each CAN frame against its own id's interval, length, bytes and changed bits.

    `known` and `rows` are columns by name. Give the variants: how far a frame lies outside the id's
    ranges; how early it is, or how many more bits it changes; and its largest z-score.
    """
    names = [name for name, column in known.items() if column.dtype.kind == "f"]
    usual, later = (np.column_stack([part[name] for name in names]) for part in (known, rows))
    interval, changed = names.index("interval"), names.index("changed bits")
    variants = np.full((3, len(later)), 1e6)  # for an unknown id
    for name in np.unique(known["id"]):
        own, is_its = usual[known["id"] == name], rows["id"] == name
        low, high, values = np.nanmin(own, axis=0), np.nanmax(own, axis=0), later[is_its]
        outside = np.maximum(low - values, values - high) / (high - low + 1)
        early = 1 - values[:, interval] / np.nanmedian(own[:, interval])
        z = np.abs(values - np.nanmean(own, axis=0)) / (np.nanstd(own, axis=0) + 0.1)
        variants[:, is_its] = [
            np.nansum(outside.clip(0), axis=1),
            np.nansum([early.clip(0), outside[:, changed].clip(0)], axis=0),
            np.fmax.reduce(z, axis=1, initial=0),
        ]
    return [*variants, *(smoothed(scores, streams) for scores in variants)]


def grams(trace, length=WINDOW):
    return list(zip(*(trace[shift:] for shift in range(length)), strict=False))


def stide(known, traces):
    seen = {gram for trace in known for gram in grams(trace)}
    return [np.mean([gram not in seen for gram in grams(trace)] or [0]) for trace in traces]


def n_gram_model(known, traces):
    """The mean surprise of a call, with Witten-Bell smoothing."""
    padded = [[[""] * (WINDOW - 1) + trace for trace in group] for group in (known, traces)]
    counts = Counter(g[n:] for trace in padded[0] for g in grams(trace) for n in range(WINDOW))
    totals, kinds = Counter(), Counter(gram[:-1] for gram in counts)
    for gram, count in counts.items():
        totals[gram[:-1]] += count

    def surprise(gram):
        chance = 1 / 400
        for start in reversed(range(WINDOW)):
            if total := totals.get(before := gram[start:-1]):
                chance = (counts.get(gram[start:], 0) + kinds[before] * chance) / (
                    total + kinds[before]
                )
        return -math.log(chance)

    known_surprises = {
        gram: surprise(gram) for gram in {g for trace in padded[1] for g in grams(trace)}
    }
    return [np.mean([known_surprises[gram] for gram in grams(trace)]) for trace in padded[1]]


def gram_hashes(calls):
    padded = np.append(np.zeros(WINDOW - 1, np.int64), calls)
    return np.convolve(padded, 1_000_003 ** np.arange(WINDOW), "valid")


def hashed_grams(traces):
    return np.unique(np.concatenate([np.unique(gram_hashes(calls)) for calls in traces]))


def most_mismatches(seen, traces, size=20):
    """STIDE as it alerts: the most mismatches among the last twenty whole windows."""
    hashes = (gram_hashes(calls)[WINDOW - 1 :] for calls in traces)
    misses = (seen[seen.searchsorted(found) % len(seen)] != found for found in hashes)
    return [np.convolve(np.append(missed, [0]), np.ones(size)).max() for missed in misses]


def locality_frames(known, traces):
    hashed = [[[hash(str(call)) for call in trace] for trace in part] for part in (known, traces)]
    return most_mismatches(hashed_grams(hashed[0]), hashed[1])


ON_CALLS = {"STIDE": stide, "STIDE, locality frames": locality_frames, "6-gram model": n_gram_model}


def on_traces(known, traces):
    """Peers of vectors get the roots of the calls' shares, and which calls occur."""
    yield "STIDE", [stide(known, traces)]
    yield "6-gram model", [n_gram_model(known, traces)]
    codes = {
        call: n for n, call in enumerate(sorted({c for trace in known + traces for c in trace}))
    }
    coded = [[[codes[call] for call in trace] for trace in group] for group in (known, traces)]
    counts = [np.array([np.bincount(t, minlength=len(codes)) for t in group]) for group in coded]
    views = [[view(count) for count in counts] for view in (np.sqrt, np.sign)]
    views = [
        [vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in pair]
        for pair in views
    ]
    for name, peer in list(ON_VECTORS.items())[:-1]:
        yield name, [peer(*pair) for pair in views]
    windows = [[grams([-1] * (WINDOW - 1) + trace) for trace in group] for group in coded]
    flat = [np.array([gram for trace in window for gram in trace]) for window in windows]
    errors = cross_feature_trees(*flat, are_codes=True)
    cuts = np.cumsum(list(map(len, traces)))[:-1]
    yield "cross-feature trees", [list(map(np.mean, np.split(errors, cuts)))]

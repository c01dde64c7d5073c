"""Tables 2 to 4 and figure 1 of Jia and Chen, on distinct UNM traces. Usage: unm.py DATA

Each of ten random splits trains on 200 normal traces and, in the paper's proportion, on 48 of every
83 abnormal ones. A process is the square roots of the frequencies of the 50 commonest calls.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import auc
from labelled_sets import distinct_unm

from anrad.compiler.detectors.rsrng.discriminant import dissimilarities, fisher
from anrad.compiler.detectors.rsrng.gas import Gas, train_gas
from anrad.compiler.settings import PAPER

SPLITS, NORMAL_TRAINING, ABNORMAL_SHARE, NEIGHBOURS = 10, 200, 48 / 83, 5
AIC_SIZES = 4, 8, 12, 16, 20, 24, 28
MIXES = PAPER.mixes
# Detection and false positives, in per cent.
PAPER_TABLE_2 = {
    "RSRNG-1NN": (74.8, 0.9),
    "SRNG-1NN": (29.1, 3.8),
    "RSRNG-DA": (95.6, 4),
    "SRNG-DA": (90.1, 2.9),
}
PAPER_TABLE_3 = {
    "KNN": (100, 20.6),
    "SBWRBF-KNN": (100, 9.4),
    "RSRNG-DA": (100, 4),
    "DA": (85.7, 4.6),
}


def trained(samples, classes, robust, seed, size=MIXES.attack_sizes[0]):
    schedule = MIXES.schedule._replace(robust=robust, reach=size)
    return train_gas(Gas.seeded(samples, classes, size, seed), samples, classes, schedule, seed)


def by_nearest(gas, tested):
    squared = gas.squared_distances(tested)
    normal, abnormal = (squared[:, gas.classes == label].min(axis=1) for label in (False, True))
    return (normal - abnormal) / (normal + abnormal)


def by_discriminant(points, classes, tested):
    return fisher(points, classes, MIXES.shrinkages[0]).of(tested) - 0.5


def by_neighbours(similarities):
    return -np.sort(similarities, axis=1)[:, -NEIGHBOURS:].mean(axis=1)


def cosines(tested, normal):
    units = [
        vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in (tested, normal)
    ]
    return units[0] @ units[1].T


def weighted_kernel(tested, normal):
    """A radial kernel on distance relative to size, times the share of calls in common."""
    first, second = tested[:, None], normal[None]
    shared = ((first > 0) & (second > 0)).sum(axis=2) / ((first > 0) | (second > 0)).sum(axis=2)
    relative = ((first - second) ** 2).sum(axis=2) / (first**2 + second**2).sum(axis=2)
    return shared * np.exp(-relative / 2)


def scores_of(counts, samples, classes, training, seed):
    """Yield each method's scores of the test traces, abnormal above 0, and its seconds in all."""
    known, labels, tested = samples[training], classes[training], samples[~training]
    for name, robust in ("RSRNG", True), ("SRNG", False):
        start = time.perf_counter()
        gas = trained(known, labels, robust, seed)
        yield f"{name}-1NN", by_nearest(gas, tested), time.perf_counter() - start
        points = dissimilarities(gas, known), labels, dissimilarities(gas, tested)
        yield f"{name}-DA", by_discriminant(*points), time.perf_counter() - start
    normal = counts[training & ~classes]
    for name, method in [
        ("KNN", lambda: by_neighbours(cosines(counts[~training], normal))),
        ("SBWRBF-KNN", lambda: by_neighbours(weighted_kernel(counts[~training], normal))),
        ("DA", lambda: by_discriminant(known, labels, tested)),
    ]:
        start = time.perf_counter()
        yield name, method(), time.perf_counter() - start


def information_criterion(gas, samples, classes):
    """Equation 7, with the plain distance to the nearest prototype of a sample's class as its
    error, and a parameter for each prototype."""
    squared = ((samples[:, None] - gas.prototypes) ** 2).sum(axis=2)
    errors = np.where(classes[:, None] == gas.classes, squared, np.inf).min(axis=1)
    fit = np.log(errors[~classes].mean() + 2 * errors[classes].mean())
    return fit + 2 * (len(gas.classes) + 1) / len(samples)


def spread(values, digits=1):
    return f"{np.mean(values):{digits + 4}.{digits}f} ({np.std(values):{digits + 3}.{digits}f})"


def print_tables(results):
    def rates(name, threshold):
        passed = [
            [100 * (scores >= threshold(bad)).mean() for scores in (bad, good)]
            for good, bad, _ in results[name]
        ]
        area = spread([auc(good, bad) for good, bad, _ in results[name]], 3)
        return f"{name:11} {' '.join(map(spread, zip(*passed, strict=True)))} {area}"

    print("table 2: detection %, false positives %, AUC; mean (deviation); the paper's")
    for name, paper in PAPER_TABLE_2.items():
        print(f"  {rates(name, lambda _: 0)}  {paper}")
    print("table 3: the same at the threshold that detects all, but DA at its own; seconds")
    for name, paper in PAPER_TABLE_3.items():
        seconds = np.mean([result[-1] for result in results[name]])
        print(f"  {rates(name, (lambda _: 0) if name == 'DA' else min)} {seconds:6.3f}  {paper}")


def main(folder):
    normal, abnormal = (distinct_unm(folder / kind) for kind in ("normal", "intrusion"))
    abnormal = sorted(set(abnormal) - set(normal))
    print(f"{len(normal)} normal and {len(abnormal)} abnormal traces; the paper has 2,398 and 83")
    names = (folder / "sunos-call-names.txt").read_text().split()
    counts = np.array(
        [np.bincount(trace, minlength=len(names)) for trace in normal + abnormal], float
    )
    classes = np.arange(len(counts)) >= len(normal)
    common = np.argsort(-counts.sum(axis=0), kind="stable")[: MIXES.most_calls]
    samples = np.sqrt(counts / counts.sum(axis=1, keepdims=True))[:, common]

    results, criteria, relevance = defaultdict(list), defaultdict(list), 0
    for seed in range(SPLITS):
        random, training = np.random.default_rng(seed), np.zeros(len(counts), bool)
        for label, size in (False, NORMAL_TRAINING), (True, round(ABNORMAL_SHARE * len(abnormal))):
            training[random.choice(np.flatnonzero(classes == label), size, replace=False)] = True
        is_bad, known = classes[~training], (samples[training], classes[training])
        for name, scores, seconds in scores_of(counts[:, common], samples, classes, training, seed):
            results[name].append((scores[~is_bad], scores[is_bad], seconds))
        for size in AIC_SIZES:
            gases = [trained(*known, robust, seed, size // 2) for robust in (True, False)]
            criteria[size].append([information_criterion(gas, *known) for gas in gases])
        relevance += trained(*known, True, seed).relevance
    print_tables(results)
    print("figure 1: prototypes; AIC of RSRNG and of SRNG, lower is better")
    for size, pairs in criteria.items():
        print(f"  {size:2}", *(spread(values, 2) for values in zip(*pairs, strict=True)))
    print("table 4: the most relevant calls, with their frequency ranks")
    print(
        " ",
        ", ".join(f"{names[common[index]]} {index + 1}" for index in np.argsort(-relevance)[:10]),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1], "unm"))

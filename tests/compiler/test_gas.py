"""The neural gas and the discriminant, against their definitions."""

import numpy as np
import pytest

from anrad.compiler.detectors.rsrng.discriminant import dissimilarities, fisher, pruned
from anrad.compiler.detectors.rsrng.gas import Gas, harmonic_radii, step, train_gas
from anrad.compiler.settings import PAPER, Schedule

RATE = 1e-6
PLAIN = Schedule(1, 1, pull=RATE, push=RATE, relevance_rate=RATE, reach=1.5, robust=False)


def cost(gas, samples, classes, reach):
    total = 0
    for sample, label in zip(samples, classes, strict=True):
        squared = (sample - gas.prototypes) ** 2 @ gas.relevance
        near = np.sort(squared[gas.classes == label])
        closeness = np.exp(-np.arange(len(near)) / reach)
        if gas.classes.any():
            rival = squared[gas.classes != label].min()
            losses = 1 / (1 + np.exp(-(near - rival) / (near + rival)))
        else:
            losses = near * len(sample) / 2
        total += closeness @ losses / closeness.sum()
    return total


def finite_differences(function, point):
    slopes = np.zeros_like(point)
    for place in np.ndindex(point.shape):
        nudge = np.zeros_like(point)
        nudge[place] = 1e-6
        slopes[place] = (function(point + nudge) - function(point - nudge)) / 2e-6
    return slopes


def random_case(seed, batch, rivals=3):
    random = np.random.default_rng(seed)
    gas = Gas(random.random((7, 5)), np.arange(7) < rivals, random.dirichlet(np.ones(5) * 5))
    return gas, random.random((batch, 5)), (random.random(batch) < 0.5) & bool(rivals)


@pytest.mark.parametrize("batch", [1, 9])
@pytest.mark.parametrize("rivals", [0, 3])
@pytest.mark.parametrize("seed", range(3))
def test_prototypes_move_down_the_gradient_of_the_cost(seed, rivals, batch):
    gas, samples, classes = random_case(seed, batch, rivals)
    moved, _ = step(gas, np.ones(7), samples, classes, PLAIN)
    slopes = finite_differences(
        lambda varied: cost(gas._replace(prototypes=varied), samples, classes, 1.5), gas.prototypes
    )
    assert (gas.prototypes - moved.prototypes) / RATE == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize("batch", [1, 9])
@pytest.mark.parametrize("seed", range(3))
def test_relevance_moves_down_the_gradient_and_adds_up_to_one(seed, batch):
    gas, samples, classes = random_case(seed, batch)
    moved, _ = step(gas, np.ones(7), samples, classes, PLAIN._replace(relevance_rate=0.01))
    slopes = finite_differences(
        lambda varied: cost(gas._replace(relevance=varied), samples, classes, 1.5), gas.relevance
    )
    expected = gas.relevance - 0.01 * slopes
    assert moved.relevance == pytest.approx(expected / expected.sum(), abs=1e-8)


@pytest.mark.parametrize("rivals", [0, 3])
@pytest.mark.parametrize("far", [1e1, 1e3, 1e6])
def test_a_far_outlier_moves_a_prototype_by_a_bounded_amount(rivals, far):
    gas, samples, _ = random_case(0, 50, rivals)
    radii, schedule = harmonic_radii(gas, samples), PLAIN._replace(pull=0.2, push=0.1)

    def distances_moved(robust):
        outlier = np.full((1, 5), far), np.zeros(1, bool)
        moved, _ = step(gas, radii, *outlier, schedule._replace(robust=robust))
        return np.sqrt((moved.prototypes - gas.prototypes) ** 2 @ gas.relevance)

    # The radius at most doubles, and the step is a share of it.
    assert (distances_moved(robust=True) < 2 * radii * 0.2 * 5 * gas.relevance.max()).all()
    assert (distances_moved(robust=True) <= distances_moved(robust=False) / (far / 10)).all()


def test_a_radius_follows_the_harmonic_mean_outside_it_and_the_plain_mean_inside():
    gas = Gas(np.array([[0.0], [10.0]]), np.zeros(2, bool), np.ones(1))
    schedule = PLAIN._replace(robust=True, reach=100)
    _, radii = step(gas, np.array([1.0, 9.0]), np.array([[3.0]]), np.zeros(1, bool), schedule)
    assert radii == pytest.approx([2 / (1 / 1 + 1 / 3), (9 + 7) / 2])


def test_duplicates_do_not_freeze_or_break_learning():
    samples, classes = np.repeat(np.eye(3), 20, axis=0), np.arange(60) >= 40
    gas = train_gas(Gas.seeded(samples, classes, 12), samples, classes, PAPER.mixes.schedule)
    assert len(gas.prototypes) == 3
    assert (gas.classes[gas.squared_distances(samples).argmin(axis=1)] == classes).all()


def test_the_dimensions_that_tell_the_classes_apart_stay_and_noise_is_pruned():
    samples = np.random.default_rng(0).random((400, 8))
    classes = (samples[:, 2] > 0.5) ^ (samples[:, 5] > 0.5)
    schedule = PAPER.mixes.schedule._replace(batch=8, reach=2)
    gas = pruned(train_gas(Gas.seeded(samples, classes, 8), samples, classes, schedule))
    assert np.flatnonzero(gas.relevance).tolist() == [2, 5]
    points = dissimilarities(gas, samples)
    assert ((fisher(points, classes, 1e-3).of(points) > 0.5) == classes).mean() > 0.9


def test_the_discriminant_is_equation_6_with_the_sum_of_the_means():
    random = np.random.default_rng(0)
    classes = np.arange(300) < 100
    points = random.normal(size=(300, 4)) @ random.normal(size=(4, 4)) + 5 + classes[:, None]
    first, second = points[classes].mean(axis=0), points[~classes].mean(axis=0)
    scatter = 99 * np.cov(points[classes].T) + 199 * np.cov(points[~classes].T)
    direction = (first - second) @ np.linalg.inv(scatter)
    paper = points @ direction - direction @ (first + second) / 2
    ours = fisher(points, classes, 0).of(points) - 0.5
    assert ours == pytest.approx(paper / (direction @ (first - second)), abs=1e-2)

"""Small designed experiments: what is lost by running at the optimum that a model predicts."""

from itertools import combinations, product

import numpy as np
from scipy.stats import qmc, special_ortho_group

import shoal
from benchmarks.common import case

# Each is a function of q, a quadratic form that is 0 at the optimum, and of the way u from there along its axes.
SURFACES = {
    "Quadratic": lambda q, u: -q,
    "Skewed": lambda q, u: -(2 * (np.exp(0.5 * u) - 0.5 * u - 1) / 0.25).sum(axis=1),
    "Bell": lambda q, u: 4 * np.exp(-q / 2),
    "Peak": lambda q, u: 4 / (1 + 2 * q),
}


def central_composite(k):
    corners = np.array(list(product([-1.0, 1.0], repeat=k)))
    corners = corners[corners.prod(axis=1) > 0] if k == 5 else corners
    return np.vstack([corners, len(corners) ** 0.25 * np.vstack([np.eye(k), -np.eye(k)]), np.zeros((4, k))])


def box_behnken(k):
    axes = np.eye(k)
    edges = [a * axes[i] + b * axes[j] for i, j in combinations(range(k), 2) for a, b in product([-1, 1], repeat=2)]
    return np.vstack([edges, np.zeros((3, k))])


DESIGNS = {f"Central composite, {k}": central_composite(k) for k in (2, 3, 4, 5)} | {
    f"Box-Behnken, {k}": box_behnken(k) for k in (3, 4, 5)
}


def experiment(runs, surface, seed):
    """The runs' responses, points of the cube, the truth there, and the noise's standard deviation."""
    rng, k = np.random.default_rng(seed), runs.shape[1]
    best, axes = rng.uniform(-0.6, 0.6, k), special_ortho_group.rvs(k, random_state=rng) * rng.uniform(0.5, 1.3, k)

    def truth(points):
        way = (points - best) @ axes
        return 80 + 5 * SURFACES[surface]((way**2).sum(axis=1), way)

    noise = truth(runs).std() * rng.choice([0.03, 0.1, 0.2])
    near = best + np.vstack([np.zeros(k), 0.15 * rng.normal(size=(2000, k))])
    points = np.vstack([near.clip(-1, 1), np.zeros(k), 2 * qmc.Sobol(k, seed=0).random(4096) - 1])
    return truth(runs) + noise * rng.normal(size=len(runs)), points, truth(points), noise


def quadratic(runs, responses, points):
    def terms(x):
        x = np.column_stack([np.ones(len(x)), x])
        return (x[:, :, None] * x[:, None]).reshape(len(x), -1)

    return terms(points) @ np.linalg.lstsq(terms(runs), responses)[0]


def _trial(runs, surface, seed):
    responses, points, truth, noise = experiment(runs, surface, seed)
    model = shoal.MLPRegressor(n_jobs=1).fit(runs, responses)
    answers = model.predict(points), quadratic(runs, responses, points)
    some, truths = points[-500:], truth[-500:]
    fresh = truths + noise * np.random.default_rng([seed, 1]).normal(size=len(some))
    (low, high), (mean_low, mean_high) = model.predict_interval(some).T, model.predict_interval(some, of="mean").T
    inside = np.mean((low <= fresh) & (fresh <= high)), np.mean((mean_low <= truths) & (truths <= mean_high))
    return *(truth.max() - truth[each.argmax()] for each in answers), *inside


@case
def designs(setup):
    """The loss at the predicted optimum, over that of a least-squares quadratic, in 20 experiments a cell."""
    inside = {surface: [] for surface in SURFACES}
    for name, runs in DESIGNS.items():
        row = {"Design, factors": name, "Runs": len(runs)}
        for surface in SURFACES:
            ours, theirs, *shares = np.mean([_trial(runs, surface, seed) for seed in setup.seeds(20)], axis=0)
            row[surface] = f"{ours / theirs:.2f}"
            inside[surface].append(shares)
        yield row
    for k, kind in enumerate(("Intervals cover", "Those of the mean")):
        yield {"Design": kind, "Runs": ""} | {name: f"{np.mean(own, axis=0)[k]:.0%}" for name, own in inside.items()}

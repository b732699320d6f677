"""Intervals against the truth, where the fit misses structure and where it does not."""

import runpy
from itertools import product

import numpy as np
import pytest

import shoal

CORNERS = np.array(list(product([-1.0, 1.0], repeat=3)))
RUNS = np.vstack([CORNERS, 1.68 * np.eye(3), -1.68 * np.eye(3), np.zeros((4, 3))])


def held(bounds, truth):
    return np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1]))


def as_table(X, y=0):
    return {f"x{k}": column for k, column in enumerate(X.T)} | {"y": y + np.zeros(len(X))}


@pytest.mark.parametrize(
    ("n_inputs", "truth"),
    [
        (12, lambda X: X[:, 0] + 0.7 * np.sin(15 * X[:, 5])),
        (2, lambda X: np.sin(3 * X[:, 0]) * np.sin(3 * X[:, 1])),
        (10, lambda X: X[:, 0] ** 2 + 2 * np.sin(3 * X[:, 1]) + 2 * np.cos(3 * X[:, 2])),
    ],
)
def test_what_a_model_misses_counts_in_the_interval_of_the_mean(n_inputs, truth):
    X, new = (rng := np.random.default_rng(0)).uniform(-2, 2, (2, 600, n_inputs))
    y = rng.normal(truth(X), 0.5 * truth(X).std())
    for model, rows in [
        (shoal.MLPRegressor(()).fit(X, y), new),
        (shoal.fit(as_table(X, y), "y", hidden=(1,), max_iter=20, n_jobs=1), as_table(new)),
    ]:
        mean = model.predict_interval(rows, of="mean")
        assert held(mean, truth(new)) > 0.9
        assert np.ptp(mean, axis=1).mean() < 1.3 * 3.92 * np.std(model.predict(rows) - truth(new))


@pytest.mark.parametrize("noise", ["normal", "heavy", "skewed", "growing", "counts"])
def test_noise_is_not_taken_for_misfit(noise):
    found = 0
    for rng in map(np.random.default_rng, range(8)):
        X = rng.integers(4, size=(500, 3)) if noise == "counts" else rng.normal(size=(500, 3))
        errors = {
            "normal": rng.normal(size=500),
            "heavy": rng.standard_t(2, 500),
            "skewed": rng.lognormal(size=500),
            "growing": rng.normal(0, np.exp(X[:, 0])),
            "counts": rng.poisson(1, 500),
        }
        found += shoal.MLPRegressor(()).fit(X, X @ [1, 2, 0] + errors[noise]).model_.intervals.missed is not None
    assert found <= 2 * (noise == "growing")  # where that is least, the line's own error can show


def test_what_a_subjects_rows_share_is_not_misfit():
    rng, who = np.random.default_rng(0), np.repeat(np.arange(100), 5)
    X = rng.normal(size=(100, 2))[who]
    y = X[:, 0] + rng.normal(size=100)[who] + rng.normal(0, 0.2, 500)
    model = shoal.fit(as_table(X, y), "y", hidden=(), groups=who)
    assert np.ptp(model.predict_interval(as_table(X), of="mean"), axis=1).mean() < 1


def experiments(surface):
    for rng in map(np.random.default_rng, range(6)):
        best, points = rng.choice([-1, 1], 3) * rng.uniform(0.3, 0.6, 3), rng.uniform(-1, 1, (200, 3))
        at_runs, truth = (surface(((each - best) ** 2).sum(axis=1)) for each in (RUNS, points))
        noise = 0.05 * at_runs.std()
        yield shoal.RBFRegressor().fit(RUNS, rng.normal(at_runs, noise)), points, truth


def test_a_peak_between_the_levels_of_a_design_is_allowed_for():
    shares = [
        held(model.predict_interval(points, of="mean"), truth)
        for model, points, truth in experiments(lambda q: 1 / (1 + 2 * q))
    ]
    assert np.mean(shares) > 0.75


def test_a_quadratic_keeps_its_narrow_intervals():
    added = [model.model_.intervals.between[0, 0] for model, *_ in experiments(lambda q: -q)]
    assert np.median(added) == 0


def test_files_and_exports_keep_what_a_design_leaves_open(tmp_path):
    model, points, *_ = next(experiments(lambda q: 1 / (1 + 2 * q)))
    assert model.model_.intervals.between[0] > 0
    shoal.save(model, tmp_path / "m.shoal")
    shoal.export(model, tmp_path / "m.py")
    for other in (
        shoal.load(tmp_path / "m.shoal").predict_interval,
        runpy.run_path(tmp_path / "m.py")["predict_interval"],
    ):
        assert other(points) == pytest.approx(model.predict_interval(points))

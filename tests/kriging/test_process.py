"""The Gaussian process, against scikit-learn's, finite differences and brute force."""

import decimal
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from support import assert_matches, curve, differences, rings, rmse

import shoal
from shoal.core.graph import Node
from shoal.core.rows import Rows
from shoal.exporting.python_file import evaluate
from shoal.kriging.centres import blurred_centres, cells
from shoal.kriging.evidence import KernelEvidence, Prior
from shoal.kriging.kernel import PARTS, Kernel
from shoal.kriging.surface import exact, reduced

X, y = curve(40)
ROWS = Rows(X, np.column_stack([y, X[:, 2] * y]), np.random.default_rng(0).uniform(0.5, 2, 40))
NEW = curve(25, seed=1)[0]
KERNEL = Kernel(np.array([1.0, 2, 4]), np.zeros(3), np.array([0.7, 0.5, 0.2, 0.3, 0.05]))


def branin(x):
    a, b = 15 * x[:, 0] - 5, 15 * x[:, 1]
    return (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def test_the_posterior_is_scikit_learns():
    parts = 0.7 * kernels.RBF() + 0.5 * kernels.Matern(nu=2.5) + 0.2 * kernels.Matern(nu=0.5)
    kernel = parts + 0.3 * kernels.DotProduct(1e-9) + kernels.ConstantKernel(1e6)
    theirs = GaussianProcessRegressor(kernel, alpha=0.05 / ROWS.weights, optimizer=None).fit(X / KERNEL.widths, y)
    mean, covariance = theirs.predict(NEW / KERNEL.widths, return_cov=True)
    surface, shares = exact(KERNEL, ROWS).surface, np.arange(25) / 300
    assert_matches(surface.terms.values(NEW) @ surface.heights[0], mean, 1e-5)
    assert_matches(surface.variance(NEW)[:, 0] / surface.scale[0], covariance.diagonal(), 1e-5)
    assert_matches(surface.variance(NEW, shares)[0, 0] / surface.scale[0], shares @ covariance @ shares, 1e-5)


@pytest.mark.parametrize("solve", [exact, lambda kernel, rows: reduced(kernel, NEW, rows, np.random.default_rng(0))])
def test_left_out_errors_are_those_of_refitting(solve):
    whole = solve(KERNEL, ROWS)
    for row in 0, 17:
        surface = solve(KERNEL, ROWS[np.arange(40) != row]).surface
        assert_matches(
            ROWS.targets[row] - surface.terms.values(X[[row]])[0] @ surface.heights.T, whole.residuals[row], 1e-6
        )
        assert_matches(surface.variance(X[[row]])[0] / surface.scale, whole.variances[row] / whole.surface.scale, 1e-6)


def test_reduced_centres_at_the_rows_are_exact():
    ours, full = reduced(KERNEL, X, ROWS, np.random.default_rng(0)).surface, exact(KERNEL, ROWS).surface
    assert_matches(ours.terms.values(NEW) @ ours.heights.T, full.terms.values(NEW) @ full.heights.T, 1e-5)
    assert_matches(ours.scale, full.scale, 1e-5)


@given(st.integers(0, 999))
def test_the_evidences_gradient_is_right(seed):
    evidence = KernelEvidence(list(ROWS.split(2)), Prior(tuple(PARTS), least_noise=1e-3), np.array([0, 2]))
    theta = np.random.default_rng(seed).normal(0, 0.5, len(evidence.precisions))
    assert_matches(evidence.at(theta)[1]()[0], differences(lambda at: evidence.at(at)[0], theta, 1e-4), 2e-3)


@pytest.mark.parametrize("model", [shoal.RBFRegressor(), shoal.MLPRegressor(n_jobs=1)], ids=["rbf", "default"])
def test_a_simulator_is_followed_closely_and_known_best_at_its_runs(model):
    runs, new = np.split(np.random.default_rng(3).random((1030, 2)), [30])
    model.fit(runs, branin(runs))
    lower, upper = model.predict_interval(new, of="mean").T
    assert rmse(model.predict(new), branin(new)) < 1.5
    assert np.mean((lower <= branin(new)) & (branin(new) <= upper)) > 0.85
    assert np.median(np.ptp(model.predict_interval(runs, of="mean"), axis=1)) < 0.1 * np.median(upper - lower)


@pytest.mark.parametrize("settings", [{}, {"basis": "matern"}, {"basis": "gaussian"}, {"n_centres": 60}])
def test_widths_and_noise_are_found(settings):
    (X, y), (new, truth) = curve(200), curve(500, noise=0, seed=1)
    model = shoal.RBFRegressor(**settings).fit(X, y)
    widths, (lower, upper) = np.median(model.widths_, axis=0), model.predict_interval(new, of="mean").T
    assert widths[2] > 3 * widths[1] > 3 * widths[0]
    assert model.model_.predictor.noise_variance == pytest.approx(0.01, rel=0.3)
    assert rmse(model.predict(new), truth) < 0.05
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.88
    assert np.mean(upper - lower) < 0.6 * np.ptp(model.predict_interval(new), axis=1).mean()


def test_a_noisy_target_does_not_blur_an_exact_one():
    runs, new = np.split(np.random.default_rng(0).random((540, 2)), [40])
    noisy = runs[:, 0] + np.random.default_rng(1).normal(0, 0.5, 40)
    model = shoal.RBFRegressor().fit(runs, np.column_stack([noisy, branin(runs)]))
    assert rmse(model.predict(new)[:, 1], branin(new)) < 0.5
    assert rmse(model.predict(new)[:, 0], new[:, 0]) < 0.25


def test_neighbourhoods_of_a_long_table_show_fine_detail():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(400, size=2400), rng.random((2400, 2))])
    truth = rng.normal(0, 0.5, 400)[X[:, 0].astype(int)] + X[:, 1] + 2 * np.sin(X[:, 0] / 60)
    model = shoal.RBFRegressor().fit(X[:1900], truth[:1900] + rng.normal(0, 0.3, 1900))
    assert rmse(model.predict(X[1900:]), truth[1900:]) < 0.25


def test_classes_have_probabilities_derivatives_and_bands():
    (X, y), (new, truth) = rings(250, 3), rings(1000, 3, seed=1)
    model = shoal.RBFClassifier().fit(X, y)
    assert model.score(new, truth) > 0.9
    slopes = differences(lambda row: model.predict_proba([row])[0, 1], point := np.array([0.6, 0.7]))
    assert_matches(shoal.explain.derivatives(model, [point], output=1).iloc[0], slopes, 1e-4)
    profile = shoal.explain.partial_dependence(model, 0, X, points=5)
    assert (profile.lower < profile.upper).all()


def test_a_pickle_leaves_out_the_large_matrix():
    model = shoal.RBFRegressor().fit(*curve(300))
    kept = pickle.dumps(model)
    assert len(kept) < 100_000
    assert_matches(pickle.loads(kept).predict_interval(NEW), model.predict_interval(NEW))


@given(st.integers(1, 200), st.integers(1, 9), st.integers(0, 99))
def test_cells_hold_every_point_once_and_none_is_too_small(n_points, fewest, seed):
    order, starts = cells(np.random.default_rng(seed).integers(4, size=(n_points, 2)) * 1.0, fewest)
    sizes = np.diff(starts, append=n_points)
    assert sorted(order) == list(range(n_points))
    assert min(fewest, n_points) <= sizes.min() <= sizes.max() < 2 * fewest


def test_blurred_centres_lie_no_nearer_to_the_rows_than_strangers_do():
    rows, strangers = np.random.default_rng(0).standard_normal((2, 200, 3))
    centres = blurred_centres(rows.repeat(5, axis=0), KERNEL, 400, np.random.default_rng(1))
    own, others = (np.quantile(cdist(each, centres).min(axis=1), [0.1, 0.5]) for each in (rows, strangers))
    assert (own > 0.75 * others).all()


def test_settings_that_do_not_go_together_are_named():
    with pytest.raises(shoal.ParameterError, match=r"matern.*Leave width"):
        shoal.RBFRegressor(basis="matern", width=1).fit(X, y)
    with pytest.raises(shoal.ParameterError, match=r"of.*mean"):
        shoal.RBFRegressor().fit(X, y).predict_interval(X, of="average")
    with pytest.raises(shoal.ParameterError, match="model uncertainty"):
        shoal.fit({"x": X[:, 0], "y": y}, "y", "grnn").predict_interval({"x": [0]}, of="mean")


@pytest.mark.parametrize("model", [shoal.RBFRegressor(), shoal.MLPRegressor(n_jobs=1)], ids=["rbf", "default"])
def test_runs_that_crowd_into_one_spot_do_no_harm_elsewhere(model):
    runs = np.random.default_rng(0).random((550, 2))
    runs[20:50] = 0.5 + runs[20:50] / 100
    y = np.sin(6 * runs[:, 0]) * np.exp(runs[:, 1])
    assert rmse(model.fit(runs[:50], y[:50]).predict(runs[50:]), y[50:]) < 0.1


def test_a_nearly_singular_posterior_is_that_of_exact_arithmetic():
    """A cubic without noise, under a kernel so wide that its matrix has a condition of about 1e16."""
    rng = np.random.default_rng(0)
    inputs, new = rng.uniform(-1.7, 1.7, (60, 2)), rng.uniform(-1.7, 1.7, (12, 2))
    targets = inputs[:, :1] ** 3 - np.sin(2 * inputs[:, 1:])
    kernel = Kernel(np.array([30.0, 4]), np.zeros(2), np.array([1, 0, 0, 0, 2e-14]))
    surface = exact(kernel, Rows(inputs, targets, np.ones(60))).surface
    assert surface.noise == 2e-14

    with decimal.localcontext(prec=60):
        points = np.vectorize(decimal.Decimal)(kernel.points(np.vstack([inputs, new])))
        joint = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 2) + 10**20  # the constant is free
        for k in range(60):
            joint = joint - np.outer(joint[k], joint[k]) / (joint[k, k] + decimal.Decimal(surface.noise))
    truth = joint.diagonal()[60:].astype(float)

    assert surface.variance(new)[:, 0] / surface.scale == pytest.approx(truth, rel=0.3, abs=0)
    graph = surface.variance_graph(Node("input", 2))
    assert evaluate([graph], new)[graph.birth][:, 0] / surface.scale == pytest.approx(truth, rel=0.3, abs=0)
    misses = surface.terms.values(inputs) @ surface.heights.T - targets
    assert abs(misses.mean()) < 0.3 * misses.std()

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist
from support import assert_matches, curve, differences, rings, rmse

import shoal
from shoal.core.rows import Rows
from shoal.local.radial import RadialNetwork
from shoal.local.ridge import solve
from shoal.runtime.workers import Workers

X, y = curve(300)
FRESH = curve(2000, seed=1)
KINDS = [("gaussian", False), ("gaussian", True), ("multiquadric", False), ("thin_plate", False)]


@pytest.mark.parametrize("ridge", [0, 0.01])
@pytest.mark.parametrize(
    ("basis", "kernel", "epsilon"),
    [("gaussian", "gaussian", 2**0.5), ("multiquadric", "multiquadric", 2), ("thin_plate", "thin_plate_spline", 2)],
)
def test_interpolation_equals_scipys(basis, kernel, epsilon, ridge):
    model = shoal.RBFRegressor("all", basis=basis, width=0.5, ridge=ridge).fit(X[:60], y[:60])
    theirs = RBFInterpolator(X[:60], y[:60], kernel=kernel, epsilon=epsilon, smoothing=ridge)
    assert_matches(model.predict(X), theirs(X), 1e-8)


@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("on_rows", [True, False])
@pytest.mark.parametrize("basis", ["gaussian", "thin_plate"])
def test_closed_form_leave_one_out_equals_refitting(basis, on_rows, ridge):
    rows = Rows(X[:25], np.column_stack([y[:25], X[:25, 2]]), np.linspace(0.5, 2, 25))

    def solved(part):
        centres = part.inputs if on_rows else X[30:36]
        return solve(RadialNetwork(3, len(centres), 2, basis), centres, 1.2, part, np.ones(len(part)), ridge, Workers())

    refits = [solved(rows[np.arange(25) != i]) for i in range(25)]
    predictions = np.vstack([fit.network.forward(fit.weights, X[[i]]).outputs for i, fit in enumerate(refits)])
    assert_matches(solved(rows).residuals, rows.targets - predictions, 1e-8)


@pytest.mark.parametrize(("basis", "normalized"), KINDS)
def test_the_jacobian_matches_finite_differences(basis, normalized):
    network, rng = RadialNetwork(3, 4, 2, basis, normalized), np.random.default_rng(0)
    weights, delta = network.init(rng), rng.normal(size=(9, 2))
    expected = differences(lambda w: (network.forward(w, X[:9]).outputs * delta).sum(axis=1), weights)
    assert_matches(network.jacobian(weights, network.forward(weights, X[:9]), delta), expected, 1e-7)


@pytest.mark.parametrize("centres", ["all", "kmeans", "ols"])
@pytest.mark.parametrize(("basis", "normalized"), KINDS)
def test_defaults_fit_raw_data_with_honest_intervals(basis, normalized, centres):
    model = shoal.RBFRegressor(centres, basis=basis, normalized=normalized).fit(1e3 * X + 1e8, y)
    lower, upper = model.predict_interval(1e3 * FRESH[0] + 1e8).T
    assert rmse((lower + upper) / 2, FRESH[1]) < 0.2
    assert 0.88 < np.mean((lower < FRESH[1]) & (FRESH[1] < upper)) < 0.99


def test_orthogonal_least_squares_stops_at_its_goal():
    model = shoal.RBFRegressor(goal=400, width=1.5).fit(X, 100 * y)
    fewer = shoal.RBFRegressor(goal=400, width=1.5, n_centres=len(model.centres_) - 1).fit(X, 100 * y)
    assert rmse(model.predict(X), 100 * y) <= 20 < rmse(fewer.predict(X), 100 * y)


@pytest.mark.parametrize("trainer", ["lm", "irprop+"])
def test_training_the_centres_improves_a_small_network(trainer):
    fixed, tuned = (shoal.RBFRegressor(n_centres=8, trainer=trainer, max_iter=n).fit(X, y) for n in (0, None))
    assert rmse(tuned.predict(FRESH[0]), FRESH[1]) < 0.6 * rmse(fixed.predict(FRESH[0]), FRESH[1])


def test_a_far_too_wide_network_is_stable_and_suggests_a_width():
    with pytest.warns(shoal.ShoalWarning, match=r"Try width=[\d.]+"):
        model = shoal.RBFRegressor("all", width=1e4, ridge=0).fit(X, y)
    assert rmse(model.predict(FRESH[0]), FRESH[1]) < y.std()


def test_dynamic_decay_adjustment_meets_its_thresholds():
    inputs, codes = rings(200, 3)
    model = shoal.RBFClassifier("dda", scale=False).fit(inputs, codes)
    activity = np.exp(-0.5 * (cdist(inputs, model.centres_) / model.widths_[:, 0]) ** 2)
    own = codes[:, None] == codes[cdist(model.centres_, inputs).argmin(axis=1)]
    assert activity[~own].max() <= 0.2 + 1e-9
    assert (activity * own).max(axis=1).min() >= 0.4 - 1e-9
    assert model.score(*rings(500, 3, seed=1)) > 0.85


def test_class_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    chance = 1 / (1 + np.exp(-3 * FRESH[1]))
    model = shoal.RBFClassifier().fit(FRESH[0][:800], rng.random(800) < chance[:800])
    assert rmse(model.predict_proba(FRESH[0][800:])[:, 1], chance[800:]) < 0.1


def test_a_width_chosen_on_a_sample_is_solved_on_all_rows(monkeypatch):
    monkeypatch.setattr("shoal.local.rbf._SEARCH_ROWS", 300)
    inputs, targets = curve(9000, noise=0.3)
    model = shoal.RBFRegressor(n_centres=30, ridge=0).fit(inputs, targets)
    bumps = np.exp(-0.5 * (((inputs[:, None] - model.centres_) / model.widths_) ** 2).sum(axis=2))
    residuals = targets - model.predict(inputs)
    assert np.abs(residuals @ np.column_stack([bumps, np.ones(9000)])).max() < 1e-3  # the normal equations


@pytest.mark.parametrize("n_bits", [2, 4])
@pytest.mark.parametrize("name", ["RBFClassifier", "RBFRegressor", "GRNN", "PNN", "LVQ", "Counterpropagation"])
def test_every_local_network_learns_parity(name, n_bits):
    bits = (np.arange(2**n_bits)[:, None] >> np.arange(n_bits)) & 1
    odd = bits.sum(axis=1) % 2
    model = getattr(shoal, name)().fit(5 * bits, odd)
    assert model.predict(5 * bits) == pytest.approx(odd, abs=0.01)
    if hasattr(model, "predict_proba"):
        assert model.predict_proba(5 * bits).max(axis=1).min() > 0.85

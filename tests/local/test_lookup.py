import numpy as np
import pytest
from support import assert_matches, curve, rings, rmse

import shoal

X, y = curve(1500, noise=0.02)
FRESH = curve(1000, noise=0, seed=1)


@pytest.mark.parametrize("solver", ["least_squares", "lms"])
@pytest.mark.parametrize("settings", [{}, {"basis": "bspline"}, {"table_size": 1000}], ids=str)
def test_cmac_learns_two_outputs(settings, solver):
    model = shoal.CMAC(solver=solver, **settings).fit(X[:, :2], np.column_stack([y, X[:, 0]]))
    assert rmse(model.predict(FRESH[0][:, :2]), np.column_stack([FRESH[1], FRESH[0][:, 0]])) < 0.12


def test_one_update_spreads_as_a_triangle_and_the_edges_hold():
    model = shoal.CMAC(4, cells=5, bounds=(0, 20), rate=1).partial_fit([[1]], [0]).partial_fit([[10]], [8])
    assert_matches(model.predict(np.arange(5.0, 16)[:, None]), [0, 0, 2, 4, 6, 8, 6, 4, 2, 0, 0])
    model.partial_fit([[20]], [3])
    assert_matches(model.predict([[20], [1e9]]), 3)


def test_the_sparse_solve_is_ridge_regression():
    model = shoal.CMAC(4, cells=3, ridge=0.5).fit(X[:80, :2], y[:80])
    cmac = model.model_.predictor
    design = cmac.tilings.look_up(np.eye(cmac.tilings.size), cmac.scaling.apply(X[:80, :2]))
    table = np.linalg.solve(design.T @ design + 0.5 / 4 * np.eye(design.shape[1]), design.T @ (y[:80] - y[:80].mean()))
    assert_matches(cmac.table[:, 0], table, 1e-4)


def test_b_splines_are_continuous_and_a_huge_table_is_refused():
    line = np.linspace(-2, 2, 4001)[:, None]
    binary, smooth = (
        shoal.CMAC(4, cells=6, basis=basis).fit(X[:, :1], X[:, 0]).predict(line) for basis in ("binary", "bspline")
    )
    assert np.abs(np.diff(smooth)).max() < 0.01 < np.abs(np.diff(binary)).max()
    with pytest.raises(shoal.ParameterError, match="GB"):
        shoal.CMAC(cells=1000, table_size=10**12).fit(X, y)


def test_counterpropagation_maps_both_ways():
    x = np.linspace(0, 3, 400)[:, None]
    stepped, smooth = (shoal.Counterpropagation(20, full=True, winners=k).fit(x, np.exp(x[:, 0])) for k in (1, 2))
    assert len(np.unique(stepped.predict(x).round(9))) == 20
    assert rmse(smooth.predict(x), np.exp(x[:, 0])) < 0.8 * rmse(stepped.predict(x), np.exp(x[:, 0]))
    assert_matches(smooth.inverse_predict([2, 5, 15])[:, 0], np.log([2, 5, 15]), 0.04)
    with pytest.raises(shoal.ParameterError, match="full=True"):
        shoal.Counterpropagation().fit(x, x).inverse_predict([1])


@pytest.mark.parametrize("rule", ["lvq1", "lvq2.1", "glvq"])
def test_lvq_learns_and_the_generalized_rule_improves_on_its_start(rule):
    training, fresh = rings(900, 3), rings(3000, 3, seed=1)
    least = shoal.LVQ(max_iter=0).fit(*training).score(*fresh) if rule == "glvq" else 0.87
    assert shoal.LVQ(rule).fit(*training).score(*fresh) > least


@pytest.mark.parametrize(
    ("rule", "row", "expected"),
    [(0, 0.2, [0.02, 1]), (0, 0.9, [0, 1.01]), (1, 0.55, [0.055, 1.045]), (1, 0.9, [0, 1]), (2, 0.5, [0.05, 1.05])],
)
def test_one_lvq_update_by_hand(rule, row, expected):
    from shoal.local.kernels import lvq_sweep

    prototypes, zero = np.array([[0.0], [1.0]]), np.zeros(1, int)
    lvq_sweep(prototypes, np.arange(2), np.array([[row]]), zero, np.array([0.1]), zero, rule, 0.3)
    assert_matches(prototypes[:, 0], expected)

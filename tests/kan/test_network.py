from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from support import assert_matches, differences

from shoal.core.rows import Rows
from shoal.kan.grids import Grid, grid_for
from shoal.kan.network import SplineNetwork
from shoal.kan.refining import SplineFit, regridded


def random_network(sizes, degree, seed=0):
    """Its nodes have grids of unlike sizes, and many of the inputs lie outside them."""
    rng = np.random.default_rng(seed)
    grids = tuple(
        tuple(grid_for(rng.normal(size=(40, 2, 4)[j % 3]), np.ones((40, 2, 4)[j % 3]), 6, degree) for j in range(n))
        for n in sizes[:-1]
    )
    network = SplineNetwork(grids, sizes[-1])
    return network, 0.5 * rng.standard_normal(network.n_weights), 1.5 * rng.standard_normal((30, sizes[0]))


def by_scipy(network, weights, inputs):
    """As the network's docstring says."""
    values, rest = inputs.T, list(weights)
    for grids, n_units in zip(network.grids, network.sizes[1:], strict=True):
        sums = np.array([np.full(len(inputs), rest.pop(0)) for _ in range(n_units)])
        for grid, x in zip(grids, values, strict=True):
            own = np.reshape([rest.pop(0) for _ in range(grid.n_modes * n_units)], (-1, n_units))
            spline, inside = BSpline(grid.knots, grid.modes @ own, grid.degree), x.clip(*grid.breaks[[0, -1]])
            sums += (spline(inside) + spline(inside, 1) * (x - inside)[:, None]).T
        values = sums
    return values.T


@settings(max_examples=20, deadline=None)
@given(st.lists(st.integers(1, 4), min_size=2, max_size=4), st.integers(1, 5), st.integers(0, 99))
def test_the_forward_pass_and_the_polynomials_equal_scipys_splines(sizes, degree, seed):
    network, weights, inputs = random_network(sizes, degree, seed)
    expected, values = by_scipy(network, weights, inputs), inputs
    assert_matches(network.forward(weights, inputs).outputs, expected)
    for biases, edges in network.polynomials(weights):
        assert all(each.coefficients.shape[1:] == (len(each.breaks) + 1, degree + 1) for each in edges)
        values = biases + sum(leaving(x) for leaving, x in zip(edges, values.T, strict=True))
    assert_matches(values, expected)


@pytest.mark.parametrize(("sizes", "degree"), [((3, 2), 1), ((3, 4, 2), 3), ((2, 3, 2, 1), 5)])
def test_derivatives_equal_finite_differences(sizes, degree):
    network, weights, inputs = random_network(sizes, degree)
    trace, delta = network.forward(weights, inputs), np.random.default_rng(1).normal(size=(30, sizes[-1]))
    by_weights = differences(lambda w: (network.forward(w, inputs).outputs * delta).sum(axis=1), weights)
    by_inputs = differences(lambda x: (network.forward(weights, inputs + x).outputs * delta).sum(axis=1), 0 * inputs[0])
    assert_matches(network.jacobian(weights, trace, delta), by_weights, 1e-6)
    assert_matches(network.backward(weights, trace, delta), by_weights.sum(axis=0), 1e-6)
    assert_matches(network.input_gradient(weights, trace, delta), by_inputs, 1e-6)


def test_weight_decay_on_the_bends_is_the_integral_of_the_squared_second_derivative():
    grid, rng = grid_for(np.linspace(0, 1, 500), np.ones(500), 8, 3), np.random.default_rng(0)

    def roughness(weights):
        spline = BSpline(grid.knots, grid.modes @ weights, 3)
        return sum((b - a) ** 4 * np.mean(spline(np.linspace(a, b, 4000), 2) ** 2) for a, b in pairwise(grid.breaks))

    ratios = [roughness(w) / (w[1:] @ w[1:]) for w in rng.normal(size=(5, grid.n_modes))]
    assert np.ptp(ratios) < 2e-3 * np.mean(ratios)


def test_knots_follow_the_rows_and_their_weights():
    values = np.random.default_rng(0).lognormal(size=1000)
    breaks = grid_for(values, np.ones(1000), 20, 3).breaks
    assert breaks[0] < values.min() < values.max() < breaks[-1]
    assert (breaks < np.median(values)).sum() >= 6  # even spacing would put 1 there
    counts = 1 + 3 * (values > 2)
    assert_matches(
        grid_for(values, counts, 9, 3).breaks, grid_for(values.repeat(counts), np.ones(counts.sum()), 9, 3).breaks
    )


def test_a_finer_grid_keeps_the_function_and_the_pruned_edges():
    rng = np.random.default_rng(0)
    rows = Rows(rng.uniform(-1, 1, (300, 2)), np.zeros((300, 1)), np.ones(300))

    def grids(intervals):
        return tuple(grid_for(column, rows.weights, intervals, 5) for column in rows.inputs.T)

    network = SplineNetwork((grids(3), (grid_for(np.linspace(-9, 9, 50), np.ones(50), 3, 5),) * 2), 1)
    weights, free = rng.normal(size=network.n_weights), np.ones(network.n_weights, bool)
    free[network.removable("weights")[1]] = False
    before = network.forward(weights * free, rows.inputs).outputs
    finer = regridded(SplineFit(network, weights * free, free, True), rows, grids(24), 24)
    assert finer.network.intervals == 24
    assert_matches(finer.network.forward(finer.weights, rows.inputs).outputs, before, 1e-5)
    assert finer.network.live_edges(finer.free)[0].tolist() == [[True, False], [True, True]]


def test_a_unit_that_nothing_feeds_becomes_part_of_the_next_bias():
    network, weights, inputs = random_network((2, 3, 1), 3)
    network.layers[0].matrix(weights)[:, 0] = 0
    tidied, idle = network.without_idle_units(weights)
    assert_matches(network.forward(tidied, inputs).outputs, network.forward(weights, inputs).outputs)
    assert network.live_edges(~idle)[1].ravel().tolist() == [False, True, True]


def test_parts_that_do_not_fit_never_reach_a_kernel():
    network, weights, inputs = random_network((2, 1), 3)
    grid = network.grids[0][0]
    for breaks, degree, modes in [
        (grid.breaks[::-1], 3, grid.modes),
        (grid.breaks, 3, grid.modes[1:]),
        (grid.breaks[:2], 8, grid.modes),
    ]:
        with pytest.raises(ValueError, match="do not fit"):
            Grid(breaks, degree, modes)
    with pytest.raises(ValueError, match="do not fit"):
        network.forward(weights, inputs[:, :1])
    assert np.isnan(network.forward(weights, inputs * np.nan).outputs).all()

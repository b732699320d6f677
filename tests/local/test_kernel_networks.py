import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import multivariate_normal
from support import assert_matches, curve, differences, rings, rmse

import shoal
from shoal.core.distances import nearest
from shoal.core.rows import Rows
from shoal.local.widths import LeaveOneOut
from shoal.runtime.workers import Workers


def nadaraya_watson(queries, X, y, widths, weights=1):
    squares = cdist(queries / widths, X / widths, "sqeuclidean")
    kernel = weights * np.exp(-0.5 * (squares - squares.min(axis=1, keepdims=True)))
    return kernel @ y / kernel.sum(axis=1)


@given(st.integers(0, 99), st.floats(0.02, 50))
@pytest.mark.filterwarnings("ignore:.*almost the same answer")
def test_grnn_is_nadaraya_watson(seed, width):
    (X, y), new, weights = curve(40, seed=seed), 3 * curve(9, seed=seed + 1)[0], np.linspace(0.5, 2, 40)
    widths = width * np.array([1, 2, 3])
    assert_matches(
        shoal.GRNN(widths).fit(X, y, weights).predict(new), nadaraya_watson(new, X, y, widths, weights), 1e-8
    )


@pytest.mark.parametrize("width", [0.01, 0.1, 0.5, 5])
def test_float32_stays_within_its_bound(width):
    (X, y), new = curve(3000, noise=1), 1.5 * curve(500, seed=1)[0]
    exact = nadaraya_watson(new, X, y, width)
    assert_matches(shoal.GRNN(width, precision="double").fit(X, y).predict(new), exact, 1e-8)
    assert np.abs(shoal.GRNN(width).fit(X, y).predict(new) - exact).max() < 1e-5 * np.ptp(y)


@pytest.mark.parametrize(("n_inputs", "width"), [(1, 0.002), (2, 0.03), (3, 0.15), (8, 0.3), (20, 0.7)])
def test_narrow_kernels_and_uneven_weights_keep_the_bound_on_any_threads(n_inputs, width):
    rng = np.random.default_rng(n_inputs)
    X, new = rng.normal(size=(5000, n_inputs)), rng.standard_t(4, size=(900, n_inputs))
    y, weights = rng.normal(size=5000), 10 ** rng.uniform(-6, 0, 5000)
    exact = softmax(np.log(weights) - cdist(new, X, "sqeuclidean") / (2 * width**2), axis=1) @ y
    one, two = (shoal.GRNN(width, n_jobs=n).fit(X, y, weights).predict(new) for n in (1, 2))
    assert (one == two).all()
    assert np.abs(one - exact).max() < 1e-5 * np.ptp(y)


@pytest.mark.parametrize("priors", [None, "uniform", [0.7, 0.2, 0.1]])
def test_pnn_is_bayes_rule_on_kernel_densities(priors):
    (X, y), new = rings(60, 3), rings(20, seed=1)[0]
    densities = np.transpose(
        [np.mean([multivariate_normal(row, 0.16).pdf(new) for row in X[y == k]], axis=0) for k in range(3)]
    )
    joint = densities * (np.bincount(y) if priors is None else 1 if priors == "uniform" else priors)
    assert_matches(
        shoal.PNN(0.4, priors=priors).fit(X, y).predict_proba(new), joint / joint.sum(axis=1, keepdims=True), 1e-8
    )


@pytest.mark.parametrize("classes", [False, True])
def test_leave_one_out_equals_refitting_and_its_gradient_is_right(classes):
    (X, y), levels = rings(30), np.log([0.5, 0.8])
    rows = Rows(X, np.eye(2)[y] if classes else y[:, None] * 1.0, np.ones(30))
    error = LeaveOneOut(rows, np.ones(30), None, classes=classes, workers=Workers())
    refits = np.hstack(
        [shoal.GRNN(np.exp(levels)).fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]]) for i in range(30)]
    )
    assert_matches(error(levels)[0], -np.log(1 - abs(y - refits) + 1e-3).mean() if classes else np.log(rmse(refits, y)))
    assert_matches(error(levels)[1], differences(lambda at: error(at)[0], levels), 1e-7)


def test_widths_find_the_idle_input_and_copies_do_not_shrink_them():
    X, y = curve(200, noise=0.3)
    once, thrice = shoal.GRNN().fit(X, y), shoal.GRNN().fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert once.widths_[2] > 3 * once.widths_[:2].max()
    assert_matches(thrice.widths_, once.widths_, 1e-6)
    fresh = curve(1000, noise=0, seed=1)
    assert rmse(once.predict(fresh[0]), fresh[1]) < 0.8 * rmse(
        shoal.GRNN("single").fit(X, y).predict(fresh[0]), fresh[1]
    )
    near_copies = np.tile(X, (3, 1)) + np.random.default_rng(0).normal(0, 1e-3, (600, 3))
    assert_matches(
        shoal.GRNN().fit(near_copies, np.tile(y, 3), groups=np.arange(600) % 200).widths_[:2], once.widths_[:2], 0.05
    )


def test_far_queries_and_offsets():
    assert shoal.GRNN(0.01).fit([[0], [1]], [10, 20]).predict([[5], [-1e9], [1e140]]).tolist() == [20, 10, 20]
    assert_matches(shoal.PNN(0.01).fit([[0], [1]], ["a", "b"]).predict_proba([[5], [0.5]]), [[0, 1], [0.5, 0.5]])
    X = 1e8 + np.arange(50.0)[:, None] / 100
    for model in shoal.GRNN(1e-3), shoal.Counterpropagation(50, winners=1):
        assert_matches(model.fit(X, np.arange(50)).predict(X + 0.001), np.arange(50), 1e-6)


@given(st.integers(1, 300), st.integers(2, 3000), st.integers(1, 5))
def test_nearest_equals_brute_force(n_queries, n_points, n_inputs):
    queries, points = np.split(
        np.random.default_rng(n_points).normal(size=(n_queries + n_points, n_inputs)), [n_queries]
    )
    assert (nearest(queries, points, 2) == cdist(queries, points).argsort(axis=1)[:, :2]).all()


def test_prototypes_and_streams_keep_the_accuracy():
    (X, y), fresh = rings(1500, 3), rings(1000, 3, seed=1)
    reduced, streamed = shoal.PNN(n_prototypes=150).fit(X, y), shoal.PNN()
    for rows in np.split(np.arange(1500), [1, 2, 10, 500, 800]):
        streamed.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert (len(reduced.centres_) <= 150, len(streamed.centres_)) == (True, 1500)
    assert min(reduced.score(*fresh), streamed.score(*fresh)) > 0.92


def test_memory_does_not_grow_with_rows_times_queries():
    X, y = curve(12_000)
    model = shoal.GRNN(0.5).fit(X, y)
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the whole kernel matrix would take 576 MB

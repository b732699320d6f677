from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets, linear_model
from support import XOR, assert_matches

import shoal


@given(st.integers(0, 999), st.integers(1, 8))
def test_novikoffs_bound(seed, n_inputs):
    rng = np.random.default_rng(seed)
    X, plane = (
        np.column_stack([np.ones(200), rng.normal(size=(200, n_inputs))]),
        np.append(0.1, rng.normal(size=n_inputs) + 3),
    )
    distance = X @ plane / np.linalg.norm(plane)
    X, distance = X[abs(distance) > 0.1], distance[abs(distance) > 0.1]
    model = shoal.Perceptron(scale=False, max_iter=5000).fit(X[:, 1:], distance > 0)
    assert model.separated_
    assert model.score(X[:, 1:], distance > 0) == 1
    assert model.n_updates_ <= (X**2).sum(axis=1).max() / abs(distance).min() ** 2


def test_xor_is_reported_as_not_separated():
    model = shoal.Perceptron().fit(*XOR)
    assert not model.separated_
    assert "did not separate" in model.summary()
    assert not shoal.is_separable(*XOR)


def test_the_rules_equal_scikit_learns():
    X, y = datasets.make_classification(80, 4, flip_y=0.2, random_state=0)
    same = {"shuffle": False, "max_iter": 5}
    for rule, average in ("rosenblatt", False), ("averaged", True):
        peer = linear_model.SGDClassifier(
            "perceptron", penalty=None, learning_rate="constant", eta0=1, tol=None, average=average, **same
        )
        assert_matches(shoal.Perceptron(rule, scale=False, **same).fit(X, y).coef_, peer.fit(X, y).coef_)
    peer = linear_model.SGDRegressor(penalty=None, learning_rate="constant", eta0=0.01, tol=None, **same).fit(
        X, 2 * y - 1
    )
    assert_matches(shoal.Adaline(0.01, scale=False, **same).fit(X, y).decision_function(X), peer.predict(X))


def test_the_pocket_holds_the_best_epoch():
    X, y = datasets.make_classification(200, 4, flip_y=0.3, random_state=0)
    epochs = [shoal.Perceptron("rosenblatt", max_iter=n).fit(X, y).score(X, y) for n in range(1, 16)]
    assert shoal.Perceptron("pocket", max_iter=15).fit(X, y).score(X, y) == max(epochs) > epochs[-1]


def test_several_classes_on_raw_data():
    X, y = datasets.load_wine(return_X_y=True)
    model = shoal.Perceptron().fit(X, y)
    assert model.separated_
    assert ((X @ model.coef_.T + model.intercept_).argmax(axis=1) == y).all()
    least_squares = linear_model.LinearRegression().fit(X, 2 * np.eye(3)[y] - 1)
    assert_matches(shoal.Adaline().fit(X, y).decision_function(X), least_squares.predict(X), 0.08)


def test_mcculloch_pitts_gates():
    assert shoal.Perceptron.threshold_unit([1, 1], 2).predict(XOR[0]).tolist() == [0, 0, 0, 1]
    assert shoal.Perceptron.threshold_unit([-1, -1], 0).predict(XOR[0]).tolist() == [1, 0, 0, 0]


def test_an_unstable_adaline_rate_is_reported():
    with pytest.warns(shoal.ShoalWarning, match="diverged"):
        model = shoal.Adaline(5.0).fit(*datasets.load_wine(return_X_y=True))
    assert np.isfinite(model.coef_).all()


@pytest.mark.parametrize("bias", [True, False])
def test_covers_count_is_exact_over_all_labellings(bias):
    X = np.random.default_rng(0).normal(size=(7, 2))
    separable = [shoal.is_separable(X, (0, *labels), bias=bias) for labels in product((0, 1), repeat=6)]
    assert np.mean(separable) == pytest.approx(shoal.cover_fraction(7, 2, bias=bias))


@pytest.mark.parametrize("n_points", [16, 20, 26])
def test_measured_separability_matches_covers_formula(n_points):
    rng, expected = np.random.default_rng(n_points), shoal.cover_fraction(n_points, 9)
    measured = np.mean(
        [shoal.is_separable(rng.normal(size=(n_points, 9)), rng.random(n_points) < 0.5) for _ in range(300)]
    )
    assert abs(measured - expected) < 3 * np.sqrt(expected * (1 - expected) / 300)


def test_every_order_of_the_rows_is_equally_likely():
    from shoal.runtime.compiled_rows import reshuffle

    rng = np.random.default_rng(0)
    orders, counts = np.unique([reshuffle(np.arange(4), rng) for _ in range(4800)], axis=0, return_counts=True)
    assert (np.sort(orders) == np.arange(4)).all()
    assert len(counts) == 24
    assert ((counts - 200) ** 2 / 200).sum() < 49.7  # the 99.9% point of χ² with 23 degrees of freedom


def test_a_mistake_among_several_classes_moves_the_right_unit_and_its_rival():
    X, y = datasets.make_classification(60, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=0)
    weights, rows = np.zeros((3, 6)), np.column_stack([np.ones(60), X])
    for row, right in zip(rows, y, strict=True):
        nets = weights @ row
        rival = np.where(np.arange(3) == right, -np.inf, nets).argmax()
        weights[[right, rival]] += np.outer([1, -1], row) * (nets[right] <= nets[rival])
    assert_matches(
        shoal.Perceptron("rosenblatt", max_iter=1, shuffle=False, scale=False).fit(X, y).coef_, weights[:, 1:]
    )


@pytest.mark.parametrize("rate", [0.1, 0.2, 0.7])
@pytest.mark.parametrize("truth", [[0, 0, 0, 1], [1, 1, 1, 0]])
def test_from_zero_weights_the_rate_only_scales_them(rate, truth):
    whole, part = (shoal.Perceptron(rate=each, scale=False, shuffle=False).fit(XOR[0], truth) for each in (1, rate))
    assert part.n_updates_ == whole.n_updates_
    assert part.decision_function(XOR[0]) == pytest.approx(rate * whole.decision_function(XOR[0]))

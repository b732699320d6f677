from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, QuantileRegressor
from support import XOR, assert_matches, curve, rings, rmse
from threadpoolctl import threadpool_info

import shoal

X, y = curve(200)
FRESH = curve(2000, seed=1)


@pytest.fixture(scope="module")
def committee():
    return shoal.MLPRegressor().fit(X, y)


def test_the_default_is_accurate_and_its_score_is_honest(committee):
    fresh, held_out = rmse(committee.predict(FRESH[0]), FRESH[1]), committee.held_out_
    assert fresh < 0.12
    assert held_out.model["rmse"] == pytest.approx(fresh, rel=0.2)
    assert held_out.model["rmse"] < 0.5 < held_out.linear["rmse"] < held_out.constant["rmse"]
    assert "below a linear model" in committee.summary()


def test_results_depend_on_neither_threads_nor_row_order_nor_global_state(committee):
    limits, state = threadpool_info(), np.random.get_state()[1].copy()  # noqa: NPY002
    with ThreadPoolExecutor() as pool:
        models = list(pool.map(lambda jobs: shoal.MLPRegressor(n_jobs=jobs).fit(X[::-1], y[::-1]), [1, 2]))
    for model in models:
        assert (model.predict(X) == committee.predict(X)).all()
    assert all(library in threadpool_info() for library in limits)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_noise_is_called_noise():
    model = shoal.MLPRegressor().fit(X, np.random.default_rng(5).standard_normal(200))
    assert "no better than a constant" in model.summary()
    assert model.predict(FRESH[0]).std() < 0.2


@pytest.mark.parametrize("hidden", ["auto", (4,)])
def test_counts_equal_the_rows_written_out(hidden):
    counts = np.random.default_rng(0).integers(0, 4, 60)
    weighted = shoal.MLPRegressor(hidden).fit(X[:60], y[:60], counts=counts)
    repeated = shoal.MLPRegressor(hidden).fit(X[:60].repeat(counts, axis=0), y[:60].repeat(counts))
    assert_matches(weighted.predict_interval(X), repeated.predict_interval(X))
    assert weighted.held_out_ == repeated.held_out_


def test_an_outlier_and_a_skewed_column_do_not_wreck_the_default():
    skewed = np.column_stack([np.exp(3 * X[:, 0]), X[:, 1:]])
    skewed[0, 1] = 1e6
    new = np.column_stack([np.exp(3 * FRESH[0][:, 0]), FRESH[0][:, 1:]])
    assert rmse(shoal.MLPRegressor().fit(skewed, y).predict(new), FRESH[1]) < 0.25


def test_class_probabilities_sum_to_one_and_labels_keep_their_type():
    inputs, codes = rings(240, 3)
    labels = np.array(["near", "mid", "far"])
    model = shoal.MLPClassifier().fit(inputs, labels[codes])
    inputs, codes = rings(1000, 3, seed=1)
    assert_matches(model.predict_proba(inputs).sum(axis=1), 1, 1e-12)
    assert np.mean(model.predict(inputs) == labels[codes]) > 0.92
    assert "Recall of far" in model.summary()


@pytest.mark.parametrize(
    ("loss", "peer", "tolerance"),
    [("squared", LinearRegression(), 1e-6), ("poisson", PoissonRegressor(alpha=0, tol=1e-12), 1e-5)],
)
def test_without_a_hidden_layer_it_is_classical_regression(loss, peer, tolerance):
    raw, counts = X * [1, 10, 0.1] + 5, np.random.default_rng(0).poisson(np.exp(2 + 0.5 * X[:, 0]))
    model = shoal.MLPRegressor((), loss=loss, weight_decay=0, tol=1e-14).fit(raw, counts)
    assert_matches(model.predict(raw), peer.fit(raw, counts).predict(raw), tolerance)


def test_the_absolute_loss_reaches_the_linear_programs_minimum():
    ours, exact = shoal.MLPRegressor((), loss="absolute", weight_decay=0), QuantileRegressor(alpha=0)
    assert_matches(*(np.abs(model.fit(X, y).predict(X) - y).mean() for model in (ours, exact)), 1e-3)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0}])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_without_a_hidden_layer_it_is_logistic_regression(n_classes, class_weight):
    labels = np.digitize(y, [0.2, 1][: n_classes - 1])
    peer = LogisticRegression(C=1e12, tol=1e-12, class_weight=class_weight).fit(X, labels)
    model = shoal.MLPClassifier((), weight_decay=0, tol=1e-14, class_weight=class_weight).fit(X, labels)
    assert_matches(model.predict_proba(X), peer.predict_proba(X), 1e-6)


@pytest.mark.parametrize("loss", ["absolute", "huber", "log_cosh", "cauchy", shoal.Huber(0.2)], ids=str)
def test_robust_losses_ignore_wild_targets(loss):
    wild = np.where(np.arange(200) % 20, y, 300)
    assert rmse(shoal.MLPRegressor((6,), loss=loss).fit(X, wild).predict(FRESH[0]), FRESH[1]) < 0.2


def test_angles_wrap_around():
    angles = (2 * X[:, 0] + 0.05 * X[:, 2] ** 2) % (2 * np.pi)
    predictions = shoal.MLPRegressor((3,), loss="angular", restarts=4).fit(X, angles).predict(X)
    assert np.abs(np.exp(1j * predictions) - np.exp(1j * angles)).mean() < 0.1
    assert 0 <= predictions.min() < predictions.max() <= 2 * np.pi


def test_an_own_loss_works_in_the_datas_units():
    pinball = shoal.CustomLoss("90%", lambda z, t: np.maximum(0.9 * (t - z), 0.1 * (z - t)), lambda z, t: (z > t) - 0.9)
    model = shoal.MLPRegressor((), loss=pinball, weight_decay=0).fit(X, 1000 * y)
    assert np.mean(1000 * y <= model.predict(X)) == pytest.approx(0.9, abs=0.02)


def test_weights_are_read_and_given_in_the_datas_units():
    raw, targets = X * [1, 1e3, 1e-2] + 7, np.column_stack([50 * y + 3, X[:, 2]])
    settings = {"hidden": (2,), "skip": True, "activation": [["sine", shoal.Logistic(2)]]}
    model = shoal.MLPRegressor(**settings).fit(raw, targets)
    first, second = model.weights_
    net = first[0] + raw @ first[1:]
    by_hand = second[0] + np.column_stack([np.sin(net[:, 0]), expit(2 * net[:, 1]), raw]) @ second[1:]
    assert_matches(model.predict(raw), by_hand)
    assert_matches(
        shoal.MLPRegressor(start_weights=model.weights_, max_iter=0, **settings).fit(raw, targets).predict(raw), by_hand
    )


def test_absent_and_frozen_weights_stay():
    start, absent, frozen = ([np.full((4, 3), blank), np.full((4, 1), blank)] for blank in (np.nan, 0, 0))
    absent[0][3], absent[0][0, 0], frozen[1][1], start[1][1] = 1, 1, 1, 2.5
    model = shoal.MLPRegressor((3,), start_weights=start, absent=absent, frozen=frozen).fit(X + 1, 3 * y)
    assert_matches([*model.weights_[0][3], model.weights_[0][0, 0], model.weights_[1][1, 0]], [0, 0, 0, 0, 2.5])
    assert model.score(X + 1, 3 * y) > 0.8


def test_a_warm_start_goes_on_where_the_last_fit_ended():
    model = shoal.MLPRegressor((5,), max_iter=5, warm_start=True, weight_decay=0).fit(X, y)
    last = model.history_["loss"][-1]
    assert_matches(model.fit(X, y).history_["loss"][0], last)
    assert model.history_["loss"][-1] < last


@pytest.mark.parametrize(
    "settings", [{}, {"hidden": (2,), "restarts": 3}, {"hidden": (4,), "trainer": "backprop"}], ids=str
)
def test_xor(settings):
    assert shoal.MLPClassifier(**settings).fit(*XOR).predict(XOR[0]).tolist() == [0, 1, 1, 0]


def test_a_wide_network_gets_a_first_order_trainer():
    model = shoal.MLPClassifier((200, 200), max_iter=5).fit(*rings(3000, 10))
    assert "Levenberg" not in model.summary()
    assert model.history_["loss"][-1] < model.history_["loss"][0]

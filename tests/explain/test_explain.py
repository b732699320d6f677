import numpy as np
import pandas as pd
import pytest
import scipy.stats
from support import assert_matches, curve, differences, oracle, plants, rings

import shoal
from shoal import explain

NEURALNET = ["infert", "infert_scaled", "infert_no_hidden", "regression_tanh", "regression_two_hidden"]


def rebuilt(name):
    """Our estimator at R's fitted weights."""
    case = oracle(name)
    X, y = pd.DataFrame(case["X"], columns=case["x_names"], dtype=float), np.array(case["Y"]).squeeze()
    kind = shoal.MLPClassifier if case["err_fct"] == "ce" else shoal.MLPRegressor
    hidden, settings = [size for size in case["hidden"] if size], {"scale": False, "max_iter": 0, "weight_decay": 0}
    return case, kind(hidden, activation=case["act_fct"], start_weights=case["weights"], **settings).fit(X, y), X, y


@pytest.mark.parametrize("name", NEURALNET)
def test_neuralnet_oracle(name):
    case, model, X, y = rebuilt(f"neuralnet_{name}")
    theirs, weights = np.array(case["predictions"]), explain.generalized_weights(model, X).to_numpy()
    if case["err_fct"] == "ce":
        statistics = explain.statistics(model, X, y)
        assert_matches(model.predict_proba(X)[:, 1:], theirs)
        assert_matches(
            [-statistics.log_likelihood, statistics.aic, statistics.bic], [case[key] for key in ("error", "aic", "bic")]
        )
        assert_matches(weights, case["generalized_weights"])
    else:  # neuralnet halves the squared error, and divides even a linear output's slope by p (1 − p)
        assert_matches(model.predict(X), theirs.squeeze())
        assert_matches(model.history_["loss"][0] * len(X) / 2, case["error"])
        assert_matches(weights / (theirs * (1 - theirs))[:, :1], np.array(case["generalized_weights"])[:, : X.shape[1]])
    for method in "garson", "olden":
        if case.get(method):
            assert_matches(explain.importance(model, method=method).importance[case["x_names"]], np.ravel(case[method]))


def test_sandwich_intervals_and_nic_of_a_logistic_regression():
    case, model, X, y = rebuilt("neuralnet_infert_no_hidden")
    statistics, theirs = explain.statistics(model, X, y), case["confidence_interval"]
    assert_matches(statistics.weights[["lower", "upper"]].T, [theirs["lower"], theirs["upper"]])
    assert_matches(statistics.nic / 2, theirs["nic"])


def test_multinom_standard_errors():
    case = oracle("nnet_multinom")
    X, y, counts = np.array(case["X"], float)[:, 1:], np.argmax(case["Y"], axis=1), case["case_weights"]
    model = shoal.MLPClassifier(
        (), weight_decay=0, max_iter=0, start_weights=np.append(np.zeros(7), case["coefficients"])
    )
    statistics = explain.statistics(model.fit(X, y, counts=counts), X, y, counts=counts)
    assert_matches(statistics.weights.estimate, np.ravel(case["coefficients"]))
    assert_matches(statistics.weights.se_laplace, np.ravel(case["standard_errors"]))
    assert_matches(statistics.aic, case["aic"])


def test_polr_standard_errors():
    case = oracle("polr_housing")
    X, y, counts = np.array(case["X"], float), case["y"], case["case_weights"]
    statistics = explain.statistics(
        shoal.MLPOrdinal((), weight_decay=0, tol=0).fit(X, y, counts=counts), X, y, counts=counts
    )
    assert_matches(
        statistics.weights.se_laplace, case["coefficient_standard_errors"] + case["cut_point_standard_errors"], 1e-6
    )
    assert_matches([-2 * statistics.log_likelihood, statistics.aic], [case["deviance"], case["aic"]])


def test_a_straight_line_has_the_textbook_statistics():
    rng = np.random.default_rng(0)
    x = rng.uniform(100, 200, 40)
    y = rng.normal(3 * x, 20)
    line, model = scipy.stats.linregress(x, y), shoal.MLPRegressor((), weight_decay=0, tol=0).fit(x[:, None], y)
    statistics, residuals = explain.statistics(model, x[:, None], y), y - line.intercept - line.slope * x
    assert_matches(statistics.weights.se_laplace, [line.intercept_stderr, line.stderr], 1e-6)
    assert_matches(statistics.aic, 6 - 2 * scipy.stats.norm.logpdf(residuals, 0, residuals.std()).sum())
    band = explain.partial_dependence(model, 0, x[:, None], y)
    expected = np.sqrt(residuals.var(ddof=2) / 40 + (line.stderr * (band.value - x.mean())) ** 2)
    assert_matches(band.upper - band["mean"], scipy.stats.t.ppf(0.975, 38) * expected, 1e-6)
    without_targets = explain.partial_dependence(model, 0, x[:, None], level=0.9)
    assert_matches(without_targets.upper - band["mean"], scipy.stats.norm.ppf(0.95) * expected, 1e-3)
    counts = rng.poisson(x / 20)
    model = shoal.MLPRegressor((), loss="poisson").fit(x[:, None], counts)
    likelihood = scipy.stats.poisson.logpmf(counts, model.predict(x[:, None])).sum()
    assert_matches(explain.statistics(model, x[:, None], counts).log_likelihood, likelihood)


@pytest.mark.parametrize("weight_decay", [0, 0.01, "evidence"])
def test_weights_that_the_data_cannot_tell_apart_get_no_interval(weight_decay):
    X, y = curve(100)
    X = X[:, [0, 1, 1]]
    table = explain.statistics(shoal.MLPRegressor((), weight_decay=weight_decay).fit(X, y), X, y).weights
    assert table.identified.tolist() == np.isfinite(table.upper).tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    "model",
    [
        shoal.MLPRegressor(max_iter=5),
        shoal.MLPRegressor((3, 3, 2), skip="all", loss="poisson", max_iter=5),
        shoal.MLPClassifier((3,), n_networks=2, max_iter=5),
        shoal.MLPClassifier((3,), loss="squared", max_iter=5),
        shoal.MLPOrdinal((3,), max_iter=5),
    ],
    ids=range(5),
)
def test_derivatives_match_finite_differences(model):
    X, y = curve(150)
    X = np.column_stack([np.exp(2 * X[:, 0]), 100 * X[:, 1:]])
    model.fit(X, np.digitize(y, [0, 1]))
    answer, new = getattr(model, "predict_proba", model.predict), X[:9] + 0.001
    expected = differences(lambda shift: answer(new + shift), np.zeros(3), 1e-7)
    ours = explain.derivatives(model, new, output=1 if expected.ndim == 3 else None)
    assert_matches(ours, expected[:, 1] if expected.ndim == 3 else expected, 1e-6)


def test_derivatives_pass_through_a_formula():
    frame = plants()
    model = shoal.fit(frame, "log(height) ~ log(dose) * soil + share + sown", hidden=(2,), validate=False)
    slopes = explain.derivatives(model)
    assert list(slopes) == ["dose", "share", "sown"]
    expected = differences(lambda shift: model.predict(frame.assign(dose=frame.dose + shift[0])), np.zeros(1), 1e-3)
    assert_matches(slopes.dose, expected[:, 0], 1e-8)


@pytest.mark.parametrize("method", ["permutation", "sensitivity", "olden", "garson"])
def test_importance_is_by_original_column(method):
    frame = plants(300).assign(plot=np.random.default_rng(5).choice(list("pqrs"), 300))
    table = explain.importance(shoal.fit(frame, "height", hidden=(3,), n_networks=3, validate=False), method=method)
    assert set(table.index[-2:]) == {"sown", "plot"}
    assert len(table) == 6
    assert (table.spread > 0).all()


def test_importance_of_a_linear_truth_is_known():
    X = np.random.default_rng(0).normal(size=(3000, 2)) * [1, 10]
    model = shoal.MLPRegressor((), weight_decay=0).fit(X, y := X @ [3, -0.1])
    assert_matches(explain.importance(model, X, method="sensitivity").importance, [3, 1], 0.03)
    assert_matches(explain.importance(model, X, y).importance, np.sqrt(2) * np.array([3, 1]), 0.03)


def test_profiles_equal_brute_force():
    X, y = curve(100)
    model = shoal.MLPRegressor((4,), n_networks=3).fit(X, y)
    ours = explain.partial_dependence(model, "x1", X, points=7)
    theirs = [model.predict(np.where([0, 1, 0], value, X)).mean() for value in ours.value]
    assert_matches(ours["mean"], theirs)
    assert (ours.lower < ours.upper).all()
    lek = explain.lek_profile(model, 0, X, quantiles=[0, 1])
    rows = np.column_stack([lek.value, np.where(lek[["quantile"]], X.max(axis=0)[1:], X.min(axis=0)[1:])])
    assert_matches(lek["mean"], model.predict(rows))


def test_what_does_not_apply_names_what_does(tmp_path):
    X, y = rings(50)
    with pytest.raises(shoal.ParameterError, match="'permutation', 'sensitivity' or 'olden'"):
        explain.importance(shoal.MLPClassifier((2, 2)).fit(X, y), method="garson")
    with pytest.raises(shoal.ParameterError, match="permutation importance"):
        explain.derivatives(shoal.Perceptron().fit(X, y), X)
    assert "member 1 of the ensemble" in str(
        explain.statistics(shoal.MLPClassifier((2,), n_networks=2).fit(X, y), X, y, member=1)
    )
    shoal.save(shoal.fit(plants(), "height", hidden=()), tmp_path / "m.shoal")
    with pytest.raises(shoal.DataError, match="needs rows"):
        explain.derivatives(shoal.load(tmp_path / "m.shoal"))

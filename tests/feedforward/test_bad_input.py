import numpy as np
import pandas as pd
import pytest
from support import assert_matches, curve

import shoal

X, y = curve(60)
AWKWARD = {
    "1e-9 beside 1e9": (X * [1e-9, 1e9, 1], y),
    "offset by 1e9": (X + 1e9, y + 1e9),
    "constant and duplicate columns": (np.column_stack([X, X[:, 0], np.full(60, 7)]), y),
    "only constant columns": (np.ones((60, 2)), y),
    "five rows": (X[:5], y[:5]),
    "more columns than rows": (np.random.default_rng(0).normal(size=(12, 150)), y[:12]),
}


@pytest.mark.parametrize("hidden", ["auto", (4,)])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_fit(name, hidden):
    inputs, targets = AWKWARD[name]
    regressor = shoal.MLPRegressor(hidden).fit(inputs, targets)
    classifier = shoal.MLPClassifier(hidden).fit(inputs, targets > np.median(targets))
    assert np.isfinite(regressor.predict_interval(inputs)).all()
    assert_matches(classifier.predict_proba(inputs).sum(axis=1), 1)
    assert "nan" not in regressor.summary() + classifier.summary()
    if len(inputs) == 60 and inputs.std() > 0:
        assert regressor.score(inputs, targets) > 0.9


@pytest.mark.parametrize("hidden", ["auto", (4,), ()])
def test_awkward_targets_fit(hidden):
    assert_matches(shoal.MLPRegressor(hidden).fit(X, np.full(60, 3.5)).predict_interval(X), 3.5)
    separable = X[:, 0] > 0
    assert shoal.MLPClassifier(hidden).fit(X, separable).score(X, separable) > 0.97
    lonely = np.append(2, separable[1:])
    assert np.isfinite(np.log(shoal.MLPClassifier(hidden).fit(X, lonely).predict_proba(X))).all()


@pytest.mark.parametrize(
    ("inputs", "targets", "weights", "message"),
    [
        (pd.DataFrame({"a": [1, 2, 3], "b": [1, np.inf, 3]}), [0, 1, 0], None, "infinite.*column 'b', row 1"),
        ([[1], [np.nan], [3]], [0, 1, 0], None, r"missing value.*row 1.*shoal\.fit"),
        ([["a"], ["b"], ["c"]], [0, 1, 0], None, r"shoal\.fit"),
        ([[1], [2], [3]], [1, 1, 1], None, "only one class"),
        ([[1], [2], [3]], [0, 1], None, r"shape \(2,\).*3 rows"),
        ([1, 2, 3], [0, 1, 0], None, "[Rr]eshape"),
        ([[1], [2], [3]], [0, 1, 0], [1, -1, 1], "negative in row 1"),
    ],
)
def test_bad_data_is_named(inputs, targets, weights, message):
    with pytest.raises(shoal.DataError, match=message):
        shoal.MLPClassifier().fit(inputs, targets, weights)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hiden": 3}, "Did you mean 'hidden'"),
        ({"hidden": 3, "activation": "than"}, "Did you mean 'tanh'"),
        ({"trainer": "lbgfs"}, "Did you mean 'lbfgs'"),
        ({"hidden": (0,)}, "at least 1"),
        ({"hidden": (10**5, 10**5)}, "limit"),
        ({"hidden": 3, "weight_decay": -1}, "weight_decay"),
        ({"hidden": 3, "skip": [(1, 2)]}, "skip"),
        ({"hidden": 3, "start_weights": [1, 2]}, "16 numbers"),
        ({"restarts": 3}, "Set hidden"),
        ({"hidden": (3, 3), "grow": "units"}, "one hidden layer"),
    ],
)
def test_bad_parameters_are_named(settings, message):
    with pytest.raises(shoal.ParameterError, match=message):
        shoal.MLPRegressor(**settings).fit(X, y)


def test_a_failed_fit_leaves_the_old_model():
    model = shoal.MLPRegressor((3,)).fit(X, y)
    before = model.predict(X)
    with pytest.raises(shoal.DataError):
        model.fit(X[:, :2], y * np.inf)
    assert (model.predict(X) == before).all()

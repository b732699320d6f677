import numpy as np
import pandas as pd
import pytest
from support import assert_matches, plants, rmse

import shoal

FRAME = plants(150)
SMALL = {"small": ("mlp", {"hidden": (3,)})}


def test_a_network_beats_the_baselines_on_a_smooth_truth():
    results = shoal.compare(FRAME, "height", SMALL, n_folds=3)
    assert results.index[[0, -1]].tolist() == ["small", "constant (baseline)"]
    assert set(results.index[1:3]) == {"boosting (baseline)", "linear (baseline)"}
    assert (results[["rmse_se", "fit_seconds"]] > 0).all(axis=None)


def test_a_fixed_test_set_scores_what_fit_would():
    fresh = plants(200, seed=1)
    results = shoal.compare(FRAME, "height", SMALL, test=fresh)
    assert_matches(
        results.rmse["small"], shoal.fit(FRAME, "height", hidden=(3,), validate=False).evaluate(fresh)["rmse"]
    )


def test_time_folds_see_only_the_past():
    frame = pd.DataFrame({"t": np.arange(90.0), "x": np.arange(90) % 7, "y": np.arange(90.0)}).sample(
        frac=1, random_state=0
    )
    results = shoal.compare(frame, "y ~ x", [], time="t", n_folds=2)
    expected = [rmse(np.mean(range(end)), np.arange(end, end + 30)) for end in (30, 60)]
    assert_matches(
        results.loc["constant (baseline)", ["rmse", "rmse_se"]].tolist(), [np.mean(expected), np.ptp(expected) / 2]
    )


def test_a_many_level_column_leaks_nothing():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"town": [f"t{k}" for k in rng.integers(200, size=500)], "y": rng.random(500) < 0.5})
    results = shoal.compare(frame, "y ~ town", ["perceptron"], folds="stratified", n_folds=3)
    assert results.accuracy.max() < 0.57
    assert results.log_loss.isna().to_dict()["perceptron"]


def test_groups_are_held_out_whole():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.normal(size=(12, 3)).repeat(30, axis=0) + rng.normal(0, 0.01, (360, 3)), columns=list("aby")
    )
    assert shoal.compare(frame, "y", [], folds="plain").r2["boosting (baseline)"] > 0.8
    assert shoal.compare(frame, "y", [], folds="grouped", groups=np.arange(360) // 30).r2["boosting (baseline)"] < 0.2
    with pytest.raises(shoal.ParameterError, match="needs groups"):
        shoal.compare(frame, "y", folds="grouped")


def test_the_baselines_are_fair_on_a_short_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 1, 32)}).assign(y=lambda own: own.x + rng.normal(0, 0.05, 32))
    errors = shoal.compare(table, "y", SMALL, n_folds=4).rmse
    assert errors["boosting (baseline)"] < 0.5 * errors["constant (baseline)"]


def test_a_rare_class_among_collinear_inputs_does_not_wreck_the_linear_baseline():
    rng, kind = np.random.default_rng(1), np.repeat(range(4), [60, 60, 30, 8])
    X = rng.normal(size=(158, 6)) + 1.3 * np.eye(6)[kind]
    X[:, 5] = 0.02 * (kind + rng.normal(size=158)) - X[:, :5].sum(axis=1)
    held = shoal.fit(pd.DataFrame(X).assign(y=np.array(list("abcd"))[kind]), "y", hidden=()).held_out_
    assert held.linear["log_loss"] < 0.7 * held.constant["log_loss"]

import numpy as np
import pandas as pd
import pytest
from exports import run_onnx, run_python
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import assert_matches, differences

import shoal
from shoal.validation.stretch import Stretch

DRAWS = {
    "costs": lambda rng, x: np.exp(5 + x + rng.normal(0, 0.8, len(x))),
    "visits": lambda rng, x: rng.poisson(np.exp(x) * rng.gamma(1, 1, len(x))) * 1.0,
    "proportion": lambda rng, x: rng.beta(8 * np.exp(x), 1.5),
    "no limits": lambda rng, x: 3 * x - rng.exponential(1, len(x)),
}


def table(kind, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 2)), columns=["a", "b"])
    return frame.assign(y=DRAWS[kind](rng, frame.a.to_numpy()))


@pytest.mark.parametrize("kind", DRAWS)
def test_intervals_miss_equally_on_both_sides_and_stay_in_range(kind):
    model, new = shoal.fit(table(kind, 1500), "y", hidden=(3,)), table(kind, 20_000, 1)
    (low, high), mean = model.predict_interval(new, 0.9).T, model.predict(new)
    assert 0.035 < np.mean(new.y > high) < 0.065
    assert (low == 0).mean() > 0.8 if kind == "visits" else 0.035 < np.mean(new.y < low) < 0.065
    assert mean.mean() == pytest.approx(new.y.mean(), rel=0.07)
    assert (low.min() >= 0) == ("bounds=False" in model.summary()) == (kind != "no limits")
    assert (high.max() <= 1) == (kind == "proportion")
    assert model.predict(new, return_std=True)[1].mean() == pytest.approx(new.y.sub(mean).std(), rel=0.25)


def test_quantiles_are_the_true_ones_and_never_cross():
    model, new = shoal.fit(table("costs", 2000), "y", hidden=(2,)), pd.DataFrame({"a": [-0.5, 0.5], "b": 0})
    levels = [0.9, 0.1, 0.5]
    truth = np.exp(5 + new.a.to_numpy()[:, None] + 0.8 * stats.norm.ppf(levels))
    assert model.predict_quantiles(new, levels) == pytest.approx(truth, rel=0.17)
    assert_matches(model.predict_quantiles(new, [0.05, 0.95]), model.predict_interval(new, 0.9))
    far = pd.DataFrame(np.random.default_rng(0).standard_cauchy((500, 2)), columns=["a", "b"])
    with pytest.warns(shoal.ShoalWarning, match="outside"):
        values = model.predict_quantiles(far, np.linspace(1e-9, 1 - 1e-9, 200))
    assert np.isfinite(values).all()
    assert np.diff(values).min() >= 0 < values.min()
    with pytest.raises(shoal.ParameterError, match="quantile's level"):
        model.predict_quantiles(new, [10, 90])


def test_a_falling_transformation_keeps_quantiles_in_order():
    frame = table("costs", 200)
    values = shoal.fit(frame, "I(0 - log(y)) ~ .", hidden=()).predict_quantiles(frame, [0.2, 0.95])
    assert_matches(np.mean(frame.y.to_numpy()[:, None] < values, axis=0), [0.2, 0.95], 0.04)


def test_nine_orders_of_magnitude_are_predicted_to_a_relative_error():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (2300, 2))
    mean = 10 ** (6 * X[:, 0] + 3 * X[:, 1] - 4)
    y = mean * rng.gamma(25, 1 / 25, len(X))
    model = shoal.MLPRegressor(n_jobs=1).fit(X[:300], y[:300])
    low, high = model.predict_interval(X[300:]).T
    assert np.quantile(abs(np.log(model.predict(X[300:]) / mean[300:])), 0.95) < 0.2
    assert np.mean((low < y[300:]) & (y[300:] < high)) > 0.92
    assert np.quantile(high / low, 0.9) < 3.5


def test_the_committee_has_members_with_a_link_and_all_of_it_is_exported_and_explained(tmp_path):
    frame = table("costs", 250).assign(y=lambda t: np.exp(2 * t.a + 2 * t.b) * t.y**0.1)
    shoal.save(shoal.fit(frame, "y", n_jobs=1), tmp_path / "m.shoal")
    model, far = shoal.load(tmp_path / "m.shoal"), frame[:50] * 1.4
    assert "log link" in model.summary()
    for run in run_onnx, run_python:
        assert_matches(run(model, far, tmp_path, 1)[0].ravel(), model.predict(far), 1e-6)
    slope = differences(lambda a: model.predict({"a": a, "b": [0.3]})[0], np.array([0.2]))
    assert_matches(shoal.explain.derivatives(model, {"a": [0.2], "b": [0.3]}).a, slope, 1e-4)
    assert shoal.explain.partial_dependence(model, "a", frame).lower.min() >= 0


def test_bounds_are_stated_lifted_and_checked(tmp_path):
    x = np.linspace(0, 1, 60)
    frame, far = pd.DataFrame({"x": x, "y": 10 + 5 * x}), {"x": [-0.4, 1.4]}
    model = shoal.fit(frame, "y", hidden=(), bounds=(10, 15))
    assert model.predict(far).tolist() == [10, 15]
    assert "from 10 to 15, as stated" in " ".join(model.summary().split())
    assert_matches(run_python(model, pd.DataFrame(far), tmp_path, 1)[0].ravel(), [10, 15])
    assert (shoal.explain.derivatives(model, far).x == 0).all()
    assert_matches(shoal.fit(frame, "log(y) ~ x", hidden=(), bounds=(10, 15)).predict(far), [10, 15])
    for lifted in False, (None, None):
        assert shoal.fit(table("visits", 200), "y", hidden=(2,), bounds=lifted).model_.task.limits is None
    with pytest.raises(shoal.DataError, match=r"column 'y', row 48 is 14.0678, which is above 14"):
        shoal.fit(frame, "y", bounds=(None, 14))
    with pytest.raises(shoal.DataError, match=r"row 48 \(counting"):
        shoal.RBFRegressor(bounds=(None, 14)).fit(x[:, None], frame.y)
    for wrong in (1, 0), 0, "positive", {"z": (0, 1)}:
        with pytest.raises(shoal.ParameterError, match="bounds"):
            shoal.fit(frame, "y", bounds=wrong)


def test_an_assumed_limit_goes_when_later_rows_refute_it():
    frame = table("visits", 200)
    model = shoal.MLPRegressor((2,)).fit(X := frame[["a", "b"]], frame.y)
    for _ in range(30):
        model.partial_fit(X, frame.y - 20)
    assert model.predict(X).mean() < 0


@pytest.mark.parametrize(("total", "options"), [(100, {"n_jobs": 1}), (1, {"hidden": (), "loss": "multinomial"})])
def test_shares_keep_their_sum(total, options, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 100)
    means = np.exp(np.outer(x, [1.5, 0, -1]))
    means /= means.sum(axis=1, keepdims=True)
    frame = pd.DataFrame(total * np.array([rng.dirichlet(60 * row) for row in means]), columns=list("pqr")).assign(x=x)
    model, far = shoal.fit(frame, "p + q + r ~ x", **options), pd.DataFrame({"x": np.linspace(-3.5, 3.5, 30)})
    assert_matches((answers := model.predict(far)).sum(axis=1), np.full(30, total))
    assert 0 <= model.predict_interval(far).min() < model.predict_interval(far).max() <= total
    assert abs(model.predict(frame) / total - means).mean() < 0.015
    assert_matches(run_python(model, far, tmp_path, 3)[0], answers, 1e-6)
    slopes = differences(lambda at: model.predict({"x": at})[0, 1], np.array([0.3]))
    assert_matches(shoal.explain.derivatives(model, {"x": [0.3]}, output="q").x, slopes, 1e-4)


def test_logit_of_a_response(tmp_path):
    frame = pd.DataFrame({"x": (x := np.linspace(-3, 3, 30)), "y": 1 / (1 + np.exp(1 - 2 * x))})
    model = shoal.fit(frame, "logit(y) ~ x", hidden=())
    assert_matches(model.weights_[0].ravel(), [-1, 2], 1e-4)
    assert_matches(run_onnx(model, frame, tmp_path, 1)[0].ravel(), frame.y, 1e-4)


@settings(max_examples=40)
@given(st.sampled_from([(0, np.inf), (-np.inf, 1), (0, 1)]), st.floats(1e-6, 1 - 1e-6))
def test_a_stretch_is_undone(ends, value):
    stretch = Stretch(*ends, 1.0)
    stretched = stretch.apply(np.array([value]))
    assert stretch.invert(stretched, stretched) == pytest.approx(value)

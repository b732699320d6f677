import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from support import assert_matches, rmse

import shoal

GRADES = ["low", "medium", "high"]


def trial(n_rows, seed=0):
    """The truth dips against each direction that the tests state, so that only the constraint can keep the order."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.uniform(0.1, 3, n_rows) for name in ("dose", "age", "free")})
    frame["grade"] = pd.Categorical.from_codes(grade := rng.integers(3, size=n_rows), GRADES, ordered=True)
    signal = frame.dose + np.sin(4 * frame.dose) + np.cos(1.6 * frame.age) + np.take([0, 1, 0.5], grade)
    return frame.assign(
        y=signal + np.sin(2 * frame.free) + rng.normal(0, 0.3, n_rows), site=rng.choice(list("abc"), n_rows)
    )


def least_rise(answer, n_pairs=4000):
    rng, rises = np.random.default_rng(1), []
    rows = trial(n_pairs, 1).assign(**{name: 3 * rng.lognormal(-1, 1.5, n_pairs) for name in ("dose", "age", "free")})
    steps = rng.lognormal(-2, 2, n_pairs)
    for changed in (
        rows.assign(dose=rows.dose + steps),
        rows.assign(age=rows.age / (1 + steps)),
        rows.assign(grade=np.take(GRADES, np.minimum(rows.grade.cat.codes + 1, 2))),
    ):
        rises.append(answer(changed) - answer(rows))
    assert np.max(rises) > 0.05
    return np.min(rises)


ORDER = {"dose": +1, "age": -1, "grade": +1}
pytestmark = pytest.mark.filterwarnings("ignore:Some predictions are less")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ .", {"n_jobs": 1}),
        ("y ~ .", {"hidden": (5, 3), "skip": True}),
        ("y ~ .", {"hidden": (8,), "activation": "relu", "trainer": "adam", "max_iter": 60}),
        ("I(0 - y) ~ log(dose) + I(2 - age) + grade", {"hidden": (3,)}),
    ],
)
def test_the_order_holds_everywhere(formula, options, tmp_path):
    shoal.save(shoal.fit(trial(120), formula, monotone=ORDER, **options), tmp_path / "m.shoal")
    model = shoal.load(tmp_path / "m.shoal")
    assert least_rise(model.predict) > -1e-12
    assert model.held_out_.model["r2"] > 0.3
    assert "rise with 'dose', 'grade', and fall with 'age'" in " ".join(model.summary().split())
    if "n_jobs" in options:
        assert least_rise(shoal.distill(model, trial(30), (3,)).predict) > -1e-12
        assert least_rise(shoal.fit(trial(120), formula, hidden=(5,)).predict) < -0.1


@pytest.mark.parametrize(("cuts", "options"), [([2], {"n_jobs": 1}), ([1.5, 3], {"hidden": (3,), "task": "ordinal"})])
def test_probabilities_keep_the_order(cuts, options):
    frame = trial(120).assign(y=lambda table: np.digitize(table.y, cuts))
    model = shoal.fit(frame, "y", monotone=ORDER, **options)
    for k in range(len(cuts)):
        assert least_rise(lambda rows, k=k: model.predict_proba(rows)[:, k + 1 :].sum(axis=1)) > -1e-12


@settings(max_examples=15, deadline=None)
@given(st.lists(st.sampled_from([-1, 0, 1]), min_size=4, max_size=4), st.integers(0, 99))
def test_a_line_is_bounded_least_squares(signs, seed):
    rng, signs = np.random.default_rng(seed), np.array([0, *signs])
    X, y = rng.normal(size=(40, 4)) @ (np.eye(4) + 0.5), rng.normal(size=40)
    model = shoal.MLPRegressor((), monotone=signs[1:], weight_decay=0, tol=1e-12).fit(X, y)
    box = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    assert_matches(model.weights_[0].ravel(), lsq_linear(np.column_stack([np.ones(40), X]), y, box, "bvls").x, 1e-4)


def test_knowing_the_order_helps_on_few_noisy_rows():
    rng, errors = np.random.default_rng(0), []
    for _ in range(2):
        X = pd.DataFrame(rng.random((1100, 3)), columns=list("abc"))
        truth = 2 * (X.a > 0.5) + X.b**2 - 0.5 * X.c
        y = truth[:100] + rng.normal(0, 0.5, 100)
        models = (shoal.MLPRegressor(monotone=order, n_jobs=1) for order in ({"a": 1, "b": 1, "c": -1}, None))
        errors.append([rmse(model.fit(X[:100], y).predict(X[100:]), truth[100:]) for model in models])
    assert np.less(*np.mean(errors, axis=0))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y", {"monotone": {"site": 1}}, "'site', a category whose levels have no order"),
        ("y", {"monotone": {"does": 1}}, "no input.*dose"),
        ("y", {"monotone": {"dose": 2}}, r"monotone\['dose'\] must be \+1"),
        ("y ~ dose + I(dose^2)", {"monotone": {"dose": 1}}, "does not always move one way"),
        ("y ~ dose * age", {"monotone": {"dose": 1}}, "interaction"),
        ("y ~ dose + offset(0 - dose)", {"monotone": {"dose": 1}}, "moves against"),
        ("site", {"monotone": {"dose": 1}}, "cannot all rise"),
        ("y", {"monotone": ORDER, "hidden": 3, "activation": "sine"}, "do not always rise"),
        ("y", {"monotone": ORDER, "hidden": 3, "trainer": "bfgs"}, "cannot keep"),
        ("y", {"monotone": ORDER, "hidden": 3, "prune": True}, "cannot keep"),
        ("y", {"monotone": ORDER, "candidates": ["rbf"]}, "need not be monotone"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(formula, options, words):
    with pytest.raises(shoal.ParameterError, match=words):
        shoal.fit(trial(40), formula, **options)

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import shoal

SHAPES = {
    "correlation": lambda rng, x: 0.97 * x + 0.25 * rng.normal(size=len(x)),
    "skewed": lambda rng, x: np.exp(0.97 * x + 0.2 * rng.normal(size=len(x))),
    "curve": lambda rng, x: np.sin(2 * x) + 0.05 * rng.normal(size=len(x)),
}


def table(shape, n_rows, seed, n_others=6):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 2 + n_others))).add_prefix("x").rename(columns={"x1": "y"})
    return frame.assign(twin=SHAPES[shape](rng, frame.x0), kind=rng.choice(list("abc"), n_rows, p=[0.8, 0.17, 0.03]))


@pytest.mark.parametrize("shape", SHAPES)
def test_fresh_rows_are_uniform_and_broken_ones_stand_out(shape, tmp_path):
    own, new = (table(shape, n_rows, seed, 6 * (shape != "curve")) for n_rows, seed in ((1000, 0), (3000, 1)))
    shoal.save(shoal.fit(own, "y", hidden=(), validate=False), tmp_path / "m.shoal")
    model = shoal.load(tmp_path / "m.shoal")
    assert kstest(model.novelty(new), "uniform").statistic < 0.07
    assert np.mean(model.novelty(new) > 0.99) <= 0.02
    broken = new.assign(x0=-new.x0)[new.x0.abs().between(0.6, 1.1) if shape == "curve" else new.x0.abs() > 0.7]
    assert np.mean(model.novelty(broken) > 0.99) > 0.9
    with warnings.catch_warnings(action="error"):
        model.predict(new[:300])


def test_a_mixture_that_does_not_add_up_is_warned_of_and_gets_a_wide_interval():
    rng = np.random.default_rng(0)
    parts = pd.DataFrame(rng.dirichlet([1, 1, 1], 60), columns=list("abc"))
    model = shoal.fit(parts.assign(y=10 * parts.a + 20 * parts.b * parts.c + rng.normal(0, 0.2, 60)), "y", n_jobs=1)
    rows = pd.DataFrame([[0.33, 0.33, 0.33], [0.7, 0.7, 0.7]], columns=list("abc"))
    assert model.novelty(rows[:1]) < 0.95 < 0.999 < model.novelty(rows[1:])
    with pytest.warns(shoal.ShoalWarning, match="1 row with a combination of values unlike"):
        usual, strange = np.ptp(model.predict_interval(rows), axis=1)
    assert strange > 5 * usual


@pytest.mark.parametrize(("n_rows", "n_inputs"), [(12, 2), (40, 300), (400, 200), (60, 20)])
def test_few_rows_or_many_inputs_raise_no_false_alarms(n_rows, n_inputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 500, 3)) @ rng.normal(size=(3, n_inputs)) + 0.1 * rng.normal(
        size=(n_rows + 500, n_inputs)
    )
    frame = pd.DataFrame(X).add_prefix("x").assign(y=rng.normal(size=len(X)))
    model = shoal.fit(frame[:n_rows], "y", "grnn", validate=False)
    assert np.mean(model.novelty(frame[n_rows:]) > 0.99) <= 0.03
    assert model.novelty(frame[n_rows:] + 20 * rng.normal(size=n_inputs + 1)).min() > 0.99

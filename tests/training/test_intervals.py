import numpy as np
import pytest
import scipy.stats

import shoal


def fanning(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 3))
    return X, np.sin(5 * X[:, 1]) + rng.normal(0, 0.05 + 0.5 * X[:, 0])


@pytest.mark.parametrize("hidden", ["auto", (5,)])
def test_intervals_follow_the_noise_and_widen_away_from_the_data(hidden):
    model, (X, y) = shoal.MLPRegressor(hidden).fit(*fanning(1500, 0)), fanning(12_000, 1)
    lower, upper = model.predict_interval(X).T
    inside = (lower <= y) & (y <= upper)
    assert 0.92 < inside[X[:, 0] < 1 / 3].mean() < 0.98
    assert 0.92 < inside[X[:, 0] > 2 / 3].mean() < 0.98
    lower, upper = model.predict_interval(X, 0.5).T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.5, abs=0.04)
    near, far = model.predict([[0.5, 0.5, 0.5], [0.5, 4, 0.5]], return_std=True)[1]
    assert far > 3 * near


def test_a_straight_line_has_the_textbook_interval():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(400)
    y = 2 * x + rng.standard_normal(400)
    line, at = scipy.stats.linregress(x, y), np.array([0.0, 30.0])
    variance = np.var(y - line.slope * x, ddof=2) * (1 + 1 / 400) + (line.stderr * (at - x.mean())) ** 2
    std = shoal.MLPRegressor((), weight_decay=0).fit(x[:, None], y).predict(at[:, None], return_std=True)[1]
    np.testing.assert_allclose(std, np.sqrt(variance), rtol=0.07)

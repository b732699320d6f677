import pickle

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from support import assert_matches, rmse

import shoal


def plant(n, seed, noise=0.02):
    """A saturating input into a resonance. A linear model leaves a free-run RMSE of about 0.2."""
    rng = np.random.default_rng(seed)
    u = rng.uniform(-2, 2, n)
    return 100 * u, lfilter([0, 0.5], [1, -0.8, 0.3], np.tanh(2 * u)) + noise * rng.standard_normal(n)


TRAINING, (NEW_U, NEW_Y) = plant(500, 0), plant(400, 1, noise=0)
MODELS = [
    shoal.NARX((4,), output_lags=2, input_lags=1),
    shoal.NARX((3,), output_lags=2, input_lags=1, form="coefficients"),
    shoal.TimeDelayNetwork((8,), input_lags=6),
    shoal.FIRNetwork((2,), taps=(2, 8)),
    shoal.Elman((5,)),
    shoal.Jordan((5,), input_lags=3),
    shoal.RecurrentNetwork((4,)),
    shoal.StateSpaceNetwork((3,), n_states=2),
]


@pytest.mark.parametrize("model", MODELS, ids=range(len(MODELS)))
def test_every_model_simulates_streams_and_saves(model, tmp_path):
    before = pickle.dumps(model.fit(*TRAINING).ensemble_.members[0].weights)
    run = model.simulate(NEW_U, NEW_Y[:20])
    assert (run[:20] == NEW_Y[:20]).all()
    assert rmse(run, NEW_Y) < 0.12
    state, stepped = model.start(NEW_U[:20], NEW_Y[:20]), []
    for sample in NEW_U[20:40]:
        output, state = model.step(sample, state)
        stepped.append(output)
    assert_matches(stepped, run[20:40])
    assert_matches(model.predict(NEW_U, NEW_Y, horizon=5)[24], run[24])
    assert_matches(model.forecast(NEW_Y[:20], 5, NEW_U[:25]), run[20:25])
    assert pickle.dumps(model.ensemble_.members[0].weights) == before
    shoal.save(model, tmp_path / "m.shoal")
    assert (shoal.load(tmp_path / "m.shoal").simulate(NEW_U, NEW_Y[:20]) == run).all()


def test_the_default_chooses_well_and_its_score_is_honest():
    model = shoal.NARX().fit(*TRAINING)
    assert rmse(model.simulate(NEW_U, NEW_Y[:20]), NEW_Y) < 0.015
    assert model.held_out_.free_run["model"][0] == pytest.approx(0.02, rel=0.35)
    assert "below a linear model" in model.summary()


def test_training_on_free_run_is_not_fooled_by_output_noise():
    noisy = plant(1500, 0, noise=0.3)
    free, one_step = (clone(MODELS[0]).set_params(horizon=horizon).fit(*noisy) for horizon in ("free", 1))
    assert rmse(free.simulate(NEW_U), NEW_Y) < 0.5 * rmse(one_step.simulate(NEW_U), NEW_Y)


@pytest.mark.parametrize(
    ("trainer", "steps"), [("lbfgs", 300), ("irprop+", 400), ("kalman", 4), (shoal.Backprop(0.01), 40)]
)
def test_the_shared_trainers_apply(trainer, steps):
    model = clone(MODELS[0]).set_params(trainer=trainer, max_iter=steps, validation_fraction=0).fit(*TRAINING)
    linear = shoal.NARX((), output_lags=2, input_lags=1).fit(*TRAINING)
    assert rmse(model.simulate(NEW_U), NEW_Y) < 0.7 * rmse(linear.simulate(NEW_U), NEW_Y)


def test_a_pure_delay_lines_up_and_nothing_crosses_between_recordings():
    rng = np.random.default_rng(0)
    whole = [rng.normal(5 * k, 1, (n, 2)) for k, n in enumerate([62, 5, 90, 33])]
    us, ys = [u[2:] for u in whole], [u[:-2] @ [[1, 2], [0, -1]] for u in whole]
    ys[2][40] = np.nan
    model = shoal.NARX((), output_lags=1, input_lags=2).fit(us, ys)
    assert_matches(model.predict(us[0], ys[0])[2:], ys[0][2:], 1e-6)
    assert_matches(model.simulate(us[3], ys[3][:2]), ys[3], 1e-6)


def test_trend_and_season_are_forecast_with_intervals_that_widen():
    t = np.arange(300)
    truth = 0.3 * t + 10 * np.sin(2 * np.pi * t / 12) ** 3
    y = truth + np.cumsum(np.random.default_rng(0).normal(0, 0.3, 300))
    model = shoal.NARX().fit(None, y[:276])
    lower, upper = model.forecast_interval(y[:276], 24).T
    assert rmse(model.forecast(y[:276], 24), y[276:]) < 2.5
    assert np.mean((lower < y[276:]) & (y[276:] < upper)) > 0.8
    assert (np.diff(upper - lower) >= -1e-9).all()
    assert (upper - lower)[-1] > 2 * (upper - lower)[0]


def test_a_random_walk_is_called_one():
    walk = np.cumsum(np.random.default_rng(0).standard_normal(600))
    assert "Nothing beats repeating the last value" in shoal.NARX().fit(None, walk).summary()


def test_a_walk_with_a_drift_is_not():
    walks = np.cumsum(np.random.default_rng(0).normal(0.6, 1, (8, 45)), axis=1)
    for model in (shoal.NARX().fit(None, walk) for walk in walks):
        errors = model.held_out_.free_run
        assert "Nothing beats" not in model.summary() or errors["model"][0] > 0.8 * errors["last_value"][0]


def test_bad_input_is_named():
    u = np.random.default_rng(0).normal(size=60)
    unstable = shoal.NARX((), output_lags=1, input_lags=0, difference=False).fit(u, lfilter([1], [1, -1.05], u))
    with pytest.raises(shoal.DataError, match=r"blew up at step \d{3} "):
        unstable.simulate(np.ones(2000))
    with pytest.raises(shoal.DataError, match="lags need more than 80"):
        shoal.NARX((2,), output_lags=80).fit(u, u)
    with pytest.raises(shoal.DataError, match="equally long"):
        shoal.NARX().fit(u, u[1:])
    with pytest.raises(shoal.ParameterError, match="kalman"):
        shoal.NARX((2,), trainer="adam").fit(u, u)

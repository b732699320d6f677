import runpy

import numpy as np
import pytest
from scipy import signal
from support import assert_matches, rmse

import shoal

NUMERATOR, DENOMINATOR = [0, 0.6], np.poly([0.9, 0.7])


def plant(n_samples, delay=0, seed=0):
    rng = np.random.default_rng(seed)
    u = rng.uniform(-1, 1, n_samples).repeat(rng.integers(5, 40, n_samples))[:n_samples]
    return u, 50 + signal.lfilter(NUMERATOR, DENOMINATOR, np.concatenate([np.zeros(delay), u[: n_samples - delay]]))


def noisy(y):
    return y + np.random.default_rng(1).normal(0, 0.3, len(y))


def error_of(model, delay=0):
    u, y = plant(1000, delay, 5)
    return rmse(model.simulate(u, y[:250])[250:], y[250:])


@pytest.mark.parametrize("delay", [0, 45, 200])
def test_a_dead_time_is_found_streamed_and_exported(delay, tmp_path):
    u, y = plant(1500, delay)
    shoal.save(shoal.NARX(()).fit(u, noisy(y)), tmp_path / "m.shoal")
    model = shoal.load(tmp_path / "m.shoal")
    assert abs(model.dead_times_[0] - delay) <= 3
    assert ("Dead times" in model.summary()) == bool(delay)
    assert error_of(model, delay) < 0.15
    module, state, stepped = (
        runpy.run_path(shoal.export(model, tmp_path / "m.py")[0]),
        model.start(u[:300], y[:300]),
        [],
    )
    assert_matches(module["simulate"](u[:400], y[:300]), model.simulate(u[:400], y[:300]))
    for now, measured in zip(u[300:330], noisy(y)[300:330], strict=True):
        output, state = model.step(now, state, measured)
        stepped.append(output)
    assert_matches(stepped, model.predict(u[:330], np.append(y[:300], noisy(y)[300:330]))[300:])


def test_each_input_has_its_own_dead_time():
    (a, first), (b, second) = plant(2000, 30, 0), plant(2000, 110, 1)
    idle = np.random.default_rng(2).normal(size=2000)
    model = shoal.NARX((), validation_fraction=0).fit(np.column_stack([a, b, idle]), noisy(first - second))
    assert_matches(np.subtract(model.dead_times_, [31, 111, 0]), np.zeros(3), 2)


@pytest.mark.parametrize("fault", ["dropouts", "every tenth", "missing inputs"])
def test_faults_cost_little_and_are_counted(fault):
    (u, y), rng = plant(2000), np.random.default_rng(3)
    y, words = noisy(y), {"dropouts": "spikes", "every tenth": "missing output", "missing inputs": "were interpolated"}
    y[rng.random(2000) < 0.01 * (fault == "dropouts")] = 0
    y[(np.arange(2000) % 10 > 0) & (fault == "every tenth")] = np.nan
    u[rng.random(2000) < 0.05 * (fault == "missing inputs")] = np.nan
    model = shoal.NARX((2,), output_lags=2, input_lags=2).fit(u, y)
    assert error_of(model) < 0.3
    assert words[fault] in " ".join(model.summary().split())
    scores = model.held_out_
    assert (scores.n_measured == pytest.approx(scores.n_samples / 10, abs=1)) == (fault == "every tenth")
    if fault != "dropouts":
        assert rmse(model.predict(u, y, 10)[100:], plant(2000)[1][100:]) < 1.5
        assert np.isfinite(model.forecast_interval(y[:1995], 5, u)).all()


def test_a_robust_loss_shrugs_off_a_stuck_sensor():
    u, y = plant(1500)
    y, settings = noisy(y), {"output_lags": 2, "input_lags": 2, "validation_fraction": 0}
    y[600:660] = 0
    plain, robust = (error_of(shoal.NARX((), loss=loss, **settings).fit(u, y)) for loss in ("squared", "huber"))
    assert robust < 0.3 < 1 < plain


@pytest.mark.parametrize("kind", [shoal.NARX, shoal.StateSpaceNetwork])
def test_the_linear_form_and_the_step_response_are_the_plants(kind):
    model = kind((2,), delay=6, validation_fraction=0, max_iter=20).fit(*plant(800, 7))
    truth = signal.lfilter(NUMERATOR, DENOMINATOR, np.arange(80) >= 7)
    assert_matches(model.step_response([0.2], steps=80), truth, 0.02)
    assert_matches(signal.dstep(model.linearize([0.2]), n=80)[1][0][:, 0], truth, 0.02)
    gain, constant, dead_time, _ = model.characteristics().loc["u", "y"]
    assert (gain, constant + dead_time) == pytest.approx((20, np.interp(0.632 * 20, truth, np.arange(80))), rel=0.01)


def test_the_linear_form_follows_the_operating_point_and_an_integrator():
    u = np.random.default_rng(0).uniform(-2, 2, 600)
    y = np.cumsum(signal.lfilter([0, 0.5], [1, -0.5], np.tanh(u)))
    model = shoal.NARX((3,), output_lags=1, input_lags=1, difference=True, validation_fraction=0).fit(u, y)
    for level in 0, 1:
        response = signal.dstep(model.linearize(level), n=40)[1][0][:, 0]
        assert response[-1] - response[-2] == pytest.approx(1 - np.tanh(level) ** 2, rel=0.02)


def test_new_samples_keep_the_intervals_and_far_inputs_are_flagged():
    u, y = plant(900)
    model = shoal.NARX((), warm_start=True).fit(u[:600], noisy(y[:600]))
    before = np.ptp(model.forecast_interval(y[:890], 10, u), axis=1)
    assert_matches(np.ptp(model.fit(u[600:], noisy(y[600:])).forecast_interval(y[:890], 10, u), axis=1), before)
    with pytest.warns(shoal.ShoalWarning, match="2 samples outside the training range of 'u', the first being 3"):
        model.simulate([0, 0, 0, 2, 2])
    assert_matches(model.simulate([u[:50], u[50:80]], [y[:5], y[50:55]])[1], model.simulate(u[50:80], y[50:55]))


def test_the_score_is_not_flattered_by_the_choice():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(6):
        scores = shoal.TimeDelayNetwork(max_iter=3, n_networks=1, n_jobs=1).fit(*(pair := rng.normal(size=(2, 160))))
        ratios.append(scores.held_out_.free_run["model"][0] / np.sqrt(np.mean(pair[1, 120:] ** 2)))
    assert np.mean(ratios) > 1


def test_a_dead_time_is_found_from_a_few_lab_values():
    u, y = plant(700, 25)
    model = shoal.NARX(n_networks=2, max_iter=20, n_jobs=1).fit(u, np.where(np.arange(700) % 10, np.nan, noisy(y)))
    assert abs(model.dead_times_[0] - 26) <= 3
    assert error_of(model, 25) < 0.6


def test_an_integrators_gain_is_its_rate():
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 90).repeat(10)
    y = 0.05 * np.cumsum(np.append(np.zeros(8), u[:-8])) + rng.normal(0, 0.02, 900)
    found = shoal.NARX(()).fit(u, y).characteristics().iloc[0]
    assert found.integrating
    assert (found.gain, found.dead_time + found.time_constant) == pytest.approx((0.05, 8), rel=0.15)

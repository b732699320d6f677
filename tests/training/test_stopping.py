import numpy as np
import pytest
from support import assert_matches, curve, rmse

import shoal

X, y = curve(150)


def fit(**settings):
    return shoal.MLPRegressor((6,), **{"weight_decay": 0} | settings).fit(X, 100 * y)


def test_max_iter_returns_the_best_weights_and_history_is_in_the_datas_units():
    model = fit(trainer=shoal.Rprop("rprop-", first_step=2, max_step=5), max_iter=7)
    assert (model.stop_reason_, model.n_iter_, len(model.history_["loss"])) == ("max_iter", 7, 8)
    assert_matches(rmse(model.predict(X), 100 * y) ** 2, model.history_["loss"].min())


@pytest.mark.parametrize("trainer", ["lm", "backprop"])
def test_target_loss(trainer):
    model = fit(target_loss=900, trainer=trainer)
    assert model.stop_reason_ == "target_loss"
    assert 15 < rmse(model.predict(X), 100 * y) <= 30


def test_small_gradient_small_gain_and_time():
    assert fit(gradient_tol=1.0).n_iter_ < fit(gradient_tol=0.01, max_iter=999).n_iter_
    assert fit(gradient_tol=1.0).stop_reason_ == "gradient"
    assert fit(tol=0.01).stop_reason_ == "converged"
    assert fit(max_time=0).stop_reason_ == "max_time"


def test_a_callback_sees_weights_in_the_datas_units_and_can_stop():
    steps = []
    model = fit(callback=lambda step: steps.append(step) or step.number == 4)
    assert (model.stop_reason_, model.n_iter_) == ("callback", 4)
    assert_matches(steps[-1].weights[0], model.weights_[0])


def test_validation_keeps_the_weights_of_its_best_step():
    noisy, (new_X, new_y) = curve(40, noise=0.6), curve(200, noise=0.6, seed=1)
    model = shoal.MLPRegressor((20,), weight_decay=0, patience=5).fit(*noisy, validation_set=(new_X, new_y))
    losses = model.history_["validation_loss"]
    assert (model.stop_reason_, losses.argmin()) == ("validation", model.n_iter_ - 5)
    assert_matches(rmse(model.predict(new_X), new_y) ** 2, losses.min())
    assert (
        shoal.MLPRegressor((20,), weight_decay=0, validation_fraction=0.3, patience=3).fit(*noisy).stop_reason_
        == "validation"
    )


def test_ctrl_c_keeps_the_best_weights():
    def press(step):
        if step.number == 10:
            raise KeyboardInterrupt

    with pytest.warns(shoal.ShoalWarning, match="interrupted"):
        model = fit(callback=press)
    assert model.stop_reason_ == "interrupted"
    assert_matches(model.predict(X), fit(max_iter=10).predict(X))


def test_ctrl_c_in_a_committee_leaves_a_usable_model():
    calls = iter(range(10**9))

    def tanh(z):
        if next(calls) == 200:
            raise KeyboardInterrupt
        return np.tanh(z)

    activation = shoal.CustomActivation("tanh", tanh, lambda z: 1 - np.tanh(z) ** 2)
    with pytest.warns(shoal.ShoalWarning, match="interrupted"):
        model = shoal.MLPRegressor(activation=activation, n_jobs=1).fit(X, y)
    assert model.score(X, y) > 0.15
    assert "interrupted" in model.summary()


def test_restarts_keep_the_best_and_list_all():
    model = fit(restarts=5, max_iter=15)
    assert len(set(model.restarts_["loss"])) == 5
    assert_matches(rmse(model.predict(X), 100 * y) ** 2, model.restarts_["loss"].min())


def test_nguyen_widrow_spreads_units_over_the_range():
    x = np.linspace(0, 10, 50)[:, None]
    bias, slope = shoal.MLPRegressor((9,), init="nguyen_widrow", max_iter=0).fit(x, x[:, 0]).weights_[0]
    assert_matches(np.sort(-bias / slope), 5 + np.linspace(-2, 2, 9) * x.std())

from itertools import islice

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from support import assert_matches, curve, oracle, rings, rmse

import shoal
from shoal.core.activations import Identity, Logistic, Tanh
from shoal.core.loss_names import LOSSES
from shoal.core.objective import Objective
from shoal.core.rows import Rows
from shoal.feedforward.mlp import MLP
from shoal.training.trainers.choice import TRAINERS


class Decay(shoal.Network):
    """a · exp(−b x) + c: a user's network, with nothing but what is required."""

    n_weights = 3

    def init(self, rng):
        return np.array([1.0, 1.0, 0.0])

    def forward(self, weights, inputs):
        falling = np.exp(-weights[1] * inputs)
        return shoal.Trace(weights[0] * falling + weights[2], (inputs, falling))

    def jacobian(self, weights, trace, delta):
        inputs, falling = trace.kept
        return delta * np.hstack([falling, -weights[0] * inputs * falling, np.ones_like(falling)])


@pytest.mark.parametrize("network", ["linear", "deep with skips", "three classes", "own"])
@pytest.mark.parametrize("trainer", TRAINERS)
def test_every_trainer_learns_every_network(trainer, network):
    X, y = curve(96, noise=0.05)
    online = getattr(TRAINERS[trainer], "batch_size", None) == 1 or "kalman" in trainer
    settings = {
        "trainer": trainer,
        "max_iter": 40 if online else 1500 if "batch" in trainer or "steepest" in trainer else 200,
    }
    if network == "linear":
        model, best = shoal.MLPRegressor((), weight_decay=0, **settings).fit(X, y), Ridge(1e-9).fit(X, y)
        assert rmse(model.predict(X), y) < 1.03 * rmse(best.predict(X), y)
    elif network == "deep with skips":
        assert rmse(shoal.MLPRegressor((6, 3), skip="all", **settings).fit(X, y).predict(X), y) < 0.42
    elif network == "three classes":
        X, y = rings(96, 3)
        assert shoal.MLPClassifier((6,), **settings).fit(X, y).score(X, y) > 0.75
    else:
        x = np.linspace(0, 4, 96)
        settings["max_iter"] *= 1 if online else 4
        run = shoal.train_network(Decay(), x, 2 * np.exp(-1.5 * x) + 0.5, **settings)
        if trainer in ("sag", "slr"):  # as in neuralnet, their correction can pin one of so few weights
            assert run.history["loss"].min() < 0.2 * run.history["loss"][0]
        else:
            np.testing.assert_allclose(run.weights, [2, 1.5, 0.5], atol=0.2)


@pytest.mark.parametrize("algorithm", ["backprop", "rprop+", "rprop-", "sag", "slr"])
@pytest.mark.parametrize("name", ["infert", "regression"])
def test_neuralnet_trajectories(name, algorithm):
    case = oracle(f"neuralnet_steps_{name}")
    X, Y, trajectory = (np.array(case["X"]), np.array(case["Y"], float), np.array(case["trajectories"][algorithm]))
    hidden = [{"logistic": Logistic(), "tanh": Tanh()}[case["act_fct"]]] * len(case["hidden"])
    network = MLP((X.shape[1], *case["hidden"], Y.shape[1]), (*hidden, Identity()))
    # neuralnet halves the squared error, and its rate multiplies the gradient summed over rows.
    loss, weights = (
        ("binary_cross_entropy", np.ones(len(X))) if case["err_fct"] == "ce" else ("squared", np.full(len(X), 0.5))
    )
    trainer = (
        shoal.Backprop(case["backprop_learningrate"] * weights.sum(), "full") if algorithm == "backprop" else algorithm
    )
    steps = []
    settings = {"loss": loss, "trainer": trainer, "sample_weight": weights, "max_iter": 10, "callback": steps.append}
    shoal.train_network(network, X, Y, start=trajectory[0], **settings)
    assert_matches([step.weights for step in steps], trajectory[1:])


@pytest.mark.parametrize(("trainer", "steps"), [("newton", 1), ("cg", 6), ("cg_fletcher_reeves", 6), ("kalman", 1)])
def test_exact_on_a_linear_model(trainer, steps):
    rng = np.random.default_rng(0)
    X, y, weights = (rng.normal(size=(50, 5)) @ rng.normal(size=(5, 5)), rng.normal(size=50), rng.uniform(0.5, 2, 50))
    ridge = Ridge(0.7, fit_intercept=False).fit(np.column_stack([np.ones(50), X]), y, weights)
    model = shoal.MLPRegressor(
        (), trainer=trainer, max_iter=steps, weight_decay=0.7, scale=False, start_weights=np.zeros(6)
    )
    assert_matches(model.fit(X, y, weights).weights_[0][:, 0], ridge.coef_, 1e-8)


def test_kalman_with_several_outputs_is_ridge_too():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(30, 2)), rng.normal(size=(30, 3))
    ridge = Ridge(2, fit_intercept=False).fit(np.column_stack([np.ones(30), X]), Y)
    for trainer in "kalman", "kalman_decoupled":  # the outputs share no weight, so decoupling loses nothing
        model = shoal.MLPRegressor((), trainer=trainer, weight_decay=2, scale=False, start_weights=np.zeros(9))
        for part in np.split(np.arange(30), 3):
            model.partial_fit(X[part], Y[part])
        assert_matches(model.weights_[0], ridge.coef_.T)


@pytest.mark.parametrize("loss", ["squared", "binary_cross_entropy", "softmax_cross_entropy"])
@pytest.mark.parametrize("activation", ["tanh", "logistic", "relu"])
@pytest.mark.parametrize("extras", [0, 1], ids=["plain", "with momentum, forgetting, decay and a mask"])
def test_compiled_backpropagation_equals_the_plain_one(activation, loss, extras, monkeypatch):
    from shoal.core.activations import ACTIVATIONS

    rng = np.random.default_rng(0)
    network = MLP((3, 37, 2, 3, 5), (ACTIVATIONS[activation], Tanh(), Logistic(), Identity()))
    rows = Rows(3 * rng.normal(size=(40, 3)), np.eye(5)[rng.integers(5, size=40)], rng.uniform(0.5, 2, 40))
    start, trainer = network.init(rng), shoal.Backprop(0.02, momentum=0.5 * extras, forget=1e-3 * extras)
    objective = Objective(
        network, LOSSES[loss], rows, 0.3 * extras, free=rng.random(len(start)) >= 0.2 * extras, fixed=start
    )

    def third_epoch():
        steps = trainer.steps(objective, objective.at(start[objective.free]), 3, np.random.default_rng(1))
        return next(islice(steps, 2, None))

    assert network.compiled_sweep(LOSSES[loss])
    compiled = third_epoch()
    monkeypatch.setattr(MLP, "compiled_sweep", lambda *_: None)
    assert_matches(compiled.weights, third_epoch().weights)
    assert_matches(compiled.loss, third_epoch().loss)


def test_forgetting_leaves_a_sparse_skeleton():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6))
    y = np.tanh(X[:, 0] - X[:, 1])
    model = shoal.MLPRegressor((5,), trainer="forgetting").fit(X, y)
    assert np.count_nonzero(model.coefs_[0]) <= 5  # of 30
    assert np.abs(model.coefs_[0][2:]).max() < 1e-3
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize("trainer", ["auto", "random_search"])
@pytest.mark.parametrize("activation", ["step", "sign"])
def test_threshold_units_learn_under_the_zero_one_loss(activation, trainer):
    X, y = rings(150)
    model = shoal.MLPClassifier((6,), activation=activation, loss="zero_one", trainer=trainer).fit(X, y)
    assert model.score(X, y) > 0.85
    assert model.history_["loss"].min() == pytest.approx(1 - model.score(X, y))


def test_a_gradient_trainer_refuses_step_units_and_names_those_that_serve():
    with pytest.raises(shoal.ParameterError, match=r"genetic.*random_search"):
        shoal.MLPRegressor((3,), activation="step", trainer="rprop+").fit(*curve(20))


@pytest.mark.parametrize("trainer", ["lm", "newton", "bfgs", "kalman"])
def test_a_matrix_too_large_is_refused(trainer):
    with pytest.raises(shoal.ParameterError, match="GB"):
        shoal.MLPRegressor((300, 300), trainer=trainer).fit(*curve(2000))


@pytest.mark.parametrize(
    "trainer", [shoal.Backprop(50.0), shoal.Backprop(50.0, "full"), shoal.Backprop(9.0, 8)], ids=repr
)
def test_divergence_is_named_and_good_weights_are_kept(trainer):
    X, y = curve(80)
    with pytest.warns(shoal.ShoalWarning, match="diverged"):
        model = shoal.MLPRegressor((4,), trainer=trainer).fit(X, y)
    assert model.stop_reason_ == "diverged"
    assert rmse(model.predict(X), y) < 1.5 * y.std()


def test_a_users_own_trainer():
    class SignDescent(shoal.Trainer):
        def steps(self, objective, start, max_iter, rng):
            point = start
            for step in range(max_iter):
                yield (point := objective.at(point.weights - 0.1 * 0.98**step * np.sign(objective.gradient(point))))

    X, y = curve(100)
    model = shoal.MLPRegressor((6,), trainer=SignDescent(), max_iter=300, weight_decay=0).fit(X, y)
    assert model.score(X, y) > 0.9
    assert "SignDescent" in model.summary()

"""What holds whichever model is fitted."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn import metrics
from support import assert_matches, plants

import shoal
from shoal.common import registry

FRAME = plants(150).assign(w=np.random.default_rng(1).uniform(0.5, 2, 150))
QUICK = {"mlp": {"max_iter": 3}, "kan": {"hidden": (), "grid": 3}, "reward": {"max_iter": 2}}


def serving(task):
    return [name for name, entry in registry.MODELS.items() if task in entry.estimators]


def rare_event(n_rows, seed=0, signal=1.5):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 2))
    return pd.DataFrame(x, columns=["a", "b"]).assign(y=rng.logistic(size=n_rows) < signal * x[:, 0] - 4)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_baselines_are_the_same_beside_every_model(task):
    frame = FRAME if task == "regression" else FRAME.assign(height=FRAME.height > 5.3)
    others = [(name, QUICK.get(name, {})) for name in serving(task)] + [("mlp", {"hidden": (2,), "scale": False})]
    first, *rest = (
        shoal.fit(frame, "height", name, sample_weight="w", time=False, **own).held_out_ for name, own in others
    )
    for held_out in rest:
        assert (held_out.constant, held_out.linear) == (first.constant, first.linear)


def test_the_linear_baseline_has_the_models_loss():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": (x := rng.normal(size=300)), "y": rng.poisson(np.exp(1 + 1.2 * x))})
    model = shoal.fit(frame, "y", loss="poisson", hidden=())
    assert "about as good as a linear model" in model.summary()
    assert model.held_out_.linear == shoal.fit(frame, "y", loss="poisson", max_iter=2).held_out_.linear


def test_class_weights_count_in_every_score_and_are_spoken_of():
    frame, fresh = rare_event(600), rare_event(20_000, seed=1)
    models = [shoal.fit(frame, "y", class_weight="balanced", **own) for own in ({}, {"hidden": (3,)})]
    assert models[0].held_out_.constant == models[1].held_out_.constant
    for model in models:
        summary, held = " ".join(model.summary().split()), model.held_out_predictions()
        assert "no better than a constant" not in summary
        assert f"average {held.probability_True.mean():.0%} for a class that has {frame.y.mean():.1%}" in summary
        assert_matches(model.held_out_.model["accuracy"], metrics.balanced_accuracy_score(held.y, held.predicted_y))
        assert model.evaluate(fresh)["log_loss"] == pytest.approx(model.held_out_.model["log_loss"], rel=0.3)
    noise = shoal.fit(rare_event(1500, signal=0), "y", class_weight="balanced", hidden=(3,))
    assert "no better than a constant" in noise.summary()


@pytest.mark.parametrize("name", serving("regression"))
def test_every_regressor_has_intervals_and_held_out_predictions(name):
    model = shoal.fit(plants(300), "height", name, time=False, **QUICK.get(name, {}))
    assert 0.91 < model.evaluate(plants(2000, seed=1))["coverage"] < 0.99
    held = model.held_out_predictions()
    assert (held.height.to_numpy() == plants(300).height).all()
    assert_matches(metrics.root_mean_squared_error(held.height, held.predicted_height), model.held_out_.model["rmse"])


def test_rows_that_are_alike_each_get_a_held_out_prediction():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.choice(list("pqr"), 400), "y": rng.choice(["no", "yes", None], 400)})
    model = shoal.fit(frame, "y", hidden=())
    held = model.held_out_predictions()
    assert held.y.tolist() == frame.y.dropna().tolist()
    assert_matches(metrics.log_loss(held.y, held.probability_yes), model.held_out_.model["log_loss"])


def test_evaluate_uses_the_weights_that_the_model_was_fitted_with():
    model = shoal.fit(FRAME, "height", sample_weight="w", hidden=())
    expected = metrics.root_mean_squared_error(FRAME.height, model.predict(FRAME), sample_weight=FRAME.w)
    assert_matches(model.evaluate(FRAME)["rmse"], expected)
    assert model.evaluate(FRAME.drop(columns="w"))["rmse"] != pytest.approx(expected)


def test_a_model_that_ignores_the_order_of_classes_says_so():
    model = shoal.fit(FRAME.assign(height=FRAME.height.round()), "height", "pnn", task="ordinal")
    assert model.task == "classification"
    assert "which PNN does not use" in model.summary()


def test_what_the_estimator_of_a_table_model_learns_is_kept(tmp_path):
    model = shoal.fit(FRAME, "height", "grnn")
    before = model.predict(FRAME)
    model.estimator.partial_fit(model.encode(FRAME[:50]), np.zeros(50))
    shoal.save(model, tmp_path / "m.shoal")
    assert (shoal.load(tmp_path / "m.shoal").predict(FRAME) == model.predict(FRAME)).all()
    assert (model.predict(FRAME)[:50] < before[:50]).all()


@pytest.mark.parametrize("trainer", ["lm", "lbfgs", "newton", shoal.Backprop(0.002)], ids=str)
def test_an_offset_is_added_to_the_raw_outputs(trainer):
    from shoal.core.activations import Identity
    from shoal.feedforward.mlp import MLP

    rng = np.random.default_rng(0)
    x, offset = rng.normal(size=200), rng.uniform(-2, 1, 200)
    y = rng.poisson(np.exp(0.5 + 0.4 * x + offset))
    exact = minimize(lambda w: np.sum(np.exp(z := w[0] + w[1] * x + offset) - y * z), [0, 0]).x
    run = shoal.train_network(MLP((1, 1), (Identity(),)), x, y, loss="poisson", offset=offset, trainer=trainer)
    assert_matches(run.weights, exact, 1e-3 if isinstance(trainer, str) else 0.03)

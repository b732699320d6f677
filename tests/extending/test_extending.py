import runpy

import numpy as np
import pandas as pd
import pytest
from extending import shares_task, wave_model
from scipy.special import softmax
from support import assert_matches

import shoal
from shoal.common import registry
from shoal.tasks.regression import Regression


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    for name in "MODELS", "TASKS", "REGISTERED":
        monkeypatch.setattr(registry, name, dict(getattr(registry, name)))
    wave_model.register()
    shares_task.register()


def ripples(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-2, 2, (2, n_rows))
    return pd.DataFrame({"a": a, "b": b, "y": np.sin(1.5 * a) * np.cos(b) + rng.normal(0, 0.05, n_rows)})


@pytest.mark.parametrize("settings", [{"model": "waves"}, {"candidates": ["waves"], "max_iter": 4}], ids=str)
def test_a_regressor_is_scored_saved_explained_reported_and_exported(settings, tmp_path):
    model, fresh = shoal.fit(ripples(300), "y", **settings), ripples(2000, seed=1)
    assert "Waves" in model.summary()
    scores = model.evaluate(fresh)
    assert model.held_out_.model["rmse"] == pytest.approx(scores["rmse"], rel=0.2)
    assert scores["rmse"] < 0.07
    assert 0.92 < scores["coverage"] < 0.985
    shoal.save(model, tmp_path / "m.shoal")
    assert (shoal.load(tmp_path / "m.shoal").predict_interval(fresh) == model.predict_interval(fresh)).all()
    assert shoal.explain.importance(model).index.tolist() == ["a", "b"]
    shoal.report(model, tmp_path / "m.html")
    assert "Waves" in (tmp_path / "m.html").read_text()
    shoal.export(model, tmp_path / "m.py")
    assert_matches(runpy.run_path(tmp_path / "m.py")["predict"](fresh), model.predict(fresh))
    registry.REGISTERED.clear()
    with pytest.raises(shoal.ModelFileError, match="Register it"):
        shoal.load(tmp_path / "m.shoal")


def test_it_can_be_compared_and_shoals_own_models_join_a_committee_too():
    assert shoal.compare(ripples(200), "y", ["waves"]).index[0] == "waves"
    model = shoal.fit(ripples(200), "y", candidates=[shoal.RBFRegressor(), "grnn"], max_iter=2)
    # The default has one of its own; a candidate has one for each fold.
    assert list(map(str, model.model_.predictor.members)).count("kernel network (Gaussian process)") >= 8
    with pytest.raises(shoal.ParameterError, match="averages probabilities"):
        shoal.fit(ripples(60).assign(y=lambda rows: rows.y > 0), "y", candidates=["lvq"], max_iter=2)


@pytest.mark.parametrize("settings", [{"max_iter": 20}, {"hidden": (3,)}], ids=str)
def test_a_task_brings_its_loss_and_its_scores(settings, tmp_path):
    x = np.linspace(-2, 2, 150)
    shares = softmax(np.column_stack([x, x * x, 0 * x]), axis=1)
    frame = pd.DataFrame(shares, columns=list("pqr")).assign(x=x)
    shoal.save(shoal.fit(frame, "p + q + r ~ x", task="shares", **settings), tmp_path / "m.shoal")
    model = shoal.load(tmp_path / "m.shoal")
    held_out = model.held_out_
    assert held_out.model["total_variation"] < held_out.linear["total_variation"] < held_out.constant["total_variation"]
    assert_matches(model.predict(frame).sum(axis=1), 1)
    assert "Composition of p" in model.summary()
    assert "total variation is" in " ".join(model.summary().split())
    shoal.report(model, tmp_path / "m.html", frame)


def test_an_own_loss_reaches_the_constant_and_is_refused_where_it_cannot_be_followed():
    pinball = shoal.CustomLoss(
        "pinball", lambda p, t: np.maximum(0.9 * (t - p), 0.1 * (p - t)), lambda p, t: np.where(t > p, -0.9, 0.1)
    )
    rows = pd.DataFrame(np.random.default_rng(0).standard_normal((400, 2)), columns=["x", "y"])
    model = shoal.fit(rows, "y", hidden=(), loss=pinball)
    assert model.held_out_.constant["rmse"] == pytest.approx(np.hypot(1, 1.28), rel=0.1)
    assert shoal.distill(model, hidden=(2,)).predict(rows).mean() == pytest.approx(1.28, abs=0.2)
    upper = type("Upper", (Regression,), {"default_loss": pinball})
    with pytest.raises(shoal.ParameterError, match="your own loss"):
        shoal.GRNN().plain().task_for(rows.y, np.ones(400), upper)

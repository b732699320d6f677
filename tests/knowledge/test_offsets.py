import numpy as np
import pandas as pd
import pytest
from exports import run_c, run_onnx
from support import assert_matches, differences, oracle

import shoal

GLM = oracle("statsmodels_glm")
ROWS = pd.DataFrame(GLM["table"])


def claims(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.uniform(-1, 1, n_rows), "years": rng.lognormal(1, 1, n_rows)})
    rate = np.exp(2 * frame.age**2 - 1)
    return frame.assign(claims=rng.poisson(rate * frame.years)), rate


@pytest.mark.parametrize("loss", GLM["fits"])
def test_without_a_hidden_layer_it_is_statsmodels(loss):
    theirs = GLM["fits"][loss]
    model = shoal.fit(ROWS, theirs["formula"], hidden=(), loss=loss, groups=False)
    ours = shoal.explain.statistics(model)
    assert_matches(model.weights_[0].ravel(), theirs["coefficients"], 1e-5)
    assert next(iter(model.held_out_.model)) == ("pinball" if "quantile" in loss else "deviance")
    if "errors" in theirs:
        assert ours.weights.se_laplace.tolist() == pytest.approx(theirs["errors"], rel=1e-4)
        total = ROWS.n.sum() if loss == "binomial" else len(ROWS)
        assert model.evaluate(ROWS)["deviance"] * total == pytest.approx(theirs["deviance"])
        assert ours.log_likelihood == pytest.approx(theirs["log_likelihood"])
        assert any("overdispersed" in note for note in ours.notes) == (loss == "poisson")
    if "alpha" in theirs:
        assert model.model_.task.loss.alpha == pytest.approx(theirs["alpha"], rel=1e-4)


@pytest.mark.parametrize("options", [{"n_jobs": 1}, {"hidden": (3,)}, {"model": "kan", "hidden": ()}], ids=str)
def test_an_exposure_multiplies_the_answer_everywhere(options, tmp_path):
    (frame, _), (new, rate) = claims(300), claims(2000, 1)
    shoal.save(fitted := shoal.fit(frame, "claims ~ . + offset(log(years))", **options), tmp_path / "m.shoal")
    model = shoal.load(tmp_path / "m.shoal")
    assert "poisson" in model.summary()
    assert abs(np.log(model.predict(new) / new.years / rate)).mean() < 0.12
    assert_matches(model.predict(new.assign(years=new.years * 1e4)) / 1e4, model.predict(new))
    assert model.evaluate(new)["coverage"] > 0.92
    for run in run_onnx, run_c:
        assert_matches(run(model, new[:20], tmp_path, 1)[0].ravel(), model.predict(new[:20]), 1e-6)
    slopes = differences(lambda x: model.predict({"age": x[:1], "years": x[1:]})[0], np.array([0.5, 3]))
    assert_matches(shoal.explain.derivatives(model, {"age": [0.5], "years": [3]}).iloc[0], slopes, 1e-4)
    band = shoal.explain.partial_dependence(fitted, "age", points=3)
    assert ((band.lower < band["mean"]) & (band["mean"] < band.upper)).all()


@pytest.mark.parametrize("name", ["mlp", "rbf", "grnn"])
def test_a_known_law_is_corrected_and_carries_on_outside_the_rows(name, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": rng.uniform(0, 3, 60), "wind": rng.uniform(-1, 1, 60)})
    frame["fall"] = 4.9 * frame.t**2 + np.sin(2 * frame.wind) + rng.normal(0, 0.05, 60)
    model = shoal.fit(frame, "fall ~ wind + offset(4.9 * t^2)", name)
    assert model.predict({"t": [20], "wind": [0.5]}) == pytest.approx(1960 + np.sin(1), abs=0.1)
    assert model.held_out_.model["rmse"] < 0.1 < 0.5 < model.held_out_.constant["rmse"] < 1
    if name == "mlp":
        copy = shoal.distill(model, hidden=(4,))
        assert_matches(copy.predict(frame), model.predict(frame), 0.05)
        shoal.report(copy, tmp_path / "r.html")
        assert "fixed weight of 1" in (tmp_path / "r.html").read_text()


def test_an_offset_for_two_classes_is_on_the_log_odds():
    frame = ROWS.assign(yes=ROWS.s > ROWS.n / 2)
    model = shoal.fit(frame, "yes ~ a + offset(b / 50)", hidden=())
    odds = np.log(np.divide(*model.predict_proba({"a": [0, 0], "b": [0, 25]}).T[::-1]))
    assert np.diff(odds) == pytest.approx(0.5)
    design = np.column_stack([np.ones(len(frame)), frame.a])
    assert abs((model.predict_proba(frame)[:, 1] - frame.yes) @ design).max() < 1e-5


def test_compare_ranks_by_the_deviance_that_all_share():
    table = shoal.compare(claims(200)[0], "claims ~ age + offset(log(years))", [("mlp", {"hidden": (3,)})], n_jobs=1)
    assert (table.columns[0], table.index[0]) == ("deviance", "mlp hidden=(3,)")
    assert 0.8 < table.deviance.iloc[0] < 1.4 < table.deviance["linear (baseline)"]


def test_a_table_read_in_parts_follows_its_offset(tmp_path, monkeypatch):
    monkeypatch.setattr("shoal.large.sampling.sample_size", lambda *_: 500)
    frame, rate = claims(3000)
    frame.to_csv(path := tmp_path / "c.csv", index=False)
    model = shoal.fit(path, "claims ~ age + offset(log(years))", hidden=(3,), in_memory=False)
    assert abs(np.log(model.predict(frame) / frame.years / rate)).mean() < 0.05


def test_cbind_of_two_counts_is_binomial_and_a_sum_is_two_targets():
    frame = ROWS.assign(f=ROWS.n - ROWS.s)
    model = shoal.fit(frame, "cbind(s, f) ~ a + log(t)", hidden=())
    assert "as R reads it" in " ".join(model.summary().split())
    assert model.predict(frame) @ frame.n == pytest.approx(frame.s.sum())
    assert 0 < shoal.fit(frame, "cbind(s, f) ~ a", "rbf").predict(frame).mean() < 1
    for formula, loss in (
        ("s + f ~ a", "squared"),
        ("cbind(s, amount) ~ a", "squared"),
        ("cbind(s, f) ~ a", "poisson"),
    ):
        assert shoal.fit(frame, formula, hidden=(), loss=loss).predict(frame).shape == (80, 2)


def test_bad_input_is_named():
    frame = claims(40)[0]
    model, formula = shoal.fit(frame, "claims ~ . + offset(log(years))", hidden=()), "claims ~ . + offset(log(years))"
    for value, words in (0, "has 0"), (np.nan, "is empty"):
        spoilt = frame.assign(years=frame.years.mask(frame.index == 7, value))
        for call in model.predict, lambda table: shoal.fit(table, formula):
            with pytest.raises(shoal.DataError, match=f"column 'years', row 7, which {words}"):
                call(spoilt)
    with pytest.raises(shoal.DataError, match=r"above 0, but column 'claims', row \d+ has 0"):
        shoal.fit(frame, "claims", loss="gamma")
    with pytest.raises(shoal.DataError, match=r"n-s is negative in column 'n', row 0"):
        shoal.fit(ROWS.assign(n=-1), "cbind(s, n - s) ~ a")
    with pytest.raises(shoal.ParameterError, match="interaction"):
        shoal.fit(frame, "claims ~ age * offset(years)")
    with pytest.raises(shoal.ParameterError, match="no log link"):
        shoal.fit(frame, formula, "rbf")

import numpy as np
import pandas as pd
import pytest
from exports import run_c, run_onnx, run_python
from sklearn import metrics
from support import assert_matches, rings

import shoal
from shoal.cli import main


def faults(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["heat", "hum"])
    chance = 1 / (1 + np.exp(4.5 - 2 * frame.heat))
    return frame.assign(state=np.where(rng.random(n_rows) < chance, "broken", "fine")), chance


(TABLE, _), (NEW, CHANCE) = faults(12_000), faults(60_000, 1)
BROKEN = NEW.state == "broken"


def test_a_rare_class_is_scored_and_drawn_as_one(tmp_path):
    model = shoal.fit(TABLE, "state", hidden=())
    scores, chance = model.evaluate(NEW), model.predict_proba(NEW)[:, 0]
    assert scores["precision"][0] == pytest.approx(metrics.precision_score(BROKEN, model.predict(NEW) == "broken"))
    assert scores["average_precision"] == pytest.approx(metrics.average_precision_score(BROKEN, chance))
    assert "Precision of broken" in model.summary()
    ax = shoal.plot.calibration(model)
    said, seen = ax.lines[0].get_data()
    assert (ax.get_xscale(), len(said)) == ("log", 10)
    assert abs(np.log(said / seen)).max() < 0.6
    shoal.report(model, tmp_path / "r.html")
    assert "is random guessing" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("goal", ["f1", "balanced", "recall>=0.8", "precision>=0.4"])
def test_a_threshold_meets_its_goal_on_fresh_rows(goal):
    model = shoal.fit(TABLE, "state", hidden=(), threshold={"broken": goal})
    said = model.predict(NEW) == "broken"
    assert (said == (model.predict_proba(NEW)[:, 0] >= model.threshold_)).all()
    if merit := {"f1": metrics.f1_score, "balanced": metrics.balanced_accuracy_score}.get(goal):
        assert merit(BROKEN, said) > max(merit(BROKEN, cut < CHANCE) for cut in np.geomspace(0.02, 0.4, 8)) - 0.015
    else:
        name, level = goal.split(">=")
        assert getattr(metrics, f"{name}_score")(BROKEN, said) == pytest.approx(float(level), abs=0.06)
    assert model.held_out_.model["recall"][0] == pytest.approx(said[BROKEN].mean(), abs=0.08)


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}])
def test_costs_give_bayes_rule_whatever_the_class_weights(options, tmp_path):
    shoal.save(shoal.fit(TABLE, "state", hidden=(), costs={"broken": 19}, **options), tmp_path / "m.shoal")
    model = shoal.load(tmp_path / "m.shoal")
    said = model.predict(NEW) == "broken"
    assert np.mean(said == (CHANCE > 0.05)) > 0.98
    assert model.evaluate(NEW)["cost"] == pytest.approx(np.mean(19 * (BROKEN & ~said) + (~BROKEN & said)))
    for run in run_onnx, run_c, run_python:
        assert list(run(model, NEW[:200], tmp_path, 2)[1]) == list(model.predict(NEW[:200]))


@pytest.mark.parametrize("kind", [shoal.MLPClassifier, shoal.MLPOrdinal, shoal.RBFClassifier, shoal.PNN])
def test_a_cost_matrix_picks_the_least_expected_cost(kind, tmp_path):
    (X, y), costs = rings(150, 3), np.array([[0, 1, 2], [9, 0, 1], [30, 9, 0]])
    y[::4] = 1
    model = kind(costs=costs, **{"hidden": ()} if "MLP" in kind.__name__ else {}).fit(X, y)
    chances = model.predict_proba(X)
    assert (model.predict(X) == (chances @ costs).argmin(axis=1)).all()
    assert (model.predict(X) != chances.argmax(axis=1)).any()
    assert list(run_python(model, X, tmp_path, 3)[1]) == list(model.predict(X))


def test_a_tuned_threshold_does_not_flatter_the_score():
    rng, scores = np.random.default_rng(0), []
    for _ in range(12):
        model = shoal.MLPClassifier((), threshold="balanced", weight_decay=0)
        scores.append(np.mean(model.fit(rng.normal(size=(60, 8)), rng.random(60) < 0.5).held_out_.model["recall"]))
    assert np.mean(scores) < 0.54


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"costs": np.ones((3, 2))}, "2 x 2 matrix.*3 rows and 2 columns"),
        ({"costs": [[0, 1], [np.nan, 0]]}, "row 1, column 0"),
        ({"costs": [[1, 0], [0, 1]]}, "a mistake costs less"),
        ({"costs": {"brokn": 3}}, "no class.*broken"),
        ({"threshold": 50}, "threshold must be"),
        ({"threshold": "best"}, "recall>=0.9"),
        ({"threshold": 0.1, "costs": {"fine": 2}}, "not both"),
    ],
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(shoal.ParameterError, match=words):
        shoal.fit(TABLE[:200], "state", **options)


def test_the_command_takes_what_is_known(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE[:500].assign(wear=np.exp(TABLE.heat + TABLE.hum)).to_csv("t.csv", index=False)
    for line in (
        "fit t.csv state --set hidden=() --threshold broken=recall>=0.9 --monotone heat=-1 -o a.shoal",
        "fit t.csv state --set hidden=() --costs broken=19 -o b.shoal",
        "fit t.csv wear~heat --set hidden=2 --loss gamma --bounds 0,500 -o c.shoal",
        "predict c.shoal t.csv --quantiles 0.1,0.9 --interval 0.8 -o out.csv",
    ):
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        assert not ending.value.code
    assert "recall of 90%" in " ".join(shoal.load("a.shoal").summary().split())
    assert shoal.load("b.shoal").threshold_ == pytest.approx(0.05)
    out = pd.read_csv("out.csv")
    assert_matches(out[["quantile_0.1_wear", "quantile_0.9_wear"]], out[["lower_wear", "upper_wear"]])
    assert 0 < out.lower_wear.min() < out.upper_wear.max() <= 500

"""Small designs, and runs that lack a response."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from exports import run_c
from scipy import stats
from scipy.linalg import hadamard
from support import assert_matches, curve, differences, rmse

import shoal
from shoal.cli import main

AXES = np.eye(3)
EDGES = [a * AXES[i] + b * AXES[j] for i, j in combinations(range(3), 2) for a, b in product([-1, 1], repeat=2)]
BOX_BEHNKEN = np.vstack([EDGES, np.zeros((3, 3))])
CUBE = np.array(list(product(np.linspace(-1, 1, 21), repeat=3)))


def hill(x):
    return 80 - (x - [0.5, -0.4, 0.3]) ** 2 @ [4, 3, 5] + x[:, 0] * x[:, 1]


def natural(x):
    return pd.DataFrame(x * [10, 5, 0.2] + [160, 40, 7], columns=["heat", "time", "pH"])


def runs(seed, noise=0.4):
    return natural(BOX_BEHNKEN).assign(y=hill(BOX_BEHNKEN) + np.random.default_rng(seed).normal(0, noise, 15))


def quadratic_terms(x):
    return np.column_stack([np.ones(len(x)), x, x**2, x * np.roll(x, 1, axis=1)])


def test_the_optimum_of_a_box_behnken_design_is_found_as_well_as_by_a_quadratic():
    losses, inside = [], []
    for seed in range(12):
        model = shoal.fit(frame := runs(seed), "y", n_jobs=1)
        fitted = quadratic_terms(CUBE) @ np.linalg.lstsq(quadratic_terms(BOX_BEHNKEN), frame.y)[0]
        losses.append([hill(CUBE).max() - hill(CUBE)[each.argmax()] for each in (model.predict(natural(CUBE)), fitted)])
        lower, upper = model.predict_interval(natural(CUBE[::37]), of="mean").T
        inside.append(np.mean((lower <= hill(CUBE[::37])) & (hill(CUBE[::37]) <= upper)))
    ours, theirs = np.mean(losses, axis=0)
    assert ours < 1.25 * theirs + 0.01
    assert np.mean(inside) > 0.88


@pytest.mark.parametrize("settings", [{}, {"hidden": (2,)}, {"model": "rbf"}])
def test_every_model_of_a_design_gets_the_quadratic_and_its_lack_of_fit(settings):
    frame = runs(1)
    frame.loc[0, "y"] += 12
    model, centre = shoal.fit(frame, "y", **settings), frame.y[12:]
    pure = centre.var() * 2
    ratio = (np.linalg.lstsq(quadratic_terms(BOX_BEHNKEN), frame.y)[1][0] - pure) / 3 / (pure / 2)
    test = model.held_out_.lack_of_fit
    assert (test["df_lack"], test["df_pure"]) == ([3], [2])
    assert_matches(
        [test["F"], test["p"], test["pure_error"]], [[ratio], [stats.f.sf(ratio, 3, 2)], [centre.std()]], 1e-6
    )
    assert "Quadratic" in model.summary()
    assert "shows significant lack of fit" in " ".join(model.summary().split())


def test_other_tables_get_neither():
    score = shoal.MLPRegressor(max_iter=2).fit(*curve(20)).held_out_
    assert score.quadratic is score.lack_of_fit is None
    assert shoal.fit(runs(0)[:13], "y").held_out_.lack_of_fit is None


def test_a_test_for_lack_of_fit_names_its_target():
    model = shoal.fit(runs(1).assign(purity=runs(2).y), ["y", "purity"], "rbf")
    assert " for y (F" in model.held_out_.remarks[-2] and " for purity (F" in model.held_out_.remarks[-1]


@pytest.fixture(scope="module")
def gaps():
    frame = runs(2).assign(cost=np.exp(BOX_BEHNKEN @ [0.3, 0.2, 0.1]), z=lambda own: own.y - own.heat / 5)
    frame.loc[[2, 7], "cost"] = np.nan
    return frame, shoal.fit(frame, "y + log(cost) + z ~ .")


def test_a_run_without_one_response_serves_the_others(gaps):
    (frame, model), new = gaps, natural(CUBE[::500])
    apart = [shoal.fit(frame.drop(columns="cost"), ["y", "z"]), shoal.fit(frame, "log(cost) ~ heat + time + pH")]
    assert model.n_rows == 15
    for own, alone in zip(([0, 2], 1), apart, strict=True):
        assert_matches(model.predict_interval(new)[:, own], alone.predict_interval(new), 1e-6)
        assert_matches(np.array(model.held_out_.model["rmse"])[own], alone.held_out_.model["rmse"], 1e-6)
    assert model.held_out_.lack_of_fit is None  # the cost has no scatter
    assert "from 13 rows" in " ".join(model.summary().split())
    assert model.held_out_predictions().notna().all(axis=None)
    assert shoal.fit(frame, ["y", "cost"], hidden=()).n_rows == 13


def test_such_a_model_is_saved_explained_reported_and_exported(gaps, tmp_path, monkeypatch):
    (frame, model), new = gaps, natural(CUBE[::500])
    monkeypatch.chdir(tmp_path)
    shoal.save(model, "m.shoal")
    new.to_csv("new.csv", index=False)
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["predict", "m.shoal", "new.csv", "--interval", "0.9", "--of", "mean", "-o", "out.csv"])
    assert_matches(pd.read_csv("out.csv")[["lower_z", "upper_z"]], model.predict_interval(new, 0.9, of="mean")[:, 2])
    profile = shoal.explain.partial_dependence(model, "heat", output="cost")
    assert ((profile.lower < profile["mean"]) & (profile["mean"] < 2)).all()
    slopes = differences(
        lambda row: model.predict(dict(zip(new, row[:, None], strict=True)))[0, 2], np.array([163, 41, 7.1]), 1e-4
    )
    assert_matches(
        shoal.explain.derivatives(model, {"heat": [163], "time": [41], "pH": [7.1]}, output="z").iloc[0], slopes, 1e-4
    )
    shoal.report(shoal.load("m.shoal"), "report.html", frame)
    assert "kernel network" in (tmp_path / "report.html").read_text()
    assert rmse(run_c(model, new, tmp_path, 3)[0], model.predict(new)) < 1e-6


def test_targets_that_no_row_has_together_are_each_fitted():
    X, y = curve(40, noise=0.01)
    odd = np.arange(40) % 2 == 1
    frame = pd.DataFrame({"x": X[:, 0], "a": np.where(odd, X[:, 0] ** 2, np.nan), "b": np.where(odd, np.nan, -X[:, 0])})
    assert_matches(shoal.fit(frame, ["a", "b"], "rbf").predict({"x": [1.0]}), [[1, -1]], 0.01)
    with pytest.raises(shoal.DataError, match="'b'"):
        shoal.fit(frame.assign(a=y, b=[1.0] + [np.nan] * 39), ["a", "b"])


def test_a_saturated_design_keeps_its_effects():
    X = hadamard(8)[:, 1:] * 1.0
    y = 50 + X[:, :3] @ [5, -3, 2] + np.random.default_rng(0).normal(0, 0.5, 8)
    model = shoal.MLPRegressor().fit(X, y)
    assert_matches((model.predict(np.eye(7)) - model.predict(-np.eye(7))) / 2, X.T @ y / 8, 0.1)


def test_replicates_show_an_interaction_that_no_quadratic_has():
    X = np.array(list(product([-1.0, 1], repeat=3)) * 2)
    truth = 3 * X[:, 0] + 4 * X.prod(axis=1)
    assert (
        rmse(shoal.MLPRegressor().fit(X, truth + np.random.default_rng(0).normal(0, 0.5, 16)).predict(X), truth) < 0.6
    )


def test_a_score_on_a_grid_says_that_it_is_for_the_grid():
    X = np.array(list(product(np.linspace(0, 1, 5), repeat=2)))
    assert "between them" in shoal.MLPRegressor(n_jobs=1).fit(X, X[:, 0] * np.exp(X[:, 1])).held_out_.remarks[0]

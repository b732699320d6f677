import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_matches, oracle, plants

import shoal
from shoal import explain


def test_a_lines_effects_are_those_of_least_squares():
    frame = plants().dropna()
    found = explain.effects(shoal.fit(frame, "height ~ dose + soil + covered", hidden=(), weight_decay=0))
    design = np.column_stack(
        [frame.dose, frame.soil == "clay", frame.soil.str.startswith("t"), frame.covered, np.ones(len(frame))]
    )
    slopes, squares = np.linalg.lstsq(design := design.astype(float), frame.height)[:2]
    errors = np.sqrt(squares / (free := len(frame) - 5) * np.linalg.inv(design.T @ design).diagonal())[:4]
    assert found.contrast.tolist() == ["slope", "clay - None", "tourbe séchée - None", "yes - no"]
    assert_matches(found[["estimate", "se"]].T, [slopes[:4], errors], 1e-6)
    assert_matches(found.upper - found.estimate, errors * stats.t.ppf(0.975, free), 1e-6)
    assert_matches(found.p, 2 * stats.t.sf(abs(slopes[:4]) / errors, free), 1e-6)


def test_a_logistic_regressions_effects_are_statsmodels_margins():
    theirs = oracle("statsmodels_glm")
    frame = pd.DataFrame(theirs["table"]).assign(yes=lambda table: table.s > table.n / 2)
    found = explain.effects(shoal.fit(frame, "yes ~ a + b + t", hidden=(), weight_decay=0))
    assert_matches(found[["estimate", "se", "lower", "upper", "p"]], theirs["logit_margins"], 1e-4)


def simulated(seed, n_rows=150):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["x", "weak"]).assign(g=rng.choice(["a", "b"], n_rows))
    signal = np.sin(frame.x) * np.where(frame.g == "a", 1, 2) + 0.15 * frame.weak
    return frame.assign(y=signal + rng.normal(0, 0.5, n_rows))


def test_intervals_hold_the_true_effects_in_each_group():
    held = []
    for frame in map(simulated, range(14)):
        found = explain.effects(shoal.fit(frame, "y", "rbf"), by="g")
        truth = [*(np.cos(frame.x).groupby(frame.g).mean() * [1, 2]), 0.15, 0.15]
        held += list((found.lower <= truth) & (truth <= found.upper))
        assert (found.upper - found.lower).max() < 0.6
    assert found.columns[2] == "g"
    assert 0.88 < np.mean(held) < 1


def test_the_estimate_is_the_models_own_average_slope():
    model = shoal.fit(frame := plants(), "height", n_jobs=1)
    found = explain.effects(model).set_index("column")
    assert_matches(found.estimate[["dose", "share", "sown"]], explain.derivatives(model).mean(), 1e-3)
    levels = [model.predict(frame.assign(covered=each)).mean() for each in (False, True)]
    assert found.estimate["covered"] == pytest.approx(levels[1] - levels[0])
    assert found.lower["covered"] < -0.5 < found.upper["covered"] < -0.4


@pytest.mark.parametrize("terms", [".", "x0 * x1 + I(x2 * x3) + x4 + x5 + x6 + x7"])
def test_contributions_are_shapleys_and_add_up(terms):
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (150, 8))).add_prefix("x")
    model = shoal.fit(
        X.assign(y=np.tanh(2 * X.x0 * X.x1 + X.x2 - X.x3) + X.x4**2), f"y ~ {terms}", hidden=(5,), validate=False
    )
    found, masks = (
        explain.contributions(model, X[:3], background=X[50:80]),
        np.array([*itertools.product([0, 1], repeat=8)]) > 0,
    )
    assert_matches(found.sum(axis=1), model.predict(X[:3]))
    assert_matches(found.baseline, np.full(3, model.predict(X[50:80]).mean()))
    weights = np.array([1 / 8 / math.comb(7, min(size, 7)) for size in masks.sum(axis=1)])
    for row, ours in zip(X[:3].to_numpy(), found[X.columns].to_numpy(), strict=True):
        mixed = pd.DataFrame(np.where(masks[:, None], row, X[50:80]).reshape(-1, 8), columns=X.columns)
        worth = model.predict(mixed).reshape(256, -1).mean(axis=1)
        assert_matches(ours, [weights[~own] @ (worth[own] - worth[~own]) for own in masks.T], 0.015)


def test_contributions_keep_every_row_and_column():
    model = shoal.fit(frame := plants(), "soil", hidden=(2,), validate=False)
    rows = frame[:5].assign(soil=None).set_axis(list("vwxyz"))
    found = explain.contributions(model, rows, output="clay")
    assert (list(found.index), list(found)) == (
        list("vwxyz"),
        ["dose", "share", "covered", "sown", "height", "baseline"],
    )
    assert_matches(found.sum(axis=1), model.predict_proba(rows)[:, list(model.classes_).index("clay")])


def test_sobol_indices_are_ishigamis():
    X = pd.DataFrame(np.random.default_rng(0).uniform(-np.pi, np.pi, (300, 3)), columns=list("abc"))
    model = shoal.fit(X.assign(y=np.sin(X.a) * (1 + 0.1 * X.c**4) + 7 * np.sin(X.b) ** 2), "y", "rbf", validate=False)
    found = explain.interactions(model, pd.DataFrame(dict.fromkeys("abc", np.linspace(-np.pi, np.pi, 999))))
    assert_matches(found.sobol.loc[list("abc")].T, [[0.3139, 0.4424, 0], [0.5576, 0.4424, 0.2437]], 0.02)
    assert found.pairs.iloc[0].tolist() == ["a", "c", pytest.approx(0.2437, abs=0.03)]
    assert found.pairs.share[1] < 0.005


def test_a_designs_profiles_peak_between_its_levels(tmp_path):
    runs = pd.DataFrame([*itertools.product(range(-2, 3), repeat=2)], columns=["a", "b"])
    model = shoal.fit(runs.assign(y=runs.a * runs.b - (runs.a - 0.55) ** 2 - 2 * runs.b**2), "y")
    curve, surface = (explain.partial_dependence(model, each) for each in ("a", ["a", "b"]))
    assert curve.value[curve["mean"].idxmax()] == pytest.approx(0.55, abs=0.08)
    assert_matches(surface["mean"], model.predict(surface))
    ax = shoal.plot.profile(model, ["a", "b"], points=8)
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.figure.axes[1].get_ylabel()) == ("a", "b", "y")
    shoal.report(model, tmp_path / "r.html")
    for words in "The strongest interaction", "-2 to 2", "Average marginal effects on y":
        assert words in (tmp_path / "r.html").read_text()


def test_an_ordinal_profile_names_its_classes():
    frame = plants().assign(height=lambda table: pd.qcut(table.height, 3, ["low", "medium", "high"]))
    model = shoal.fit(frame, "height ~ dose + soil", hidden=(), validate=False)
    assert set(explain.partial_dependence(model, "dose").output) == {"high"}
    for columns, words in ("dose", ["low", "medium", "high"]), (["soil", "dose"], ["soil = None", "soil = clay"]):
        legend = shoal.plot.profile(model, columns, points=4).get_legend()
        assert [text.get_text().strip() for text in legend.texts][: len(words)] == words


def test_a_summary_of_fifty_targets_fits_a_screen():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    frame = pd.DataFrame(np.hstack([X, np.exp(X @ rng.normal(size=(3, 50)) / 3)])).add_prefix("c")
    model = shoal.fit(frame, list(frame)[3:], hidden=(3,), max_iter=5)
    lines, scores = model.summary().splitlines(), model.held_out_.model["r2"]
    assert len(lines) < 40
    assert max(map(len, lines)) < 100
    assert any(f"worst (c{np.argmin(scores) + 3})" in line and f"{min(scores):.3f}" in line for line in lines)


@pytest.mark.parametrize("name", ["mlp", "rbf"])
def test_a_small_designs_effects_are_about_as_sure_as_least_squares_makes_them(name):
    runs = pd.DataFrame([*itertools.product([-1, 1], repeat=3), (0, 0, 0), (0, 0, 0)], columns=list("abc"))
    y = 50 + 3 * runs.a + 2 * runs.b + np.random.default_rng(0).normal(0, 0.3, 10)
    found = explain.effects(shoal.fit(runs.assign(y=y), "y", name))
    assert ((found.lower < [3, 2, 0]) & (found.upper > [3, 2, 0])).all()
    assert found.se.max() < 3 * 0.3 / 8**0.5
    assert 1e-12 < found.p[0] < 1e-3


def test_contributions_of_many_rows_are_the_same_on_any_cores():
    X = np.random.default_rng(0).normal(size=(200, 3))
    model = shoal.MLPRegressor((3,), max_iter=5).fit(X, X[:, 0] * X[:, 1])
    one, two = (shoal.explain.contributions(model.set_params(n_jobs=n_jobs), X[:60], background=X) for n_jobs in (1, 2))
    assert one.equals(two)
    assert np.allclose(one.sum(axis=1), model.predict(X[:60]))

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from support import assert_matches, plants

import shoal
from shoal.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:The best setting lies on the edge")


def process(n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"heat": rng.uniform(100, 200, n_rows), "blades": rng.integers(2, 8, n_rows)})
    frame["site"] = rng.choice(list("ABC"), n_rows)
    shift, u = frame.site.map({"A": 0, "B": 1, "C": 2}), (frame.heat - 100) / 100
    frame["yield"] = (
        70 + 5 * np.cos(7 * u + shift) + shift - (frame.blades - 3 - 3 * u) ** 2 + rng.normal(0, 0.3, n_rows)
    )
    return frame.assign(cost=10 * u + frame.blades + shift + rng.normal(0, 0.1, n_rows))


RUNS = process()
GRID = pd.DataFrame(
    itertools.product(np.linspace(RUNS.heat.min(), RUNS.heat.max(), 500), range(2, 8), "ABC"), columns=RUNS.columns[:3]
)


@pytest.fixture(scope="module")
def model():
    return shoal.fit(RUNS, ["yield", "cost"], "rbf")


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({}, "cost > -99"),
        ({"subject_to": {"cost": (None, 8)}}, "cost <= 8"),
        (
            {"subject_to": {"cost": (9, 11), "heat + 10 * blades": (None, 180)}},
            "9 <= cost <= 11 and heat + 10 * blades <= 180",
        ),
        ({"fixed": {"site": "b"}, "bounds": {"heat": (120, 160)}}, "site == 'B' and 120 <= heat <= 160"),
        ({"bounds": {"site": ["A", "B"], "blades": (3.5, None)}}, "site != 'C' and blades >= 4"),
    ],
)
def test_the_optimum_is_that_of_brute_force(model, options, allowed):
    every = GRID.assign(**dict(zip(["made", "cost"], model.predict(GRID).T, strict=True))).query(allowed)
    best, theirs = shoal.optimize(model, maximize="yield", **options).iloc[0], every.loc[every.made.idxmax()]
    assert (best.site, best.blades) == (theirs.site, theirs.blades)
    assert theirs.made - 1e-4 < best.predicted_yield < theirs.made + 0.1
    assert_matches(model.predict_interval(pd.DataFrame([best]))[0, 0], [best.lower_yield, best.upper_yield])


def test_a_saved_model_hits_a_target_or_names_the_nearest_miss(model, tmp_path):
    shoal.save(model, tmp_path / "m.shoal")
    found = shoal.optimize(
        loaded := shoal.load(tmp_path / "m.shoal"), target={"yield": 70, "cost": 9.0}, whole=False, n=2
    )
    assert_matches(loaded.predict(found), [[70, 9]] * 2, 1e-4)
    assert shoal.optimize(loaded, minimize="cost", target={"yield": 72}).predicted_yield[0] == pytest.approx(
        72, abs=1e-3
    )
    with pytest.warns(shoal.ShoalWarning, match=r"nearest miss: yield = 99 gets 7\d"):
        shoal.optimize(loaded, target={"yield": 99})
    with pytest.raises(
        shoal.DataError, match=r"nearest miss, at heat=100.*blades=2, site=A.*cost at most 1, where it has 2"
    ):
        shoal.optimize(loaded, maximize="yield", subject_to={"cost": (None, 1)})


def test_two_goals_give_the_front(model):
    front, (made, cost) = shoal.optimize(model, maximize="yield", minimize="cost"), model.predict(GRID).T
    assert len(front) >= 4
    assert front.predicted_yield.is_monotonic_decreasing
    assert_matches([front.predicted_yield.max(), front.predicted_cost.min()], [made.max(), cost.min()], 1e-3)
    for row in front.itertuples():
        assert made[cost <= row.predicted_cost + 1e-9].max(initial=0) < row.predicted_yield + 0.01


def test_a_second_model_limits_a_probability(model):
    faults = shoal.fit(
        RUNS.assign(state=np.where(RUNS.cost + RUNS.index % 4 > 12, "bad", "good")), "state ~ heat + blades", hidden=()
    )
    best = shoal.optimize([model, faults], maximize="yield", subject_to={"bad": (None, 0.01)})
    assert best.probability_bad[0] < 0.01001
    assert best.predicted_yield[0] >= model.predict(GRID)[faults.predict_proba(GRID)[:, 0] <= 0.01, 0].max() - 1e-4


@settings(max_examples=8, deadline=None)
@given(st.integers(0, 99))
def test_a_line_under_linear_limits_is_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    X, slopes, row = rng.random((60, 4)), rng.normal(size=4), rng.uniform(0.5, 2, 4).round(2)
    line = shoal.MLPRegressor((), weight_decay=0).fit(X, X @ slopes)
    limits = {" + ".join(f"{a} * x{j}" for j, a in enumerate(row)): (None, 2), "x0 + x1 + x2": 1}
    best = shoal.optimize(line, minimize="y", subject_to=limits, bounds=dict.fromkeys(range(4), (0, 1)))
    assert best.predicted_y[0] == pytest.approx(linprog(slopes, [row], [2], [[1, 1, 1, 0]], [1], (0, 1)).fun, abs=1e-4)


def test_it_stays_where_the_data_is_and_says_so():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": (a := rng.uniform(0, 1, 300)), "b": a + rng.normal(0, 0.05, 300)})
    model = shoal.fit(frame.assign(y=frame.a - 0.8 * frame.b + rng.normal(0, 0.01, 300)), "y", hidden=())
    with pytest.warns(shoal.ShoalWarning, match="edge of the data"):
        best = shoal.optimize(model, maximize="y").iloc[0]
    assert 0.05 < best.a - best.b < 0.2
    assert "data" in best.edge
    assert shoal.optimize(model, maximize="y", supported=False).b[0] == pytest.approx(frame.b.min())


def test_a_mixture_keeps_its_sum_unasked():
    parts = pd.DataFrame(np.random.default_rng(0).dirichlet([1, 1, 1], 60), columns=list("abc"))
    model = shoal.fit(parts.assign(y=parts.a + 6 * parts.a * parts.b), "y", "rbf")
    for found in shoal.optimize(model, maximize="y"), shoal.suggest(model, 2, maximize="y"):
        assert_matches(found[list("abc")].sum(axis=1), np.ones(len(found)), 1e-3)
        assert found.a[0] == pytest.approx(7 / 12, abs=0.03)


def test_a_designs_levels_are_not_whole_numbers_and_a_date_stays_put():
    runs = pd.DataFrame([*itertools.product([150, 160, 170], [-1, 0, 1])], columns=["heat", "time"])
    model = shoal.fit(runs.assign(y=-((runs.heat - 163.4) ** 2) / 50 - (runs.time - 0.3) ** 2), "y")
    assert_matches(shoal.optimize(model, maximize="y").iloc[0, :2].astype(float), [163.4, 0.3], 1e-3)
    best = shoal.optimize(shoal.fit(plants(), "height", hidden=(3,)), maximize="height", fixed={"covered": "yes"})
    assert (best.sown[0], best.covered[0], best.soil[0]) == (plants().sown.max(), True, "clay")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"maximize": "yeild"}, "Did you mean 'yield'"),
        ({"maximize": "yield", "bounds": {"haet": (0, 1)}}, "Did you mean 'heat'"),
        ({"maximize": "yield", "bounds": {"heat": (2, 1)}}, "lowest, highest"),
        ({"maximize": "yield", "fixed": {"site": "D"}}, "no level 'D'"),
        ({"maximize": "yield", "subject_to": {"site": 1}}, "no number"),
        ({"maximize": "yield", "subject_to": {"cost": "low"}}, "subject_to needs"),
        ({}, "Give a goal"),
    ],
)
def test_bad_input_is_named(model, options, words):
    with pytest.raises(shoal.ParameterError, match=words):
        shoal.optimize(model, **options)


def test_noise_has_nothing_to_optimize():
    model = shoal.fit(RUNS.assign(y=np.random.default_rng(1).normal(size=200)), "y ~ heat + site", hidden=())
    with pytest.raises(shoal.DataError, match="nothing to optimize"):
        shoal.optimize(model, maximize="y")


def branin(runs):
    a, b = runs.a, runs.b
    return (b - 5.1 / 4 / np.pi**2 * a**2 + 5 / np.pi * a - 6) ** 2 + (10 - 1.25 / np.pi) * np.cos(a) + 10


BOX = {"a": (-5, 10), "b": (0, 15)}
FIRST = pd.DataFrame(np.random.default_rng(0).uniform([-5, 0], [10, 15], (10, 2)), columns=["a", "b"])


def campaign(n_rounds, n, **options):
    runs = FIRST
    for _ in range(n_rounds):
        table = runs.assign(y=branin(runs), z=runs.a + runs.b)
        model = shoal.fit(table, ["y", "z"], hidden=(), validate=False)
        runs = pd.concat([runs, shoal.suggest(model, n, bounds=BOX, **options)[["a", "b"]]], ignore_index=True)
    assert len(runs.round(3).drop_duplicates()) == 10 + n_rounds * n
    return runs[10:]


@pytest.mark.parametrize(("n_rounds", "n"), [(15, 1), (5, 4)])
def test_suggestions_find_branins_minimum_without_repeats(n_rounds, n):
    assert branin(campaign(n_rounds, n, minimize="y")).min() < 0.397887 + 0.03


def test_suggestions_respect_a_limit_and_approach_a_target():
    runs = campaign(12, 1, minimize="y", subject_to={"z": (None, 7)})
    assert (runs.a + runs.b < 7.1).mean() > 0.8
    assert branin(runs[runs.a + runs.b <= 7]).min() < 0.5
    assert abs(branin(campaign(5, 1, target={"y": 40})) - 40).min() < 0.5


@pytest.mark.parametrize("loaded", [False, True])
def test_without_a_goal_runs_go_where_there_are_none(loaded, tmp_path):
    x = np.concatenate([np.linspace(0, 3, 12), np.linspace(7, 10, 12)])
    shoal.save(model := shoal.fit({"x": x, "y": np.sin(2 * x)}, "y", "rbf"), tmp_path / "m.shoal")
    found = shoal.suggest(shoal.load(tmp_path / "m.shoal") if loaded else model, 2).x
    assert found[0] == pytest.approx(5, abs=0.5)
    assert abs(found[1] - found[0]) > 0.3


def test_suggestions_end_when_every_setting_has_been_made():
    runs = pd.DataFrame([*itertools.product("ABC", range(2, 9))], columns=["site", "blades"])
    model = shoal.fit(runs[2:].assign(y=np.sqrt(runs.blades) + (runs.site == "B")), "y", "rbf")
    with pytest.warns(shoal.ShoalWarning, match="only 2 new runs"):
        found = shoal.suggest(model, 5, maximize="y", whole="blades")
    assert sorted(zip(found.site, found.blades, strict=True)) == [("A", 2), ("A", 3)]


def test_the_commands(model, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    shoal.save(model, "m.shoal")
    RUNS.to_csv("runs.csv", index=False)

    def run(line):
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        assert not ending.value.code
        return capfd.readouterr().out

    best = json.loads(run("optimize m.shoal --maximize yield --subject-to cost=,8 --fixed site=B --json"))[0]
    same = shoal.optimize(model, maximize="yield", subject_to={"cost": (None, 8)}, fixed={"site": "B"})
    assert best["heat"] == pytest.approx(same.heat[0], abs=0.05)
    run("suggest m.shoal runs.csv -n 3 --maximize yield --bounds heat=150,250 -o next.csv")
    assert pd.read_csv("next.csv").heat.between(150, 250).tolist() == [True] * 3
    assert "C - A" in run("explain m.shoal runs.csv --of cost")
    assert "heat:" in run("explain m.shoal runs.csv interactions")
    run("explain m.shoal next.csv contributions --background runs.csv -o why.csv")
    assert_matches(pd.read_csv("why.csv").sum(axis=1), pd.read_csv("next.csv").predicted_yield, 1e-6)
    assert len(json.loads(run("explain m.shoal runs.csv profile --column heat --column site --json"))) == 90


def test_a_rounded_recipe_keeps_its_sum_and_a_hopeless_limit_is_named():
    parts = pd.DataFrame(np.random.default_rng(1).dirichlet([2, 2, 2], 40), columns=list("abc")).round(2)
    model = shoal.fit(parts.assign(y=10 * parts.a + 5 * parts.b + 20 * parts.a * parts.c), "y", "rbf")
    assert_matches(shoal.suggest(model, 3, maximize="y")[list("abc")].sum(axis=1), np.ones(3), 0.015)
    with pytest.warns(shoal.ShoalWarning, match="1% chance of meeting y at most -50"):
        shoal.suggest(model, minimize="a", subject_to={"y": (None, -50)})
    with pytest.warns(shoal.ShoalWarning, match="'a', 'b', 'c' cannot change"):
        shoal.explain.effects(model)

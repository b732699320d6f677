"""Imported networks at work: scored, reported on, explained, searched and exported."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from matlab_objects import as_object, fitnet, simulate

import shoal
from shoal.cli import main

FOLDER = Path(__file__).parent / "r"
NET, NEW = fitnet(), pd.read_csv(FOLDER / "new.csv")
X = np.random.default_rng(0).uniform([0, 10, -5], [1, 30, 5], (40, 3))
MIXES = pd.DataFrame(X, columns=["ash", "water", "age"])
MIXES.insert(1, "strength", simulate(NET, X)[:, 0] + np.tile([-2, 2], 20))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scipy.io.savemat("net.mat", {"net": as_object(NET)})
    MIXES.to_csv("mixes.csv", index=False)

    def command(line, fails=False):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
            raise SystemExit(0)
        printed = capsys.readouterr()
        assert bool(ended.value.code) == fails, ended.value.code
        return json.loads(printed.out) if "--json" in line else printed.out + str(ended.value.code)

    return command


def test_a_network_without_names_takes_those_of_the_table(run):
    assert "3 columns in order, imported from MATLAB's network in net.mat" in " ".join(
        run("import net.mat -o m.shoal").split()
    )
    assert "--target" in run("evaluate m.shoal mixes.csv", fails=True)
    assert run("evaluate m.shoal mixes.csv --target strength --json")["rmse"] == pytest.approx(2)
    run("predict m.shoal mixes.csv --keep strength -o out.csv")
    assert pd.read_csv("out.csv").predicted_y.tolist() == pytest.approx(simulate(NET, X)[:, 0].tolist())
    slope = np.mean(simulate(NET, X + np.eye(3)[1] * 1e-4) - simulate(NET, X - np.eye(3)[1] * 1e-4)) / 2e-4
    effects = run("explain m.shoal mixes.csv --target strength --column water --json")
    assert effects[0]["estimate"] == pytest.approx(slope, rel=0.02)
    run("report m.shoal mixes.csv --target strength")
    page = Path("m.html").read_text()
    assert "Predicting strength" in page and "optimistic" in page and "To fit it again" not in page


def test_a_search_keeps_to_the_ranges_in_the_file(run):
    run("import net.mat --inputs ash,water,age --target strength -o m.shoal")
    best = run("optimize m.shoal --maximize strength --json")[0]
    grid = np.stack(np.meshgrid(*np.linspace([0, 10, -5], [1, 30, 5], 21).T), axis=-1).reshape(-1, 3)
    assert best["predicted_strength"] == pytest.approx(simulate(NET, grid).max(), rel=2e-3)
    with pytest.warns(shoal.ShoalWarning, match="far outside.*'water'"):
        shoal.load("m.shoal").predict(MIXES.assign(water=100))


def test_an_input_that_is_called_y_is_not_taken_for_the_target(run):
    model, places = shoal.from_matlab("net.mat"), pd.DataFrame(X, columns=["x", "y", "z"])
    assert model.predict(places).tolist() == pytest.approx(simulate(NET, X)[:, 0].tolist())
    with pytest.raises(shoal.DataError, match="the table has 4 columns"):
        model.evaluate(places.assign(heat=MIXES.strength))
    assert model.evaluate(places.assign(heat=MIXES.strength), target="heat")["rmse"] == pytest.approx(2)
    assert model.evaluate(MIXES[["ash", "water", "age"]].assign(y=MIXES.strength))["rmse"] == pytest.approx(2)


def test_bare_weights_can_be_scored_too(run):
    np.savetxt("w.txt", [1, 0, 2, 0])
    run("import w.txt --set sizes=3,1 -o m.shoal")
    errors = 1 + 2 * MIXES.water - MIXES.strength
    assert run("evaluate m.shoal mixes.csv --target strength --json")["rmse"] == pytest.approx(
        (errors**2).mean() ** 0.5
    )


def test_a_fit_from_r_with_factors(run):
    model = shoal.from_r(FOLDER / "softmax.rds")
    assert model.evaluate(NEW)["accuracy"] == pytest.approx((model.predict(NEW) == NEW.kind).mean())
    with pytest.raises(shoal.DataError, match="range of 'x'"):
        shoal.optimize(model, maximize="bush")
    best = shoal.optimize(model, maximize="bush", data=NEW)
    assert best.probability_bush[0] >= model.predict_proba(NEW)[:, 2].max() - 1e-9
    assert shoal.explain.importance(model, NEW).index[0] == "x"
    shoal.export(model, "plants.py")
    ours = runpy.run_path("plants.py")["predict_proba"](NEW[["x", "z", "soil"]].to_numpy().tolist())
    np.testing.assert_allclose(ours, model.predict_proba(NEW), atol=1e-12)


def test_empty_rows_of_a_sheet_are_not_scored(tmp_path):
    model, lines = shoal.from_r(FOLDER / "softmax.rds"), (FOLDER / "new.csv").read_text("utf-8").splitlines()
    (spaced := tmp_path / "spaced.csv").write_text("\n".join([*lines[:9], "," * 13, *lines[9:]]), "utf-8")
    assert model.evaluate(spaced) == model.evaluate(FOLDER / "new.csv")
    assert shoal.explain.effects(model, spaced).equals(shoal.explain.effects(model, FOLDER / "new.csv"))


def test_columns_are_found_under_the_names_that_r_made_of_them():
    model = shoal.from_r(FOLDER / "softmax.rds")
    renamed = model.named(["dry.mass", "X2nd", "soil"])
    assert (
        renamed.predict(NEW[["x", "z", "soil"]].set_axis(["dry mass", "2nd", "soil"], axis=1)) == model.predict(NEW)
    ).all()

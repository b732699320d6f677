"""Levels that were never trained on, against fresh rows."""

import runpy

import numpy as np
import pandas as pd
import pytest

import shoal

pytestmark = pytest.mark.filterwarnings("ignore:Some predictions are less reliable")
LAND = ["Norway", "Peru", "Chad", "Laos", "Fiji", "Oman", "Cuba", "Mali", "Iran", "Togo", "Nepal", "Chile"]


def works(rng, names, n_each, spread=3.0):
    who = np.arange(len(names)).repeat(n_each)
    rows = pd.DataFrame({"x": rng.uniform(-2, 2, len(who)), "works": np.array(names)[who]})
    return rows.assign(y=rows.x + spread * rng.normal(size=len(names))[who] + rng.normal(0, 0.3, len(who)))


def covered(model, rows):
    lower, upper = model.predict_interval(rows).T
    return np.mean((lower <= rows.y) & (rows.y <= upper))


@pytest.mark.parametrize("model", [{"effort": "quick"}, {"hidden": ()}, {"model": "rbf"}])
def test_intervals_hold_new_levels(model):
    rng, new = np.random.default_rng(0), [f"new {k}" for k in range(300)]
    shares = [covered(shoal.fit(works(rng, LAND[:8], 15), "y", **model), works(rng, new, 1)) for _ in range(6)]
    assert 0.88 < np.mean(shares) < 0.995


def test_known_levels_and_idle_categories_keep_narrow_intervals():
    rng = np.random.default_rng(0)
    for spread, names in (3, LAND[:8]), (0, ["new"]):
        model = shoal.fit(works(rng, LAND[:8], 30, spread), "y", hidden=())
        width = np.ptp(model.predict_interval(works(rng, names, 20)), axis=1)
        assert width.mean() == pytest.approx(2 * 1.96 * 0.3, rel=0.3)


def test_files_exports_and_copies_keep_the_wider_interval(tmp_path):
    model = shoal.fit(works(np.random.default_rng(0), LAND[:8], 15), "y", hidden=(2,))
    rows = pd.DataFrame({"x": 0.0, "works": ["Peru", "new", None]})
    bounds = model.predict_interval(rows)
    shoal.save(model, tmp_path / "m.shoal")
    shoal.export(model, tmp_path / "m.py")
    assert shoal.load(tmp_path / "m.shoal").predict_interval(rows) == pytest.approx(bounds)
    assert runpy.run_path(tmp_path / "m.py")["predict_interval"](rows) == pytest.approx(bounds)
    for each in bounds, shoal.distill(model).predict_interval(rows):
        known, *others = np.ptp(each, axis=1)
        assert min(others) > 4 * known


def test_a_panel_of_countries_is_scored_for_new_ones_but_months_are_no_subjects():
    rows = works(np.random.default_rng(0), LAND, 10).assign(year=2000 + np.arange(120) % 10)
    held = shoal.fit(rows.sample(frac=1, random_state=0), "y", effort="quick").held_out_
    assert held.of == "new values of 'works'"
    assert held.model["rmse"] > 1.5  # they differ by 3, and the noise is 0.3
    rows["works"] = pd.date_range("2000", periods=12, freq="MS").month_name().repeat(10)
    assert shoal.fit(rows.sample(frac=1, random_state=0), "y", effort="quick").held_out_.model["rmse"] < 0.6

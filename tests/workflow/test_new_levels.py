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


def with_traits(rng, names, n_each):
    """Each works has a size and an age of its own, which say nothing about its offset."""
    rows = works(rng, names, n_each)
    return rows.assign(**{trait: rng.normal(size=len(names)).repeat(n_each) for trait in ("size", "vintage")})


def test_intervals_by_groups_hold_new_subjects_when_there_are_few():
    rng, new = np.random.default_rng(0), [f"new {k}" for k in range(300)]
    fits = (shoal.fit(with_traits(rng, LAND, 20), "y", groups="works", hidden=()) for _ in range(12))
    assert 0.9 < np.mean([covered(model, with_traits(rng, new, 1)) for model in fits]) < 0.995


def test_a_new_subjects_own_traits_do_not_swell_its_interval(tmp_path):
    rng = np.random.default_rng(0)
    rows, new = with_traits(rng, LAND, 10), with_traits(rng, [f"new {k}" for k in range(100)], 1)
    model = shoal.fit(rows.assign(y=rows.y + 20 * rows.x, year=np.arange(120) % 10), "y ~ . - year", effort="quick")
    bounds = model.predict_interval(new)
    assert np.median(np.ptp(bounds, axis=1)) < 2 * (2 * 1.96 * 3)
    shoal.save(model, tmp_path / "m.shoal")
    shoal.export(model, tmp_path / "m.py")
    assert shoal.load(tmp_path / "m.shoal").predict_interval(new) == pytest.approx(bounds)
    assert runpy.run_path(tmp_path / "m.py")["predict_interval"](new) == pytest.approx(bounds)


def test_an_unused_region_does_not_displace_its_states():
    for seed in range(16):
        rng, region = np.random.default_rng(seed), np.arange(12).repeat(10) * 3 // 4
        rows = works(rng, LAND, 10).assign(year=np.arange(120) % 10, region=[f"R{k}" for k in region])
        rows["y"] = rows.x + 3 * rng.normal(size=9)[region] + rng.normal(0, 0.5, 12).repeat(10)
        rows["y"] += rng.normal(0, 1.5, 120)
        assert shoal.fit(rows, "y ~ x + works", hidden=()).held_out_.of == "new values of 'works'"

"""Printed scores and intervals against fresh rows, where rows have weights, subjects, times or wild values."""

import runpy
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shoal
from shoal import explain
from shoal.tables.encoding import wild
from shoal.tables.encoding.rows import Roles
from shoal.tables.reading.table import open_table
from shoal.workflow.preparing import prepare

QUICK = {"hidden": (3,), "max_iter": 30, "n_jobs": 1}
MODELS = [pytest.param({"max_iter": 30, "n_jobs": 1}, id="committee"), QUICK, {"model": "rbf"}]


def plain(rng, n_rows, noise=0.3):
    rows = pd.DataFrame(rng.standard_normal((n_rows, 3)), columns=list("abc"))
    return rows.assign(y=rng.normal(np.tanh(2 * rows.a) + 0.5 * rows.b, noise))


def holds(model, fresh, score=None, within=0.2, cover=(0.9, 0.99)):
    lower, upper = model.predict_interval(fresh).T
    error = np.sqrt(np.mean((model.predict(fresh) - fresh.y) ** 2))
    assert (score or model.held_out_).model["rmse"] == pytest.approx(error, rel=within)
    assert cover[0] <= np.mean((lower <= fresh.y) & (fresh.y <= upper)) <= cover[1]
    return error


def test_whole_survey_weights_do_not_make_noise_look_like_a_signal():
    rng = np.random.default_rng(0)
    rows = plain(rng, 300).assign(y=rng.random(300) < 0.5, w=rng.integers(500, 3000, 300))
    assert shoal.fit(rows, "y", sample_weight="w", max_iter=30).held_out_.model["auc"] < 0.6


@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    st.integers(0, 99), st.floats(-6, 6), st.sampled_from([{"hidden": ()}, QUICK, {"model": "rbf"}, {"model": "grnn"}])
)
def test_scaling_or_rounding_large_weights_changes_next_to_nothing(seed, power, model):
    rng = np.random.default_rng(seed)
    rows, weights = plain(rng, 120).assign(k=rng.choice(list("ppppqqqrst"), 120)), rng.uniform(800, 1200, 120)
    first, *others = (
        shoal.fit(rows, "y", sample_weight=w, **model) for w in (weights, weights * 10**power, weights.round())
    )
    for other in others:
        assert other.held_out_.model["rmse"] == pytest.approx(first.held_out_.model["rmse"], rel=0.02)
        assert np.diff(other.predict_interval(rows)).mean() == pytest.approx(
            np.diff(first.predict_interval(rows)).mean(), rel=0.02
        )


def test_counts_are_suggested_for_a_frequency_table_alone():
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(rng.integers(3, size=(900, 3)), columns=list("abc")).assign(y=rng.random(900) < 0.4)
    table = answers.value_counts().reset_index(name="Freq")
    assert "if 'Freq' says" in str(shoal.fit(table, "y", sample_weight="Freq", hidden=()).notes)
    survey = answers.assign(w=rng.integers(80, 120, 900))
    assert "counts" not in str(shoal.fit(survey, "y", sample_weight="w", hidden=()).notes)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_replicates_are_held_out_together(model):
    rng = np.random.default_rng(1)
    rows = plain(rng, 100, 1.0).iloc[np.arange(400) // 4]
    fitted = shoal.fit(rows.assign(y=rng.normal(rows.y, 0.1)), "y", **model)
    assert holds(fitted, plain(rng, 2000, 1.0)) < 1.2
    assert fitted.held_out_.of.startswith("new specimens")


def visits(rng, traits, who):
    rows = pd.DataFrame({"a": traits[who, 0], "b": rng.standard_normal(len(who)), "pid": who + 1})
    return rows.assign(y=rng.normal(rows.a + rows.b + traits[who, 1], 0.2))


@pytest.mark.parametrize("formula", ["y", "y ~ . - pid"])
def test_a_running_number_names_the_subjects_and_is_no_input(formula):
    traits = (rng := np.random.default_rng(2)).standard_normal((2000, 2))
    model = shoal.fit(visits(rng, traits, np.arange(600) // 4), formula, **QUICK)
    assert "pid" not in model.encoding.kinds
    assert model.held_out_.of == "new values of 'pid'"
    holds(model, visits(rng, traits, np.arange(150, 2000)))


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_each_row_gets_the_interval_of_a_new_or_a_known_store(model, tmp_path):
    traits = (rng := np.random.default_rng(3)).standard_normal((2000, 2)) * [0, 1]

    def sales(who):
        return visits(rng, traits, who).assign(pid=[f"S{k}" for k in who])

    shoal.save(shoal.fit(sales(np.arange(800) // 10), "y", **model), tmp_path / "m.shoal")
    fitted = shoal.load(tmp_path / "m.shoal")
    assert holds(fitted, sales(np.arange(1600) % 80), fitted.held_out_.others[0], within=0.3) < 0.4
    with pytest.warns(shoal.ShoalWarning, match="unseen"):
        assert holds(fitted, sales(np.arange(80, 2000))) > 0.9


@pytest.mark.parametrize("column", ["dates", "numbers"])
def test_a_drifting_log_is_scored_on_later_rows_in_any_order(column):
    rows = plain(rng := np.random.default_rng(4), 720, 0.1)
    rows["y"] += np.arange(720) / 200
    rows["when"] = pd.date_range("2024-01-01", periods=720, freq="min") if column == "dates" else np.arange(720.0)
    options = {"time": "when"} if column == "numbers" else {}
    model = shoal.fit(rows[:600].sample(frac=1, random_state=rng), "y", **options, **QUICK)
    assert model.held_out_.of == "later rows"
    assert model.held_out_.others[0].model["rmse"] < 0.15
    holds(model, rows[600:], within=0.3, cover=(0.88, 1))
    same_inputs = rows.iloc[[0, 0, 0]].assign(when=rows.when.to_numpy()[[599, 610, 719]])
    assert (np.diff(np.diff(model.predict_interval(same_inputs)).ravel()) > 0).all()
    assert np.ptp(model.predict(same_inputs)) < 1e-9


def test_a_date_gives_its_weekday_here_and_in_the_export(tmp_path):
    days = pd.date_range("2023-01-01", periods=300)
    rows = pd.DataFrame(
        {"day": days.strftime("%Y-%m-%d"), "y": np.random.default_rng(0).normal(5.0 * (days.day_of_week > 4))}
    )
    model = shoal.fit(rows[:250], "y", hidden=())
    assert holds(model, rows[250:], cover=(0.88, 1)) < 1.2
    shoal.export(model, tmp_path / "m.py")
    module = runpy.run_path(tmp_path / "m.py")
    assert [module["predict"]({"day": day}).item() for day in rows.day[240:260]] == pytest.approx(
        model.predict(rows[240:260])
    )


@pytest.mark.parametrize("value", [9999, -200, 431.7])
def test_a_wild_target_is_set_aside_and_named(value):
    rows = plain(rng := np.random.default_rng(5), 300)
    rows.loc[41, "y"] = value
    model = shoal.fit(rows, "y", **QUICK)
    assert holds(model, plain(rng, 2000)) < 0.34
    assert f"{value} in 'y' (row 41)" in str(model.notes)
    assert shoal.fit(rows, "y", set_aside=False, hidden=()).held_out_.model["rmse"] > 10


def test_a_gap_code_in_an_input_is_a_gap_in_training_and_later(tmp_path):
    rng = np.random.default_rng(6)
    item = rng.integers(1, 7, 200).astype(float)
    rows = pd.DataFrame({"item": np.where(np.arange(200) % 15, item, 99), "y": rng.normal(item, 0.2)})
    coded, blank = (shoal.fit(each, "y", hidden=()) for each in (rows, rows.replace(99, np.nan)))
    assert coded.predict(rows) == pytest.approx(blank.predict(rows.replace(99, np.nan)))
    shoal.export(coded, tmp_path / "m.py")
    assert runpy.run_path(tmp_path / "m.py")["predict"](rows) == pytest.approx(coded.predict(rows))


def test_one_wild_input_does_not_switch_off_the_range_warning():
    rows = plain(np.random.default_rng(7), 200)
    rows.loc[5, "a"] = 5000.5
    with pytest.warns(shoal.ShoalWarning, match="outside the training range"):
        shoal.fit(rows, "y", hidden=()).predict(rows[:1].assign(a=40.0))


@pytest.mark.parametrize("law", ["lognormal", "pareto", "standard_t"])
def test_a_real_heavy_tail_stays(law):
    rng = np.random.default_rng(8)
    arguments = {"lognormal": (0, 1.5), "pareto": (1.5,), "standard_t": (3,)}[law]
    assert np.mean([len(wild.isolated(getattr(rng, law)(*arguments, 400))) > 0 for _ in range(400)]) < 0.02


def test_clean_tables_are_left_alone():
    touched = 0
    for seed in range(20):
        rows = plain(rng := np.random.default_rng(seed), 200)
        rows = rows.assign(
            age=rng.integers(18, 100, 200), town=rng.integers(30, size=200).astype(str).astype(object) + "t"
        )
        model = shoal.fit(rows.assign(y=rows.y + np.sin(rows.age / 10)), "y", hidden=())
        touched += bool(model.held_out_.others or model.notes)
    assert touched <= 1


@pytest.mark.parametrize("model", [{"hidden": (2,)}, {"max_iter": 15}], ids=str)
def test_profile_bands_hold_the_true_line(model):
    inside = []
    for seed in range(10):
        rows = plain(rng := np.random.default_rng(seed), 100)[["a", "b"]]
        band = explain.partial_dependence(
            shoal.fit(rows.assign(y=rng.normal(rows.a, 0.5)), "y", n_jobs=1, **model), "a"
        )
        inside.append(band.value.between(band.lower, band.upper).mean())
        assert (band.upper - band.lower).median() < 0.5
    assert np.mean(inside) > 0.85


def sandwich_of_a_line(x, y, weights, groups):
    design = np.column_stack([np.ones(len(x)), x])
    bread = np.linalg.inv(design.T * weights @ design)
    scores = design * (weights * (y - design @ bread @ design.T @ (weights * y)))[:, None]
    sums = pd.DataFrame(scores).groupby(groups).sum().to_numpy()
    factor = len(sums) / (len(sums) - 1) * (len(x) - 1) / (len(x) - 2)
    return np.sqrt((factor * bread @ sums.T @ sums @ bread).diagonal())


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_standard_errors_are_clustered_and_ignore_the_weights_scale(scale):
    rng, who = np.random.default_rng(9), np.arange(200) // 5
    x, weights = rng.standard_normal(40)[who] + rng.normal(0, 0.3, 200), rng.uniform(1, 3, 200)
    rows = pd.DataFrame({"x": x, "y": rng.normal(x + rng.standard_normal(40)[who], 0.3), "who": who})
    model = shoal.fit(rows, "y", sample_weight=weights * scale, groups="who", hidden=(), weight_decay=0)
    errors = explain.statistics(model).weights["se_sandwich"]
    assert errors.to_numpy() == pytest.approx(sandwich_of_a_line(x, rows.y.to_numpy(), weights, who), rel=1e-3)


def test_a_small_design_shows_false_effects_at_the_stated_rate():
    rng, false = np.random.default_rng(10), []
    X = np.vstack([rng.choice([-1.0, 1.0], (12, 6)), np.zeros(6)])
    for _ in range(60):
        y = rng.standard_normal(13)
        table = explain.statistics(shoal.MLPRegressor((), weight_decay=0).fit(X, y), X, y).weights
        false.append(((table["lower"] > 0) | (table["upper"] < 0)).mean())
    assert 0.01 < np.mean(false) < 0.09


@pytest.mark.parametrize("case", ["one row dropped", "distilled", "half are new", "all are new"])
def test_a_report_never_shows_training_rows_as_new(case, tmp_path):
    rows = plain(np.random.default_rng(11), 200)
    model = shoal.fit(rows[:100], "y", **QUICK)
    shoal.save(shoal.distill(model, hidden=(2,)) if case == "distilled" else model, tmp_path / "m.shoal")
    given = {"one row dropped": rows[1:100], "distilled": rows[:100], "half are new": rows, "all are new": rows[100:]}
    shoal.report(shoal.load(tmp_path / "m.shoal"), tmp_path / "r.html", data=given[case])
    page = (tmp_path / "r.html").read_text()
    assert ("on the new rows" in page) == case.endswith("are new")
    assert ("surely new" in page) == (case == "half are new")


def test_no_one_off_address_reaches_a_file(tmp_path):
    rng = np.random.default_rng(12)
    mail = [f"once{k}@example.org" for k in range(200)] + [f"often{k % 10}@example.org" for k in range(100)]
    rows = plain(rng, 300).assign(mail=mail).set_axis(mail)
    model = shoal.fit(rows.assign(y=np.r_[9999, np.nan, rows.y[2:]]), "y ~ a + mail", **QUICK)
    assert set(explain.partial_dependence(model, "mail").value) == set(mail[200:])
    alone = shoal.fit(rows[:200], "y ~ a + mail", **QUICK)
    assert explain.partial_dependence(alone, "mail").value.tolist() == ["(other)"]
    shoal.save(alone, tmp_path / "m.shoal"), shoal.report(alone, tmp_path / "r.html")
    for suffix in "c", "xlsx", "onnx", "py":
        shoal.export(shoal.load(tmp_path / "m.shoal"), tmp_path / f"alone.{suffix}")
    assert runpy.run_path(tmp_path / "alone.py")["predict"](rows) == pytest.approx(alone.predict(rows))
    (
        shoal.save(model, tmp_path / "m.shoal"),
        shoal.report(model, tmp_path / "r.html"),
        shoal.export(model, tmp_path / "m.py"),
    )
    saved = zipfile.ZipFile(tmp_path / "m.shoal").read("model.json").decode()
    assert "often3@" in saved
    for text in saved, (tmp_path / "r.html").read_text(), (tmp_path / "m.py").read_text():
        assert not any(address in text for address in mail[:200])


@pytest.mark.parametrize("settings", [(9, 10, 11), (7, 8, 9), (1, 3, 9), (98, 99, 100), (33, 66, 99), (99, 200, 210)])
def test_a_setting_that_looks_like_a_code_stays(settings):
    assert not wild.gap_codes(np.tile(settings, 30) * 1.0)


@pytest.mark.parametrize(("scale", "code", "times"), [(5, 9, 4), (6, 99, 1), (6, 99, 50), (2, -9, 30), (80, 999, 3)])
def test_the_usual_codes_are_found(scale, code, times):
    assert wild.gap_codes(np.append(np.arange(80.0) % scale + 1, [code] * times)) == [code]


def test_the_gaps_of_a_column_with_two_values_are_no_subjects():
    rows = plain(rng := np.random.default_rng(13), 400).assign(sex=rng.choice(["f", "m", None], 400, p=[0.2, 0.2, 0.6]))
    assert not shoal.fit(rows.assign(y=rows.y + 3 * (rows.sex == "f")), "y ~ a + b", hidden=()).held_out_.others


@pytest.mark.parametrize("read", [None, {"types": {"date": "date"}}])
def test_dates_written_as_numbers_are_the_time(read, tmp_path):
    days = pd.date_range("2020-01-01", periods=300, freq="W")
    trend = np.random.default_rng(0).normal(np.arange(300) / 30, 0.2)
    pd.DataFrame({"date": days.strftime("%Y%m%d"), "y": trend}).to_csv(tmp_path / "d.csv", index=False)
    assert shoal.fit(tmp_path / "d.csv", "y", read=read, hidden=()).held_out_.of == "later rows"


def test_the_years_of_a_panel_are_the_time():
    rows = plain(np.random.default_rng(14), 400).assign(year=2000 + np.arange(400) % 10)
    assert shoal.fit(rows.assign(y=rows.y + rows.year / 3), "y", **QUICK).held_out_.of == "later rows"


def test_a_sorted_panel_without_an_id_gets_blocks_though_some_rows_agree_by_chance():
    rng, who = np.random.default_rng(15), np.arange(1400) // 7
    rows = pd.DataFrame(rng.integers(5, size=(200, 3))[who], columns=list("abc")).assign(d=rng.integers(6, size=1400))
    model = shoal.fit(rows.assign(y=rng.normal(rng.standard_normal(200)[who], 0.1).round(1)), "y", hidden=())
    assert "contiguous blocks" in model.held_out_.method


def test_a_gap_code_of_one_column_is_known_in_the_others():
    rows = plain(np.random.default_rng(16), 200)
    model = shoal.fit(rows.assign(a=np.r_[-999, rows.a[1:]]), "y", hidden=())
    with pytest.warns(shoal.ShoalWarning, match="missing"):
        assert model.predict(rows[:1].assign(b=-999)) == model.predict(rows[:1].assign(b=np.nan))
    assert "'b'" not in str(model.notes)


def subjects_in(rows, formula="y ~ ."):
    found = prepare(open_table(rows), formula, "regression", Roles(time=False))[0].subjects
    return found and (found.column or "specimens")


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . - disk", "y ~ . - month"])
def test_standard_sizes_with_prices_of_their_own_are_no_subjects(formula):
    rows = plain(rng := np.random.default_rng(0), 3000).round(0)
    size = rng.choice(60, 3000, p=rng.dirichlet(np.full(60, 0.5)))
    rows["disk"], rows["month"] = np.sort(10 * rng.choice(300, 60, replace=False))[size], rng.integers(35, size=3000)
    assert not subjects_in(rows.assign(y=rows.y + rng.normal(size=60)[size]), formula)


@pytest.mark.parametrize("sign", ["digits", "even", "neighbours", "another input"])
def test_a_measurement_stands_for_subjects_on_any_one_sign(sign):
    rng = np.random.default_rng(1)
    who = np.repeat(np.arange(90), 5 if sign == "even" else rng.geometric(0.15, 90))
    height = rng.uniform(100, 200, 90) if sign == "digits" else 100 + rng.choice(1000, 90, replace=False) / 10
    rows = plain(rng, len(who)).assign(height=height[who].round(3))
    rows["y"] += rng.normal(size=90)[who]
    rows["sex"] = rng.integers(2, size=90)[who] if sign == "another input" else rng.integers(2, size=len(who))
    assert subjects_in(rows if sign == "neighbours" else rows.sample(frac=1, random_state=0)) == "height"


def test_a_dozen_numbered_subjects_are_found_by_their_name_but_school_subjects_are_not():
    rng, who = np.random.default_rng(0), np.arange(120) // 10
    table = pd.DataFrame({"day": np.arange(120) % 10, "Subject": 300 + 3 * who})
    table["y"] = table.day + 0.4 * who + rng.normal(0, 1, 12)[who] + rng.normal(0, 0.5, 120)
    subjects = prepare(open_table(table), "y", "auto", Roles())[0].subjects
    assert (subjects.column, subjects.use) == ("Subject", "category")
    lessons = table.assign(Subject=np.array(["art", "maths", "music", "French", "history", "biology"])[who % 6])
    assert prepare(open_table(lessons), "y", "auto", Roles())[0].subjects is None


def test_a_random_effect_in_a_formula_points_to_groups():
    with pytest.raises(shoal.ShoalError, match="groups="):
        shoal.fit(pd.DataFrame({"x": range(9), "g": [1, 2, 3] * 3, "y": range(9)}), "y ~ x + (1 | g)")


@pytest.mark.parametrize("label", [lambda k: k + 1, lambda k: 301 + 3 * k, "R{}".format])
def test_a_few_animals_followed_in_time_are_found_under_any_name(label):
    rng, who = np.random.default_rng(1), np.arange(100) // 10
    table = pd.DataFrame({"day": np.arange(100) % 10, "rat": list(map(label, who))})
    table["y"] = table.day + 3 * rng.normal(size=10)[who] + rng.normal(0, 0.3, 100)
    held = shoal.fit(table.sample(frac=1, random_state=0), "y", effort="quick").held_out_
    assert held.of == "new values of 'rat'"
    assert held.model["rmse"] > 1.5  # they differ by 3, and the noise is 0.3


def test_doses_followed_in_time_are_no_subjects():
    table = pd.DataFrame({"day": np.arange(100) % 10, "dose": 1 + np.arange(100) // 10})
    for seed in range(5):
        table["y"] = table.day * np.sqrt(table.dose) + np.random.default_rng(seed).normal(0, 1, 100)
        assert prepare(open_table(table), "y", "auto", Roles())[0].subjects is None

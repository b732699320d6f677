import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_matches, rmse

import shoal
from shoal.cli import main
from shoal.dynamic.smoothing import Smoother
from shoal.dynamic.stamps import Calendar

CASES = Path(__file__).parents[1] / "cases" / "reading"
PATTERN = np.array([0.8, 0.7, 0.9, 1, 1.1, 1.2, 1.4, 1.3, 1, 0.9, 0.8, 0.9])


def sales(n_months, seed=0):
    truth = (100 + 2 * np.arange(n_months)) * np.resize(PATTERN, n_months)
    return truth * np.random.default_rng(seed).lognormal(0, 0.03, n_months), truth


@pytest.fixture
def forecast(capfd, tmp_path):
    def run(table, options):
        if isinstance(table, pd.DataFrame):
            table.to_csv(table := tmp_path / "t.csv", index=False)
        with pytest.raises(SystemExit) as ending:
            main(["forecast", str(table), "--json", *options.split()])
        return ending.value.code or pd.DataFrame(json.loads(capfd.readouterr().out))

    return run


def test_smoothing_is_holt_and_winters_recursion():
    y, (alpha, beta, gamma, phi) = sales(40)[0], (0.4, 0.1, 0.3, 0.9)
    smoother = Smoother((12,), np.array([[2, alpha, beta, gamma, phi, 0]]), np.ones(1), False)
    states = smoother.run(y)[0]
    level, trend, ring = states.level[0, 0], states.trend[0, 0], list(states.rings[0][:12, 0])
    for t, value in enumerate(y):
        before, level = level, alpha * (value - ring[t]) + (1 - alpha) * (level + phi * trend)
        trend = beta / alpha * (level - before) + (1 - beta / alpha) * phi * trend
        ring.append(gamma * (value - level) + (1 - gamma) * ring[t])
    assert_matches(
        smoother.ahead(y, np.array([40]), 3)[0], level + trend * np.cumsum(phi ** np.arange(1, 4)) + ring[40:43]
    )


@pytest.mark.parametrize(("n_months", "season"), [(48, "auto"), (30, 12), (144, "auto")])
def test_a_growing_season_is_forecast_even_with_a_late_gap(n_months, season, tmp_path):
    y, truth = sales(n_months + 12)
    past = np.where(np.arange(n_months) == n_months - 2, np.nan, y[:n_months])
    shoal.save(shoal.NARX(season=season).fit(None, past), tmp_path / "m.shoal")
    model = shoal.load(tmp_path / "m.shoal")
    assert abs(model.forecast(past, 12) / truth[n_months:] - 1).max() < 0.11
    assert model.forecast_interval(past, 240).min() > 0
    assert "Last season" in model.summary()


def test_intervals_hold_on_short_series_and_positive_ones_stay_so():
    rng, inside = np.random.default_rng(0), []
    for _ in range(40):
        y = 100 * np.exp(np.cumsum(rng.normal(-0.05, 0.1, (size := rng.integers(8, 30)) + 6)))
        model = shoal.NARX().fit(None, y[:size])
        low, high = model.forecast_interval(y[:size], 6).T
        inside += list((low < y[size:]) & (y[size:] < high))
        assert 0 < model.forecast(y[:size], 500).min() <= model.forecast(y[:size], 500).max() < 30 * y.max()
    assert 0.9 < np.mean(inside) < 0.995


def test_a_stream_and_a_prediction_see_only_the_past():
    y = sales(120)[0]
    model = shoal.NARX().fit(None, y)
    state, stepped = model.start(None, y[:100]), []
    for measured in y[100], None, np.nan, y[103], None:
        output, state = model.step(None, state, measured)
        stepped.append(output)
    assert_matches(stepped[1:3], model.forecast(y[:101], 2))
    assert_matches(stepped[4], model.forecast(np.append(y[:101], [np.nan, np.nan, y[103]]), 1)[0])
    changed = np.append(y[:80], 2 * y[80:])
    assert_matches(model.predict(None, changed, 3)[model.warm_up_ : 83], model.predict(None, y, 3)[model.warm_up_ : 83])


def test_a_season_is_found_beside_an_input():
    rng, hours = np.random.default_rng(0), np.arange(24 * 7 * 5)
    heat = 15 + np.convolve(rng.normal(size=len(hours) + 47), np.ones(48), "valid")
    truth = 50 + 10 * (np.sin(hours / 24 * 2 * np.pi) > 0.3) - 6 * (hours % 168 >= 120) + 0.8 * abs(heat - 15)
    y, past = truth + rng.normal(0, 0.5, len(hours)), len(hours) - 48
    model = shoal.NARX(max_iter=3, n_jobs=1).fit(heat[:past], y[:past])
    assert model.forecaster_.seasons == (24, 168)
    assert rmse(model.forecast(y[:past], 48, heat), truth[past:]) < 0.8 < 2 < rmse(y[past - 168 : -168], truth[past:])


def test_a_nonlinear_series_gets_networks():
    y = np.random.default_rng(0).normal(0, 0.05, 400)
    for t in range(1, 400):
        y[t] += np.sin(2.6 * y[t - 1]) + 0.5
    model = shoal.NARX(n_networks=2, n_jobs=1).fit(None, y[:300])
    assert rmse(model.predict(None, y)[300:], y[300:]) < 0.07


@pytest.mark.parametrize(
    ("name", "column", "right", "last"),
    [
        ("unnamed_time_column", "level", [66, 68], "2024-03-01"),
        ("date_and_time_apart", "depth", [33, 34], "2024-03-02T15"),
        ("gap_before_last_value", "orders", [20, 50, 80, 40], "2024-10-01"),
        ("working_days", "calls", [50, 30, 10, 50], "2024-02-09"),
        ("clock_change", "kw", [68, 69], "2023-10-29T16"),
    ],
)
def test_files_as_people_keep_them(forecast, name, column, right, last):
    found = forecast(CASES / f"{name}.csv", f"--output {column} --steps {len(right)}")
    assert found[f"forecast_{column}"].tolist() == pytest.approx(right, abs=1)
    assert pd.Timestamp(found.time.iloc[-1]) == pd.Timestamp(last)


def test_many_series_in_one_table(forecast):
    months = pd.date_range("2020-01-31", periods=36, freq="ME")
    frame = pd.concat(
        [pd.DataFrame({"month": months, "shop": k, "y": size * sales(36)[0]}) for k, size in [("b", 1), ("a", 50)]]
    )
    found = forecast(frame.sort_values("month"), "--output y --recording shop --steps 2").groupby("shop")
    assert_matches(found.get_group("a").forecast_y / 50, found.get_group("b").forecast_y, 1e-6)
    assert found.get_group("b").forecast_y.tolist() == pytest.approx(sales(38)[1][36:], rel=0.06)
    assert found.get_group("a").time.str[:10].tolist() == ["2023-01-31", "2023-02-28"]


def test_refusals_are_quick_and_their_remedies_work(forecast):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=30), "y": np.arange(30.0)})
    assert "at most 100,000" in forecast(frame, "--output y --steps 99999999999")
    assert "Delete or average the repeated row" in forecast(
        twice := frame.iloc[[*range(9), *range(8, 30)]], "--output y"
    )
    assert forecast(twice, "--output y --time none --steps 1").forecast_y[0] == pytest.approx(30, abs=0.2)


@settings(max_examples=30, deadline=None)
@given(
    st.sampled_from(["h", "15min", "D", "B", "bh", "W", "MS", "ME", "QS", "YS"]),
    st.integers(0, 999),
    st.integers(130, 200),
)
def test_a_calendar_goes_on_as_pandas_does(frequency, day, size):
    every = pd.date_range(pd.Timestamp("1900-01-01") + pd.Timedelta(days=day), periods=size + 9, freq=frequency)
    calendar = Calendar.of(every[:size])
    assert_matches(calendar.places(every[:size]), np.arange(size))
    assert list(calendar.after(every[size - 1], np.arange(1, 10))) == list(every[size:])


@pytest.mark.parametrize("y", [np.zeros(30), np.full(6, 5.0), np.full(60, -2.0), np.arange(1.0, 7)], ids=len)
def test_constants_and_lines_go_on(y):
    model = shoal.NARX().fit(None, y)
    assert model.forecast(y, 2) == pytest.approx(y[-1] + (y[-1] - y[-2]) * np.array([1, 2]), abs=0.3)
    assert np.isfinite(model.forecast_interval(y, 2)).all()


def test_intervals_know_additive_noise_and_a_last_leap():
    rng = np.random.default_rng(0)
    for y, least in (
        (np.linspace(100, 1, 40) + rng.uniform(0, 1, 40), 0.5),
        (np.append(rng.normal(10, 0.3, 60), 100), 20),
    ):
        assert np.ptp(shoal.NARX().fit(None, y).forecast_interval(y, 1)) > least


def test_an_index_of_dates_counts():
    y = pd.Series(sales(60)[0], pd.date_range("2020-01-01", periods=60, freq="MS"))
    model, lacking = shoal.NARX().fit(None, y), y.drop(y.index[[50, 55]])
    assert_matches(model.forecast(lacking, 3), model.forecast(lacking.reindex(y.index), 3))
    assert_matches(shoal.NARX().fit(None, lacking).forecast(y, 3), model.forecast(y, 3), 0.02)
    with pytest.raises(shoal.DataError, match="sort_index"):
        model.forecast(y[::-1], 3)
    with pytest.raises(shoal.DataError, match="86,400 seconds apart"):
        model.forecast(y.set_axis(pd.date_range("2020-01-01", periods=60)), 3)


@pytest.mark.parametrize(
    "forms", [{"Year": "%Y", "Month": "%B"}, {"year": "%Y", "month": "%m"}, {"when": "%b-%y"}, {"q": ""}]
)
def test_months_and_quarters_in_words_are_stamps(forecast, forms):
    stamps = pd.date_range("1980-01-01", periods=24, freq="QS" if "q" in forms else "MS")
    columns = {
        name: stamps.strftime(form) if form else stamps.to_period("Q").astype(str) for name, form in forms.items()
    }
    found = forecast(pd.DataFrame(columns | {"y": 10.0 + np.arange(24)})[::-1], "--output y --steps 1")
    assert found.forecast_y[0] == pytest.approx(34, abs=0.1)
    assert found.time[0].startswith("1986-01-01" if "q" in forms else "1982-01-01")


def test_a_released_file_forecasts_as_it_did():
    past = [80, 101, 134, 93, 82, 106, 141, 98, 85, 106, 141, 100, 86, 113, 145, 102, 92, 116, 155, 109]
    bounds = shoal.load(Path(__file__).with_name("v2-series.shoal")).forecast_interval(past, 2)
    assert_matches(bounds, [[90.475341, 98.875065], [114.799823, 126.693119]], 1e-6)


def test_a_cycle_that_loses_its_phase_is_no_season():
    y = np.random.default_rng(0).normal(0, 1, 400)
    for t in range(2, 400):
        y[t] += 1.6 * y[t - 1] - 0.9 * y[t - 2]
    model = shoal.NARX(max_iter=5, n_networks=1, n_jobs=1).fit(None, y[:240])
    assert rmse(model.predict(None, y)[240:], y[240:]) < 1.15

"""Exported dynamic models."""

import runpy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from exports import compiled, in_node, in_octave, octave_matrix
from support import assert_matches

import shoal

pytestmark = pytest.mark.filterwarnings("ignore::shoal.ShoalWarning")

U = np.random.default_rng(0).normal(size=(200, 2))
Y = np.column_stack([np.tanh(np.convolve(U[:, 0], [0, 0.5, 0.3])[:200]), np.convolve(U[:, 1], [0.2, 0.4])[:200]]) + 3
DYNAMIC = {
    "narx committee": (shoal.NARX((2,), n_networks=4), U, Y),
    "gated": (shoal.NARX((2,), form="coefficients", output_lags=[1, 3], input_lags=[2]), U[:, 0], Y[:, 0]),
    "differenced": (shoal.NARX((2,), difference=True), U[:, 0], np.cumsum(Y[:, 0] - 3)),
    "no inputs": (shoal.NARX(()), None, Y[:, 0]),
    "time delay": (shoal.TimeDelayNetwork((2,)), U, Y[:, 0]),
    **{
        kind.__name__: (kind((2,)), U, Y)
        for kind in (shoal.Elman, shoal.Jordan, shoal.FIRNetwork, shoal.RecurrentNetwork, shoal.StateSpaceNetwork)
    },
}
TIMES = np.arange(90)
SALES = (50 + TIMES) * (1 + 0.2 * np.sin(TIMES * np.pi / 3)) + U[:90, 1]
SERIES = {
    "season": (None, SALES, 6),
    "walk": (None, np.cumsum(U[:90, 0]), False),
    "two seasons": (None, np.column_stack([np.sin(TIMES * np.pi / 2) + TIMES % 9 / 3 + U[:90, 0] / 5, SALES]), (4, 9)),
    "mixed": (U[:90, :1], SALES + 5 * U[:90, 0], 6),
}


@cache
def case(name):
    """The model, and 40 samples of its inputs and outputs as matrices."""
    if name in DYNAMIC:
        model, u, y = DYNAMIC[name]
        model.set_params(max_iter=4, n_jobs=1).fit(u, y)
    else:
        u, y, season = SERIES[name]
        model = shoal.NARX(season=season, max_iter=4, n_jobs=1).fit(u, y)
        if name == "mixed":
            model.ensemble_ = shoal.NARX((2,), max_iter=4, n_jobs=1, season=False).fit(u, y).ensemble_
            model.forecaster_ = replace(model.forecaster_, networks=model.ensemble_, share=0.4)
        assert model.forecaster_
    return model, np.zeros((40, 0)) if u is None else u[:40].reshape(40, -1), y[:40].reshape(40, -1)


def expected(name, n_given):
    """The steps after so many samples: values, then any lower and upper bounds."""
    model, u, y = case(name)
    values = model.simulate(u, y[:n_given] if n_given else None).reshape(40, -1)[n_given:]
    if not n_given:
        return [values]
    ends = model.forecast_interval(y[:n_given], 40 - n_given, u if u.size else None).reshape(*values.shape, 2)
    return [values, ends[..., 0], ends[..., 1]]


def run_in_c(library, real, u, y, n_given):
    """The statuses, then what `expected` gives."""
    state, run, statuses = np.empty(20_000, real), np.array([y] * 3, real, order="C"), []
    library.net_init(state.ctypes)
    for t, now in enumerate(u.astype(real, order="C")):
        statuses.append(
            (library.net_observe if t < n_given else library.net_step)(state.ctypes, now.ctypes, run[0, t].ctypes)
        )
        library.net_interval(state.ctypes, run[1, t].ctypes, run[2, t].ctypes)
    return statuses, run[:, n_given:]


@pytest.mark.parametrize("name", DYNAMIC | SERIES)
def test_c_and_python_step_as_the_model_simulates(name, tmp_path):
    model, u, y = case(name)
    module = runpy.run_path(shoal.export(model, tmp_path / "net.py")[0])
    starts = (0, 1, 15) if name in DYNAMIC else (0, 1, 8, 35)
    for n_given in starts[:: 1 if name in DYNAMIC else 3]:
        assert_matches(
            module["simulate"](u, y[:n_given])[n_given:].reshape(40 - n_given, -1), expected(name, n_given)[0]
        )
    ends = module["interval"](module["step"](u[35], module["start"](u[:35], y[:35]))[1])
    assert_matches(ends.reshape(-1, 2).T, np.array(expected(name, 35))[1:, 0])
    for precision, tolerance in ("double", 1e-9), ("single", 1e-4):
        built = compiled(model, tmp_path, precision)
        for n_given in starts:
            truth = expected(name, n_given)
            assert_matches(run_in_c(*built, u, y, n_given)[1][: len(truth)], truth, tolerance)


def test_javascript_and_octave_step_as_the_model_simulates(tmp_path):
    names, js, m = ["narx committee", "gated", "no inputs", "Elman", "StateSpaceNetwork", "walk", "mixed"], [], []
    for k, name in enumerate(names):
        model, u, y = case(name)
        shoal.export(model, tmp_path / f"m{k}.mjs"), shoal.export(model, tmp_path / f"m{k}.m")
        js.append(f"run(await import('./m{k}.mjs'), {u.tolist()}, {y[:37].tolist()})")
        m.append(f"u = {octave_matrix(u) if u.size else 'zeros(40, 0)'}; y = {octave_matrix(y)}; s = []; r = [];")
        m.append(
            f"for t = 1:37, [~, ~, s] = m{k}(u(t, :), y(t, :), s); m{k}(u(t, :), y(t, :)); end"
            if name in DYNAMIC
            else f"for t = 1:37, [~, ~] = m{k}(u(t, :), y(t, :)); end"
        )
        m.append(f"for t = 38:40, [v, ~, ~, low, high] = m{k}(u(t, :)); r = [r; v, low, high]; end")
        m.append(f"assert(isempty(s) || isequal(m{k}(u(38, :), [], s), r(1, 1:end / 3)));")
        m.append(f"printf('{',' * bool(k)}'); show(r);")
    run = """const run = (net, u, y) => {
        let now = { state: net.start(u, y) };
        return u.slice(37).map((each) => (now = net.step(each, now.state), [now.values, now.lower, now.upper]));
    };"""
    for found in (
        in_node(f"{run} console.log(JSON.stringify([{', '.join(js)}]));", tmp_path),
        in_octave("\n".join(["printf('[');", *m, "printf(']');"]), tmp_path),
    ):
        for name, own in zip(names, found, strict=True):
            assert_matches(np.reshape(own, (3, 3, -1)).transpose(1, 0, 2), expected(name, 37))


@pytest.mark.parametrize("name", ["narx committee", "differenced", "Elman", "mixed"])
def test_a_bad_sample_is_told_and_survived(name, tmp_path):
    model, u, y = case(name)
    built, spoilt, held, gappy = compiled(model, tmp_path, "double"), u.copy(), u.copy(), y.copy()
    spoilt[[20, 25, 30], 0], held[[20, 25, 30], 0] = [np.nan, np.inf, -9999], u[[19, 24, 29], 0]
    spoilt[35, 0] = held[35, 0] = 12
    gappy[12] = np.nan
    statuses, run = run_in_c(*built, spoilt, gappy, 15)
    assert {t: status for t, status in enumerate(statuses[:37]) if status} == {12: 2, 20: 2, 25: 2, 30: 2, 35: 5, 36: 5}
    state = model.start(held[:12], y[:12])
    for t in range(12, 15):
        state = model.step(held[t], state, gappy[t])[1]
    for t in range(15, 40):
        output, state = model.step(held[t], state)
        assert_matches(run[0, t - 15], np.ravel(output))


def test_a_run_that_blows_up_says_so_and_stays_finite(tmp_path):
    model = shoal.NARX((), output_lags=1, difference=False, season=False).fit(None, 1.1 ** np.arange(60.0))
    module = runpy.run_path(shoal.export(model, tmp_path / "net.py")[0])
    state = module["start"](None, [300.0])
    for _ in range(200):
        output, state = module["step"](None, state)
    assert module["status"](state) == -1 and np.isfinite(output)
    assert module["status"](module["step"](None, state, 5.0)[1]) == 0
    assert module["step"](None, module["step"](None, state, 5.0)[1])[0] == pytest.approx(5.5, rel=0.01)


@pytest.mark.parametrize("wild", [900, 1e6, 1e9, -999])
def test_a_spike_in_the_past_is_a_gap_in_the_model_and_its_export(wild, tmp_path):
    model, spoilt, gappy = case("season")[0], SALES.copy(), SALES.copy()
    spoilt[-2], gappy[-2] = wild, np.nan
    with pytest.warns(shoal.ShoalWarning, match="treated as missing.* at 88"):
        assert_matches(model.forecast(spoilt, 1), truth := model.forecast(gappy, 1))
    module = runpy.run_path(shoal.export(model, tmp_path / "net.py")[0])
    for own in module, {"start": model.start, "step": model.step}:
        with pytest.warns(UserWarning, match="range"):
            state = own["step"](None, own["start"](None, spoilt[:-1]), spoilt[-1])[1]
        assert_matches(own["step"](None, state)[0], truth[0])


@pytest.mark.filterwarnings("error")
def test_a_trend_passes_and_a_new_level_is_followed_with_a_warning(tmp_path):
    model, times = case("season")[0], np.arange(900)
    assert model.forecast((50 + times) * (1 + 0.2 * np.sin(times * np.pi / 3)), 1)[0] == pytest.approx(950, rel=0.05)
    module, shifted = runpy.run_path(shoal.export(model, tmp_path / "net.py")[0]), np.append(SALES, [900] * 5)
    with pytest.warns(UserWarning, match="range"):
        output, state = module["step"](None, module["start"](None, shifted))
    with pytest.warns(shoal.ShoalWarning, match="3 measured samples.*kept"):
        assert_matches(output, model.forecast(shifted, 1)[0])
    assert module["status"](state) == 5


def test_the_status_stays_up_until_a_far_input_is_forgotten(tmp_path):
    y = np.convolve(U[:, 0], 0.7 ** np.arange(60))[:200] + 0.02 * U[:, 1]
    model, u = shoal.NARX((), difference=False, season=False).fit(U[:, 0], y), U[:90, :1].copy()
    u[20] = 50
    statuses, run = run_in_c(*compiled(model, tmp_path, "double"), u, y[:90, None], 15)
    wrong = 15 + np.flatnonzero(abs(run[0, :, 0] - y[15:90]) > 0.2)
    assert len(wrong) > 10 and {statuses[t] for t in wrong} == {5} and not any(statuses[70:])


def test_a_saved_model_keeps_the_range_of_its_outputs(tmp_path):
    shoal.save(case("season")[0], tmp_path / "m.shoal")
    assert_matches(shoal.load(tmp_path / "m.shoal").output_range_[:, 0], [SALES.min(), SALES.max()])

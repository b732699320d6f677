import mmap
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from support import assert_matches, curve, plants, rings, rmse

import shoal
from shoal.training.trainers.choice import TRAINERS
from shoal.workflow import large

X, y = curve(6000, noise=0.3)
NEW_X, TRUTH = curve(2000, noise=0, seed=1)


def mapped(values, folder, mode="r"):
    np.save(folder / "values.npy", values)
    return np.load(folder / "values.npy", mmap_mode=mode)


@pytest.mark.parametrize("trainer", [shoal.LevenbergMarquardt(exact=True), "newton", "lbfgs", "rprop+"])
def test_steps_over_blocks_equal_steps_in_memory(trainer, tmp_path):
    start, weights = np.random.default_rng(0).normal(size=21), np.arange(len(X)) % 3
    model = shoal.MLPRegressor((4,), trainer=trainer, max_iter=3, weight_decay=0.1, scale=False, start_weights=start)
    expected = model.fit(X, y, weights).weights_
    for ours, theirs in zip(model.fit(mapped(X, tmp_path), y, weights).weights_, expected, strict=True):
        assert_matches(ours, theirs)


@pytest.mark.parametrize(
    "model",
    [
        shoal.MLPRegressor((8,)),
        shoal.MLPRegressor(),
        shoal.KANRegressor(()),
        shoal.MLPRegressor((16,), trainer=shoal.Adam(0.03, 16), max_iter=10),
    ],
    ids=["one", "committee", "kan", "adam"],
)
def test_every_row_is_learned_from_even_in_a_sorted_file(model, tmp_path):
    order = np.argsort(y)
    model.fit(mapped(X[order], tmp_path), y[order])
    assert rmse(model.predict(NEW_X), TRUTH) < 0.05  # the sample alone leaves about 0.09
    lower, upper = model.predict_interval(NEW_X).T
    new_y = curve(2000, noise=0.3, seed=1)[1]
    assert np.mean((lower < new_y) & (new_y < upper)) > 0.92
    assert np.mean(upper - lower) < 1.5 * 3.92 * 0.3


@pytest.mark.parametrize("name", TRAINERS)
def test_every_trainer_serves_blocks(name, tmp_path):
    model = shoal.MLPRegressor((2,), trainer=name, max_iter=1 if "kalman" in name else 3, n_jobs=1)
    assert np.isfinite(model.fit(mapped(X[:2100].astype(np.float32), tmp_path), y[:2100]).history_["loss"]).all()
    assert model.n_iter_


def test_rare_classes_and_class_weights_reach_all_rows(tmp_path):
    inputs, labels = rings(6000)
    labels = np.array(["in", "out", "rare"])[np.where(np.arange(6000) == 4321, 2, labels)]
    model = shoal.MLPClassifier((), class_weight={"in": 3}, weight_decay=1.0, scale=False, max_iter=20)
    assert_matches(
        model.fit(mapped(inputs, tmp_path), labels).predict_proba(inputs[:9]),
        model.fit(inputs, labels).predict_proba(inputs[:9]),
        1e-3,
    )


def test_a_mapped_array_is_never_copied_or_changed(tmp_path):
    inputs = mapped(np.random.default_rng(0).normal(size=(100_000, 12)), tmp_path, "c")
    inputs[:, 0] = 7  # in memory only
    for model in shoal.MLPRegressor((2,), max_iter=1, n_jobs=1), shoal.SOM((2, 2), max_iter=1, n_jobs=1):
        model.fit(X[:50], y[:50])
        tracemalloc.start()
        model.set_params(**{"callback": lambda _: tracemalloc.reset_peak()} if hasattr(model, "callback") else {}).fit(
            inputs, inputs[:, 1]
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < (inputs.nbytes / 2 if hasattr(model, "callback") else np.inf)
    assert (inputs[:, 0] == 7).all()
    assert (model.weights_[..., 0] == 7).all()


def test_a_fault_far_down_is_named_by_its_row(tmp_path):
    faulty = X.copy()
    faulty[5432, 1] = np.nan
    with pytest.raises(shoal.DataError, match="column 1, row 5432"):
        shoal.MLPRegressor((2,)).fit(mapped(faulty, tmp_path), y)
    with pytest.raises(shoal.DataError, match=r"y has a missing value.*row 5432"):
        shoal.MLPRegressor((2,)).fit(mapped(X, tmp_path), faulty[:, 1])


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_file_is_fitted_in_parts(suffix, tmp_path):
    frame, fresh = plants(6000).sort_values("soil").assign(n=2), plants(1000, seed=1)
    frame.iloc[1000:1600, frame.columns.get_loc("height")] = np.nan
    path = tmp_path / f"plants{suffix}"
    frame.to_csv(path, index=False) if suffix == ".csv" else frame.to_parquet(path, index=False)
    in_memory = False if suffix == ".csv" else "auto"
    model = shoal.fit(path, "height", hidden=(5,), restarts=2, sample_weight="n", in_memory=in_memory)
    assert model.n_rows == 5400
    assert model.evaluate(fresh)["rmse"] < 0.106
    assert 0.095 < model.held_out_.model["rmse"] < 0.13
    assert "Left out 600 rows" in model.summary()
    assert "in a sample of" in model.held_out_.method
    shoal.report(model, tmp_path / "report.html")


def test_a_file_keeps_its_rare_class_its_spelling_and_its_row_numbers(tmp_path):
    frame = pd.DataFrame({"x": X[:, 0].round(3), "kind": np.where(y > 0.5, "high", "low")})
    frame.loc[4000, "kind"] = "odd"
    text = frame.to_csv(index=False, sep=";", decimal=",")
    (path := tmp_path / "rows.csv").write_text(text + "Total;\n")
    with pytest.warns(shoal.ShoalWarning, match="summary"):
        assert shoal.fit(path, "kind", hidden=(), in_memory=False).classes_.tolist() == ["high", "low", "odd"]
    path.write_text(text + "1,2,3;low\n")
    with pytest.raises(shoal.DataError, match="row 6002"):
        shoal.fit(path, "kind", hidden=(), in_memory=False)


def test_memory_that_no_file_backs_is_left_alone():
    inputs = np.ndarray(X.shape, buffer=mmap.mmap(-1, X.nbytes, access=mmap.ACCESS_COPY))
    inputs[:] = X
    shoal.SOM((2, 2), max_iter=1).fit(inputs)
    assert (inputs == X).all()


def test_a_target_that_the_sample_shows_as_constant_is_learned(tmp_path):
    inputs, rare = X.copy(), np.isin(np.arange(len(X)), [77, 4321])
    inputs[rare, 0] = 30
    model = shoal.MLPRegressor((), weight_decay=0).fit(mapped(inputs, tmp_path), np.column_stack([y, rare]))
    assert_matches(model.predict(inputs)[:, 1], np.polyval(np.polyfit(inputs[:, 0], rare, 1), inputs[:, 0]), 0.01)


def test_classes_are_balanced_by_their_totals_in_all_rows(tmp_path):
    labels = np.isin(np.arange(len(X)), [5, 77, 3000, 4321])
    model = shoal.MLPClassifier((), class_weight="balanced", weight_decay=1.0, scale=False, max_iter=30)
    expected = model.fit(X, labels).predict_proba(NEW_X)
    assert_matches(model.fit(mapped(X, tmp_path), labels).predict_proba(NEW_X), expected, 0.01)


def test_a_validation_set_and_a_callback_stop_both_stages(tmp_path):
    inputs, steps = mapped(X, tmp_path), []
    model = shoal.MLPRegressor((3,), weight_decay=0, patience=2).fit(inputs, y, validation_set=(NEW_X, -TRUTH))
    assert model.stop_reason_ == "validation"
    shoal.MLPRegressor((3,), callback=lambda step: steps.append(step.number) or True).fit(inputs, y)
    assert steps == [1]


def test_a_warm_start_is_not_spoiled_on_the_sample(tmp_path):
    model = shoal.MLPRegressor((4,), weight_decay=0).fit(inputs := mapped(X, tmp_path), y)
    reached = model.history_["loss"][-1]
    assert model.set_params(warm_start=True).fit(inputs, y).history_["loss"][0] == pytest.approx(reached, 1e-3)


def test_no_row_of_a_file_is_coded_by_its_own_target(tmp_path, monkeypatch):
    rng, spooled, real = np.random.default_rng(0), [], large.Encoder.blocks
    monkeypatch.setattr(large.Encoder, "blocks", lambda *given: spooled.append(real(*given)) or spooled[0])
    shop = rng.integers(40, size=2400)
    frame = pd.DataFrame({"shop": [f"s{k}" for k in shop], "x": X[:2400, 0], "y": shop % 7 + rng.normal(size=2400)})
    frame.to_parquet(tmp_path / "d.parquet")
    model = shoal.fit(tmp_path / "d.parquet", "y ~ shop + x", hidden=(), validate=False)
    recoded = spooled[0].rows.inputs[:, -1] != model.encode(frame)[:, -1]
    sampled = model.training.frame.shop
    assert set(frame.index[recoded] + 1) == set(sampled.index[sampled.map(sampled.value_counts()).astype(int) >= 3])


def test_the_sample_of_a_count_is_not_crowded_by_its_tail(tmp_path):
    counts = np.random.default_rng(0).geometric(0.01, len(X))
    pd.DataFrame({"x": X[:, 0], "n": counts}).to_parquet(tmp_path / "d.parquet")
    sample = shoal.fit(tmp_path / "d.parquet", "n", hidden=(), validate=False).training.used.targets
    assert abs(sample.mean() - counts.mean()) < 15


def test_date_columns_keep_their_own_orders_in_every_part(tmp_path):
    days = pd.Series(pd.to_datetime(["2020-01-25"] * 900 + ["2020-02-03", "2020-03-02"] * 900))
    frame = pd.DataFrame(
        {"a": days.dt.strftime("%d/%m/%Y"), "b": days.dt.strftime("%m/%d/%Y"), "y": days.dt.day_of_year}
    )
    frame.to_csv(path := tmp_path / "d.csv", index=False)
    model = shoal.fit(path, "y ~ a + b", hidden=(), in_memory=False, validate=False)
    late = model.encode(frame[1000:])
    assert (late[:, 0] == late[:, 1]).all()


def line(n_rows):
    x = (rng := np.random.default_rng(0)).standard_normal(n_rows)
    return pd.DataFrame({"x": x, "y": rng.normal(np.tanh(x), 0.1)})


@pytest.mark.parametrize("wild", [999999, 48213.5])
@pytest.mark.parametrize("in_memory", [True, False])
def test_a_wild_target_outside_the_sample_does_not_steer_the_fit(tmp_path, wild, in_memory):
    rows = line(7000)
    rows.loc[4321, "y"] = wild
    rows[:6000].to_parquet(tmp_path / "d.parquet")
    model = shoal.fit(tmp_path / "d.parquet", "y", in_memory=in_memory, max_iter=20)
    assert model.evaluate(rows[6000:])["rmse"] < 0.11
    assert any("outliers" in note.lower() and "left out" in note for note in model.notes)


def test_a_second_stage_that_does_worse_is_dropped():
    rows = line(7000)
    rows.loc[4321, "y"] = 999999
    model = shoal.MLPRegressor(max_iter=20).fit(rows[["x"]][:6000], rows.y[:6000])
    assert np.std(model.predict(rows[["x"]][6000:]) - rows.y[6000:]) < 0.11


def test_a_rare_column_is_not_lost_in_the_sample(tmp_path):
    rows = line(20_000).assign(alarm=np.arange(20_000) % 2500 == 7)
    rows.assign(y=rows.y + 2 * rows.alarm).to_parquet(tmp_path / "d.parquet")
    model = shoal.fit(tmp_path / "d.parquet", "y", hidden=(3,))
    assert np.diff(model.predict(pd.DataFrame({"x": 0.0, "alarm": [False, True]}))) == pytest.approx(2, abs=0.3)


def test_the_training_file_of_a_sampled_model_is_not_reported_as_new(tmp_path):
    line(9000)[:6000].to_parquet(tmp_path / "d.parquet")
    shoal.save(shoal.fit(tmp_path / "d.parquet", "y", hidden=(2,)), tmp_path / "m.shoal")
    for data, is_new in (tmp_path / "d.parquet", False), (line(9000)[6000:], True):
        shoal.report(shoal.load(tmp_path / "m.shoal"), tmp_path / "r.html", data=data)
        assert ("on the new rows" in (tmp_path / "r.html").read_text()) == is_new

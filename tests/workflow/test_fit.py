import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import assert_matches, curve, plants, rmse

import shoal
from shoal.common import registry

FRAME = plants()


@pytest.fixture(scope="module")
def model():
    return shoal.fit(FRAME, "height", hidden=(3,))


def test_a_single_network_is_cross_validated_beside_baselines(model):
    fresh, held_out = plants(2000, seed=1), model.held_out_
    assert held_out.model["rmse"] == pytest.approx(rmse(model.predict(fresh), fresh.height), rel=0.3)
    assert held_out.model["rmse"] < held_out.linear["rmse"] < held_out.constant["rmse"]
    assert model.evaluate(fresh)["rmse"] == pytest.approx(rmse(model.predict(fresh), fresh.height))
    assert 0.9 < model.evaluate(fresh)["coverage"] < 0.99
    assert "share: number, 1 missing value replaced" in model.summary()


def test_columns_are_matched_by_name(model):
    shuffled = (
        FRAME.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}").assign(extra="?!").drop(columns=" HEIGHT")
    )
    assert (model.predict(shuffled) == model.predict(FRAME)).all()
    assert (model.predict(pl.from_pandas(FRAME.astype({"sown": "datetime64[us]"}))) == model.predict(FRAME)).all()
    assert (pickle.loads(pickle.dumps(model)).predict(FRAME) == model.predict(FRAME)).all()
    with pytest.raises(shoal.DataError, match=r"no column 'dose'\. Did you mean 'doses'"):
        model.predict(FRAME.rename(columns={"dose": "doses"}))


def test_a_one_row_file_is_read_as_the_training_file_was(tmp_path):
    frame = FRAME.assign(soil=FRAME.soil.replace({"clay": "7"}), sown=FRAME.sown.dt.strftime("%d/%m/%Y"))
    frame.loc[0, ["dose", "share", "soil", "sown"]] = 1234, 0.5, "7", "01/02/2024"
    frame.to_csv(tmp_path / "all.csv", sep=";", decimal=",", index=False)
    (tmp_path / "one.csv").write_text(
        f"dose;share;soil;covered;sown\n1.234;50%;7;{'Y' if frame.covered[0] else 'N'};01/02/2024\n"
    )
    model = shoal.fit(tmp_path / "all.csv", "height", hidden=(2,), validate=False)
    assert_matches(model.predict(tmp_path / "one.csv"), model.predict(tmp_path / "all.csv")[:1])


def test_oddities_are_predicted_and_counted_in_one_warning(model):
    odd = FRAME.head(4).assign(soil=["sand", "sand", "clay", "clay"], dose=[900, 900, 1e6, 900])
    with pytest.warns(shoal.ShoalWarning, match="2 rows with an unseen level in 'soil'; 1 row far outside") as caught:
        assert np.isfinite(model.predict(odd)).sum() == 4
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("labels", "task", "expected"),
    [
        (["no", "yes"], "auto", "classification"),
        ([False, True], "auto", "classification"),
        ([1.5, 7.0], "auto", "classification"),
        (["b", "a", "None"], "auto", "classification"),
        ([0, 1], "regression", "regression"),
        ([1, 2, 3], "auto", "regression"),
        ([10, 2, 3], "classification", "classification"),
    ],
)
def test_the_task_and_the_labels_follow_the_target(labels, task, expected):
    place = np.arange(60) * len(labels) // 60
    frame = pd.DataFrame({"x": place + np.linspace(0, 0.1, 60), "y": [labels[k] for k in place]})
    model = shoal.fit(frame, "y", task=task, hidden=(), validate=False)
    assert model.task == expected
    if expected == "classification":
        assert model.predict(frame).tolist() == frame.y.tolist()
        assert model.evaluate(frame)["accuracy"] == pytest.approx(1)
    assert ("only 3 different whole" in model.summary()) == (labels == [1, 2, 3])


def test_rows_without_a_target_are_counted_and_a_giveaway_is_named():
    frame = FRAME.assign(inches=FRAME.height / 2.54, height=FRAME.height.where(FRAME.index % 40 > 0))
    summary = " ".join(shoal.fit(frame, "height", hidden=()).summary().split())
    assert "fitted to 117 rows" in summary
    assert "Left out 3 rows with a missing target" in summary
    assert "'inches' alone predicts the target" in summary


def test_groups_keep_a_subjects_rows_from_flattering_the_score():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(16), 10)
    frame = pd.DataFrame(rng.normal(size=(16, 4))[subject] + rng.normal(0, 0.01, (160, 4)), columns=list("abcy"))
    frame = frame.assign(who=subject).sample(frac=1, random_state=0)
    assert shoal.fit(frame, "y ~ . - who", groups=False, hidden=(8,)).held_out_.model["r2"] > 0.9
    assert shoal.fit(frame, "y ~ . - who", hidden=(8,)).held_out_.model["r2"] < 0.3
    grouped = shoal.fit(frame, "y", groups="who", hidden=(8,))
    assert grouped.held_out_.model["r2"] < 0.3
    assert grouped.input_names == list("abc")


def test_a_table_of_counts_equals_the_table_written_out():
    cells = pd.DataFrame({"a": list("ppqqrr"), "y": ["no", "yes"] * 3, "n": [30, 10, 21, 20, 5, 33]})
    counted, written = (
        shoal.fit(cells, "y", counts="n", hidden=()),
        shoal.fit(cells.loc[cells.index.repeat(cells.n), ["a", "y"]], "y", hidden=()),
    )
    assert_matches(counted.predict_proba(cells), written.predict_proba(cells))
    assert_matches(counted.held_out_.model["log_loss"], written.held_out_.model["log_loss"])
    assert counted.held_out_.model["log_loss"] < counted.held_out_.constant["log_loss"]
    assert "positive: yes" in counted.summary()


@pytest.mark.parametrize("labels", [[1, 2], ["b", "a"], [False, True]])
def test_class_weights_go_by_label(labels):
    frame = pd.DataFrame({"x": np.arange(40) // 2, "y": labels * 20})
    model = shoal.fit(frame, "y", hidden=(), class_weight={labels[0]: 3}, weight_decay=0)
    assert_matches(model.predict_proba({"x": 5})[0, model.classes_.tolist().index(labels[0])], 0.75, 1e-3)


def test_odd_targets_and_columns(tmp_path):
    shoal.save(
        shoal.fit(FRAME.assign(y=pd.cut(FRAME.dose, [0, 1500, 4000])), "y ~ dose", hidden=()), tmp_path / "m.shoal"
    )
    assert shoal.load(tmp_path / "m.shoal").predict({"dose": 600}).tolist() == ["(0, 1500]"]
    with pytest.raises(shoal.DataError, match="like an identifier"):
        shoal.fit(FRAME.assign(y=[f"a{k}" for k in range(120)]), "y")
    with pytest.raises(shoal.DataError, match="'z' holds lists"):
        shoal.fit(FRAME.assign(z=[[1, 2]] * 120), "height")


def test_two_targets():
    X, y = curve(100)
    frame = pd.DataFrame(X, columns=list("abc")).assign(u=y, v=np.exp(X[:, 2]))
    model = shoal.fit(frame, "u + log(v) ~ .", hidden=(6,))
    assert model.predict_interval(frame).shape == (100, 2, 2)
    assert min(model.evaluate(frame)["r2"]) > 0.97


@pytest.mark.parametrize("name", registry.MODELS)
def test_every_registered_model_fits_scores_and_saves(name, tmp_path):
    numeric = "regression" in registry.MODELS[name].estimators
    frame = FRAME if numeric else FRAME.assign(height=np.where(FRAME.height > FRAME.height.median(), "tall", "short"))
    model = shoal.fit(frame, "height", name)
    assert model.held_out_.model["r2"] > 0.4 if numeric else model.held_out_.model["accuracy"] > 0.7
    shoal.report(model, tmp_path / "report.html")
    shoal.save(model, tmp_path / "m.shoal")
    loaded = shoal.load(tmp_path / "m.shoal")
    assert (loaded.predict(frame) == model.predict(frame)).all()
    assert loaded.summary() == model.summary()


def test_a_class_with_one_row_and_five_rows_in_all():
    frame = pd.DataFrame({"x": [1, 2, 3, 4, 9], "y": list("aabbc")})
    for hidden in "auto", (2,):
        assert np.isfinite(shoal.fit(frame, "y", hidden=hidden).held_out_.model["log_loss"])


@pytest.mark.parametrize("counted", [False, True])
def test_a_many_level_column_alone_is_not_learned_backwards(counted):
    def table(seed):
        rng = np.random.default_rng(seed)
        shop = rng.integers(300, size=4000)
        return pd.DataFrame({"shop": [f"s{k}" for k in shop], "y": rng.random(4000) < 0.15 + 0.7 * (shop % 2)})

    rows = table(0).value_counts().reset_index() if counted else table(0)
    model = shoal.fit(rows, "y ~ shop", hidden=(), counts="count" if counted else None, validate=False)
    assert model.evaluate(table(1))["log_loss"] < (0.7 if counted else 0.5)


def test_a_number_marks_gaps_however_it_is_stored(tmp_path):
    frame = pd.DataFrame({"x": [1.5, -999, 2], "n": [1, 2, -999], "c": pd.Categorical(["a", "-999", "b"])})
    frame.to_csv(tmp_path / "d.csv", index=False)
    for source in frame, tmp_path / "d.csv":
        assert (shoal.read_table(source, missing=["-999"]).isna() == (frame.astype(str).map(lambda s: "9" in s))).all(
            axis=None
        )
    with pytest.raises(shoal.ParameterError, match="read="):
        shoal.fit(frame, "x", missing=[-999])


@pytest.mark.parametrize("seed", range(3))
def test_rows_of_different_levels_are_not_taken_for_copies(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"town": [f"t{k}" for k in rng.integers(200, size=600)], "y": rng.random(600) < 0.5})
    assert shoal.fit(frame, "y ~ town", max_iter=5, n_jobs=1).held_out_.model["log_loss"] > 0.67


@pytest.mark.parametrize("n_bits", [2, 3, 6])
def test_a_truth_table_is_learned_and_not_cross_validated(n_bits):
    bits = (np.arange(2**n_bits)[:, None] >> np.arange(n_bits)) & 1
    table = pd.DataFrame(np.where(bits, "on", "off")).add_prefix("x").assign(odd=bits.sum(axis=1) % 2)
    model = shoal.fit(table, "odd")
    assert list(model.predict(table)) == list(table["odd"])
    assert model.held_out_ is None
    assert f"gets {len(table)} of the {len(table)} right" in " ".join(model.summary().split())
    line = " ".join(shoal.fit(table, "odd", model="perceptron").summary().split())
    assert "truth table" in line
    assert f"gets {len(table)} of" not in line

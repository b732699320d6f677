import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_matches, plants, rmse

import shoal
from shoal.tables.encoding.rows import Roles
from shoal.tables.reading.table import open_table
from shoal.workflow.preparing import prepare


def test_each_kind_of_column_by_hand():
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["S", "L", "M", "S"], ["S", "M", "L"], ordered=True),
            "colour": ["red", "blue", None, "red"],
            "x": [1, None, 3, 8],
            "day": ["1970-01-02", "1970-01-04", "1970-01-03", "1970-02-01"],
        }
    )
    encoder = shoal.TableEncoder().set_output(transform="pandas")
    assert encoder.fit_transform(frame).to_dict("list") == {
        "size>=M": [0, 1, 1, 0],
        "size>=L": [0, 1, 0, 0],
        "colour=red": [1, 0, 0, 1],
        "colour=(missing)": [0, 0, 1, 0],
        "x": [1, 3, 3, 8],
        "x missing": [0, 1, 0, 0],
        "day": [1, 3, 2, 31],
    }


def test_what_the_dot_leaves_out():
    n = np.arange(60)
    frame = pd.DataFrame(
        {"PatientID": n + 100, "Reynolds number": n + 1, "setting": n + 1, "store_id": n % 4, "site": "A", "void": None}
    )
    frame = frame.assign(name=[f"p{k}" for k in n], remark=[f"the leaves looked a bit pale, {k}" for k in n])
    encoding = shoal.TableEncoder().fit(frame).encoding_
    assert encoding.input_names == ["Reynolds number", "setting", "store_id=1", "store_id=2", "store_id=3"]
    assert encoding.left_out == {
        "PatientID": "identifier",
        "site": "constant",
        "void": "empty",
        "name": "identifier",
        "remark": "free text",
    }
    assert shoal.TableEncoder(". + PatientID").fit(frame).encoding_.input_names[-1] == "PatientID"


def test_rare_levels_are_pooled_with_unseen_ones():
    encoder = shoal.TableEncoder().fit(pd.DataFrame({"c": list("aaaaabbbbbxyz")}))
    with pytest.warns(shoal.ShoalWarning, match="2 rows with an unseen or rare level in 'c'"):
        assert encoder.transform(pd.DataFrame({"c": ["x", "new", " B"]})).tolist() == [[0, 1], [0, 1], [1, 0]]


def towns(n_rows, effect, seed):
    rng = np.random.default_rng(seed)
    town = rng.integers(150, size=n_rows)
    y = effect * np.random.default_rng(9).standard_normal(150)[town] + rng.standard_normal(n_rows)
    return pd.DataFrame({"town": [f"t{k}" for k in town], "x": rng.random(n_rows), "y": y})


@pytest.mark.parametrize("hidden", ["auto", ()])
@pytest.mark.parametrize("effect", [0, 2])
def test_many_levels_are_used_in_a_bounded_width_and_the_score_stays_honest(effect, hidden):
    model, fresh = shoal.fit(towns(900, effect, 0), "y", hidden=hidden), towns(5000, effect, 1)
    assert len(model.input_names) < 20
    assert rmse(model.predict(fresh), fresh.y) < 1.25  # 8% of the rows are of towns too rare to keep
    known, score = (
        fresh[fresh.town.isin(model.encoding.variables[0].coding.levels)],
        [model.held_out_, *model.held_out_.others][-1],
    )
    assert score.model["rmse"] == pytest.approx(rmse(model.predict(known), known.y), rel=0.08)
    assert ("For known values of 'town', the model beats a constant" in " ".join(model.summary().split())) == bool(
        effect
    )


def test_no_held_out_target_reaches_any_input():
    frame, training = towns(900, 2, 0), np.arange(900) % 8 > 0
    recoder = prepare(open_table(frame), "y", "auto", Roles())[0].learned.recoder
    before = recoder(np.arange(900), np.ones(900), training)
    recoder.targets[~training] += 100
    assert_matches(recoder(np.arange(900), np.ones(900), training), before)
    recoder.targets[1] += 5
    after = recoder(np.arange(900), np.ones(900), training)
    assert (after[1] == before[1]).all()  # nor does a training row's own
    assert (after != before).any()


def test_the_encoder_works_in_a_pipeline_and_saves(tmp_path):
    frame = plants(200)
    pipeline = make_pipeline(shoal.TableEncoder(". + sin(dose / 600)"), StandardScaler(), Ridge())
    with pytest.warns(shoal.ShoalWarning, match="1 row with an imputed missing value"):
        assert cross_val_score(pipeline, frame.drop(columns="height"), frame.height).mean() > 0.95
    shoal.save(encoder := shoal.TableEncoder().fit(frame), tmp_path / "e.shoal")
    assert (shoal.load(tmp_path / "e.shoal").transform(frame) == encoder.transform(frame)).all()

"""A row's answer is the same alone, in any batch, in any file format and in the Python export."""

import datetime
import runpy
from decimal import Decimal
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import shoal
from shoal.tables.reading import sources
from shoal.tables.reading.habits import Habits
from shoal.tables.writer import write_table
from shoal.workflow import predicting

pytestmark = pytest.mark.filterwarnings("ignore::shoal.ShoalWarning")

CHOICES = {
    "gene": ["AA", "Aa", "aa"],
    "sex": ["male", "female"],
    "code": ["01", "1", "1.1", "1.10", "07"],
    "serial": ["1234567890123456789", "1234567890123456788"],
    "region": ["NA", "EU", "AS"],
    "mass": [2500.0, 2.5, 1250.5, 0.125, 99.0],
    "day": [pd.Timestamp(day) for day in ("2024-02-01", "2024-01-02", "1970-03-15")],
}
NEW = CHOICES | {"sex": ["male", "MALE", " Female.", "other"], "code": [*CHOICES["code"], "7", "001"]}
ROWS = st.lists(
    st.fixed_dictionaries({name: st.sampled_from([None, *each]) for name, each in NEW.items()})
    | st.just(dict.fromkeys(NEW)),
    min_size=1,
    max_size=8,
)
QUICK = {"hidden": (), "validate": False}


def as_frame(rows):
    return pd.DataFrame(rows, columns=list(CHOICES), dtype=object).astype({"mass": float, "day": "datetime64[us]"})


def german_csv(frame, path):
    marks = str.maketrans(",.", ".,")
    mass = frame.mass.map(lambda value: f"{value:,.10g}".translate(marks), na_action="ignore")
    frame.assign(mass=mass).to_csv(path, sep=";", date_format="%d.%m.%y", index=False)


def with_row_numbers(write):
    """A sheet cannot show that it ends in an empty row."""
    return lambda frame, path: write(frame.assign(n=range(len(frame))), path)


WRITERS = {
    "german.csv": german_csv,
    "plain.csv": partial(pd.DataFrame.to_csv, index=False),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.xlsx": with_row_numbers(partial(pd.DataFrame.to_excel, index=False)),
    "t.sav": lambda frame, path: pyreadstat.write_sav(frame.fillna(dict.fromkeys(list(CHOICES)[:5], "")), path),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("answers")


@pytest.fixture(scope="module")
def model(folder):
    rng = np.random.default_rng(0)
    places = {name: rng.integers(len(each), size=600) for name, each in CHOICES.items()}
    places["gene"] = rng.choice(3, 600, p=[0.81, 0.17, 0.02])
    frame = as_frame({name: [CHOICES[name][k] for k in own] for name, own in places.items()})
    german_csv(frame.assign(y=sum(places.values())), folder / "training.csv")
    shoal.save(shoal.fit(folder / "training.csv", "y", read={"missing": {"mass": 99}}, **QUICK), folder / "m.shoal")
    return shoal.load(folder / "m.shoal")


@pytest.fixture(scope="module")
def exported(model, folder):
    shoal.export(model, folder / "m.py")
    return runpy.run_path(str(folder / "m.py"))["predict"]


@pytest.mark.parametrize("name", ["gene", "code", "serial", "region"])
def test_every_level_has_its_own_answer(model, name):
    usual = {column: each[0] for column, each in CHOICES.items()}
    answers = model.predict(as_frame([usual | {name: level} for level in CHOICES[name]]))
    assert np.diff(answers) == pytest.approx(1, abs=0.3)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(ROWS)
def test_a_rows_answer_is_its_own(model, exported, folder, rows):
    alone = np.hstack([model.predict(as_frame([row])) for row in rows])
    frame = as_frame(rows)
    np.testing.assert_allclose(model.predict(frame), alone, rtol=1e-9)
    np.testing.assert_allclose(exported(frame), alone, rtol=1e-9)
    for name, write in WRITERS.items():
        write(frame, folder / name)
        np.testing.assert_allclose(model.predict(folder / name), alone, rtol=1e-9, err_msg=name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "_BLOCK", 60)
        patch.setattr(predicting, "_BATCH_ROWS", 1)
        for name in "german.csv", "t.parquet":
            batches = pa.concat_tables(predicting.prediction_batches(model, folder / name, {}, None, []))
            np.testing.assert_allclose(batches["predicted_y"], alone, rtol=1e-9, err_msg=name)


def fitted(tmp_path, cells, delimiter=";", **read):
    lines = [f"{cell}{delimiter}{k % len(cells)}\n" for k, cell in enumerate(cells * 5)]
    (tmp_path / "old.csv").write_text(f"x{delimiter}y\n" + "".join(lines))
    model = shoal.fit(tmp_path / "old.csv", "y", task="regression", time=False, read=read, **QUICK)

    def inputs(content, **options):
        (tmp_path / "new.csv").write_text(content)
        return model.transform(tmp_path / "new.csv", **options)[:, 0].tolist()

    return inputs


@pytest.mark.parametrize(
    ("trained", "content", "expected"),
    [
        (["2.500,5", "3,5"], "x\n2.500\n", [2500]),
        (["2.500,5", "3,5"], "x,z\n2.500,1\n", [2500]),
        (["2,5", "3,5"], "x,z\n2.125,0.5\n", [2.125]),
        (["2.5", "3.5"], "x\n2.500\n", [2.5]),
        (["50 kg", "60 kg"], "x\n70\n80kg\n", [70, 80]),
        (["$5", "$6"], "x\n7 USD\n", [7]),
        (["13/01/1970", "14/01/1970"], "x\n02/01/1970\n", [1]),
        (["13/01/1970", "14/01/1970"], "x\n01/13/1970\n", [12]),
        (["1-Jan-45", "1-Jan-55"], "x\n1-Jan-46\n", [-8766]),
        (["18.00.00", "19.00.00"], "x\n12.00.00\n", [0.5]),
        (["1", "2", "3"], "x,z\nkg,m\n5,6\n", [5]),
        (["1", "2", "3"], "x,z\n,\n\n5,6\n-,-\n,\n\n", [2, 5, 2, 2]),
        (["1", "2", "3"], "who,x\n-,-\nann,5\n,\nMary Ann Smith,\n", [2, 5, 2, 2]),
        (["1", "2", "3"], "X,z\n5,6\n,\nSource: the lab,\n", [5]),
    ],
)
def test_what_training_settled_holds(tmp_path, trained, content, expected):
    assert fitted(tmp_path, trained)(content) == expected


@pytest.mark.parametrize(
    ("trained", "content", "message"),
    [
        (["2.500,5", "3,5"], "x\n2.500\n3.25\n", "'2.500' .* could be 2.5 or 2500, since the training data"),
        (["2,5", "3,5"], "x,z\n2.125,1\n", "could be 2.125 or 2125"),
        (["50 kg", "60 kg"], "x\n50 lb\n", "is in lb, but the training data was in kg"),
        (["$5", "$6"], "x\n€5\n", "is in €"),
        (["5%", "6%"], "x\n5\n", "no percent sign"),
        (["13/01/1970", "14/01/1970"], "x\n02/01/1970\n01/13/1970\n", "day-first or month-first, since"),
        (["1970-01-13", "1971-01-14"], "x\n16:00\n", "is not a date"),
        (["1", "2", "3"], "who,x,z\nbob,ND,ND\nann,1,2\n", "'ND' in column 'x', row 2"),
        (["1", "2", "3"], "who,x,z\nbob,lost,spilt\nann,1,2\n", "'lost' in column 'x', row 2"),
    ],
)
def test_a_table_that_contradicts_training_is_refused(tmp_path, trained, content, message):
    with pytest.raises(shoal.DataError, match=message):
        fitted(tmp_path, trained)(content)


def test_options_settle_a_contradiction_and_carry_over(tmp_path):
    assert fitted(tmp_path, ["2.500,5", "3,5"])("x\n2.500\n3.25\n", decimal=".") == [2.5, 3.25]
    assert fitted(tmp_path, ["<0.5", "3.5"], below_limit="half")("x\n<0.2\n") == [0.1]


def test_labelled_codes_are_read_as_in_training_whichever_of_them_occur(tmp_path):
    labels = {"age": {99: "Refused"}, "site": {1: "west", 2: "east"}}
    frame = pd.DataFrame({"age": [20, 30, 99, 50] * 3, "site": [1, 2, 2] * 4, "y": np.arange(12) / 2})
    new = pd.DataFrame({"age": [99, 99], "site": [2, 3]})
    for name, rows in ("old.sav", frame), ("new.sav", new):
        pyreadstat.write_sav(rows, tmp_path / name, variable_value_labels=labels)
    model = shoal.fit(tmp_path / "old.sav", "y", **QUICK)
    assert model.transform(tmp_path / "new.sav")[0].tolist() == [30, 1, 1]


KEPT = pa.table(
    {
        "id": [2**62 + 1, None, 2**62 + 3, 4],
        "small": pa.array([1, 2, None, 4], pa.int8()),
        "flag": [True, False, None, True],
        "day": [None, None, datetime.date(2024, 1, 2), datetime.date(2024, 1, 3)],
        "price": pa.array([None, Decimal("1.10"), Decimal("12345.67"), None], pa.decimal128(9, 2)),
        "lasted": [datetime.timedelta(hours=30), None, None, datetime.timedelta(seconds=1)],
        "label": ["01", " a ", None, "NA"],
        "parts": [[1], None, [2, 3], []],
    }
)


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setattr(predicting, "_BATCH_ROWS", 2)
    model = shoal.fit(pd.DataFrame({"x": range(9), "y": np.arange(9) / 2}), "y", **QUICK)
    pq.write_table(KEPT.append_column("x", pa.array(range(4))), tmp_path / "new.parquet")

    def kept(source, output, names):
        batches = predicting.prediction_batches(model, tmp_path / source, {}, None, names, output.endswith("xlsx"))
        write_table(batches, tmp_path / output)
        return tmp_path / output

    return kept


def test_kept_columns_keep_their_types(kept):
    assert pq.read_table(kept("new.parquet", "out.parquet", KEPT.column_names)).select(KEPT.column_names) == KEPT
    lines = kept("new.parquet", "out.csv", KEPT.column_names).read_text().splitlines()
    assert lines[1].startswith(f"{2**62 + 1},1,true,,,30:00:00,01,[1],")
    sheet = openpyxl.load_workbook(kept("new.parquet", "out.xlsx", KEPT.column_names)).active
    assert [cell.value for cell in sheet[4][:5]] == [
        str(2**62 + 3),
        None,
        None,
        datetime.datetime(2024, 1, 2),
        12345.67,
    ]


def test_a_sheet_gets_numbers_only_where_they_survive(kept, tmp_path):
    (tmp_path / "new.csv").write_text("x,a,b,c,d\n1,2.5,007,1234567890123456789,12%\n2,,8,5,13%\n")
    sheet = openpyxl.load_workbook(kept("new.csv", "out.xlsx", list("abcd"))).active
    assert [cell.value for cell in sheet[2][:4]] == [2.5, "007", "1234567890123456789", "12%"]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.text('01.,eNA %$"é#\n', max_size=20), min_size=1, max_size=6))
def test_kept_text_comes_back_identical(model, folder, cells):
    frame = as_frame([{name: each[0] for name, each in CHOICES.items()}] * len(cells)).assign(note=cells)
    frame.to_csv(folder / "notes.csv", index=False)
    batches = predicting.prediction_batches(model, folder / "notes.csv", {}, None, ["note"])
    assert pa.concat_tables(batches)["note"].to_pylist() == cells


def test_the_encoder_keeps_feature_names_in_a_pipeline():
    frame = pd.DataFrame({"a": [1.0, None, 3, 5], "b": [2.0, 1, 4, 8]})
    assert make_pipeline(SimpleImputer(), shoal.TableEncoder()).fit(frame).get_feature_names_out().tolist() == [
        "a",
        "b",
    ]
    with pytest.raises(shoal.ParameterError, match="input_features is not equal"):
        shoal.TableEncoder().fit(frame).get_feature_names_out(["b", "a"])


@pytest.mark.parametrize("kind", ["som", "competitive", "pca", "ica", "art"])
def test_maps_do_not_heed_scikit_learns_output_setting(kind):
    frame = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=list("abc"))
    expected = shoal.fit_map(frame, model=kind).transform(frame)
    with sklearn.config_context(transform_output="pandas"):
        pd.testing.assert_frame_equal(shoal.fit_map(frame, model=kind).transform(frame), expected)


def test_in_a_model_of_format_1_markers_still_replace_the_usual_ones():
    frame = pd.DataFrame({"c": ["NA", "B", "?"] * 4, "y": [0.0, 1.5, 3.0] * 4})
    model = shoal.fit(frame, "y", read={"missing": ["?"], "usual_missing": False}, **QUICK)
    expected = model.predict(frame)
    model.habits = Habits()
    del model.origin.read["usual_missing"]
    assert model.predict(frame).tolist() == expected.tolist()
    assert len(set(expected.round(3))) == 3


def test_kept_decimal_commas_become_points_like_those_of_the_predictions(kept, tmp_path):
    columns = {
        "x": (["1,5", "2,5", "3", "4"], ["1.5", "2.5", "3", "4"]),
        "late": (["1", "2", "0,10", "n/a"], ["1", "2", "0.10", "n/a"]),
        "grouped": (["1.234,5", "-2,25", "12.000,5", "7.000"], ["1234.5", "-2.25", "12000.5", "7000"]),
        "share": (["12,5%", "3%", "1,25%", "9%"], ["12.5%", "3%", "1.25%", "9%"]),
        "price": (["3,50 €", "4,00 €", "", "1,20 €"], ["3.50 €", "4.00 €", "", "1.20 €"]),
        **{name: (cells, cells) for name, cells in [("note", ["a,b", "1,2", "1,5", "c"]), ("id", ["007", "8"] * 2)]},
    }
    pd.DataFrame({name: own[0] for name, own in columns.items()}).to_csv(tmp_path / "new.csv", sep=";", index=False)
    found = pd.read_csv(kept("new.csv", "out.csv", list(columns)), dtype=str, keep_default_na=False)
    assert found[list(columns)].to_dict("list") == {name: own[1] for name, own in columns.items()}
    assert openpyxl.load_workbook(kept("new.csv", "out.xlsx", ["grouped"])).active["A2"].value == 1234.5
    (tmp_path / "new.csv").write_text('x,thousands\n1.5,"1,234"\n2.5,"12,345.5"\n')
    assert list(pd.read_csv(kept("new.csv", "out.csv", ["thousands"])).thousands) == ["1,234", "12,345.5"]

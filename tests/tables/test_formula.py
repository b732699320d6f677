import numpy as np
import pandas as pd
import pytest
from support import assert_matches, oracle, plants

import shoal
from shoal.tables.encoding.rows import Roles
from shoal.tables.reading.table import open_table
from shoal.workflow.preparing import prepare

R = oracle("model_matrix")


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_terms_span_the_columns_of_rs_model_matrix(case):
    frame = pd.DataFrame(R["data"])
    for name, levels in R["factor_levels"].items():
        frame[name] = pd.Categorical(frame[name], levels, ordered=name in R["ordered"])
    prepared, _ = prepare(
        open_table(frame.loc[case["rows_kept"], case["data_columns"]]), case["formula"], "regression", Roles()
    )
    encoding, theirs = prepared.learned.encoding, np.array(case["matrix"], float)
    ours = np.column_stack([np.ones(len(theirs)), prepared.learned.inputs])
    assert [":".join(str(encoding.variables[v]) for v in term) for term in encoding.terms] == case["terms"]
    assert ours.shape == theirs.shape
    assert len({np.linalg.matrix_rank(matrix) for matrix in (ours, theirs, np.hstack([ours, theirs]))}) == 1
    assert_matches(prepared.used.targets.ravel(), np.ravel(case.get("neuralnet_response", case["response"])))


@pytest.mark.parametrize("left", ["log(y)", "sqrt(y)", "log10(y + 1)", "I(1 / y)", "I(3 - y * 2)", "I(y^2)"])
def test_a_transformed_response_is_predicted_in_its_own_units(left):
    y = np.linspace(1, 9, 30)
    x = eval(left.replace("^", "**"), vars(np) | {"I": np.array, "y": y})
    frame = pd.DataFrame({"x": x, "y": y})
    model = shoal.fit(frame, f"{left} ~ .", hidden=(), weight_decay=0)
    assert model.input_names == ["x"]
    assert_matches(model.predict(frame), y, 1e-5)
    lower, upper = model.predict_interval(frame).T
    assert (lower <= upper).all()
    assert model.held_out_.constant["rmse"] == pytest.approx(y.std(), rel=0.3)


def test_awkward_names_and_factors():
    frame = pd.DataFrame({"a.b": [1.0, 2, 4, 8] * 3, "mass (g)": range(12), "k": [3, 5, 7] * 4})
    model = shoal.fit(frame, "log(`a.b`) ~ . - K + factor(k) + log1p(`mass (g)`) + I(k > 4)", hidden=(), validate=False)
    assert model.input_names == ["mass (g)", "factor(k)=5", "factor(k)=7", "log1p(mass (g))", "I(k>4)"]
    assert_matches(model.transform(frame.iloc[[1]]), [[1, 1, 0, np.log(2), 1]])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("heigth", "Did you mean 'height'"),
        ("height ~ dose + sheer", "Did you mean 'share'"),
        ("height ~ dose + log(height)", "is the response"),
        ("height ~ __import__(dose)", "cannot call"),
        ("height ~ I(dose.__class__)", "no column"),
        ("height ~ I([dose for dose in soil])", "cannot be read"),
        ("height ~ dose +", "at its end"),
        ("height ~ dose^2", r"write I\(dose\^2\)"),
        ("height ~ log(soil)", "holds text"),
        ("height ~ log(dose - 1000)", "undefined in column 'dose', row"),
        ("abs(height) ~ dose", "cannot be turned back"),
        ("height ~ " + "(" * 500 + "dose" + ")" * 500, "nested"),
        ("height ~ (" + "+".join(f"I(dose^{k})" for k in range(60)) + ")^30", "more than 5,000 terms"),
        ("height ~ 1", "No input is left"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_formula_is_refused(formula, message):
    with pytest.raises(shoal.ShoalError, match=message):
        shoal.fit(plants(20), formula)

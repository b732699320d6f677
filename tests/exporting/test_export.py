import re
import runpy
import sys
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from exports import (
    assess_in_c,
    assess_in_node,
    assess_in_octave,
    assess_in_onnx,
    assess_in_python,
    compiled,
    recalculated,
    run_c,
    run_python,
    type_into_workbook,
)
from support import assert_matches, curve, plants

import shoal
from shoal.cli import main
from shoal.core.rows import Rows
from shoal.ensemble.committee import Committee
from shoal.ensemble.fence import Fence
from shoal.runtime.workers import start_workers
from shoal.validation.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore::shoal.ShoalWarning")

X, y = curve(120)
CLASSES = np.array(["low", "mid", "high"])[np.digitize(y, [0, 1])]
FRAME = plants(200).assign(town=[f"t{k % 30}" for k in range(200)], gears=np.arange(200) % 3 + 4)
FRAME["size"] = pd.Categorical.from_codes(np.arange(200) % 4 - 1, ["S", "M", "L"], ordered=True)
FRAME["dose"] = np.exp(FRAME.dose / 400)
NEW = FRAME[:5].assign(
    soil=["CLAY", None, "None", "sand", "tourbe séchée"],
    town=["t1", "t29", "new", None, "t3"],
    gears=[4, 5, 9, np.nan, 6],
)
NEW.loc[1, "dose"], NEW.loc[2, "dose"], NEW.loc[4, "sown"] = np.nan, -1, pd.NaT
NASTY = ["=1+1", 'a "b" */ /* c', "x\ny'''", "\\ ??/ @exp §{0}", "*"]
HOSTILE = pd.DataFrame(
    {
        NASTY[0]: X[:, 0],
        NASTY[1]: np.resize(NASTY, 120),
        NASTY[3]: X[:, 1],
        NASTY[2]: np.array(NASTY)[np.digitize(y, [0, 1])],
    }
)
ALL_KINDS = [
    "tanh",
    "logistic",
    "relu",
    "softplus",
    "sine",
    "cosine",
    "gaussian",
    "exponential",
    "saturating_linear",
    "identity",
    "clipped_logistic",
    shoal.Tanh(2),
]
QUICK = {"max_iter": 4, "n_jobs": 1}


def every_member():
    """A default committee, in which each kind of member that it may try has a share."""
    model = shoal.fit(FRAME.assign(height=np.exp(FRAME.height)), "height ~ . - town - size", max_iter=4, n_jobs=1)
    fitted, rng = model.model_, np.random.default_rng(0)
    inputs = model.encode(FRAME)[rng.integers(200, size=2500)]
    inputs[:, :2] *= rng.uniform(0.9, 1.1, (2500, 2))
    rows, kinds = Rows(inputs, fitted.answers(inputs) * rng.lognormal(0, 0.5, (2500, 1)), np.ones(2500)), {}
    with start_workers(1) as workers:
        for problem in Problem(fitted.task, rows[:100]), Problem(fitted.task, rows):
            for entrant in model.learner.entrants(problem):
                kind = re.sub(r"\d+-|\d+", "", str(vars(entrant).get("config", entrant)))
                kinds[kind] = kinds.get(kind) or entrant.learn(replace(problem, table=rows[:100]), workers)
    assert len(kinds) > 5
    parts = tuple(kinds.values())
    committee = Committee(parts, (1 / len(parts),) * len(parts), fitted.task.loss, Fence.around(rows))
    return replace(model, fitted=replace(fitted, predictor=committee))


EVERYWHERE = {
    "every member": every_member,
    "formula": lambda: shoal.fit(
        FRAME,
        "log(height) ~ log(dose) * soil + share:covered + factor(gears) + I(share^2 > 0.2) + sown + size",
        hidden=(3,),
        validate=False,
        **QUICK,
    ),
    "marked": lambda: shoal.fit(
        FRAME, "height ~ gears + soil", hidden=(2,), read={"missing": [9, 4]}, validate=False, **QUICK
    ),
    "ordinal": lambda: shoal.fit(
        FRAME.assign(height=pd.qcut(FRAME.height, 4, labels=list("abcd"))),
        "height",
        hidden=(2,),
        n_networks=2,
        validate=False,
        **QUICK,
    ),
    "hostile": lambda: shoal.fit(HOSTILE, NASTY[2], hidden=(2,), validate=False, **QUICK),
    "activations": lambda: shoal.MLPRegressor((12, 2), activation=[ALL_KINDS, "tanh"], skip="all", **QUICK).fit(
        X, np.column_stack([y, -y])
    ),
    "steps": lambda: shoal.MLPClassifier((3,), activation=[["step", "sign", "step"]], loss="zero_one", **QUICK).fit(
        X, CLASSES
    ),
    "poisson": lambda: shoal.MLPRegressor((2,), loss="poisson", **QUICK).fit(X, (y + 2).round()),
    "angular": lambda: shoal.MLPRegressor((2,), loss="angular", n_networks=3, **QUICK).fit(X, (y + 6) % (2 * np.pi)),
    "binary": lambda: shoal.MLPClassifier((2,), **QUICK).fit(X, (y > 0.5) * 7),
    "labels": lambda: shoal.MLPClassifier((2,), **QUICK).fit(X, (X[:, :2] > 0).astype(int)),
    "perceptron": lambda: shoal.Perceptron().fit(X, CLASSES),
    "adaline": lambda: shoal.fit(
        FRAME.assign(height=np.where(FRAME.height > 5, "tall", "short")), "height", "adaline", validate=False
    ),
    "kan": lambda: shoal.fit(
        FRAME, "height ~ share + soil", "kan", hidden=(2,), grid=4, n_networks=2, validate=False, **QUICK
    ),
    "kernel": lambda: shoal.RBFRegressor(n_centres=20).fit(X, np.column_stack([y, X[:, 2] + y])),
    "kernel classes": lambda: shoal.RBFClassifier().fit(X, CLASSES),
    "design": lambda: shoal.MLPRegressor(**QUICK).fit(np.sign(X[:12].round()), y[:12]),
    "exact kernel": lambda: shoal.RBFRegressor(centres="all").fit(X[:40], y[:40]),
    "skewed": lambda: shoal.fit(
        FRAME.assign(height=np.exp(FRAME.height * 2)), "height", hidden=(2,), bounds=(0, None), **QUICK
    ),
    "one kan": lambda: shoal.KANRegressor((2,), grid=3, **QUICK).fit(X, y),
    "ica": lambda: shoal.ICA().fit(X),
}
AS_CODE = {
    **{
        basis: lambda basis=basis: shoal.RBFRegressor(basis=basis, n_centres=9, ridge=1e-3).fit(X, y)
        for basis in ("gaussian", "multiquadric", "thin_plate")
    },
    "rbf classes": lambda: shoal.RBFClassifier(normalized=True, n_centres=9).fit(X, CLASSES),
    "dda": lambda: shoal.RBFClassifier("dda").fit(X, CLASSES),
    "grnn": lambda: shoal.fit(FRAME, "height", "grnn", validate=False),
    "pnn": lambda: shoal.PNN(priors="uniform").fit(X, CLASSES),
    **{
        metric: lambda metric=metric: shoal.fit_map(FRAME, ". - height", label="soil", shape=(3, 4), metric=metric)
        for metric in ("euclidean", "manhattan", "cosine")
    },
}


@cache
def case(name):
    """The model, new rows, and its values and labels for them."""
    model = (EVERYWHERE | AS_CODE)[name]()
    rows = HOSTILE[:5] if name == "hostile" else NEW if hasattr(model, "encoding") else curve(5, seed=1)[0] * 1.5
    if isinstance(model, shoal.TableMap):
        answers = model.transform(rows)
        return model, rows, answers.iloc[:, :-1].to_numpy(float), answers.iloc[:, -1].tolist()
    estimator, inputs = getattr(model, "estimator", model), model.encode(rows) if hasattr(model, "encoding") else rows
    method = next(
        name for name in ("transform", "predict_proba", "decision_function", "predict") if hasattr(estimator, name)
    )
    values = model.predict(rows) if method == "predict" else getattr(estimator, method)(inputs)
    has_labels = hasattr(estimator, "classes_") and name != "labels"
    return model, rows, values.reshape(len(rows), -1), list(map(str, model.predict(rows))) if has_labels else None


def check(name, found, tolerance=1e-9):
    model, rows, values, labels = case(name)
    fitted, expected = getattr(model, "model_", None), {"values": values}
    if fitted and fitted.has_intervals:
        expected["lower"], expected["upper"] = np.moveaxis(model.predict_interval(rows), -1, 0)
    if fitted and fitted.novelty:
        expected["novelty"] = fitted.novelty(model.encode(rows) if hasattr(model, "encoding") else rows)
    for key, own in expected.items():
        assert_matches(np.reshape(found[key], own.shape), own, tolerance)
    assert (list(map(str, found["label"])) if "label" in found else None) == labels
    if "status" in found and isinstance(model, shoal.TableModel):
        assert [status > 1 for status in found["status"]] == warned(name)


@cache
def warned(name):
    """Whether Shoal itself warns of each row."""
    model, rows, found = *case(name)[:2], []
    for k in range(len(rows)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.predict(rows[k : k + 1])
        found.append(any("less reliable" in str(each.message) for each in caught))
    return found


@pytest.mark.parametrize("name", EVERYWHERE | AS_CODE)
def test_c_and_python_give_the_models_answers(name, tmp_path):
    check(name, assess_in_python(*case(name)[:2], tmp_path))
    check(name, assess_in_c(*case(name)[:2], tmp_path))
    check(name, assess_in_c(*case(name)[:2], tmp_path, "single"), 1e-4)


@pytest.mark.parametrize("name", EVERYWHERE)
def test_onnx_gives_the_models_answers(name, tmp_path):
    check(name, assess_in_onnx(*case(name)[:2], tmp_path))
    check(name, assess_in_onnx(*case(name)[:2], tmp_path, "single"), 1e-4)


@pytest.mark.parametrize("assess", [assess_in_node, assess_in_octave])
def test_javascript_and_octave_give_the_models_answers(assess, tmp_path):
    names = list(EVERYWHERE | AS_CODE)
    for name, found in zip(names, assess([case(name)[:2] for name in names], tmp_path), strict=True):
        check(name, found)


def test_workbooks_give_the_models_answers(tmp_path):
    for name in EVERYWHERE:
        type_into_workbook(*case(name)[:2], tmp_path / f"{name}.xlsx")
    type_into_workbook(
        case("formula")[0],
        NEW.assign(share=["0,5", 0.5, 0.5, 0.5, 0.5], covered=[True, "maybe", " Yes", 1, True], soil="CLAY "),
        tmp_path / "typed.xlsx",
    )
    sheets = recalculated(tmp_path)
    for name in EVERYWHERE:
        (_, _, values, labels), (head, *rows) = case(name), sheets[name]
        end = head.index("check")
        found = {"values": [row[end - values.shape[1] : end] for row in rows[:5]]}
        found |= {"label": [row[end - values.shape[1] - 1] for row in rows[:5]]} if labels else {}
        for key in "lower", "upper", "novelty":
            found[key] = [[row[j] for j, own in enumerate(head) if str(own).startswith(key)] for row in rows[:5]]
        check(name, found)
        assert len(rows) == 5 or not any(rows[5][: end + 1])
    end = sheets["typed"][0].index("check")
    assert [row[end][:2] for row in sheets["typed"][1:6]] == ["A ", "A ", "ok", "ok", "ok"]
    expected = case("formula")[0].predict(NEW.assign(share=0.5, covered=True, soil="clay"))
    assert_matches([row[end - 1] for row in sheets["typed"][3:6]], expected[2:])


def test_a_fresh_workbook_shows_a_worked_example_and_keeps_text_as_text(tmp_path):
    model = case("hostile")[0]
    [path] = shoal.export(model, tmp_path / "m.xlsx")
    head, example = list(openpyxl.load_workbook(path, data_only=True)["Predict"].values)[:2]
    assert head[:3] == tuple(model.encoding.kinds)
    assert_matches(example[4:7], model.predict_proba(pd.DataFrame([example[:3]], columns=head[:3]))[0])
    book = openpyxl.load_workbook(path)
    assert {cell.data_type for cell in book["Predict"][1]} <= {"s", "n"}
    assert "f" not in {cell.data_type for row in book["Weights"] for cell in row}


def test_a_gap_that_the_model_cannot_fill_is_no_answer(tmp_path):
    model, gappy = case("binary")[0], np.array([0, np.nan, 0])
    assert compiled(model, tmp_path, "double")[0].net_predict(gappy.ctypes, np.empty(2).ctypes) == -1
    with pytest.raises(ValueError, match="Row 0"):
        run_python(model, gappy[None], tmp_path, 2)


@pytest.mark.parametrize(
    ("model", "name", "message"),
    [
        (lambda: shoal.LVQ().fit(X, CLASSES), "m.c", "LVQ cannot be exported"),
        (lambda: case("pnn")[0], "m.onnx", r"Use \.c, \.m"),
        (lambda: case("binary")[0], "m.txt", "which format"),
        (lambda: case("binary")[0], 'a"b.c', "cannot include"),
        (lambda: shoal.MLPRegressor((9000,), max_iter=0, trainer="adam").fit(X, y), "m.xlsx", "distill"),
        (
            lambda: shoal.MLPRegressor((2,), activation=shoal.CustomActivation("own", np.sin, np.cos)).fit(X, y),
            "m.py",
            "'own'",
        ),
    ],
)
def test_what_cannot_be_exported_is_refused_and_leaves_no_file(model, name, message, tmp_path):
    with pytest.raises(shoal.ParameterError, match=message):
        shoal.export(model(), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_weights_that_cancel_stay_in_double_precision(tmp_path):
    slope = shoal.from_weights([[[0.5, 0.500001], [1, 1]], [[0], [-1e6], [1e6]]], activation="tanh")
    assert_matches(run_c(slope, X[:5, :1], tmp_path, 1)[0], np.cosh(X[:5, :1] + 0.5) ** -2, 1e-5)
    for assess in assess_in_c, assess_in_onnx:
        assert_matches(assess(slope, X[:5, :1], tmp_path, "single")["values"], slope.predict(X[:5, :1])[:, None], 1e-6)
    assert "too few digits" in (tmp_path / "net.c").read_text()


def test_a_construction_is_exported_as_its_mlp(tmp_path):
    network, rows = shoal.superposition.approximate(np.hypot, [(1, 2)] * 2, tol=1e-6), 1 + X[:5, :2] ** 2 / 4
    assert_matches(run_c(network.to_mlp(), rows, tmp_path, 1)[0][:, 0], np.hypot(*rows.T), 1e-6)


def test_the_command_spares_a_header_of_the_users_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shoal.save(case("binary")[0], "m.shoal")
    for _ in range(2):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["export", "m.shoal", "m.c"])
    (tmp_path / "m.h").write_text("mine")
    with pytest.raises(SystemExit, match="not from Shoal"):
        main(["export", "m.shoal", "-o", "m.c"])
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(SystemExit, match=r"\[onnx\]"):
        main(["export", "m.shoal", "m.onnx"])
    assert (tmp_path / "m.h").read_text() == "mine"


@pytest.mark.parametrize("suffix", [".c", ".m", ".js", ".py", ".xlsx", ".onnx"])
def test_only_shoals_own_files_are_replaced(suffix, tmp_path):
    model, path = case("binary")[0], tmp_path / f"work{suffix}"
    for _ in range(2):
        shoal.export(model, path)
    openpyxl.Workbook().save(path) if suffix == ".xlsx" else path.write_text("mine")
    before = path.read_bytes()
    with pytest.raises(shoal.ParameterError, match="not from Shoal"):
        shoal.export(model, path)
    assert path.read_bytes() == before


def test_cells_that_only_look_like_dates_or_truths_are_refused(tmp_path):
    model = shoal.fit(FRAME, "height ~ sown + covered", hidden=(), validate=False)
    predict = runpy.run_path(shoal.export(model, tmp_path / "m.py")[0])["predict"]
    rows = pd.DataFrame({"sown": [20210304, "20210304", NEW.sown[0]], "covered": [1, 1, 2]})
    for row in rows.to_dict("records"):
        with pytest.raises(ValueError, match="must hold a"):
            predict({name: [cell] for name, cell in row.items()})
    type_into_workbook(model, rows, tmp_path / "m.xlsx")
    assert [cells[3] for cells in recalculated(tmp_path)["m"][1:4]] == ["A cell has the wrong type"] * 3


def test_a_copy_learns_a_column_that_one_row_moves():
    for place in range(6):
        rows = np.column_stack([X[:15, 0], np.arange(15) == place])
        teacher = shoal.from_weights([0, 1, 5], (2, 1))
        assert shoal.distill(teacher, rows, hidden=()).predict(rows) == pytest.approx(teacher.predict(rows), abs=0.01)

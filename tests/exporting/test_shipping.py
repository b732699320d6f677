"""What an export says about its rows, its size and its precision."""

import re
import runpy
import subprocess
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from exports import (
    assess_in_c,
    assess_in_onnx,
    assess_in_python,
    in_node,
    needs,
    recalculated,
    type_into_workbook,
)
from support import assert_matches, plants, rmse

import shoal
from shoal.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::shoal.ShoalWarning")
QUICK = {"hidden": (3,), "max_iter": 8, "n_jobs": 1}


def oven(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    heat, soak = rng.uniform(168, 182, n_rows), rng.uniform(0, 1, n_rows)
    frame = pd.DataFrame({"heat": heat, "power": 2 * heat + rng.normal(0, 0.1, n_rows), "soak": soak})
    frame["line"] = rng.choice(["a", "b"], n_rows)
    return frame.assign(y=np.sin(heat / 3) + soak**2 + rng.normal(0, 0.05 + 0.2 * soak))


ROWS = pd.DataFrame(
    [
        (175, 350, 0.5, "a"),
        (183, 366, 0.5, "a"),
        (175, 350, None, "a"),
        (175, 350, 0.5, "c"),
        (170, 362, 0.5, "b"),
        (350, 700, 0.5, "a"),
    ],
    columns=["heat", "power", "soak", "line"],
)


@cache
def fitted():
    return shoal.fit(oven(300), "y", n_networks=3, **QUICK)


def run(*words):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(list(map(str, words)))


def test_each_status_is_told(tmp_path):
    for assess in assess_in_python, assess_in_onnx, assess_in_c:
        assert list((found := assess(fitted(), ROWS, tmp_path))["status"]) == [0, 1, 2, 3, 4, 5]
    assert found["returned"] == [0, 0, 0, 0, 0, 5]
    type_into_workbook(fitted(), ROWS, tmp_path / "m.xlsx")
    words = [row[5] for row in recalculated(tmp_path)["m"][1:7]]
    assert [each.split()[-1] for each in words] == ["ok", "range", "imputed", "new", "rows", "range"]
    ranges = list(openpyxl.load_workbook(tmp_path / "m.xlsx")["Ranges"].values)
    assert ranges[1][:3] == pytest.approx(("heat", oven(300).heat.min(), oven(300).heat.max()))


def test_a_classifier_gives_no_class_far_outside_but_still_assesses(tmp_path):
    model = shoal.fit(oven(100).assign(y=lambda t: t.y > 0.5), "y", validate=False, **QUICK)
    found = assess_in_c(model, ROWS, tmp_path)
    assert [place < 0 for place in found["returned"]] == [False] * 5 + [True]
    assert found["label"] == list(map(str, model.predict(ROWS)))


def test_intervals_follow_the_level_the_subject_and_the_time(tmp_path):
    rng, frame = np.random.default_rng(0), plants(300)
    frame["plot"] = [f"p{k % 20}" for k in range(300)]
    frame["height"] += rng.normal(size=20)[np.arange(300) % 20]
    model = shoal.fit(frame, "height ~ share + plot + sown", groups="plot", time="sown", **QUICK | {"hidden": ()})
    assert model.model_.drift and model.model_.known_intervals
    rows = frame[:4].assign(
        plot=["p1", "other", None, "p2"], sown=pd.to_datetime(["2024-03-01", "2025-02-01", "2024-12-01", None])
    )
    found = assess_in_onnx(model, rows, tmp_path, level=0.8)
    assert_matches(np.hstack([found["lower"], found["upper"]]), model.predict_interval(rows, 0.8))


def test_single_precision_is_right_for_a_time_stamp(tmp_path):
    seconds = np.random.default_rng(0).uniform(0, 600, 200)
    frame = pd.DataFrame({"stamp": 1.7e9 + seconds, "load": seconds[::-1] / 600, "y": np.sin(seconds / 100)})
    model = shoal.fit(frame, "y ~ stamp + load", time=False, **QUICK)
    for assess in assess_in_c, assess_in_onnx:
        found = assess(model, frame[:20], tmp_path, "single")
        assert_matches(np.hstack([found["lower"], found["upper"]]), model.predict_interval(frame[:20]), 1e-4)
        assert_matches(found["values"][:, 0], model.predict(frame[:20]), 1e-4)


@pytest.mark.parametrize("name", ["2nd", "my-model", "end", "tanh"])
def test_a_name_that_matlab_cannot_call_is_refused(name, tmp_path):
    with pytest.raises(shoal.ParameterError, match="MATLAB cannot call"):
        shoal.export(fitted(), tmp_path / f"{name}.m")


def test_javascript_keeps_names_as_text_and_refuses_what_it_cannot_read(tmp_path):
    names = ["</script>`${1}`", "__proto__", "a '*/b"]
    model = shoal.fit(oven(60).set_axis([*names, "line", "y"], axis=1), "y", hidden=(), validate=False)
    assert "</" not in shoal.export(model, tmp_path / "m.mjs")[0].read_text()
    script = """import * as net from "./m.mjs";
    const tried = (row) => { try { return net.predict(row); } catch (error) { return error.message; } };
    const rows = [[175, "350", 0.5, " B "], [175, "hot", 0.5, "b"], { line: "b" }, [175]];
    console.log(JSON.stringify([net.INPUTS.map((each) => each.name), ...rows.map(tried)]));"""
    shown, good, *bad = in_node(script, tmp_path)
    assert shown[:3] == names
    assert_matches(good, model.predict(pd.DataFrame([[175, 350, 0.5, "b"]], columns=shown))[0])
    assert "must be a number" in bad[0] and "The row has no" in bad[1] and "4 inputs" in bad[2]


def object_size(folder, command, sizer="size"):
    needs(command.split()[0])
    subprocess.run(command.split(), cwd=folder, check=True)
    text, data, bss = map(int, subprocess.check_output([sizer, "built"], cwd=folder).split()[6:9])
    return text + data, data + bss


def test_a_copy_of_a_loaded_model_fits_its_budget_and_has_honest_intervals(tmp_path):
    shoal.save(fitted(), tmp_path / "m.shoal")
    small, fresh = (
        shoal.distill(shoal.load(tmp_path / "m.shoal"), oven(300), max_bytes=6000, max_iter=10),
        oven(2000, 1),
    )
    assert rmse(small.predict(fresh), fresh.y) < 1.08 * rmse(fitted().predict(fresh), fresh.y)
    assert 0.93 < small.evaluate(fresh)["coverage"] < 0.98
    assert "6,000 bytes allowed" in " ".join(small.summary().split())
    found = assess_in_c(small, ROWS, tmp_path)
    assert_matches(np.hstack([found["lower"], found["upper"]]), small.predict_interval(ROWS))
    assert (found["status"][0], found["status"][-1]) == (0, 5) and found["novelty"][-1] > 0.99 > found["novelty"][0]
    told = int(re.search(r"FLASH_BYTES (\d+)", (tmp_path / "net.h").read_text())[1])
    assert (
        0.7 * told
        < object_size(tmp_path, "gcc -Os -c net.c -o built")[0]
        <= told
        == small.distillation_["bytes"]
        <= 6000
    )
    shoal.export(small, tmp_path / "net.c", precision="single")
    (tmp_path / "main.c").write_text(
        '#include "net.h"\nint main(void) { float x[4] = {0}; net_answer a;'
        ' x[3] = net_code(3, ""); return net_assess(x, &a); }'
    )
    flash, ram = object_size(
        tmp_path, "avr-gcc -mmcu=atmega328p -std=c99 -Os -Wall -Werror main.c net.c -lm -o built", "avr-size"
    )
    assert flash < 16_000 and ram < 16


def test_a_budget_too_small_names_the_least_that_works_and_a_large_one_loses_nothing():
    with pytest.raises(shoal.ParameterError, match="least that works") as caught:
        shoal.distill(fitted(), max_bytes=500)
    least = int(re.findall(r"[\d,]+\d", str(caught.value))[-1].replace(",", ""))
    assert shoal.distill(fitted(), max_bytes=least, max_iter=5).distillation_["bytes"] <= least
    with pytest.raises(shoal.ParameterError, match=f"{least:,}"):
        shoal.distill(fitted(), max_bytes=least - 1)
    whole = shoal.distill(fitted(), max_bytes=10**6)
    assert (whole.predict(ROWS) == fitted().predict(ROWS)).all() and "nothing was lost" in whole.summary()


def test_the_command_tells_the_size_and_fits_a_budget_with_or_without_data(tmp_path, capsys):
    rows = np.random.default_rng(0).uniform(-1, 1, (20, 2))
    model = shoal.fit({"a": rows[:, 0], "b": rows[:, 1], "y": rows[:, 0] ** 2 + rows[:, 1]}, "y", "rbf")
    shoal.save(model, saved := tmp_path / "m.shoal")
    pd.DataFrame(rows, columns=["a", "b"]).to_csv(tmp_path / "rows.csv", index=False)
    run("export", saved, tmp_path / "m.js")
    assert f"{(tmp_path / 'm.js').stat().st_size:,} bytes" in " ".join(capsys.readouterr().err.split())
    for more in [], ["--data", tmp_path / "rows.csv"]:
        run("export", saved, tmp_path / "net.c", "--max-bytes", "3KB", *more)
        told = " ".join(capsys.readouterr().err.split())
        assert "of the 3,072 bytes" in told and "differs by" in told and ("synthetic" in told) != bool(more)


def test_a_dynamic_model_keeps_as_many_networks_as_fit(tmp_path, capsys):
    u = np.random.default_rng(0).normal(size=200)
    shoal.save(
        shoal.NARX((3,), n_networks=6, max_iter=3, n_jobs=1).fit(u, np.tanh(np.roll(u, 1))), tmp_path / "m.shoal"
    )
    run("export", tmp_path / "m.shoal", tmp_path / "net.c", "--max-bytes", 8000)
    assert re.search(r"keeps [1-5] of 6", capsys.readouterr().err)
    assert object_size(tmp_path, "gcc -Os -c net.c -o built")[0] <= 8000


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_short_double_is_refused_only_where_it_would_be_wrong(precision, tmp_path):
    needs("avr-gcc")
    x = np.random.default_rng(0).uniform(0, 1, (30, 2))
    y = np.sin(5 * x[:, 0]) * np.exp(x[:, 1])
    stamped = shoal.fit(pd.DataFrame({"t": 1.7e9 + 3600 * x[:, 0], "y": y}), "y ~ t", **QUICK)
    for model, words in (stamped, "time stamp"), (shoal.RBFRegressor().fit(x, y), "few digits"), (fitted(), ""):
        shoal.export(model, tmp_path / "net.c", precision=precision, bare=True)
        run = subprocess.run(
            ["avr-gcc", "-mmcu=atmega328p", "-c", "net.c"], cwd=tmp_path, capture_output=True, text=True
        )
        assert words in run.stderr and bool(run.returncode) == bool(words)


def test_names_and_levels_are_taken_as_they_were_typed(tmp_path):
    rows = oven(40).replace({"a": "x\ny"}).rename(columns={"heat": "heat\n(C) ", "soak": "soak\xa0 time"})
    model, row = shoal.fit(rows, "y", **QUICK), rows[rows["line"] == "x\ny"][:1]
    predict, truth = runpy.run_path(shoal.export(model, tmp_path / "net.py")[0])["predict"], model.predict(row)
    assert_matches(predict(row), truth)
    with pytest.raises(ValueError, match="no column 'line'"):
        predict(row.drop(columns="line"))
    shoal.export(model, tmp_path / "net.mjs")
    script = f"console.log((await import('./net.mjs')).predict({row.iloc[0].to_json(double_precision=15)}))"
    assert_matches([in_node(script, tmp_path)], truth)
    session = pytest.importorskip("onnxruntime").InferenceSession(shoal.export(model, tmp_path / "net.onnx")[0])
    feed = {" ".join(name.split()): row[[name]].to_numpy() for name in rows.columns[:-1]}
    assert_matches(session.run(["predictions"], feed)[0][:, 0], truth)


def test_a_copy_made_without_data_allows_for_the_patterns_of_real_rows(tmp_path):
    def batches(n_rows, seed):
        """Each of 30 recipes has settings and a level of its own, which no summary of the rows holds."""
        recipes, rng = np.random.default_rng(0).normal(size=(30, 4)), np.random.default_rng(seed)
        rows = pd.DataFrame(recipes[rng.integers(30, size=n_rows)], columns=list("abcy"))
        return rows + rng.normal(0, [0.05, 0.05, 0.05, 0.4], rows.shape)

    model, fresh = shoal.fit(batches(200, 1), "y", "rbf"), batches(2000, 2)
    shoal.save(model, tmp_path / "m.shoal")
    small = shoal.distill(shoal.load(tmp_path / "m.shoal"), hidden=(4,), max_iter=30, n_jobs=1)
    assert small.distillation_["rmse_after"] == pytest.approx(rmse(small.predict(fresh), fresh.y), rel=0.15)
    assert small.evaluate(fresh)["coverage"] > 0.93

"""Exports in their real programs, and copies within a budget, on public tables."""

import contextlib
import ctypes
import runpy
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import shoal
from benchmarks.common import case, numeric_splits, rmse

SETS = "yacht", "energy", "concrete", "wine-red", "kin8nm", "power"
_ENSEMBLES = {}
_AVR_MAIN = """#include "net.h"
volatile float given[NET_INPUTS], result;
int main(void) {
    float x[NET_INPUTS];
    net_answer answer;
    for (int j = 0; j < NET_INPUTS; j++) x[j] = given[j];
    result = (float)net_assess(x, &answer) + answer.y[0] + answer.lower[0];
}"""


def _sizes(program, file, folder):
    """Flash and static RAM."""
    text, data, bss = map(int, subprocess.check_output([program, file], cwd=folder).split()[6:9])
    return text + data, data + bss


def _compiled(model, X, folder):
    """The object's bytes, and its prediction, lower and upper bound for each row."""
    shoal.export(model, Path(folder, "net.c"))
    subprocess.run("gcc -Os -fPIC -c net.c && gcc -shared net.o -o net.so -lm", shell=True, cwd=folder, check=True)
    library, answers = ctypes.CDLL(str(Path(folder, "net.so"))), np.empty((len(X), 4))
    for x, answer in zip(np.ascontiguousarray(X), answers, strict=True):
        library.net_assess(x.ctypes, answer.ctypes)
    return _sizes("size", "net.o", folder)[0], answers[:, :3]


def _coverage(bounds, y):
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


def _copies(max_bytes, n_splits):
    """For each table: its figures over the first few splits, and the last copy."""
    for name, splits in numeric_splits():
        results = []
        for k, (X, y, new_X, new_y) in enumerate(splits[:n_splits]):
            teacher = _ENSEMBLES[name, k] = _ENSEMBLES.get((name, k)) or shoal.MLPRegressor().fit(X, y)
            copy = shoal.distill(teacher, X, max_bytes=max_bytes)
            with tempfile.TemporaryDirectory() as folder:
                size, answers = _compiled(copy, new_X, folder)
            errors = (rmse(each, new_y) for each in (teacher.predict(new_X), answers[:, 0]))
            covered = (_coverage(each, new_y) for each in (teacher.predict_interval(new_X), answers[:, 1:]))
            results.append((size, *errors, *covered))
        _, before, after, theirs, ours = np.mean(results, axis=0)
        figures = {"Set": name, "Splits": len(results), "Largest object": max(results)[0]}
        figures |= {"Ensemble": before, "Copy": after, "Loss": f"{after / before - 1:.1%}"}
        yield figures | {"Ensemble covers": f"{theirs:.1%}", "Copy covers": f"{ours:.1%}"}, copy


@case
def within_16_kb(setup):
    """Test RMSE and 95% coverage of a 16 KB copy, from its object by gcc -Os."""
    for figures, _ in _copies(16384, 3):
        yield figures


@case
def within_4_kb(setup):
    """The same for 4 KB, with the flash and static RAM of a whole program for an ATmega328P, by avr-gcc -Os."""
    for figures, copy in _copies(4096, 1):
        with tempfile.TemporaryDirectory() as folder:
            shoal.export(copy, Path(folder, "net.c"), precision="single")
            Path(folder, "main.c").write_text(_AVR_MAIN)
            command = ["avr-gcc", "-mmcu=atmega328p", "-std=c99", "-Os", "main.c", "net.c", "-lm"]
            subprocess.run(command, cwd=folder, check=True)
            yield figures | dict(zip(["AVR flash", "AVR RAM"], _sizes("avr-size", "a.out", folder), strict=True))


@case
def agreement(setup):
    """Largest relative difference from `predict` and `predict_interval`: the default ensemble, on a table with
    categories, a date and gaps made of each set's first 600 rows. It runs the tests' own runners."""
    runners = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "tests" / "exports.py"))
    for name in SETS:
        table = _untidy(*setup.uci(name))
        model, rows = shoal.fit(table[5:], "y"), table[:5].drop(columns="y")
        truth = np.column_stack([model.predict(rows), model.predict_interval(rows)])
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            found = {
                "gcc": runners.assess_in_c(model, rows, folder),
                "Octave": runners.assess_in_octave([(model, rows)], folder)[0],
                "Node": runners.assess_in_node([(model, rows)], folder)[0],
                "onnxruntime": runners.assess_in_onnx(model, rows, folder),
                "LibreOffice": _in_workbook(runners, model, rows, folder),
                "gcc, single": _unless_refused(runners.assess_in_c, model, rows, folder, "single"),
                "onnxruntime, single": _unless_refused(runners.assess_in_onnx, model, rows, folder, "single"),
            }
        yield {"Set": name} | {program: _difference(answers, truth) for program, answers in found.items()}


def _untidy(X, y):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        np.column_stack([X, y])[rng.permutation(len(y))[:600]], columns=[*"abcdefghijk"[: X.shape[1]], "y"]
    )
    table["site"] = rng.choice(np.array(["north", "south", "west", None]), len(table))
    table["day"] = np.datetime64("2023-01-01") + rng.integers(700, size=len(table))
    table["y"] += table.y.std() * (0.2 * (table.site == "west") + 0.1 * (table.day.dt.day_of_week > 4))
    table.loc[::23, "a"] = np.nan
    return table


def _unless_refused(run, *arguments):
    with contextlib.suppress(shoal.ParameterError):
        return run(*arguments)


def _in_workbook(runners, model, rows, folder):
    try:
        runners.type_into_workbook(model, rows, folder / "net.xlsx")
    except shoal.ParameterError:
        return None
    head, *cells = runners.recalculated(folder)["net"]
    names = {"values": "predicted_y", "lower": "lower_y", "upper": "upper_y"}
    return {key: [row[head.index(name)] for row in cells[: len(rows)]] for key, name in names.items() if name in head}


def _difference(answers, truth):
    if not answers or "lower" not in answers:
        return "no intervals" if answers else "refused"
    ours = np.column_stack([np.ravel(answers[key]) for key in ("values", "lower", "upper")])
    return f"{(abs(ours - truth) / np.maximum(abs(truth), 1)).max():.0e}"

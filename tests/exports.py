"""Running an exported file in its real program. Each runner returns the values, and the labels if there are any."""

import ctypes
import runpy
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest

import shoal

FLAGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Wconversion", "-Wdouble-promotion", "-O1"]


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def columns_of(model, rows):
    """By name; with dates as days and truths as numbers, as C and ONNX take them."""
    if not hasattr(model, "encoding"):
        return dict(enumerate(rows.T))
    return {
        name: rows[name].to_numpy(object)
        if kind == "text"
        else ((rows[name] - pd.Timestamp(0)) / pd.Timedelta(days=1) if kind == "date" else rows[name]).to_numpy(float)
        for name, kind in model.encoding.kinds.items()
    }


def compiled(model, folder, precision):
    needs("gcc")
    shoal.export(model, folder / "net.c", precision=precision)
    done = subprocess.run(
        ["gcc", *FLAGS, "-shared", "-fPIC", "net.c", "-o", f"{precision}.so", "-lm"],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr[:2000]
    return ctypes.CDLL(str(folder / f"{precision}.so")), np.float32 if precision == "single" else np.float64


def run_c(model, rows, folder, width, precision="double"):
    (library, real), columns = compiled(model, folder, precision), list(columns_of(model, rows).values())
    for j, cells in enumerate(columns):
        if cells.dtype == object:
            library.net_code.restype = np.ctypeslib.as_ctypes_type(real)
            columns[j] = [library.net_code(j, None if pd.isna(cell) else cell.encode()) for cell in cells]
    inputs, values = np.column_stack(columns).astype(real, order="C"), np.empty((len(rows), width), real)
    places = [library.net_predict(x.ctypes, y.ctypes) for x, y in zip(inputs, values, strict=True)]
    if not hasattr(library, "net_classes"):
        return values, None
    labels = (ctypes.c_char_p * (max(places) + 1)).in_dll(library, "net_classes")
    return values, [labels[place].decode() for place in places]


def run_onnx(model, rows, folder, width, precision="double"):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    [path], real = (
        shoal.export(model, folder / "net.onnx", precision=precision),
        np.float32 if precision == "single" else float,
    )
    onnx.checker.check_model(path, full_check=True)
    feed = (
        {"X": rows.astype(real)}
        if not hasattr(model, "encoding")
        else {
            name: (
                np.array(["" if pd.isna(c) else " ".join(c.split()) for c in cells], object)
                if cells.dtype == object
                else cells.astype(real)
            )[:, None]
            for name, cells in columns_of(model, rows).items()
        }
    )
    *labels, values = runtime.InferenceSession(path).run(None, feed)
    return values, labels[0] if labels else None


def run_python(model, rows, folder, width):
    [path] = shoal.export(model, folder / "net.py")
    assert {line.split()[1] for line in path.read_text().splitlines() if line.startswith(("import ", "from "))} == {
        "numpy",
        "re",
        "unicodedata",
    }
    module = runpy.run_path(path)
    method = next(name for name in ("transform", "predict_proba", "decision_function", "predict") if name in module)
    return module[method](rows).reshape(len(rows), -1), module["predict"](rows) if "CLASSES" in module else None


def type_into_workbook(model, rows, path):
    book = openpyxl.load_workbook(shoal.export(model, path)[0])
    sheet, table = (
        book["Predict"],
        rows[list(model.encoding.kinds)] if hasattr(model, "encoding") else pd.DataFrame(rows),
    )
    assert sheet.max_row > len(rows)
    for n, cells in enumerate(table.astype(object).itertuples(index=False), 2):
        for j, cell in enumerate(cells, 1):
            sheet.cell(n, j).value = None if pd.isna(cell) else cell
            if isinstance(cell, str):
                sheet.cell(n, j).data_type = "s"
    book.save(path)  # without the stored results, so that they must be worked out


def recalculated(folder):
    """Each workbook's first sheet, as LibreOffice works it out."""
    needs("soffice")
    paths = sorted(folder.glob("*.xlsx"))
    command = [
        "soffice",
        f"-env:UserInstallation={(folder / 'profile').as_uri()}",
        "--headless",
        "--convert-to",
        "xlsx",
    ]
    subprocess.run([*command, "--outdir", folder / "out", *paths], check=True, capture_output=True)
    return {
        path.stem: list(
            openpyxl.load_workbook(folder / "out" / path.name, data_only=True, read_only=True)["Predict"].values
        )
        for path in paths
    }

"""`shoal.export`."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from shoal.common.errors import ParameterError
from shoal.common.parameters import one_of
from shoal.core.graph import in_order
from shoal.exporting.describing import program_of
from shoal.exporting.program import Mapping, Stepper
from shoal.exporting.python_file import evaluate, python_source
from shoal.runtime.files import FilePath, replacing

SUFFIXES = (".c", ".onnx", ".xlsx", ".py")


def export(model: Any, path: FilePath, *, precision: str = "double") -> list[Path]:
    """Write a fitted model to run without Shoal, with its scaling, coding and averaging. Returns the files written.

    Parameters
    ----------
    path
        Its suffix picks the format: .c (with a header beside it), .onnx, .xlsx or .py.
    precision : "double" or "single"
        For C and ONNX.
    """
    path, single = Path(path).expanduser(), one_of("precision", precision, ("double", "single")) == "single"
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise ParameterError(
            f"The name {path.name!r} does not say which format. End it with one of {', '.join(SUFFIXES)}."
        )
    if single and suffix in (".xlsx", ".py"):
        raise ParameterError(f"A {suffix} file always works in double precision. Leave precision out.")
    for each in [path, path.with_suffix(".h")] if suffix == ".c" else [path]:
        if _is_foreign(each):
            raise ParameterError(f"{each} exists, and is not from Shoal. Export under another name, or remove it.")
    program = program_of(model)
    if single and isinstance(program, Mapping) and program.meaning != "features":
        _check_single_precision(program)
    if suffix == ".c":
        return _write_c(program, path, single)
    with replacing(path) as file:
        if suffix == ".py":
            file.write(python_source(program).encode())
        elif not isinstance(program, Mapping) or any(
            node.op in ("radial", "nearest") for node in in_order(program.results)
        ):
            has_target = isinstance(program, Mapping) and program.meaning != "features"
            remedy = ", or copy it into an MLP with shoal.distill" if has_target else ""
            raise ParameterError(
                f"{program.title.partition(',')[0]} cannot be written as {suffix}. Use .c or .py{remedy}."
            )
        elif suffix == ".onnx":
            from shoal.exporting.onnx_file import onnx_bytes

            file.write(onnx_bytes(program, single=single))
        else:
            from shoal.exporting.workbook import write_workbook

            write_workbook(program, file)
    return [path]


def _is_foreign(path: Path) -> bool:
    """Whether the file holds someone's own work, such as their main.c or the workbook that they fitted to."""
    if not path.is_file() or not path.stat().st_size:
        return False
    if not zipfile.is_zipfile(path):
        return b"exported by Shoal" not in path.read_bytes()
    properties = zipfile.Path(path, "docProps/core.xml")
    return not (properties.exists() and b"exported by Shoal" in properties.read_bytes())


def _check_single_precision(program: Mapping) -> None:
    """Large weights that cancel, as after an exact fit, leave nothing of seven digits. Tried near a typical row."""
    typical = np.array([column.typical for column in program.columns])
    moves = np.array([column.kind == "number" for column in program.columns]) * 0.1 * (1 + np.abs(typical))
    x = typical + moves * np.linspace(0, 1, 9)[:, None] ** 4
    exact, rough = (evaluate([program.values], x.astype(kind))[program.values.birth] for kind in (float, np.float32))
    errors, sizes = (np.nan_to_num(np.abs(each)).max(axis=1) for each in (exact - rough, exact))
    if (wrong := errors[errors > 1e-3 * np.maximum(sizes, np.median(sizes))]).size:
        raise ParameterError(f"In single precision this model would be off by {wrong[0]:.2g}. Use precision='double'.")


def _write_c(program: Mapping | Stepper, path: Path, single: bool) -> list[Path]:
    from shoal.exporting.c_file import c_sources

    header = path.with_suffix(".h")
    if not re.fullmatch(r"[\w .+-]+", path.stem):
        raise ParameterError(f"C cannot include a file named {header.name!r}. Use letters, digits, _ and -.")
    with replacing(path) as code, replacing(header) as declarations:
        for file, text in zip((code, declarations), c_sources(program, path.stem, single=single), strict=True):
            file.write(text.encode())
    return [path, header]

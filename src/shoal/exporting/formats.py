"""`shoal.export`."""

import io
import re
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from shoal.common.errors import ParameterError
from shoal.common.parameters import flag, number, one_of
from shoal.core.graph import in_order
from shoal.exporting.c_file import CFile
from shoal.exporting.describing import program_of
from shoal.exporting.js_file import js_source
from shoal.exporting.judging import NEW_SUBJECT
from shoal.exporting.matlab_file import matlab_source
from shoal.exporting.precision import in_single_precision, need_of_double
from shoal.exporting.program import Mapping
from shoal.exporting.python_file import python_source
from shoal.runtime.files import FilePath, replacing
from shoal.whatif.page import check_predicts, page_source
from shoal.whatif.privacy import check_shareable

SUFFIXES = (".c", ".m", ".js", ".mjs", ".py", ".onnx", ".xlsx", ".html")


class Export(NamedTuple):
    contents: dict[Path, bytes]
    size: int  # what a budget counts: the flash that C needs, or else the file's bytes
    words: str  # of its size, and anything else that its user must know

    def write(self) -> list[Path]:
        with ExitStack() as stack:
            for path, content in self.contents.items():
                stack.enter_context(replacing(path)).write(content)
        return list(self.contents)


def export(
    model: Any, path: FilePath, *, precision: str = "double", level: float = 0.95, bare: bool = False
) -> list[Path]:
    """Write a fitted model to run without Shoal, with its coding, intervals and ranges.

    Parameters
    ----------
    model : a fitted model
        An estimator, or a model from `shoal.fit` or `shoal.fit_map`.
    path : path
        Its suffix picks the format: .c (with a header beside it), .m for MATLAB, .js or .mjs, .py, .onnx, .xlsx for
        Excel, or .html for the what-if page.
    precision : "double" or "single"
        The floating-point precision of C and ONNX.
    level : float
        The coverage of the prediction intervals.
    bare : bool
        Whether to leave out the intervals and the novelty.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> x = np.linspace(0, 3, 40)
    >>> model = shoal.fit({"x": x, "y": np.sin(x)}, "y", hidden=(2,), validate=False)
    >>> sorted(path.name for path in shoal.export(model, "sensor.c"))
    ['sensor.c', 'sensor.h']
    """
    return prepared(model, checked_path(path), precision=precision, level=level, bare=bare).write()


def checked_path(path: FilePath) -> Path:
    path = Path(path).expanduser()
    for each in [path, path.with_suffix(".h")] if _suffix(path) == ".c" else [path]:
        if _is_foreign(each):
            raise ParameterError(f"{each} exists, and is not from Shoal. Export under another name, or remove it.")
    return path


def _suffix(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise ParameterError(
            f"The name {path.name!r} does not say which format. End it with one of {', '.join(SUFFIXES)}."
        )
    return suffix


def prepared(model: Any, path: Path, *, precision: str = "double", level: float = 0.95, bare: bool = False) -> Export:
    """It writes nothing yet."""
    suffix, single = _suffix(path), one_of("precision", precision, ("double", "single")) == "single"
    if single and suffix not in (".c", ".onnx"):
        raise ParameterError(f"A {suffix} file always works in double precision. Leave precision out.")
    if suffix == ".html":
        check_predicts(model)
        check_shareable(model)
    program = program_of(model, number("level", level, high=1), bare=flag("bare", bare))
    if suffix == ".c":
        program = replace(program, needs_double=need_of_double(program))
    if single and isinstance(program, Mapping):
        program = in_single_precision(program)
    if suffix == ".c":
        header = path.with_suffix(".h")
        if not re.fullmatch(r"[\w .+-]+", path.stem):
            raise ParameterError(f"C cannot include a file named {header.name!r}. Use letters, digits, _ and -.")
        file = CFile(program, path.stem, single=single)
        contents = {path: file.source().encode(), header: file.header().encode()}
        words = f"{len(contents[path]):,} bytes of C. Compiled, it needs {file.footprint}."
        return Export(contents, file.footprint.flash, _told(model, words, program.notes))
    if suffix in (".onnx", ".xlsx"):
        content, program = _binary(program, suffix, single)
    elif suffix == ".html":
        content = page_source(model, js_source(program), program.notes).encode()
    elif suffix == ".m":
        content = matlab_source(program, path.stem).encode()
    else:
        content = (python_source if suffix == ".py" else js_source)(program).encode()
    return Export({path: content}, len(content), _told(model, f"{len(content):,} bytes.", program.notes))


def _told(model: Any, size: str, notes: tuple[str, ...]) -> str:
    """Unlike the notes, which go into comments in the file, this may hold the user's text."""
    words = " ".join([size, *notes])
    if (
        NEW_SUBJECT in notes
        and (subjects := getattr(getattr(model, "scope", None), "subjects", None))
        and subjects.column
    ):
        return words.replace(
            NEW_SUBJECT, f"Its intervals are those for a value of {subjects.column!r} that is new to it."
        )
    return words


def _binary(program: Any, suffix: str, single: bool) -> tuple[bytes, Mapping]:
    """With the program that it holds, which for a workbook may be less."""
    if not isinstance(program, Mapping) or any(node.op in ("radial", "nearest") for node in in_order([program.values])):
        has_target = isinstance(program, Mapping) and program.meaning != "features"
        remedy = ", or copy it into an MLP with shoal.distill" if has_target else ""
        raise ParameterError(
            f"{program.title.partition(',')[0]} cannot be written as {suffix}. Use .c, .m, .js or .py{remedy}."
        )
    if suffix == ".onnx":
        from shoal.exporting.onnx_file import onnx_bytes

        return onnx_bytes(program, single=single), program
    from shoal.exporting.workbook import write_workbook

    program = write_workbook(program, file := io.BytesIO())
    return file.getvalue(), program


def _is_foreign(path: Path) -> bool:
    """Whether the file holds someone's own work, such as their main.c or the workbook that they fitted to."""
    if not path.is_file() or not path.stat().st_size:
        return False
    if not zipfile.is_zipfile(path):
        return b"exported by Shoal" not in path.read_bytes()
    properties = zipfile.Path(path, "docProps/core.xml")
    return not (properties.exists() and b"exported by Shoal" in properties.read_bytes())

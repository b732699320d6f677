"""The data files of statistics packages: SPSS, Stata, SAS, R, MATLAB and Weka."""

import csv
import re
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shoal.common.errors import DataError, ShoalError, count, listing, suggest
from shoal.tables.reading.cells import VALUE_LABELS, Cells, typed_cells

Columns = dict[str, Any]
WITH_SEVERAL_TABLES = (".mat", ".rdata", ".rda", ".rds")
_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+(?:'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^\s{]+))\s*(.*)""")


def package_cells(path: Path, wanted: str | int | None, encoding: str | None) -> Cells:
    try:
        with warnings.catch_warnings(action="ignore"):
            return typed_cells(READERS[path.suffix.lower()](path, wanted, encoding))
    except (ShoalError, MemoryError):
        raise
    except Exception as error:  # these libraries fail in many ways on a damaged file
        raise DataError(f"{path} cannot be read ({error}). Save it again, or as CSV.") from None


def _labelled(path: Path, _: str | int | None, encoding: str | None) -> Columns:
    """Codes that the file declares missing become gaps. The other codes keep their labels beside them."""
    import pyreadstat

    reader = {".dta": "dta", ".por": "por", ".sas7bdat": "sas7bdat", ".xpt": "xport"}.get(path.suffix.lower(), "sav")
    frame, facts = getattr(pyreadstat, f"read_{reader}")(str(path), **{"encoding": encoding} if encoding else {})
    return {name: _with_labels(cells, facts.variable_value_labels.get(name, {})) for name, cells in frame.items()}


def _with_labels(cells: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    is_text = cells.dtype.kind not in "iuf" and pd.api.types.infer_dtype(cells) == "string"
    labels = {code: label for code, label in labels.items() if isinstance(code, str) == is_text and label.strip()}
    if not labels:
        return cells
    cells = cells.mask(cells == "") if is_text else pd.to_numeric(cells)
    cells.attrs[VALUE_LABELS] = labels
    return cells


def _one_of(tables: Mapping[str, Any], wanted: str | int | None, what: str) -> Any:
    if wanted is not None and str(wanted) not in tables:
        raise DataError(f"The file has no {what} {wanted!r}. {suggest(wanted, tables)}")
    if wanted is None and len(tables) != 1:
        remedy = f"Name one as the sheet (--sheet): {listing(tables, 20)}." if tables else "Save one in it."
        raise DataError(f"The file holds {count(len(tables), what)}. {remedy}")
    return tables[str(wanted)] if wanted is not None else next(iter(tables.values()))


def _from_r(path: Path, wanted: str | int | None, encoding: str | None) -> Columns:
    try:
        import rdata
    except ImportError:
        raise DataError(
            "Reading R's files needs the package rdata. Install Shoal with its extra, .[r], or run: pip install rdata."
        ) from None

    def numbers(values: Any) -> Any:
        return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)

    def seconds(values: Any, attributes: Any) -> Any:
        unit = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}[str(attributes["units"][0])]
        return pd.to_timedelta(unit * numbers(values), unit="s")

    classes = dict(rdata.conversion.DEFAULT_CLASS_MAP) | {
        "Date": lambda values, _: pd.to_datetime(numbers(values), unit="D"),
        "POSIXct": lambda values, _: pd.to_datetime(numbers(values), unit="s"),
        "difftime": seconds,
    }
    parsed = rdata.parser.parse_file(path, extension=".rds" if path.suffix.lower() == ".rds" else ".rda")
    content = rdata.conversion.convert(parsed, classes, default_encoding=encoding or parsed.extra.encoding or "utf-8")
    objects = content if isinstance(content, dict) else {path.stem: content}
    tables = {str(name): each for name, each in objects.items() if getattr(each, "ndim", 0) == 2}
    table = _one_of(tables, wanted, "data frame")
    if not isinstance(table, pd.DataFrame):  # a matrix, perhaps with names
        names = table.coords.get(table.dims[1]) if hasattr(table, "coords") else None
        names = [f"V{place + 1}" for place in range(table.shape[1])] if names is None else names.values
        table = pd.DataFrame(getattr(table, "values", table), columns=names)
    return dict(table.items())


def _from_matlab(path: Path, wanted: str | int | None, _: str | None) -> Columns:
    """Vectors and matrices of one length stand side by side. A struct stands for its fields."""
    import scipy.io

    remedy = "In MATLAB, write it with writetable or writematrix, or save plain arrays with save -v7."
    try:
        variables = {name: value for name, value in scipy.io.loadmat(path).items() if not name.startswith("__")}
    except (NotImplementedError, ValueError):
        raise DataError(
            f"{path} cannot be read: it has MATLAB's format 7.3 or Octave's own, or is damaged. {remedy}"
        ) from None
    if wanted is not None:
        variables = {name: _one_of(variables, name, "variable") for name in map(str.strip, str(wanted).split(","))}
    arrays: Columns = {}
    for name, value in variables.items():
        if isinstance(value, scipy.io.matlab.MatlabOpaque):
            raise DataError(f"{path} holds a MATLAB object, such as a table, which only MATLAB can read. {remedy}")
        arrays |= _matlab_arrays(name, value, prefixed=len(variables) > 1)
    if not arrays:
        raise DataError(f"{path} holds no vector or matrix. {remedy}")
    matrices = [array for array in arrays.values() if array.shape[1] > 1]
    lengths = set.intersection(*(set(array.shape) - {1} for array in arrays.values()))
    if not lengths:
        shapes = ", ".join(f"{name} is {array.shape[0]}×{array.shape[1]}" for name, array in list(arrays.items())[:20])
        raise DataError(f"The variables differ in length: {shapes}. Name those to read as the sheet: --sheet x,y.")
    # MATLAB's network tools keep a case in each column, which shows when only that fits the other variables.
    n_rows = len(matrices[0]) if matrices and len(matrices[0]) in lengths else max(lengths)
    columns: Columns = {}
    for name, array in arrays.items():
        own = array.T if len(array) == n_rows else array
        columns |= {name if len(own) == 1 else f"{name}{place + 1}": cells for place, cells in enumerate(own)}
    return columns


def _matlab_arrays(name: str, value: Any, *, prefixed: bool) -> Columns:
    """As two-dimensional arrays, vectors upright. Single values are settings, not data."""
    value = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
    if value.dtype.names:
        arrays: Columns = {}
        for field in value.dtype.names:
            inner = value[field].item() if value.size == 1 else value[field]
            arrays |= _matlab_arrays(f"{name}.{field}" if prefixed else field, inner, prefixed=True)
        return arrays
    if value.dtype.kind == "O":  # a cell array
        if any(np.size(cell) > 1 for cell in value.flat):
            return {}
        value = np.array([cell.item() if cell.size else None for cell in value.flat], object).reshape(value.shape)
    if value.size < 2 or value.ndim > 2:
        return {}
    if value.dtype.kind == "c":
        raise DataError(f"The variable {name!r} is complex. Save its real and imaginary parts, or its magnitude.")
    value = value.astype(value.dtype.newbyteorder("="))
    return {name: value.reshape(-1, 1) if value.size == max(value.shape) else value}


def is_arff(head: str) -> bool:
    first = next((line for line in map(str.strip, head[:200_000].splitlines()) if line and line[0] != "%"), "")
    return first.lower().startswith("@relation")


def arff_cells(text: str) -> Cells:
    """Weka's format declares each column, and then has the rows as CSV. SciPy's reader takes no strings or accents."""
    lines = (
        (number, line) for number, line in enumerate(map(str.strip, text.splitlines()), 1) if line and line[0] != "%"
    )
    names, declared = [], []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.match(line):
            names.append(match[1] or match[2] or match[3] or "")
            declared.append(match[4])
    rows = {number: _arff_fields(line) for number, line in lines}
    for number, row in rows.items():
        if len(row) != len(names) or row[0].startswith("{"):
            raise DataError(
                f"Row {number} has {count(len(row), 'field')} for {count(len(names), 'attribute')}. "
                "Correct it; or, if the file is sparse or relational, save it from Weka as CSV."
            )
    columns = []
    for place, kind in enumerate(declared):
        cells = ["" if row[place] == "?" else row[place] for row in rows.values()]
        if kind.startswith("{"):
            levels = dict.fromkeys(filter(None, [*_arff_fields(kind[1:].rpartition("}")[0]), *cells]))
            columns.append(pd.Series(pd.Categorical([cell or None for cell in cells], list(levels))))
        else:
            columns.append(pa.chunked_array([cells], pa.string()))
    return Cells(names, columns, pd.Index(list(rows), dtype=int), ",", "typed file")


def _arff_fields(line: str) -> list[str]:
    quote = '"' if re.search(r'(^|,)\s*"', line) else "'"
    fields = next(csv.reader([line.replace("\t", " ")], quotechar=quote, escapechar="\\", skipinitialspace=True), [])
    return [field.strip() for field in fields]


READERS: dict[str, Callable[[Path, str | int | None, str | None], Columns]] = {
    **dict.fromkeys((".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"), _labelled),
    **dict.fromkeys((".rds", ".rdata", ".rda"), _from_r),
    ".mat": _from_matlab,
}

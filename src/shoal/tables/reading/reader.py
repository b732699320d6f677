"""`shoal.read_table`."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.parameters import check_names
from shoal.runtime.workers import start_workers
from shoal.tables.reading.kinds import are_long_codes
from shoal.tables.reading.options import ReadOptions
from shoal.tables.reading.table import Table, open_table


def read_options(options: dict[str, Any] | None) -> ReadOptions:
    check_names("read_table", options or {}, ReadOptions.__dataclass_fields__)
    return ReadOptions(**{name: value for name, value in (options or {}).items() if value is not None})


def read_table(source: Any, **options: Any) -> pd.DataFrame:
    r"""Read a table as people save it, and type its columns. Text becomes categorical.

    All but `source` are keyword options, and are found from the file if they are left out.

    Parameters
    ----------
    source : path, "-" for standard input, or a pandas or polars frame
        CSV or other delimited or aligned text (also .gz), an Excel or other workbook (.xlsx, .xls, .ods), a Parquet
        file or folder, ARFF, or a file of SPSS, Stata, SAS, R or MATLAB.
    sheet : str or int
        A workbook's sheet, by name or by number from 1; or the variables to take from a file of R or MATLAB.
    encoding : str
        The text's encoding, such as "cp1252".
    delimiter : str
        The separator: one character, "tab" or "space".
    header_row : int
        The row of names, counted from 1, or 0 if there is none.
    data_row : int
        The first row of data, counted from 1.
    decimal : "." or ","
        The decimal mark.
    dayfirst : bool
        Whether 01/02/2024 is the first of February.
    missing : list, or dict of lists by column
        Words or numbers that mark a missing value, beside the usual ones.
    usual_missing : bool
        False makes NA, null and the like ordinary words. An empty cell is always a missing value.
    below_limit : "half", "limit" or "zero"
        The value of a cell below a detection limit, such as `<0.05`. With any of them, a cell such as `>200` counts as
        its limit.
    types : dict
        From a column's name to "number", "date", "boolean" or "text".
    order : dict or list
        From a column's name to its levels, lowest first, which makes it an ordered category. A key may be a tuple of
        names or a pattern such as "Q*". A list serves every column that has those levels.

    Returns
    -------
    DataFrame
        A pandas frame.

    Examples
    --------
    >>> from pathlib import Path
    >>> import shoal
    >>> _ = Path("lab.csv").write_text("sample;mass\nA;1,5\nB;NA\nC;2,25\n")
    >>> shoal.read_table("lab.csv")["mass"].tolist()
    [1.5, nan, 2.25]
    """
    table = open_table(source, read_options(options))
    table.drop_total()
    with start_workers(None if len(table) > 50_000 else 1) as workers:
        columns = workers.map(partial(public_column, table), table.names)
    workers.pass_on_interrupt()
    return pd.DataFrame(dict(zip(table.names, columns, strict=True)), copy=False)


def public_column(table: Table, name: str) -> Any:
    """Whole numbers as integers and TRUE/FALSE as booleans, as pandas has them. Yes and no stay words."""
    kind, cells = table.kind(name), table.raw(name)
    if kind == "text" and name not in table.declared and isinstance(cells, pd.Series) and are_long_codes(name, cells):
        return cells.array if cells.hasnans else np.asarray(cells.to_numpy(getattr(cells.dtype, "numpy_dtype", None)))
    values = table.column(name)
    if kind == "boolean":
        words = table.column(name, "text")
        if not all(
            str(level).casefold() in ("true", "false")
            for level in words.categories[np.unique(words.codes[~np.isnan(values)])]
        ):
            return words
        return pd.array(values, "boolean") if np.isnan(values).any() else values.astype(bool)
    if kind == "number" and _whole(values[:100]) and _whole(values):
        return values.astype(np.int64)
    return values


def _whole(values: Any) -> bool:
    return bool(((np.abs(values) < 2**53) & (values == np.rint(values))).all())

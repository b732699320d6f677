"""Columns that are copied from a table to the predictions for it. Only a decimal comma changes."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.errors import DataError, ShoalError
from shoal.tables.reading.spelling import spelled
from shoal.tables.reading.table import Table

_BARE_NUMBER = r"^\s*(-?(0|[1-9]\d*)([.,]\d+)?([eE][-+]?\d+)?)?\s*$"
_COMMA_NUMBER = r"^[\s\p{Sc}]*[-+]?(\d+|\d{1,3}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?[^\d.,]*$"  # with any unit
_SHEET_DIGITS = 15  # that a workbook keeps of a number


def kept_column(table: Table, name: str, *, for_sheet: bool) -> Any:
    """As Arrow, in a type that is the same for every batch. A sheet gets numbers as numbers, where they survive it."""
    cells = table.raw(name) if (original := table.original(name)) is None else original
    if isinstance(cells, pd.Series):
        cells = _as_arrow(cells, whole_numbers=table.source == "sheet")
    if table.source == "text":
        cells = _with_points(table, name, cells)
    if not for_sheet:
        return cells
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        return as_text(cells)
    if pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type):
        text = pc.cast(cells, pa.string())
        digits = pc.utf8_length(pc.replace_substring_regex(text, r"\D|\.0*$", ""))
        return text if pc.any(pc.greater(digits, _SHEET_DIGITS)).as_py() else cells
    if table.source == "text" and pc.all(pc.match_substring_regex(cells, _BARE_NUMBER)).as_py():
        with suppress(DataError):
            values = table.column(name, "number") if table.kind(name) == "number" else np.full(len(cells), np.inf)
            is_empty = pc.equal(pc.utf8_trim_whitespace(cells), "").to_numpy()
            if (is_empty | (np.abs(values) < 10.0**_SHEET_DIGITS)).all():
                return pa.array(values, from_pandas=True)
    return cells


def _with_points(table: Table, name: str, cells: Any) -> Any:
    """Numbers with decimal commas, respelled like the predictions beside them if they then read the same.

    They stay text, so that no digit is lost. Cells of another form stay as they are.
    """
    respelled = pc.match_substring_regex(cells, _COMMA_NUMBER).fill_null(False)
    pointed = pc.if_else(respelled, pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", "."), cells)
    if pointed.equals(cells):
        return cells
    with suppress(ShoalError), warnings.catch_warnings(action="ignore"):  # a fault in an unused column harms nobody
        if table.kind(name) == "number":
            rows = np.array(respelled) & ~np.isnan(values := table.column(name))
            bare = pc.replace_substring_regex(pointed.filter(pa.array(rows)), r"^[^-\d]*|\D*$", "")
            written = np.array(pc.cast(bare, pa.float64()))
            if rows.any() and any(np.allclose(written, per * values[rows], atol=0) for per in (1, 100)):  # or per cent
                return pointed
    return cells


def _as_arrow(cells: pd.Series, *, whole_numbers: bool) -> Any:
    """A sheet has one type for all numbers, so its `whole_numbers` are made integers again."""
    if whole_numbers and cells.dtype.kind == "f" and (cells.isna() | ((cells % 1 == 0) & (cells.abs() < 2**53))).all():
        return pa.array(cells.astype("Int64"))
    if whole_numbers and cells.dtype.kind == "M" and (cells.isna() | (cells == cells.dt.normalize())).all():
        return pa.array(cells, from_pandas=True).cast(pa.date32())
    if cells.dtype != object or not pd.api.types.infer_dtype(cells).startswith("mixed"):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells, from_pandas=True)
    return pa.array(
        [None if gap else spelled(cell) for cell, gap in zip(cells, cells.isna(), strict=True)], pa.string()
    )


def as_text(column: Any) -> Any:
    """For CSV. Arrow has no text for lists and bytes, and gives a duration as a count of its units."""
    kind = column.type
    if pa.types.is_timestamp(kind):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.timestamp("s", kind.tz))
    if not (pa.types.is_duration(kind) or pa.types.is_time(kind)):
        with suppress(pa.ArrowException):
            return pc.cast(column, pa.string())
    return pa.array([None if cell is None else spelled(cell) for cell in column.to_pylist()], pa.string())

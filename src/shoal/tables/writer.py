"""Writing tables as CSV, JSON, xlsx or Parquet, by suffix. Text stays text."""

import gzip
import json
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.errors import DataError, ParameterError
from shoal.runtime.files import FilePath, replacing
from shoal.tables.reading.kept import as_text
from shoal.tables.reading.spelling import FORMULA_START

_SHEET_ROWS = 1_048_576
_OTHER_FORMATS = {  # any name that is not known to promise something else gets CSV
    *(".xls", ".xlsm", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".sas7bdat", ".jmp", ".mat", ".rds", ".rda"),
    *(".rdata", ".arff", ".feather", ".arrow", ".orc", ".pq", ".h5", ".hdf5", ".npy", ".npz", ".pkl", ".db", ".sqlite"),
    *(".jsonl", ".xml", ".html", ".pdf", ".docx", ".shoal", ".zip", ".7z", ".bz2", ".xz", ".zst", ".tar"),
}


def table_format(path: FilePath | None, *, as_json: bool = False) -> str:
    """The format that a name asks for, as a suffix. A name that would belie the content is refused."""
    name = Path(path or "").name.lower()
    suffix, binary = Path(name.removesuffix(".gz")).suffix, (".xlsx", ".parquet")
    if suffix in _OTHER_FORMATS or (suffix in binary and name.endswith(".gz")):
        raise ParameterError(
            f"Shoal writes no table in the format of {path}. Use .csv, .tsv, .xlsx, .parquet or .json."
        )
    if as_json and suffix in binary:
        raise ParameterError(f"--json would write JSON into {path}. Leave it out, or end the name with .json.")
    return ".json" if as_json else suffix


def write_table(batches: Iterable[Any], path: FilePath | None, *, as_json: bool = False) -> int:
    """Write Arrow tables or dicts of columns in turn, to standard output if there is no path. Counts the rows."""
    suffix, zipped = table_format(path, as_json=as_json), str(path).lower().endswith(".gz")
    batches = (pa.table(batch) if isinstance(batch, dict) else batch for batch in batches)
    with replacing(path) if path else nullcontext(sys.stdout.buffer) as file:
        if suffix == ".xlsx":
            return _write_workbook(batches, file)
        if suffix == ".parquet":
            return _write_parquet(batches, file)
        with gzip.GzipFile("", "wb", 6, file) if zipped else nullcontext(file) as stream:
            if suffix == ".json":
                return _write_json(batches, stream)
            return _write_text(batches, stream, "\t" if suffix == ".tsv" else ",")


def _write_text(batches: Iterable[Any], file: Any, delimiter: str) -> int:
    def write(columns: list[Any]) -> None:
        cells = [_as_cells(column, delimiter) for column in columns]
        lines = pc.binary_join_element_wise(*cells, delimiter).to_pylist()
        file.write("\n".join([*lines, ""]).encode())

    n_rows = 0
    for number, batch in enumerate(batches):
        if not number:
            write([pa.array([name]) for name in batch.column_names])
        write(batch.columns)
        n_rows += len(batch)
    file.flush()
    return n_rows


def _as_cells(column: Any, delimiter: str) -> Any:
    """Arrow's own writer would put quotes around all text."""
    text = as_text(column).fill_null("")
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return text
    starts = "".join(f"\\x{ord(character):02x}" for character in FORMULA_START)
    runnable = pc.match_substring_regex(text, f"^ *[{starts}]")
    harmless = pc.match_substring_regex(text, r"^[-+][\d.,]*(?:\d[eE][-+]?\d+|%)?$")
    text = pc.if_else(pc.and_not(runnable, harmless), pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'[{delimiter};\t"\r\n]'), quoted, text)


def _write_json(batches: Iterable[Any], file: Any) -> int:
    n_rows = 0
    for batch in batches:
        records = ",\n".join(json.dumps(row, default=str) for row in batch.to_pylist())
        file.write(((",\n" if n_rows else "[\n") + records).encode())
        n_rows += len(batch)
    file.write(b"\n]\n")
    return n_rows


def _write_parquet(batches: Iterable[Any], file: BinaryIO) -> int:
    import pyarrow.parquet

    first = next(batches := iter(batches))
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        n_rows = len(first)
        for batch in batches:
            writer.write_table(batch.cast(first.schema))
            n_rows += len(batch)
    return n_rows


def _write_workbook(batches: Iterable[Any], file: BinaryIO) -> int:
    from shoal.runtime.workbooks import new_workbook

    settings = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    settings |= {"nan_inf_to_errors": True, "remove_timezone": True}
    with new_workbook(file, **settings, default_date_format="yyyy-mm-dd hh:mm:ss") as book:
        sheet, n_rows = book.add_worksheet(), 0
        # Even so, XlsxWriter would take "{=...}" for an array formula.
        sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell))
        for batch in batches:
            if n_rows + len(batch) >= _SHEET_ROWS:
                raise DataError(f"A worksheet holds {_SHEET_ROWS:,} rows. Write CSV or Parquet instead.")
            if not n_rows:
                sheet.write_row(0, 0, batch.column_names)
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                n_rows += 1
                sheet.write_row(n_rows, 0, row)
    return n_rows

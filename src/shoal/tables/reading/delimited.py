"""Splitting delimited text into cells, a block at a time, and what to do with rows that do not fit."""

import re
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from shoal.common.arrays import Indices
from shoal.common.errors import DataError, count
from shoal.tables.reading.cells import blank_rows
from shoal.tables.reading.dialect import ALIGNED, guess_delimiter, guess_quote, head_rows, unaligned
from shoal.tables.reading.footnotes import notes_start
from shoal.tables.reading.habits import Habits
from shoal.tables.reading.layout import Layout, find_layout
from shoal.tables.reading.options import ReadOptions
from shoal.tables.reading.rows import COMMENT, HEAD_ROWS, Row


@dataclass(frozen=True)
class Part:
    """A block's rows. They are numbered from 1 within the block until they are checked, and then within the file."""

    table: Any  # Arrow text
    numbers: Indices
    ragged: dict[int, Row]  # the rows with another number of fields
    n_rows: int  # with the ragged ones, comments and empty lines
    is_left_open: bool  # whether a quote was


@dataclass(frozen=True)
class Splitter:
    parting: str  # what parts the fields in the file: the delimiter, or spaces that are turned into it
    delimiter: str
    quote: str
    layout: Layout
    later: bool  # whether a model is to answer for every row

    @classmethod
    def of(cls, head: str, options: ReadOptions, habits: Habits | None) -> tuple["Splitter", str]:
        """From a file's first block. With what is left of that block below the header."""
        quote = guess_quote(head)
        parting = options.delimiter or guess_delimiter(head, quote, habits.names if habits else ())
        plain, delimiter = unaligned(head, parting)
        most = HEAD_ROWS + max(options.header_row or 0, options.data_row or 0)
        rows, starts = head_rows(plain, delimiter, quote, most)
        layout = find_layout(rows, options, habits, spaced=parting in ALIGNED)
        return cls(parting, delimiter, quote, layout, habits is not None), plain[
            starts[min(layout.first_data_row, len(rows))] :
        ]

    def split(self, block: str) -> Part:
        fields, odd = [str(place) for place in range(len(self.layout.names))], list[Any]()
        block = unaligned(block, self.parting)[0]
        if not block:
            return Part(pa.table(dict.fromkeys(fields, pa.array([], pa.string()))), np.zeros(0, int), {}, 0, False)
        data = (block if block.endswith(("\n", "\r")) else block + "\n").encode()

        def set_aside(row: Any) -> str:
            odd.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=fields),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quote,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.string()), check_utf8=False),
        )
        # A quote left open in the last column swallows the rest without making any row ragged.
        swallowed = bool(len(table)) and table.columns[-1][-1].as_py().endswith(("\n", "\r"))
        n_rows = len(table) + len(odd)
        numbers = 1 + np.delete(np.arange(n_rows), [row.number - 1 for row in odd])
        ragged = {row.number: self._fields(row.text) for row in odd}
        part = Part(table, numbers, ragged, n_rows, swallowed and not block.rstrip().endswith(self.quote))
        return self._without_empty_lines(self._without_comments(self._mended(part), block), block)

    def _fields(self, line: str) -> Row:
        if self.quote in line:
            return head_rows(line, self.delimiter, self.quote, 1)[0][0]
        return line.split(self.delimiter)

    def _mended(self, part: Part) -> Part:
        """A row is whole if all that it has too much is empty fields, or a remark where those are usual."""
        width, has_remarks = len(self.layout.names), self.layout.has_remarks
        whole = {n: row for n, row in part.ragged.items() if len(row) > width and (has_remarks or not any(row[width:]))}
        if not whole:
            return part
        added = pa.table(
            list(map(list, zip(*(row[:width] for row in whole.values()), strict=True))), part.table.column_names
        )
        numbers = np.append(part.numbers, list(whole))
        table = pa.concat_tables([part.table, added]).take(numbers.argsort())
        return replace(
            part,
            table=table,
            numbers=np.sort(numbers),
            ragged={n: row for n, row in part.ragged.items() if n not in whole},
        )

    def _without_comments(self, part: Part, block: str) -> Part:
        """A comment that has just as many fields as the table is known by the space after its mark, and its words."""
        ragged = {n: row for n, row in part.ragged.items() if not (COMMENT.match(row[0]) or _is_blank(row))}
        part = replace(part, ragged=ragged)
        if "#" not in block or not re.search("(?m)^#( |$)", block):
            return part
        starts = part.table.columns[0].to_pylist()
        are_comments = np.array([cell == "#" or cell.startswith("# ") for cell in starts], bool)
        n_values = sum(cell.lstrip(" -")[:1].isdecimal() for cell in starts)
        return _only(part, ~are_comments) if 2 * n_values > len(starts) - are_comments.sum() else part

    def _without_empty_lines(self, part: Part, block: str) -> Part:
        """Arrow gives them as rows of empty cells. But a row of those is a case to answer for, and they are not."""
        if not self.later or len(self.layout.names) == 1 or not blank_rows(part.table.columns).any():
            return part
        rows = head_rows(block, self.delimiter, self.quote, sys.maxsize)[0]
        return _only(part, ~np.isin(part.numbers, [number for number, row in enumerate(rows, 1) if not row]))

    def _could_end_in_notes(self, part: Part) -> bool:
        last = (column[-1].as_py() for column in part.table.columns[:50] if len(column))
        return sum(1 for cell in last if cell.strip()) <= 2

    def checked(self, part: Part, rows_above: int, *, is_last: bool) -> Part:
        """Without the notes below the table. Any other ragged row is refused."""
        width, end = len(self.layout.names), part.n_rows
        if is_last and not part.is_left_open and (part.ragged or self._could_end_in_notes(part)):
            last = range(max(end - HEAD_ROWS, 0) + 1, end + 1)
            columns = (column.to_pylist() for column in part.table[-HEAD_ROWS:].columns)
            rows = dict(zip(part.numbers[-HEAD_ROWS:].tolist(), map(list, zip(*columns, strict=True)), strict=True))
            rows |= part.ragged
            end = last.start - 1 + notes_start([rows.get(number, []) for number in last], width, self.later)
        for number, row in part.ragged.items():
            if number <= end:
                raise DataError(
                    f"Row {rows_above + number} has {count(len(row), 'field')} where the header has {width}: "
                    f"{self.delimiter.join(row)[:60]!r}. Correct or delete the row; text that holds "
                    f"{self.delimiter!r} needs quotes around it. If the table starts further down, give header_row "
                    "(--header-row)."
                )
        if part.is_left_open:
            raise DataError(
                f"Row {rows_above + part.numbers[-1]} opens a quote that is never closed. Close or remove it."
            )
        kept = int(np.searchsorted(part.numbers, end, side="right"))
        return replace(part, table=part.table[:kept], numbers=rows_above + part.numbers[:kept])


def _only(part: Part, kept: Any) -> Part:
    return replace(part, table=part.table.filter(pa.array(kept)), numbers=part.numbers[kept])


def _is_blank(row: Row) -> bool:
    return not "".join(row).strip(" \t\x1a")

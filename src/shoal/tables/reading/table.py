"""A table whose columns are typed when they are asked for, so a fault in an unused column harms nobody."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.arrays import Mask
from shoal.common.errors import DataError, ParameterError, ShoalWarning, listing, suggest
from shoal.tables.reading.cells import Cells, blank_rows, frame_cells
from shoal.tables.reading.column import Column
from shoal.tables.reading.dates import order_evidence
from shoal.tables.reading.habits import Habits
from shoal.tables.reading.levels import in_order, level_names, match_levels, order_names
from shoal.tables.reading.numbers import gap_numbers, likely_gap_code
from shoal.tables.reading.options import EVERY_COLUMN, ReadOptions
from shoal.tables.reading.scales import scale_order
from shoal.tables.reading.sources import Request, file_cells
from shoal.tables.reading.spelling import folded, spelled, tidy

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average):?")
_STATISTIC = re.compile(_TOTAL.pattern + r"|(median|min(imum)?|max(imum)?|sd|se|sem|std|st\.? ?dev|count|n):?")
_WITHOUT_NAMES = "read the file without names: header_row=0 and data_row (--header-row, --data-row)."


class Table:
    """`habits` are those of an earlier table or batch. In a `later` table they are binding: it is read for a model."""

    def __init__(
        self, cells: Cells, options: ReadOptions | None, habits: Habits | None = None, *, later: bool = False
    ) -> None:
        self.options = options or ReadOptions()
        self.later = later
        self.source = cells.source
        self.delimiter = cells.delimiter
        self.rows, self._originals = cells.rows, {tidy(name): each for name, each in cells.originals.items()}
        self._columns = {name: Column(self, name, each) for name, each in _named_columns(cells, later).items()}
        self.warns_of_gap_codes = options is not None and not later  # without options, Shoal typed this frame before
        if habits is None:
            habits = Habits(names=self.names, encoding=cells.encoding, delimiter=cells.delimiter)
            habits.header_words = list(cells.header_words)
        self.habits = habits.copy()
        self._kinds = {self.find(name): kind for name, kind in self.options.types.items()}
        self._typed: dict[tuple[str, str], Any] = {}
        if isinstance(self.options.missing, Mapping) and not later:
            for name in self.options.missing.keys() - {EVERY_COLUMN}:
                self.find(name)
        self._orders = self._given_orders()
        self._kinds |= dict.fromkeys(self._orders, "text")
        self.declared = set(self._kinds)  # columns whose type the user gave

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        if name in self._columns:
            return name
        matches = self._matches(name)
        if len(matches) > 1:
            raise DataError(f"{name!r} could be the column {matches[0]!r} or {matches[1]!r}. Spell it exactly.")
        if not matches:
            raise DataError(f"The table has no column {name!r}. {suggest(name, self._columns)}")
        return matches[0]

    def _matches(self, name: str) -> list[str]:
        if (name := tidy(name)) in self._columns:
            return [name]
        return [own for own in self._columns if folded(own) == folded(name)]

    def place(self, name: str, position: int) -> str:
        return f"column {name!r}, row {self.rows[position]}"

    @property
    def row_labels(self) -> Any:
        """For notes, which are saved. An index of words may name people, so positions take its place."""
        return self.rows if self.rows.dtype.kind in "iufM" else pd.RangeIndex(len(self))

    def cells(self, kept: Mask) -> Cells:
        columns = [column.cells for column in self._columns.values()]
        columns = [each[kept] if isinstance(each, pd.Series) else each.filter(pa.array(kept)) for each in columns]
        return Cells(
            self.names,
            columns,
            self.rows[kept],
            self.delimiter,
            self.source,
            self.habits.encoding,
            self.habits.header_words,
        )

    def _keep(self, kept: Mask) -> None:
        if not kept.all():
            cells = self.cells(kept)
            self._columns = {
                name: Column(self, name, each) for name, each in zip(cells.names, cells.columns, strict=True)
            }
            self.rows, self._typed = cells.rows, {}

    def drop_empty_rows(self) -> None:
        """Those that space out a file that people read."""
        if len(self._columns) > 1 and self.source in ("text", "sheet"):
            self._keep(~blank_rows([column.cells for column in self._columns.values()]))

    def drop_total(self) -> None:
        """Leave out the last rows, if a spreadsheet's user added them to sum up the others."""
        first = next(iter(self._columns.values()))
        if self.source not in ("text", "sheet") or len(self) < 3 or first.typed_as:
            return
        last = list(takewhile(lambda word: _STATISTIC.fullmatch(folded(word)), first.words[-8:].to_pylist()[::-1]))
        is_once = pc.sum(pc.is_in(first.words, pa.array(last, pa.string()))).as_py() == len(set(last)) < len(self) - 1
        if is_once and any(_TOTAL.fullmatch(folded(word)) for word in last):
            for row, word in zip(self.rows[-len(last) :], last[::-1], strict=True):
                warnings.warn(f"Row {row} ({word!r}) is a summary, and was left out.", ShoalWarning, stacklevel=4)
            self._keep(np.arange(len(self)) < len(self) - len(last))

    def raw(self, name: str) -> Any:
        """The cells as they came: Arrow text, or a Series."""
        return self._columns[self.find(name)].cells

    def original(self, name: str) -> Any:
        """The Arrow column that the file held, or None."""
        return self._originals.get(self.find(name))

    def aligned(self, values: Any, what: str) -> Any:
        """A Series goes with a frame's rows by its index, as everywhere in pandas. All else goes by position."""
        if not isinstance(values, pd.Series) or self.source != "frame" or values.index.equals(self.rows):
            return values
        if values.index.is_unique and self.rows.is_unique and self.rows.isin(values.index).all():
            return values.loc[self.rows]
        if len(values) != len(self) or values.index.equals(pd.RangeIndex(len(values))):
            return values
        raise DataError(
            f"{what} is a Series whose index is not the table's. Give it that index, or pass {what}.to_numpy() "
            "to match the rows by position."
        )

    def kind(self, name: str) -> str:
        name = self.find(name)
        if name not in self._kinds:
            self._kinds[name] = self._columns[name].guess_kind()
        return self._kinds[name]

    def column(self, name: str, kind: str | None = None) -> Any:
        """A Categorical for text, datetime64 for dates, and otherwise floats with NaN for gaps."""
        key = own, kind = self.find(name), kind or self.kind(name)
        if key not in self._typed:
            column = self._columns[own]
            read = {"text": column.levels, "number": column.numbers, "date": column.dates, "boolean": column.booleans}
            values = read[kind]()
            if kind == "text":
                values = self._in_order(own, values)
            elif kind == "number":
                values = self._without_gap_codes(own, values)
            self._typed[key] = values
        return self._typed[key]

    def _without_gap_codes(self, name: str, values: Any) -> Any:
        if markers := gap_numbers(self.options.markers(name)):
            if getattr(self.raw(name), "dtype", None) == np.float32:
                markers = np.array(markers, np.float32).tolist()
            values = np.where(np.isin(values, markers), np.nan, values)
        if self.warns_of_gap_codes and (code := likely_gap_code(values)) is not None:
            warnings.warn(
                f"{spelled(code)} in {self.place(name, int((values == code).argmax()))} looks like a missing-value "
                f"code, but was read as a number. If it is one, list it in missing (--missing={spelled(code)}).",
                ShoalWarning,
                stacklevel=5,
            )
        return values

    def _given_orders(self) -> dict[str, Sequence[Any]]:
        """A key names a column, or several with commas between them, or is a pattern such as Q*."""
        shared, own = {}, {}
        for key, levels in self.options.order.items():
            known = order_names(levels)
            if self.has(key) or not set(key) & set("*,"):
                own[self.find(key)] = levels
                continue
            for part in key.split(","):
                if "*" not in part:
                    shared[self.find(part)] = levels
                    continue
                names = [name for name in self.names if fnmatchcase(folded(name), folded(part).replace("[", "[[]"))]
                names = [name for name in names if self._could_have(name, known)]
                if not names and not self.later:
                    raise ParameterError(
                        f"No column that matches {part!r} has the levels {listing(known)}. Check them."
                    )
                shared |= dict.fromkeys(names, levels)
        return shared | own

    def _could_have(self, name: str, known: list[str]) -> bool:
        """Whether most cells are among these levels. A misspelt few are then refused, and not passed over."""
        places = match_levels(self._columns[name].levels(), known)
        return bool((places >= 0).sum() > (places == -2).sum())

    def _in_order(self, name: str, values: pd.Categorical) -> pd.Categorical:
        if name in self._orders:
            return in_order(values, self._orders[name], lambda row: self.place(name, row))
        if values.ordered or len(values.categories) > 100 or not (places := scale_order(level_names(values))):
            return values
        return values.reorder_categories(values.categories[places], ordered=True)

    def put_in_order(self, name: str) -> None:
        """For `ordered(name)` in a formula. The alphabet is no order."""
        if self.kind(name) != "text" or (values := self.column(name)).ordered:
            return
        names = level_names(values)
        places = scale_order(names, asked=True)
        if places is None and names not in (sorted(names), sorted(names, key=str.casefold)):
            places = list(range(len(names)))  # someone arranged the categories, as in a factor of R's
        if places is None:
            raise ParameterError(
                f"The order of {listing(names)} in column {name!r} is not known. Give it, lowest first: "
                f"read={{'order': {{{name!r}: [...]}}}}, or --order '{name}=low,mid,high'."
            )
        self._typed[self.find(name), "text"] = values.reorder_categories(values.categories[places], ordered=True)

    @cached_property
    def trained_names(self) -> set[str]:
        return set(self.habits.names)

    @cached_property
    def shown_marks(self) -> set[str]:
        """The decimal marks that columns show beyond doubt."""
        return {mark for column in self._columns.values() if (mark := column.shown_mark())}

    @cached_property
    def shown_orders(self) -> set[bool]:
        """The values of `dayfirst` that dates in any column demand."""
        texts = [column for column in self._columns.values() if not column.typed_as]
        return order_evidence([word for column in texts for word in column.sample_words])[0]


def open_table(data: Any, options: ReadOptions | None = None, habits: Habits | None = None) -> Table:
    """A whole table, from a path or a frame. With a model's `habits` it is read as in training, and keeps every row."""
    return data if isinstance(data, Table) else next(table_batches(data, options, habits, None))


def table_batches(
    data: Any, options: ReadOptions | None, habits: Habits | None, rows: int | None, *, training: bool = False
) -> Iterator[Table]:
    """`training` says that this is the table that the `habits` came from, whose rows are to be found as before."""
    later = habits is not None
    request = Request(options or ReadOptions(), None if training else habits, rows)
    for cells in file_cells(data, request) if isinstance(data, str | os.PathLike) else [frame_cells(data)]:
        table = Table(cells, options, habits, later=later)
        if training or not later:
            table.drop_empty_rows()
        yield table
        habits = table.habits


def _named_columns(cells: Cells, later: bool) -> dict[str, Any]:
    """Without row names and without columns that have neither a name nor a value.

    A `later` table keeps those too, since a few of its rows cannot show what they are.
    """
    named, first, names = [], True, list(map(tidy, cells.names))
    for number, (name, column) in enumerate(zip(names, cells.columns, strict=True), 1):
        if not name or re.fullmatch(r"Unnamed: \d+", name):
            name = f"column {number}"
            if name in names or (not later and blank_rows([column]).all()):
                continue
            if first and not later and _are_row_names(column):
                first = False
                continue
        named.append((name, column))
        first = False
    if not named:
        raise DataError("The table has no named columns. Give it a row of column names.")
    name, times = Counter(name for name, _ in named).most_common(1)[0]
    if times > 1:
        first_two = [number for number, own in enumerate(names, 1) if own == name][:2]
        raise DataError(
            f"Columns {' and '.join(map(str, first_two))} are both named {name!r}. Rename one, or {_WITHOUT_NAMES}"
        )
    return dict(named)


def _are_row_names(cells: Any) -> bool:
    """Words or whole numbers that all differ. Dates and measured times are data, though nobody named them."""
    alone = Table(Cells(["index"], [cells], pd.RangeIndex(len(cells))), None)
    column = alone._columns["index"]
    if alone.kind("index") == "date" or (
        alone.kind("index") == "number" and not all(map(str.isdecimal, column.sample_words))
    ):
        return False
    filled = column.words.filter(pc.not_equal(column.words, ""))
    return len(filled.unique()) == len(filled) > len(cells) / 3

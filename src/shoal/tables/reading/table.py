"""A table whose columns are typed when they are asked for, so a fault in an unused column harms nobody."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.errors import DataError, ShoalWarning, suggest
from shoal.tables.reading import dates
from shoal.tables.reading.levels import categorical, in_order
from shoal.tables.reading.numbers import MARKS, gap_numbers, nulled, parse_numbers, percent_clash, plain_numbers
from shoal.tables.reading.sources import Cells, ReadOptions, file_cells, frame_cells
from shoal.tables.reading.spelling import BOOLEANS, MISSING, NO_NUMBER, folded, spelled, tidy

_SAMPLE = 500  # cells from which a column's kind is guessed
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe:?|gesamt:?|mean:?|average:?")


@dataclass(frozen=True)
class Habits:
    """What a file showed of its writer. It settles cells that could be read two ways in a later file."""

    decimal: str | None = None
    dayfirst: bool | None = None
    dayfirst_in: dict[str, bool] = field(default_factory=dict)  # by column; heeded if the columns differ


class Table:
    def __init__(self, cells: Cells, options: ReadOptions, habits: Habits | None = None) -> None:
        self.options, self.habits, self._delimiter = options, habits or Habits(), cells.delimiter
        self.rows, self._columns = cells.rows, _named_columns(cells)
        self._kinds = {self.find(name): kind for name, kind in options.types.items()}
        self._orders = {self.find(name): levels for name, levels in options.order.items()}
        self._kinds |= dict.fromkeys(self._orders, "text")
        self.declared = set(self._kinds)  # columns whose type the user gave
        self._typed: dict[tuple[str, str], Any] = {}
        if len(self._columns) > 1 and not any(isinstance(column, pd.Series) for column in cells.columns):
            self._keep(~_blank_rows(list(self._columns.values())))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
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

    def cells(self, kept: Mask) -> Cells:
        columns = [each[kept] if isinstance(each, pd.Series) else each.filter(kept) for each in self._columns.values()]
        return Cells(self.names, columns, self.rows[kept], self._delimiter)

    def _keep(self, kept: Mask) -> None:
        if not kept.all():
            cells = self.cells(kept)
            self.rows, self._columns = cells.rows, dict(zip(cells.names, cells.columns, strict=True))

    def drop_total(self) -> None:
        """Leave out a last row that a spreadsheet's user added to sum up the others."""
        first = next(iter(self._columns.values()))
        if isinstance(first, pd.Series) or len(self) < 3 or not _TOTAL.fullmatch(folded(word := first[-1].as_py())):
            return
        if pc.sum(pc.equal(first, word)).as_py() == 1:
            warnings.warn(f"Row {self.rows[-1]} ({word!r}) is a summary, and was left out.", ShoalWarning, stacklevel=4)
            self._keep(np.arange(len(self)) < len(self) - 1)

    def raw(self, name: str) -> Any:
        """The cells as they came."""
        return self._columns[self.find(name)]

    def kind(self, name: str) -> str:
        name = self.find(name)
        if name not in self._kinds:
            kind = _kind_of_dtype(column := self._columns[name]) or self._guess(name)
            yes_or_no = _kind_of_dtype(column) == "text" and not column.dtype.ordered
            self._kinds[name] = "boolean" if yes_or_no and self._is_boolean(name) else kind
        return self._kinds[name]

    def column(self, name: str, kind: str | None = None) -> Any:
        """A Categorical for text, datetime64 for dates, and otherwise floats with NaN for gaps."""
        key = name, kind = self.find(name), kind or self.kind(name)
        if key not in self._typed:
            source, has = self._columns[name], _kind_of_dtype(self._columns[name])
            if kind == "text":
                values = self._own_levels(source.array) if has == "text" else self._levels(name)
                if name in self._orders:
                    values = in_order(values, self._orders[name], lambda row: self.place(name, row))
            elif has == kind == "date":
                values = pd.to_datetime(source, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
            elif has in ("number", "boolean") and kind in (has, "number"):
                values = (source.dt.total_seconds() if source.dtype.kind == "m" else source).to_numpy(
                    float, na_value=np.nan
                )
            elif kind != "number" or (values := self._plain_numbers(name)) is None:
                parse = {"number": self._numbers, "date": self._dates, "boolean": self._booleans}[kind]
                values = parse(name, self._text(name))
            if kind == "number" and (markers := gap_numbers(self.options.missing)):
                values = np.where(np.isin(values, markers), np.nan, values)
            self._typed[key] = values
        return self._typed[key]

    def _own_levels(self, values: pd.Categorical) -> pd.Categorical:
        gaps = set(map(str, self.options.missing or ()))
        marked = [level for level in values.categories if spelled(level) in gaps] if gaps else []
        return values.remove_categories(marked) if marked else values

    def _levels(self, name: str) -> pd.Categorical:
        codes, words = _words(self._as_text(name))
        is_level = ~self._is_gap(pa.array(words, pa.string()), MISSING).to_numpy(zero_copy_only=False)
        return categorical(np.where(is_level, np.cumsum(is_level) - 1, -1)[codes], list(compress(words, is_level)))

    def _as_text(self, name: str) -> Any:
        cells = self._columns[name]
        if not isinstance(cells, pd.Series):
            return cells
        try:
            codes, values = pd.factorize(cells)
        except TypeError:
            raise DataError(f"Column {name!r} holds lists or the like. Drop it, or spread it over columns.") from None
        words = pa.array([spelled(value) for value in values.tolist()] + [""], pa.string())
        return pa.chunked_array([words.take(codes % len(words))])

    def _text(self, name: str, gaps: frozenset[str] = NO_NUMBER, sample: bool = False) -> Any:
        """Arrow text, with null for gaps."""
        cells = self._as_text(name)
        if sample:
            # A few stretches, because Arrow joins a column's chunks before it picks single cells.
            starts = range(0, len(cells), max(len(cells) // 10, _SAMPLE // 10))
            filled = pa.chunked_array(
                [part for first in starts for part in cells[first : first + _SAMPLE // 10].chunks], pa.string()
            )
            few = pc.sum(self._is_gap(filled, gaps), min_count=0).as_py() > 0.9 * len(filled)
            cells = cells.filter(pc.invert(self._is_gap(cells, gaps)))[:_SAMPLE] if few else filled
        return nulled(cells, self._is_gap(cells, gaps))

    def _is_gap(self, cells: Any, usual: frozenset[str]) -> Any:
        gaps = usual if self.options.missing is None else ["", *map(str, self.options.missing)]
        return pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(list(gaps)))

    def _guess(self, name: str) -> str:
        cells = self._text(name, sample=True).drop_null()
        if not len(cells):
            return "text" if self._text(name, MISSING).null_count < len(self) else "number"
        is_number = np.logical_or(*(~np.isnan(self._sampled(name)[mark]) for mark in MARKS))
        if is_number.all():
            return "number"
        words = np.array([folded(cell) for cell in cells.to_pylist()], object)
        if _mostly(is_number, words):
            return "number"
        if _mostly(np.array([dates.looks_like_date(word) for word in words]), words):
            return "date"
        return "boolean" if self._is_boolean(name) else "text"

    def _is_boolean(self, name: str) -> bool:
        some = self._text(name, sample=True).drop_null().unique()[:3].to_pylist()
        if not {folded(word) for word in some} <= BOOLEANS.keys():
            return False
        every = {folded(word) for word in self._text(name).drop_null().unique()[:40].to_pylist()}
        # "F" or "N" alone, or "F" beside "N", may be a sex or a direction.
        pairs = {"t", "f"} <= every or {"y", "n"} <= every or any(len(word) > 1 for word in every)
        return pairs and every <= BOOLEANS.keys()

    def _sampled(self, name: str) -> dict[str, Array]:
        """A sample of the cells, read as numbers under each decimal mark."""
        if (name, "sample") not in self._typed:
            cells = self._text(name, sample=True).drop_null()
            self._typed[name, "sample"] = {mark: parse_numbers(cells, mark) for mark in MARKS}
        return self._typed[name, "sample"]

    @property
    def _untyped(self) -> list[str]:
        """The columns of text, whose cells may show how the writer spells numbers and dates."""
        return [
            name
            for name, cells in self._columns.items()
            if not isinstance(cells, pd.Series) or pd.api.types.infer_dtype(cells) == "string"
        ]

    @cached_property
    def _shown_marks(self) -> set[str]:
        """The decimal marks that columns show beyond doubt."""
        texts = self._untyped
        return {mark for name in texts if (mark := _only_mark(self._sampled(name))) and self.kind(name) == "number"}

    def _plain_numbers(self, name: str) -> Array | None:
        """A short cut for the usual column: bare numbers with decimal points, and nothing to cast doubt on them."""
        cells, mark = self._columns[name], self.options.decimal or _only_mark(self._sampled(name))
        in_doubt = mark == "," or (not mark and (self._delimiter == ";" or "," in self._shown_marks))
        if in_doubt or self.options.missing is not None or isinstance(cells, pd.Series):
            return None
        self.habits = replace(self.habits, decimal=mark or self.habits.decimal)
        return plain_numbers(cells)

    def _numbers(self, name: str, cells: Any) -> Array:
        mark = self.options.decimal or _only_mark(self._sampled(name))
        if mark:
            values = parse_numbers(cells, mark)
        else:
            values, mark = self._numbers_in_doubt(name, cells)
        if mark:
            self.habits = replace(self.habits, decimal=mark)
        self._refuse_strays(name, cells, np.isnan(values), "a number")
        if (bare := percent_clash(cells, values)) is not None:
            raise DataError(
                f"{cells[bare].as_py()!r} in {self.place(name, bare)} has no percent sign, but other cells have. "
                "Write them all one way."
            )
        return values

    def _numbers_in_doubt(self, name: str, cells: Any) -> tuple[Array, str | None]:
        readings = {mark: parse_numbers(cells, mark) for mark in MARKS}
        if mark := _only_mark(readings):
            return readings[mark], mark
        differ = np.flatnonzero((readings["."] != readings[","]) & ~np.isnan(readings["."] + readings[","]))
        if not len(differ):
            return readings["."], None
        cell, shown = cells[differ[0]].as_py(), self._shown_marks
        if len(shown) == 1:
            mark = next(iter(shown))
        elif "." in cell and self._delimiter != ";":
            mark = "."
        elif not (mark := self.habits.decimal):
            either = " or ".join(spelled(float(readings[mark][differ[0]])) for mark in MARKS)
            raise DataError(
                f"{cell!r} in {self.place(name, differ[0])} could be {either}. "
                "Name the decimal mark: decimal='.' or ',' (--decimal)."
            )
        return readings[mark], mark

    def _dates(self, name: str, cells: Any) -> Array:
        codes, words = _words(cells)
        demanded, undecided = dates.order_evidence(words)
        dayfirst = self.options.dayfirst
        orders = self.habits.dayfirst_in
        if not demanded and name in orders and len(set(orders.values())) > 1:
            demanded = {orders[name]}
        if dayfirst is None and undecided and not demanded:
            others = [self._text(other, sample=True) for other in self._untyped]
            demanded = dates.order_evidence([word for other in others for word in _words(other)[1]])[0]
        if dayfirst is None:
            dayfirst = max(demanded) if demanded else self.habits.dayfirst
        if dayfirst is None and undecided:
            place = self.place(name, int((codes == words.index(undecided)).argmax()))
            raise DataError(
                f"{undecided!r} in {place} could be day-first or month-first. "
                "Say which: dayfirst=True or False (--dayfirst, --monthfirst)."
            )
        shown = {name: bool(dayfirst)} if demanded else {}
        self.habits = replace(self.habits, dayfirst=dayfirst, dayfirst_in=self.habits.dayfirst_in | shown)
        values = np.append(dates.parse_dates(words, bool(dayfirst)), np.datetime64("NaT", "us"))[codes]
        self._refuse_strays(name, cells, np.isnat(values), "a date written like the others")
        return values

    def _booleans(self, name: str, cells: Any) -> Array:
        codes, words = _words(cells)
        truth = BOOLEANS | {"1": 1.0, "0": 0.0}
        values = np.array([truth.get(folded(word), np.nan) for word in words] + [np.nan])[codes]
        self._refuse_strays(name, cells, np.isnan(values), "yes or no")
        return values

    def _refuse_strays(self, name: str, cells: Any, unread: Mask, wanted: str) -> None:
        if unread.sum() > cells.null_count:
            position = int((unread & cells.is_valid().to_numpy()).argmax())
            raise DataError(
                f"{cells[position].as_py()[:60]!r} in {self.place(name, position)} is not {wanted}. Correct it; "
                "or, if it marks a gap, list it in missing (--missing); or set the column's type to text (--type)."
            )


def open_table(data: Any, options: ReadOptions | None = None, habits: Habits | None = None) -> Table:
    """A whole table, from a path or a frame."""
    return data if isinstance(data, Table) else next(table_batches(data, options, habits, None))


def table_batches(data: Any, options: ReadOptions | None, habits: Habits | None, rows: int | None) -> Iterator[Table]:
    options = options or ReadOptions()
    for cells in file_cells(data, options, rows) if isinstance(data, str | os.PathLike) else [frame_cells(data)]:
        yield (table := Table(cells, options, habits))
        habits = table.habits


def _named_columns(cells: Cells) -> dict[str, Any]:
    """Without row names and without columns that have neither a name nor a value."""
    named, first = [], True
    for number, (name, column) in enumerate(zip(map(tidy, cells.names), cells.columns, strict=True), 1):
        if not name or re.fullmatch(r"Unnamed: \d+", name):
            is_series = isinstance(column, pd.Series)
            if column.isna().all() if is_series else _blank_rows([column]).all():
                continue
            name = "" if first and len(column.unique()) == len(column) else f"column {number}"
        named += [(name, column)] * bool(name)
        first = False
    if not named:
        raise DataError("The table has no named columns. Give it a row of column names.")
    name, times = Counter(name for name, _ in named).most_common(1)[0]
    if times > 1:
        first_two = [number for number, own in enumerate(cells.names, 1) if tidy(own) == name][:2]
        raise DataError(f"Columns {' and '.join(map(str, first_two))} are both named {name!r}. Rename one.")
    return dict(named)


def _blank_rows(columns: Sequence[Any]) -> Mask:
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        if blank.any():
            blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    return blank


def _kind_of_dtype(column: Any) -> str | None:
    """None for text that has yet to be typed."""
    if not isinstance(column, pd.Series):
        return None
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    return {"b": "boolean", "M": "date", **dict.fromkeys("iufm", "number")}.get(column.dtype.kind)


def _words(cells: Any) -> tuple[Indices, list[str]]:
    """The distinct cells, tidied, and each cell's place among them; −1 for a gap."""
    coded = pc.dictionary_encode(cells).combine_chunks()
    return coded.indices.fill_null(-1).to_numpy(), [tidy(word) for word in coded.dictionary.to_pylist()]


def _only_mark(readings: dict[str, Array]) -> str | None:
    """The decimal mark under which more of the cells are numbers."""
    point, comma = (np.isnan(readings[mark]).sum() for mark in MARKS)
    return None if point == comma else MARKS[int(comma < point)]


def _mostly(fits: Mask, words: Array) -> bool:
    """Whether the words that do not fit are strays, and not levels like the "3+" in 0, 1, 2, 3+."""
    others, n_values = Counter(words[~fits]), len(set(words[fits]))
    if n_values <= 10 and others and min(others.values()) > 2:
        return False
    few = others.total() == 1 or (len(others) <= 3 and n_values > 10)
    return bool(fits.mean() >= 0.9 or (few and fits.mean() > 0.5))

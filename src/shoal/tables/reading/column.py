"""One column's cells, read as the type that is asked for.

In training, the cells settle what could be read two ways, and the table's habits record it. In a later table the
habits decide. Its other rows can then stop the reading, by contradicting them, but cannot change what a cell means.
"""

from collections import Counter
from decimal import Decimal
from functools import cached_property
from itertools import compress
from typing import Any
from weakref import proxy

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.errors import DataError
from shoal.tables.reading import dates, kinds
from shoal.tables.reading.cells import VALUE_LABELS, arrow_words, coded_words, folded_words
from shoal.tables.reading.context import Context
from shoal.tables.reading.levels import (
    cased_levels,
    categorical,
    level_names,
    na_is_a_place,
    plain_levels,
    spellings_of,
)
from shoal.tables.reading.numbers import (
    MARKS,
    Numbers,
    both_readings,
    holds,
    nulled,
    only_mark,
    parse_numbers,
    plain_numbers,
    without_mark,
)
from shoal.tables.reading.options import SHARES_OF_LIMIT
from shoal.tables.reading.spelling import BOOLEANS, MISSING, NO_ANSWER, NO_NUMBER, folded, spelled, tidy

_SAMPLE = 500  # cells from which a column's kind is guessed


class Column:
    def __init__(self, table: Context, name: str, cells: Any) -> None:
        self.table: Context = proxy(table)  # a cycle would keep each batch in memory until the next collection
        self.name, self.cells, self.typed_as = name, cells, kinds.kind_of_dtype(cells)
        self.labels: dict[Any, str] = cells.attrs.get(VALUE_LABELS, {}) if isinstance(cells, pd.Series) else {}

    @cached_property
    def key(self) -> str:
        """The column's name in the habits, where it may have had another letter case."""
        if not self.table.later or self.name in self.table.trained_names:
            return self.name
        return next((name for name in self.table.habits.names if folded(name) == folded(self.name)), self.name)

    def _refusal(self, position: int, problem: str) -> DataError:
        cell = self.words[position].as_py()[:60]
        return DataError(f"{cell!r} in {self.table.place(self.name, position)} {problem}")

    # The cells as text

    @cached_property
    def _distinct(self) -> tuple[Indices, list[Any]]:
        try:
            codes, values = pd.factorize(self.cells)
        except (TypeError, NotImplementedError):
            raise DataError(
                f"Column {self.name!r} holds lists or the like. Drop it, or spread it over columns."
            ) from None
        return codes, values.tolist()

    def _spread(self, words: list[str]) -> Any:
        return pa.chunked_array([pa.array([*words, ""], pa.string()).take(self._distinct[0] % (len(words) + 1))])

    @cached_property
    def words(self) -> Any:
        """Arrow text, as the cells would be shown."""
        if not isinstance(self.cells, pd.Series):
            return self.cells
        return self._spread([self.labels.get(value) or spelled(value) for value in self._distinct[1]])

    @cached_property
    def _is_all_text(self) -> bool:
        if not isinstance(self.cells, pd.Series):
            return True
        return (
            pd.api.types.infer_dtype(self.cells.cat.categories if self.typed_as == "text" else self.cells) == "string"
        )

    @cached_property
    def _numerals(self) -> Any:
        """As `words`, but no decimal mark can change a cell that came as a number."""
        if self._is_all_text:
            return self.words
        values = [each.total_seconds() if hasattr(each, "total_seconds") else each for each in self._distinct[1]]
        typed = float | np.floating | Decimal
        return self._spread([without_mark(each) if isinstance(each, typed) else spelled(each) for each in values])

    def _is_gap(self, cells: Any, usual: frozenset[str] = NO_NUMBER) -> Any:
        gaps = self.table.habits.gap_words(self.table.options, self.key, usual)
        return pc.is_in(pc.utf8_trim_whitespace(cells), arrow_words(gaps))

    def _filled(self, cells: Any) -> Any:
        """With null for gaps."""
        return nulled(cells, self._is_gap(cells))

    def _sample(self, cells: Any) -> Any:
        # A few stretches, because Arrow joins a column's chunks before it picks single cells.
        starts = range(0, len(cells), len(cells) // 10) if len(cells) > _SAMPLE else ()
        parts = [part for first in starts for part in cells[first : first + _SAMPLE // 10].chunks]
        sample = pa.chunked_array([pa.concat_arrays(parts)]) if parts else cells
        filled = sample.filter(pc.invert(self._is_gap(sample)))
        return filled if len(filled) >= len(sample) / 10 else cells.filter(pc.invert(self._is_gap(cells)))[:_SAMPLE]

    @cached_property
    def _sampled_words(self) -> Any:
        return self._sample(self.words)

    @cached_property
    def sample_words(self) -> list[str]:
        return pc.utf8_trim_whitespace(self._sampled_words).to_numpy().tolist()

    @cached_property
    def _sample_readings(self) -> dict[str, Numbers]:
        """The same sample, read as numbers under each decimal mark."""
        return both_readings(self._sampled_words if self._is_all_text else self._sample(self._numerals))

    # Its type

    def guess_kind(self) -> str:
        if self.labels and self.labels.keys() >= set(self._distinct[1]):
            return "boolean" if self._is_boolean() else "text"
        if self.typed_as == "text":
            return "boolean" if not self.cells.dtype.ordered and self._is_boolean() else "text"
        if self.typed_as:
            return "text" if kinds.are_long_codes(self.name, self.cells) else self.typed_as
        if not self.sample_words:
            return "number" if pc.all(self._is_gap(self.words, MISSING), min_count=0).as_py() else "text"
        if self._are_ticked_boxes():
            return "text"
        if self._holds_amounts:
            return "text" if self._are_codes() else "number"
        words = folded_words(self.sample_words)
        is_date = {word: dates.looks_like_date(word) for word in set(words)}
        if kinds.mostly(np.array([is_date[word] for word in words]), words):
            return "date"
        return "boolean" if self._is_boolean() else "text"

    def _are_codes(self) -> bool:
        stored_as_text = self.table.source != "text" and self._is_all_text
        return kinds.are_codes(self.name, self.words, self.sample_words, stored_as_text=stored_as_text)

    @cached_property
    def _holds_amounts(self) -> bool:
        readings = self._sample_readings
        reading, is_number = readings[only_mark(readings) or "."], readings["."].is_read | readings[","].is_read
        if not is_number.any() or reading.unit_of is None:
            return bool(is_number.any())
        words = folded_words(self._sample(self._numerals).to_pylist())
        return kinds.are_amounts(reading, is_number, words)

    @cached_property
    def _ticks(self) -> list[str]:
        is_number = self.table.options.decimal == "," or not self._is_all_text
        return [] if is_number else kinds.ticked_boxes(self.sample_words)

    def _are_ticked_boxes(self) -> bool:
        if not self._ticks:
            return False
        elsewhere = {self.table.options.decimal} if self.table.options.decimal else self.table.shown_marks
        return "." in elsewhere or any(word.count(",") > 1 for word in self._ticks)

    def shown_mark(self) -> str | None:
        """The decimal mark that this column shows beyond doubt."""
        if self.typed_as or not self._is_all_text or not (mark := only_mark(self._sample_readings)):
            return None
        habits = self.table.habits
        if (
            self.table.later
            and habits.decimal
            and self.key in self.table.trained_names
            and self.key not in habits.decimal_in
        ):
            return None  # in training it showed none, so these may be labels
        is_list = bool(self._ticks) and self.table.delimiter != ";"
        return mark if self._holds_amounts and not is_list and not self._are_codes() else None

    def _is_boolean(self) -> bool:
        if not {folded(word) for word in self.sample_words[:5]} <= BOOLEANS.keys():
            return False
        every = {folded(word) for word in self._filled(self.words).drop_null().unique()[:40].to_pylist()}
        # "F" or "N" alone, or "F" beside "N", may be a sex or a direction.
        pairs = {"t", "f"} <= every or {"y", "n"} <= every or any(len(word) > 1 for word in every)
        return pairs and every <= BOOLEANS.keys()

    # Text

    def levels(self) -> pd.Categorical:
        habits, later = self.table.habits, self.table.later
        if self.typed_as == "text":
            return self._own_levels(self.cells.array)
        if (
            not self.labels
            and (values := plain_levels(self.words, habits.gap_words(self.table.options, self.key, MISSING)))
            is not None
        ):
            return values
        codes, words = coded_words(self.words)
        if self.labels:
            in_use = dict.fromkeys([*(tidy(self.labels[code]) for code in sorted(self.labels)), *words])
            order = [word for word in in_use if word and word in words]
            return self._own_levels(pd.Categorical.from_codes(pd.Index(order).get_indexer(words)[codes], order))
        if not later and "NA" in words and na_is_a_place(set(words) - MISSING):
            habits.not_missing_in[self.key] = ["NA"]
        gaps = habits.gap_words(self.table.options, self.key, MISSING)
        is_level = np.array([word not in gaps for word in words], bool)
        codes, words = np.where(is_level, np.cumsum(is_level) - 1, -1)[codes], list(compress(words, is_level))
        spellings = spellings_of(codes, words)
        if not later and (cased := cased_levels(spellings)):
            habits.cased_in[self.key] = cased
        # A model of format 1 has no such record, so all spellings stay apart and are matched with its levels.
        return categorical(
            codes, words, spellings, set(habits.cased_in.get(self.key, ())) if habits.names else spellings
        )

    def _own_levels(self, values: pd.Categorical) -> pd.Categorical:
        """Whoever made the categories meant each of them, however it is spelled."""
        habits, names = self.table.habits, level_names(values)
        if not self.table.later:
            if meant := sorted(MISSING.intersection(names) - {""}):
                habits.not_missing_in[self.key] = meant
            if cased := sorted(key for key, times in Counter(map(folded, names)).items() if times > 1):
                habits.cased_in[self.key] = cased
        gaps = (
            habits.gap_words(self.table.options, self.key, MISSING)
            if habits.names
            else self.table.options.markers(self.key)
        )
        marked = [level for level, name in zip(values.categories, names, strict=True) if name in gaps]
        return values.remove_categories(marked) if marked else values

    # Numbers

    def numbers(self) -> Array:
        if self.typed_as in ("number", "boolean"):
            cells = self.cells.dt.total_seconds() if self.cells.dtype.kind == "m" else self.cells
            values = cells.to_numpy(float, na_value=np.nan)
            unanswered = [
                code for code, label in self.labels.items() if NO_ANSWER.fullmatch(label)
            ]  # such as 99, "Refused"
            return np.where(np.isin(values, unanswered), np.nan, values) if unanswered else values
        if (values := self._plain_numbers()) is not None:
            return values
        cells = self._filled(self._numerals)
        reading, mark = self._under_its_mark(cells)
        self._refuse_strays(cells, ~reading.is_read, "a number")
        if mark:
            self._note_mark(mark)
        if mark == "," and not self.table.later and holds(cells, b"."):
            self.table.habits.grouped_in[self.key] = True
        self._check_unit(reading)
        return self._within_limits(reading)

    def _note_mark(self, mark: str) -> None:
        habits = self.table.habits
        if not (self.table.later and habits.decimal):
            habits.decimal_in[self.key] = habits.decimal = mark

    @property
    def _settled_mark(self) -> str | None:
        habits = self.table.habits
        return habits.decimal_in.get(self.key, habits.decimal) if self.table.later else None

    def _plain_numbers(self) -> Array | None:
        """A short cut for the usual column: bare numbers, and nothing to cast doubt on their decimal mark."""
        table, given = self.table, self.table.options.decimal
        if isinstance(self.cells, pd.Series) or table.options.usual_missing is False:
            return None
        mark = given or only_mark(self._sample_readings)
        if (not given and self._settled_mark not in (None, mark or ".")) or table.habits.unit_in.get(self.key) == "%":
            return None
        has_mark = bool(mark) or any("." in word or "," in word for word in self.sample_words)
        if (mark == "," and self._ticks) or (
            not mark and has_mark and (table.delimiter == ";" or "," in table.shown_marks)
        ):
            return None
        values = plain_numbers(self.cells, mark or ".")
        if values is not None and has_mark:
            self._note_mark(mark or ".")
        is_unsampled = not has_mark and values is not None and holds(self.cells, b".")  # and could part thousands
        return None if is_unsampled else values

    def _under_its_mark(self, cells: Any) -> tuple[Numbers, str | None]:
        table, settled, shown = self.table, self._settled_mark, only_mark(self._sample_readings)
        if (
            len(self._ticks) > 2
            and table.delimiter == ","
            and not (table.later or table.shown_marks)
            and self.name not in table.declared
            and any(word.isdecimal() for word in self.sample_words)
        ):
            raise self._refusal(
                pc.index(pc.utf8_trim_whitespace(cells), self._ticks[0]).as_py(),
                "could be a decimal number or a list of ticked boxes. Name the decimal mark, decimal=',' (--decimal), "
                "or set the column's type to text (--type).",
            )
        if mark := table.options.decimal or (shown if shown == settled or not table.later else None):
            return parse_numbers(cells, mark), mark
        readings = both_readings(cells)
        point, comma = (readings[mark].values for mark in MARKS)
        shown = only_mark(readings)
        differ = np.flatnonzero((point != comma) & readings["."].is_read & readings[","].is_read)
        if not len(differ):
            return readings[shown or "."], shown
        if not shown and len(table.shown_marks) == 1 and len(set(table.habits.decimal_in.values())) < 2:
            shown = next(iter(table.shown_marks))
        expected = "." if "." in cells[differ[0]].as_py() and table.delimiter != ";" else None
        if settled:
            expected = settled if table.habits.mark_holds(self.key, table.delimiter) else None
        mark = shown or expected or (None if table.later else table.habits.decimal)
        if not mark or (table.later and expected not in (None, mark)):
            either = " or ".join(spelled(float(values[differ[0]])) for values in (point, comma))
            why = (
                f", since the training data had {settled!r} for its decimal mark and this table may not"
                if settled
                else ""
            )
            raise self._refusal(
                differ[0], f"could be {either}{why}. Name the decimal mark: decimal='.' or ',' (--decimal)."
            )
        return readings[mark], mark

    def _check_unit(self, reading: Numbers) -> None:
        """A column has one unit, which a cell may leave out. Only 15 beside 12% could be either size."""
        unit = trained = self.table.habits.unit_in.get(self.key)
        unit_of = np.full(len(reading.values), -1) if reading.unit_of is None else reading.unit_of
        if reading.units:
            unit = trained or reading.units[int(np.bincount(unit_of[unit_of >= 0]).argmax())]
            if (other := np.array([*(each != unit for each in reading.units), False])[unit_of]).any():
                position, whose = int(other.argmax()), "the training data was" if trained else "other cells are"
                raise self._refusal(
                    position,
                    f"is in {reading.units[unit_of[position]]}, but {whose} in {unit}. Convert it to {unit}"
                    + ("." if trained else ", or set the column's type to text (--type)."),
                )
            self.table.habits.unit_in[self.key] = unit
        if unit == "%" and (bare := (unit_of < 0) & (np.abs(reading.values) > 1)).any():
            whose = "the training data had" if trained else "other cells have"
            raise self._refusal(int(bare.argmax()), f"has no percent sign, but {whose}. Write them all one way.")

    def _within_limits(self, reading: Numbers) -> Array:
        if reading.limit_of is None or not reading.limit_of.any():
            return reading.values
        if (choice := self.table.options.below_limit) is None:
            raise self._refusal(
                int(np.abs(reading.limit_of).argmax()),
                "is a limit, not a value. Give such cells one with below_limit='half', 'limit' or 'zero' "
                "(--below-limit), or set the column's type to text (--type).",
            )
        return np.where((reading.limit_of < 0) & (reading.values > 0), SHARES_OF_LIMIT[choice], 1) * reading.values

    # Dates and truths

    def dates(self) -> Array:
        habits, later = self.table.habits, self.table.later
        if self.typed_as == "date":
            values = pd.to_datetime(self.cells, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
            if not later and len(values) and not (abs(values - np.datetime64(0, "us")) > np.timedelta64(1, "D")).any():
                habits.clock_in[self.key] = True  # as `read_table` gives times of day
            return values
        cells = self._filled(self.words)
        is_clock = self.key in habits.clock_in
        if (
            not (later and habits.names)
            and self.sample_words
            and (is_clock := dates.are_clock_times(self.sample_words))
        ):
            habits.clock_in[self.key] = True
        if is_clock:
            values = _clocks(cells)
        elif (values := dates.iso_dates(cells)) is None:
            days, clocks = dates.days_and_clocks(cells) or (cells, None)
            values = self._days(days)
            values = values if clocks is None else values + (_clocks(clocks) - np.datetime64(0, "us"))
        self._refuse_strays(
            cells, np.isnat(values), f"a {'time of day' if is_clock else 'date'} written like the others"
        )
        return values

    def _days(self, cells: Any) -> Array:
        habits, (codes, words) = self.table.habits, coded_words(cells)
        if not self.table.later and (year := dates.first_year(words)) != dates.FIRST_YEAR:
            habits.first_year_in[self.key] = year
        year = habits.first_year_in.get(self.key, dates.FIRST_YEAR if habits.names else dates.FIRST_YEAR_IN_FORMAT_1)
        values = dates.parse_dates(words, self._is_dayfirst(codes, words), year)
        return np.append(values, np.datetime64("NaT", "us"))[codes]

    def _is_dayfirst(self, codes: Indices, words: list[str]) -> bool:
        table, habits = self.table, self.table.habits
        demanded, undecided = dates.order_evidence(words)
        dayfirst, settled = table.options.dayfirst, habits.dayfirst_in.get(self.key, habits.dayfirst)
        if dayfirst is None and undecided:
            if not demanded and len(set(habits.dayfirst_in.values())) < 2:
                demanded = table.shown_orders if len(table.shown_orders) == 1 else set()
            contradicted = table.later and settled is not None and demanded and settled not in demanded
            if contradicted or (settled is None and not demanded):
                why = ", since other dates here are not written as in the training data" if contradicted else ""
                raise self._refusal(
                    int((codes == words.index(undecided)).argmax()),
                    f"could be day-first or month-first{why}. "
                    "Say which: dayfirst=True or False (--dayfirst, --monthfirst).",
                )
        if dayfirst is None:
            dayfirst = max(demanded) if demanded and not (table.later and settled in demanded) else settled
        if dayfirst is not None and (demanded or undecided) and not (table.later and settled is not None):
            habits.dayfirst_in[self.key] = habits.dayfirst = bool(dayfirst)
        return bool(dayfirst)

    def booleans(self) -> Array:
        if self.typed_as == "boolean":
            return self.numbers()
        codes, words = coded_words(cells := self._filled(self.words))
        truth = BOOLEANS | {"1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}
        values = np.array([truth.get(folded(word), np.nan) for word in words] + [np.nan])[codes]
        self._refuse_strays(cells, np.isnan(values), "yes or no")
        return values

    def _refuse_strays(self, cells: Any, unread: Mask, wanted: str) -> None:
        if unread.sum() > cells.null_count:
            position = int((unread & cells.is_valid().to_numpy()).argmax())
            remedies = ["Correct it", "or, if it marks a missing value, list it in missing (--missing)"]
            if not self.table.later:
                remedies.append("or set the column's type to text (--type)")
            if not position and self.table.source in ("text", "sheet"):
                remedies.append("or, if the data starts further down, give its first row as data_row (--data-row)")
            raise self._refusal(position, f"is not {wanted}. {'; '.join(remedies)}.")


def _clocks(cells: Any) -> Array:
    codes, words = coded_words(cells)
    return np.append(dates.parse_clocks(words), np.datetime64("NaT", "us"))[codes]

"""Finding the column that holds the time, and the one that names the subjects."""

import calendar
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, ShoalError
from shoal.tables.encoding.codings import MOST_LEVELS
from shoal.tables.encoding.encoder import Learned, read_numbers
from shoal.tables.reading.table import Table
from shoal.validation.cases import distinct_rows
from shoal.validation.subjects import (
    FEWEST_SUBJECTS,
    Probe,
    agree_beyond_chance,
    continuous_inputs,
    marks_subjects,
    repeats_enough,
    shared_error,
)

_STAMP = r"(?:.*[\W_])?(?:time[\W_]?stamp|date[\W_]?time|date|unix[\W_]?time)(?:[\W_].*)?"
_CLOCK = r"(?:t|time|elapsed|epoch|year|day|week|month|hours?|minutes|seconds|secs?)(?:[\W_].{0,12})?"
_SUBJECT = re.compile(
    r"(?i)(?:.*[\W_])?(?:subj(?:ect)?|patient|person|participant|individual|animal|specimen|batch|lot|site|school|store|"
    r"customer|household|family|firm|plot|\w?id)(?:[\W_]?(?:id|no|nr|number))?"
)
# Over codes, these names leave no doubt, unlike "school", which may be years of it.
_CERTAIN = re.compile(r"(?i)(?:subj(?:ect)?|patient|participant|individual|animal|specimen)(?:[\W_]?(?:id|no|nr))?")
_OCCASION = re.compile(
    rf"(?i){_CLOCK}|{_STAMP}|days|weeks|months|years|yr|quarter|age|visit|occasion|session|wave|period|trial"
)
_CALENDAR = {name.casefold() for name in (*calendar.day_abbr, *calendar.month_abbr)}
_FEWEST_CERTAIN, _FEWEST_NAMED, _MOST_UNUSED, _MOST_TESTED = 5, 8, 200, 6


def time_column(table: Table, given: Any, rows: Indices, skipped: set[str]) -> str | None:
    """The column of dates with the most values; or else numbers that their name, and their order, show to be times."""
    if isinstance(given, str):
        if table.kind(name := table.find(given)) not in ("date", "number"):
            raise DataError(f"Column {name!r} must hold dates or numbers, to serve as the time.")
        return name
    if given is not None and given is not False:
        raise ParameterError(f"time must be a column's name, None to look for one, or False, not {given!r}.")
    names, found = [name for name in table.names if name not in skipped], {}
    for name in names if given is None else ():
        with suppress(ShoalError):  # a fault in a column that is not used does no harm
            is_stamp, is_clock = (re.fullmatch(pattern, name, re.IGNORECASE) for pattern in (_STAMP, _CLOCK))
            if (kind := table.kind(name)) == "date" or (kind == "number" and (is_stamp or (is_clock and names[1:]))):
                steps = np.diff(times := read_numbers(table, name, kind)[rows])
                in_panel = name.casefold() == "year" and (steps > 0).mean() > 0.6  # sorted within each subject
                if kind == "date" or is_stamp or in_panel or not (steps < 0).any() or not (steps > 0).any():
                    found[name] = kind == "date", len(np.unique(times))
    return max(found, key=found.__getitem__, default=None)


@dataclass(frozen=True, eq=False)
class Subjects:
    column: str | None  # None for rows with the same continuous inputs
    codes: Indices
    use: str  # of the column: "unused", "category", "number", or "label" for a number that is of no use as one
    places: Indices  # of the inputs that are made from it

    @property
    def noun(self) -> str:
        return f"values of {self.column!r}" if self.column else "specimens (rows with the same continuous inputs)"

    @property
    def rows_each(self) -> float:
        return len(self.codes) / (self.codes.max() + 1)


def find_subjects(table: Table, rows: Indices, learned: Learned, targets: Array, skipped: set[str]) -> Subjects | None:
    """The column, used or not, whose repeated values carry most of the errors, if any does."""
    probe, ranked = Probe(learned.inputs, targets), []

    def sampled(each: Subjects) -> Indices:
        return np.unique(each.codes[probe.rows], return_inverse=True)[1]

    for each, ordered in _candidates(table, rows, learned, targets, skipped):
        if _is_certain(table, rows, each.column):  # the test would often miss a dozen subjects
            return replace(each, use="label") if each.use == "number" else each
        # A linear fit has learned a category's levels already, so its errors cannot speak against them.
        screened = 1.0 if each.use == "category" else shared_error(probe.linear_errors, sampled(each), ordered=ordered)
        ranked += [(screened, each, ordered)] if screened and not _is_plain_number(table, rows, learned, each) else []
    best, most, categories = None, 0.0, []
    for _, each, ordered in sorted(ranked, key=lambda entry: -entry[0])[:_MOST_TESTED]:
        codes, without = sampled(each), each.places if each.use == "category" else each.places[:0]
        errors = probe.errors(codes, without)
        # A subject's measurements part the rows as its name does, and the name is the better thing to go by.
        merit = shared_error(errors, codes, ordered=ordered) * (np.bincount(each.codes)[each.codes] > 1).mean()
        if merit and each.use == "number" and _may_be_labels(table, rows, each):
            each = (
                replace(each, use="label")
                if (probe.errors(codes, each.places) ** 2).sum() < 1.03 * (errors**2).sum()
                else each
            )
        categories += [each] if merit and each.use == "category" else []
        if (merit := merit * (1.3 if each.use != "number" else 1 if each.column else 1.1)) > most:
            best, most = each, merit
    if best and not best.column:  # an ID among the continuous inputs is what makes them the same
        named = (each for _, each, _ in ranked if each.use == "number" and _may_be_labels(table, rows, each))
        return _first_within(best, named)
    # The states that a model uses come before their regions, which it does not.
    return _first_within(best, categories) if best and best.use == "unused" else best


def _first_within(outer: Subjects, candidates: Iterable[Subjects]) -> Subjects:
    """The first whose subjects each belong to one of the outer ones; or else those."""
    return next((each for each in candidates if _n_pairs(each.codes, outer.codes) == each.codes.max() + 1), outer)


def _n_pairs(first: Indices, second: Indices) -> int:
    return len(np.unique(first * (second.max() + 1) + second))


def _is_certain(table: Table, rows: Indices, name: str | None) -> bool:
    """Whole numbers, or labels such as S07, under a name that says subject. Words may be school subjects or species."""
    return bool(name and _CERTAIN.fullmatch(name) and _holds_codes(table, rows, name))


def _distinct(table: Table, rows: Indices, name: str) -> Any:
    return pd.Series(table.column(name)[rows]).dropna().unique()


def _holds_codes(table: Table, rows: Indices, name: str) -> bool:
    values = _distinct(table, rows, name)
    if table.kind(name) == "number":
        return not (values % 1).any()
    return all(re.search(r"\d", str(value)) for value in values)


def _is_followed(table: Table, rows: Indices, subjects: Subjects) -> bool:
    """Whether each of the column's values has a row or two for each time, as in a longitudinal study or a panel."""
    name = str(subjects.column)
    if _OCCASION.fullmatch(name):
        return False
    has_codes = _holds_codes(table, rows, name)
    if table.kind(name) == "number":
        if not (has_codes and _may_be_labels(table, rows, subjects, least_code=100)):
            return False
    elif all(str(value)[:3].casefold() in _CALENDAR for value in _distinct(table, rows, name)):
        return False
    least = 0.45 if has_codes else 0.9  # words with two rows at a time are more likely treatments than countries
    for other in (other for other in table.names if _OCCASION.fullmatch(other) or table.kind(other) == "date"):
        times = pd.factorize(table.column(other)[rows])[0] + 1
        if _n_pairs(subjects.codes, times) > least * len(rows) and times.max() < 0.6 * len(rows):
            return True
    return False


def _is_plain_number(table: Table, rows: Indices, learned: Learned, subjects: Subjects) -> bool:
    """A measurement, such as a disk's size, whose values repeat without any sign of subjects."""
    name = subjects.column
    if not name or table.kind(name) != "number" or _SUBJECT.fullmatch(name) or _may_be_labels(table, rows, subjects):
        return False
    others = np.delete(learned.inputs, subjects.places, axis=1)
    return not marks_subjects(table.column(name)[rows], subjects.codes, others)


def _may_be_labels(table: Table, rows: Indices, subjects: Subjects, least_code: int = 1000) -> bool:
    """Whole numbers that run on with few holes, codes of one length, or a column that is named like a subject."""
    if not subjects.column:
        return False
    values = np.unique(table.column(subjects.column)[rows])
    values = values[~np.isnan(values)]
    is_whole = not (values % 1).any()
    is_code = (
        values[0] >= least_code and len({len(f"{value:.0f}") for value in values}) == 1 and (values % 10).mean() > 2
    )
    return is_whole and bool(2 * len(values) > np.ptp(values) or is_code or _SUBJECT.fullmatch(subjects.column))


def _candidates(
    table: Table, rows: Indices, learned: Learned, targets: Array, skipped: set[str]
) -> Iterator[tuple[Subjects, bool]]:
    """Each with whether its codes are in the order of a number."""
    encoding, nowhere = learned.encoding, np.zeros(0, int)
    unused = [name for name in table.names if name not in encoding.kinds][:_MOST_UNUSED]
    for name in (name for name in [*encoding.kinds, *unused] if name not in skipped):
        with suppress(ShoalError):  # a fault in a column that is not used does no harm
            if (kind := table.kind(name)) not in ("text", "number"):
                continue
            values = table.column(name)[rows]
            if kind == "number" and np.diff(np.sort(values)).all():  # none repeats
                continue
            codes = pd.factorize(values, sort=True)[0]
            n_values = codes.max() + 1
            codes = np.where(codes < 0, n_values - 1 + np.cumsum(codes < 0), codes)  # a gap is nobody's
            if n_values < _FEWEST_CERTAIN or not repeats_enough(codes, _FEWEST_CERTAIN):
                continue
            use = "unused" if name in unused else "number" if encoding.is_continuous(name) else "category"
            found = Subjects(name, codes, use, nowhere if use == "unused" else encoding.inputs_from(name))
            fewest = {"unused": _FEWEST_NAMED, "number": FEWEST_SUBJECTS, "category": MOST_LEVELS + 1}[use]
            if (
                n_values >= (_FEWEST_NAMED if _SUBJECT.fullmatch(name) else fewest)
                or _is_certain(table, rows, name)
                or (n_values > _FEWEST_CERTAIN and _is_followed(table, rows, found))  # five may be a design's levels
            ):
                yield found, kind == "number" and not _SUBJECT.fullmatch(name)
    given = learned.inputs[:, : learned.recoder.blocks[0][0].start] if learned.recoder else learned.inputs
    if len(places := np.flatnonzero(continuous_inputs(given, len(given)))) > 1:
        codes = distinct_rows(given[:, places])[1]
        # Copies of a whole row are kept together anyway.
        own = codes[distinct_rows(np.hstack([given, targets]))[0]]
        if repeats_enough(own, FEWEST_SUBJECTS) and agree_beyond_chance(given[:, places]):
            yield Subjects(None, codes, "number", places), False

"""What turns a table's columns into a network's inputs."""

import math
import textwrap
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.errors import DataError, ParameterError, ShoalWarning, count
from shoal.core.rows import Rows
from shoal.core.scaling import is_varied
from shoal.tables.encoding import screening, wild
from shoal.tables.encoding.calendar import cycle_labels, cycles_in
from shoal.tables.encoding.codings import LevelCoding, NumberCoding
from shoal.tables.encoding.expression import FACTORS, Expression
from shoal.tables.encoding.formula import Formula
from shoal.tables.encoding.means import MeanLearner, as_given, level_means
from shoal.tables.reading.levels import match_levels, numbers_as_levels
from shoal.tables.reading.table import Table
from shoal.tasks.limits import skewness
from shoal.validation.cases import distinct_cases, distinct_rows

MOST_INPUTS = 100_000
_MOST_MEANS = 8  # target columns whose means code a many-level column
Oddities = Counter[tuple[str, str]]  # rows, by variable and by what is odd about them
GapCodes = Mapping[str, Sequence[float]]
_NONE: GapCodes = {}
_KIND_WORDS = {"number": "number", "date": "date, as days", "boolean": "yes or no", "text": "category"}


@dataclass(frozen=True, eq=False)
class Variable:
    expression: Expression
    coding: NumberCoding | LevelCoding
    means: Array | None = None  # for each level and then a gap: the target's mean, where levels are many

    def __str__(self) -> str:
        return str(self.expression)


@dataclass(frozen=True, eq=False)
class Encoding:
    kinds: dict[str, str]  # how each column that is used was typed in training
    variables: tuple[Variable, ...]
    terms: tuple[tuple[int, ...], ...]  # products of variables, by their places
    left_out: dict[str, str]  # columns, with the reason
    gap_codes: dict[str, list[float]] = field(default_factory=dict)  # by column: values that are taken for gaps

    @cached_property
    def plan(self) -> list[list[tuple[int, dict[str, bool]]]]:
        """As in R, a category needs a column for every level in a term whose margin without it is absent."""
        present = {frozenset(term) for term in [(), *self.terms]}
        return [
            [(v, {"alone": len(term) == 1, "full": frozenset(term) - {v} not in present}) for v in term]
            for term in self.terms
        ]

    @cached_property
    def _factor_labels(self) -> list[list[list[str]]]:
        labels = [[self.variables[v].coding.labels(str(self.variables[v]), **how) for v, how in t] for t in self.plan]
        if sum(math.prod(map(len, term)) for term in labels) > MOST_INPUTS:
            raise DataError(f"The terms make more than {MOST_INPUTS:,} inputs. Use fewer columns or interactions.")
        return labels

    @cached_property
    def inputs(self) -> list[tuple[str, tuple[int, ...]]]:
        """Each input's name, and the variables that it is made from."""
        terms = zip(self.terms, self._factor_labels, strict=True)
        inputs = [(":".join(parts), term) for term, labels in terms for parts in product(*labels)]
        for v, variable in enumerate(self.variables):
            width = 0 if variable.means is None else variable.means.shape[1]
            inputs += [(f"{variable} mean {k + 1}" if width > 1 else f"{variable} mean", (v,)) for k in range(width)]
        return inputs + [(str(self.variables[-1]), (len(self.variables) - 1,))] * self.has_offset

    @property
    def has_offset(self) -> bool:
        """It is the last variable and the last input, and is in no term."""
        return self.variables[-1].expression.is_offset

    @property
    def input_names(self) -> list[str]:
        return [name for name, _ in self.inputs]

    @cached_property
    def cycle_inputs(self) -> list[int]:
        """The places of the dates' weekdays, seasons and hours."""
        cycles = [(v, v.coding.cycles) for v in self.variables if isinstance(v.coding, NumberCoding)]
        names = {f"{v} {label}" for v, own in cycles for cycle in own for label in cycle_labels(cycle)}
        return [j for j, name in enumerate(self.input_names) if name in names]

    def inputs_from(self, column: str) -> Indices:
        """The places of the inputs that are made from a column."""
        own = {v for v, variable in enumerate(self.variables) if column in variable.expression.columns()}
        return np.array([j for j, (_, term) in enumerate(self.inputs) if own.intersection(term)], int)

    def for_distances(self, *, keep_gaps: bool) -> "Encoding":
        """For a model without a target, to which a gap's flag or a baseline level would be a false likeness."""

        def changed(coding: NumberCoding | LevelCoding) -> NumberCoding | LevelCoding:
            if isinstance(coding, LevelCoding):
                return replace(coding, equidistant=True)
            return replace(coding, gaps="kept" if keep_gaps else "filled")

        return replace(self, variables=tuple(replace(v, coding=changed(v.coding)) for v in self.variables))

    def transform(self, table: Table, oddities: Oddities) -> Array:
        """Columns are matched by name. What needs a look is counted in `oddities`."""
        values = [
            read_variable(table, v.expression, self.kinds, isinstance(v.coding, LevelCoding), self.gap_codes)
            for v in self.variables
        ]
        if self.has_offset:
            _check_offset(table, self.variables[-1].expression, values[-1], np.arange(len(table)))
        for variable, column in zip(self.variables[: -self.has_offset or None], values, strict=False):
            oddities.update({(str(variable), what): n for what, n in variable.coding.oddities(column).items() if n})
        for name, codes in self.gap_codes.items():
            if n_slips := int(np.isin(table.column(name, "number"), list(set(codes) - wild.GAP_CODES)).sum()):
                oddities[name, "far outside the training range"] += n_slips
        return self.encode(values)

    def of_columns(self, columns: Mapping[str, Array]) -> Array:
        """`transform` for values that need no reading: numbers, dates as days, and words as the levels spell them."""

        def values(variable: Variable) -> Any:
            if isinstance(variable.coding, NumberCoding):
                found = variable.expression.evaluate(lambda name: columns[name].astype(float))
                return np.where(np.isfinite(found), found, np.nan)
            cells = columns[next(variable.expression.columns())]
            return pd.Categorical(cells) if cells.dtype == object else numbers_as_levels(cells.astype(float))

        return self.encode(list(map(values, self.variables)))

    def encode(self, values: list[Any]) -> Array:
        inputs, done = np.empty((len(values[0]), len(self.inputs)), order="F"), 0
        blocks = (
            reduce(_products, (self.variables[v].coding.encode(values[v], **how) for v, how in t)) for t in self.plan
        )
        for block in chain(blocks, self._mean_blocks(values), [values[-1][:, None]] if self.has_offset else []):
            inputs[:, done : (done := done + block.shape[1])] = block
        return inputs

    def _mean_blocks(self, values: list[Any]) -> Iterator[Array]:
        for variable, column in zip(self.variables, values, strict=True):
            if variable.means is not None and isinstance(variable.coding, LevelCoding):
                places = match_levels(column, variable.coding.levels)
                yield variable.means[places] * (places != -2)[:, None]

    def typed_columns(self, table: Table) -> pd.DataFrame:
        """The columns that are used, typed as in training."""
        columns = {name: table.column(name, kind) for name, kind in self.kinds.items()}
        columns |= {name: read_numbers(table, name, "number", codes) for name, codes in self.gap_codes.items()}
        return pd.DataFrame(columns, index=table.rows, copy=False)

    def is_continuous(self, name: str) -> bool:
        uses = [variable.coding for variable in self.variables if name in variable.expression.columns()]
        return self.kinds[name] in ("number", "date") and all(isinstance(coding, NumberCoding) for coding in uses)

    def keeps(self, name: str, values: Any) -> Mask:
        """Which of a column's values may be shown. A word that training dropped as rare may be a person's name."""
        for variable in self.variables if self.kinds[name] == "text" else ():
            coding = variable.coding
            if name in variable.expression.columns() and isinstance(coding, LevelCoding) and coding.n_unnamed:
                return match_levels(pd.Categorical(values), coding.levels) != -2
        return np.ones(len(values), bool)

    def check(self) -> None:
        """Fail if the parts of a loaded encoding do not fit together."""
        samples: list[Any] = []
        for variable in self.variables:
            if not self.kinds.keys() >= set(variable.expression.columns()):
                raise ValueError(f"{variable} has no type")
            n_levels = len(getattr(variable.coding, "levels", ()))
            if isinstance(variable.coding, LevelCoding):
                samples.append(pd.Categorical.from_codes([n_levels - 1, -1], variable.coding.levels))
            else:
                samples.append(variable.expression.evaluate(lambda _: np.ones(2)))
        self.encode(samples)

    def treatments(self) -> list[tuple[str, str]]:
        """Each variable and each column left out, with what was done to it."""
        rows = []
        for variable in self.variables:
            coding, expression = variable.coding, variable.expression
            kind = self.kinds[expression.text] if expression.form == "column" else "number"
            if isinstance(coding, LevelCoding):
                words = ["ordered category" if coding.ordered else "category", coding.describe()]
            elif expression.is_offset:
                words = ["offset, added to the output with a fixed weight of 1"]
            else:
                words = [_KIND_WORDS[kind], coding.describe()]
            words.append("" if variable.means is None else "also target-encoded (each level's mean target)")
            rows.append((str(variable), ", ".join(filter(None, words))))
        return rows + [(name, f"left out: {reason}") for name, reason in self.left_out.items()]

    def describe(self) -> str:
        """Columns that were treated alike share a line."""
        alike: dict[str, list[str]] = {}
        for name, how in self.treatments():
            alike.setdefault(how, []).append(name)
        lines = ["Columns"]
        for how, names in alike.items():
            shown = ", ".join(names[:40]) + (f" and {len(names) - 40} more" if len(names) > 40 else "")
            lines.append(textwrap.fill(f"{shown}: {how}", 92, initial_indent="  ", subsequent_indent="      "))
        return "\n".join(lines)


def warn_about(oddities: Oddities) -> None:
    if oddities:
        found = [
            f"{count(n, 'row')} {what}" + f" in {name!r}" * bool(name) for (name, what), n in oddities.most_common()
        ]
        more = f"; and {len(found) - 8} more such" if len(found) > 8 else ""
        warnings.warn(f"Some predictions are less reliable: {'; '.join(found[:8])}{more}.", ShoalWarning, stacklevel=4)


def _products(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])


def read_numbers(table: Table, name: str, kind: str, gap_codes: Sequence[float] = ()) -> Array:
    if kind == "text":
        raise DataError(f"Column {name!r} holds text, so the formula cannot calculate with it. Use it as it is.")
    values = table.column(name, kind)
    if kind == "date":
        return (values - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    values = np.where(np.isin(values, gap_codes), np.nan, values) if gap_codes else values
    if len(huge := np.flatnonzero(np.abs(values) > 1e150)):
        what = "an infinite value" if np.isinf(values[huge[0]]) else "a value too large to work with"
        raise DataError(f"There is {what} in {table.place(name, huge[0])}. Correct it, or empty the cell.")
    return values


def read_variable(
    table: Table, expression: Expression, kinds: dict[str, str], levels: bool, gap_codes: GapCodes = _NONE
) -> Any:
    """A Categorical if `levels` are wanted; else floats, with NaN for gaps and for undefined results."""

    def numbers(name: str) -> Array:
        return read_numbers(table, name, kinds[name], gap_codes.get(name, ()))

    if not levels:
        values = expression.evaluate(numbers)
        return values if expression.form == "column" else np.where(np.isfinite(values), values, np.nan)
    name = next(expression.columns())
    return table.column(name, "text") if kinds[name] == "text" else numbers_as_levels(numbers(name))


def check_defined(
    table: Table, expression: Expression, kinds: dict[str, str], values: Array, rows: Indices, gap_codes: GapCodes
) -> None:
    """In training, log(0) is a mistake in the formula and not a gap."""
    undefined = np.isnan(values)
    for name in expression.columns() if undefined.any() else ():
        undefined &= ~np.isnan(read_numbers(table, name, kinds[name], gap_codes.get(name, ()))[rows])
    if undefined.any():
        place = table.place(next(expression.columns()), rows[undefined.argmax()])
        remedy = "change the formula, as to log1p()"
        if expression.text in ("logit", "qlogis"):
            remedy = "write logit(p / 100) for percentages; for exact 0 or 1, leave it out and give loss='binomial'"
        raise DataError(f"{expression} is undefined in {place}. Correct the cell, or {remedy}.")


def _check_offset(table: Table, offset: Expression, values: Array, rows: Indices) -> None:
    """Nothing can stand in for it, in training or later."""
    if np.isnan(values).any():
        row, names = rows[np.isnan(values).argmax()], list(offset.columns())
        name = next((name for name in names if not table.column(name, "number")[row] > 0), names[0])
        found = "is empty" if np.isnan(cell := table.column(name, "number")[row]) else f"has {cell:g}"
        raise DataError(
            f"{offset} is undefined in {table.place(name, row)}, which {found}. An exposure must be above 0, and "
            "an offset known. Correct the cell, or delete the row."
        )


@dataclass(frozen=True, eq=False)
class Learned:
    """An encoding, with what it made of the training rows."""

    encoding: Encoding
    inputs: Array
    values: list[Any]  # of each variable
    recoder: MeanLearner | None

    def __getitem__(self, rows: Indices) -> "Learned":
        return Learned(
            self.encoding, self.inputs[rows], [v[rows] for v in self.values], self.recoder and self.recoder[rows]
        )


@dataclass(frozen=True)
class Findings:
    """What is known of the columns beyond their cells."""

    labels: Collection[str] = ()  # numbers that are to be categories
    times: Collection[str] = ()  # whose trend is not to be carried past the training range
    set_aside: bool = False  # whether wild values become gaps


def learn_encoding(
    table: Table,
    formula: Formula,
    rows: Indices,
    targets: Array | None,
    weights: Array,
    groups: Indices | None = None,
    reserved: dict[str, str] | None = None,
    counts: Array | None = None,
    findings: Findings = Findings(),
) -> Learned:
    """From these `rows` of the table. `reserved` names the columns that serve as weights or groups."""
    left_out, codes = dict(reserved or {}), set(findings.labels)
    counts = np.ones(len(rows)) if counts is None else counts

    def dot() -> list[str]:
        skipped = formula.response_columns | formula.removed_columns() | left_out.keys()
        for name in (names := [name for name in table.names if name not in skipped]):
            if name not in table.declared and (reason := screening.reason_to_leave_out(table, name, rows, counts)):
                left_out[name] = reason
            elif name not in table.declared and screening.is_code(table, name, rows):
                codes.add(name)
        return [name for name in names if name not in left_out]

    terms = formula.terms(dot)
    if not terms:
        reasons = "".join(f" {name!r} is left out ({reason})." for name, reason in list(left_out.items())[:5])
        raise DataError(
            f"No input is left among {count(len(table.names), 'column')}.{reasons} Name the inputs: y ~ a + b."
        )
    offsets = [formula.offset] if formula.offset else []
    if offsets and (targets is None or formula.response_columns & set(offsets[0].columns())):
        raise ParameterError(f"{offsets[0]} needs a target to be added to, and must not be made from that target.")
    places = {expression: place for place, expression in enumerate(dict.fromkeys(chain(*terms, offsets)))}
    kinds = {name: table.kind(name) for expression in places for name in expression.columns()}
    categories = {
        e for e in places if (kinds[e.text] == "text" or e.text in codes if e.form == "column" else e.text in FACTORS)
    }
    amounts = {name for name, kind in kinds.items() if kind == "number" and findings.set_aside}
    amounts -= {*findings.times, *(name for e in [*categories, *offsets] for name in e.columns())}
    gap_codes = wild.wild_inputs(
        {name: read_numbers(table, name, "number")[rows] for name in kinds if name in amounts}, targets
    )
    variables, values = [], []
    for expression in places:
        plain, levels = expression.form == "column", expression in categories
        values.append(column := read_variable(table, expression, kinds, levels, gap_codes)[rows])
        if levels:
            ordered = column.ordered or (not plain and expression.text == "ordered")
            variables.append(Variable(expression, LevelCoding.learn(column, counts, ordered=ordered)))
        else:
            if expression.is_offset:
                _check_offset(table, expression, column, rows)
            check_defined(table, expression, kinds, column, rows, gap_codes)
            clamped = plain and expression.text in findings.times
            variables.append(Variable(expression, replace(NumberCoding.learn(column, weights), clamped=clamped)))
    left_out = {name: reason for name, reason in left_out.items() if name not in kinds}
    by_place = tuple(tuple(places[e] for e in term) for term in terms)
    encoding = Encoding(kinds, tuple(variables), by_place, left_out, gap_codes)
    learned = Learned(encoding, encoding.encode(values), values, None)
    return learned if targets is None else _with_means(_with_cycles(learned, targets), targets, counts, groups)


def _with_cycles(learned: Learned, targets: Array) -> Learned:
    encoding, variables = learned.encoding, list(learned.encoding.variables)
    for v, (variable, days) in enumerate(zip(encoding.variables, learned.values, strict=True)):
        is_date = variable.expression.form == "column" and encoding.kinds[variable.expression.text] == "date"
        if is_date and isinstance(variable.coding, NumberCoding) and (v,) in encoding.terms:
            cycles = cycles_in(days, targets[:, :_MOST_MEANS], learned.inputs)
            variables[v] = replace(variable, coding=replace(variable.coding, cycles=cycles))
    if variables == list(encoding.variables):
        return learned
    encoding = replace(encoding, variables=tuple(variables))
    return Learned(encoding, encoding.encode(learned.values), learned.values, None)


def _with_means(learned: Learned, targets: Array, counts: Array, groups: Indices | None) -> Learned:
    encoding, variables = learned.encoding, list(learned.encoding.variables)
    kept = targets[:, np.sort(np.argsort(-targets.var(axis=0), kind="stable")[:_MOST_MEANS])]
    kept = np.column_stack([_tamed(column) for column in kept.T])
    blocks, end = [], learned.inputs.shape[1] - encoding.has_offset
    for v, (variable, column) in enumerate(zip(encoding.variables, learned.values, strict=True)):
        coding = variable.coding
        if isinstance(coding, LevelCoding) and coding.has_many_levels and (v,) in encoding.terms:
            n_levels = len(coding.levels) + 1
            codes = np.where((places := match_levels(column, coding.levels)) == -2, n_levels, places % n_levels)
            variables[v] = replace(variable, means=level_means(codes, n_levels, kept, counts)[:-1])
            blocks.append((slice(end, end := end + kept.shape[1]), codes, n_levels))
    if not blocks:
        return learned
    encoding = replace(encoding, variables=tuple(variables))
    inputs = encoding.encode(learned.values)
    units = _observations(Rows(as_given(inputs, blocks), targets, counts)) if groups is None else groups
    recoder = MeanLearner.of(inputs, blocks, kept, units)
    return Learned(
        encoding, recoder(np.arange(len(inputs)), counts, np.ones(len(inputs), bool)), learned.values, recoder
    )


def _tamed(target: Array) -> Array:
    """A level's mean of a very skewed amount would say only whether it holds one of the largest rows."""
    is_amount = target.min() >= 0 and skewness(target) > 3 and is_varied(target[:, None])[0]
    return np.log1p(target / np.median(target[target > 0])) if is_amount else target


def _observations(rows: Rows) -> Indices:
    """Which rows to keep in one inner fold.

    Copies must stay together. But rows that agree by chance must not be grouped by their target, or a level's "yes"
    rows would be coded by its "no" rows, and the network would learn the coding backwards.
    """
    if (rows.weights == 1).all() and distinct_cases(rows).rows_per_observation == 1:
        return np.arange(len(rows))
    return distinct_rows(rows.inputs)[1]

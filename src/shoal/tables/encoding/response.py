"""The target: which task it means, how it is read from a table, and how predictions go back to its units."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.advice import Advice
from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, listing, suggest
from shoal.tables.encoding.encoder import GapCodes, check_defined, read_variable
from shoal.tables.encoding.expression import FACTORS, Expression
from shoal.tables.encoding.formula import Formula
from shoal.tables.encoding.wild import gap_codes
from shoal.tables.reading.levels import level_names, match_levels, numbers_as_levels
from shoal.tables.reading.reader import public_column
from shoal.tables.reading.spelling import BOOLEANS, folded, spelled, tidy
from shoal.tables.reading.table import Table


@dataclass(frozen=True, eq=False)
class Response:
    expressions: tuple[Expression, ...]
    kinds: dict[str, str]
    task: str
    classes: Array | None = None  # the labels, where each row has one
    spellings: tuple[str, ...] = ()  # of the labels, as the data has them
    gap_codes: dict[str, list[float]] = field(default_factory=dict)  # by column: values that stand for no target
    failures: Expression | None = None  # if the one expression counts successes, whose share is the target

    @property
    def names(self) -> list[str]:
        return [next(expression.columns()) for expression in self.expressions]

    @property
    def is_transformed(self) -> bool:
        return self.task == "regression" and any(expression.form != "column" for expression in self.expressions)

    def read(self, table: Table) -> Array:
        """Rows × targets, NaN for gaps. Classes are given by their place in `classes`."""
        if self.failures:
            successes, trials = self.trials(table)
            return (successes / np.where(trials > 0, trials, np.nan))[:, None]
        if self.classes is None:
            columns = [
                read_variable(table, expression, self.kinds, False, self.gap_codes) for expression in self.expressions
            ]
            for expression, column in zip(self.expressions, columns, strict=True):
                check_defined(table, expression, self.kinds, column, np.arange(len(table)), self.gap_codes)
            return np.column_stack(columns)
        levels = _levels(table, self.expressions[0], self.kinds, self.gap_codes)
        known = [spelled(label) for label in self.classes.tolist()]
        if self.kinds[self.names[0]] == "boolean" and self.expressions[0].form == "column":
            known = [str(BOOLEANS[folded(label)]) for label in known]
        places = match_levels(levels, known)
        if (places == -2).any():
            first = int((places == -2).argmax())
            raise DataError(
                f"The model has no class {spelled(levels[first])!r} ({table.place(self.names[0], first)}). "
                f"{suggest(levels[first], self.spellings)}"
            )
        return np.where(places < 0, np.nan, places)[:, None]

    def trials(self, table: Table) -> tuple[Array, Array]:
        """The numbers of successes and of trials."""
        assert self.failures
        pair = self.expressions[0], self.failures
        both = np.array([read_variable(table, each, self.kinds, False, self.gap_codes) for each in pair])
        if len(bad := np.argwhere(both < 0)):
            place = table.place(next(pair[bad[0, 0]].columns()), bad[0, 1])
            raise DataError(f"{pair[bad[0, 0]]} is negative in {place}, and so counts no trials. Correct the cell.")
        return both[0], both.sum(axis=0)

    def transformed(self, values: Array) -> Array:
        """Rows × targets in their own units, as they are fitted."""
        pairs = zip(self.expressions, values.T, strict=True)
        return np.column_stack([each.evaluate(dict.fromkeys(each.columns(), own).__getitem__) for each, own in pairs])

    def __str__(self) -> str:
        if len(self.expressions) > 6:
            return f"{len(self.expressions)} targets, {self.expressions[0]} to {self.expressions[-1]},"
        names = " and ".join(map(str, self.expressions))
        return f"the share of {names} against {self.failures}" if self.failures else names

    def for_estimator(self, targets: Array) -> Array:
        targets = targets if self.task == "regression" else targets.astype(int)
        return targets[:, 0] if len(self.expressions) == 1 else targets

    def by_place(self, parameter: str, by_label: Mapping[Any, Any]) -> dict[Any, Any]:
        """A dict from class labels or pairs of them, keyed instead by the places that the estimator knows them by."""
        places = {
            folded(spelled(label)): place
            for labels in ([] if self.classes is None else self.classes.tolist(), self.spellings)
            for place, label in enumerate(labels)
        }
        exact = {label: place for place, label in enumerate(self.spellings)}

        def found(label: Any) -> Any:
            if isinstance(label, tuple):
                return tuple(map(found, label))
            if folded(spelled(label)) not in places:
                raise ParameterError(
                    f"{parameter} names {label!r}, which is no class. {suggest(label, self.spellings)}"
                )
            return exact.get(label, places[folded(spelled(label))])

        return {found(label): value for label, value in by_label.items()}

    def as_columns(self, targets: Array) -> Array:
        """With a 0/1 column for each class."""
        return targets if self.classes is None else (targets == np.arange(len(self.classes))).astype(float)

    def in_own_units(self, values: Array) -> Array:
        """Undo the formula's transformation. Targets run along the second axis, if there are several."""
        if not self.is_transformed:
            return values
        with np.errstate(all="ignore"):
            if len(self.expressions) == 1:
                return self.expressions[0].invert(values)
            return np.stack([each.invert(values[:, k]) for k, each in enumerate(self.expressions)], axis=1)


def plain_response(task: Any) -> Response:
    """For an estimator that was fitted to bare arrays. Targets without names are y, or y1, y2 and so on."""
    if task.exclusive:
        spellings = tuple(map(spelled, task.classes.tolist()))
        return Response((Expression("column", "y"),), {"y": "text"}, "classification", task.classes, spellings)
    if (names := task.labels) == [str(k) for k in range(len(names))]:
        names = [f"y{k + 1}" for k in range(len(names))] if len(names) > 1 else ["y"]
    return Response(tuple(Expression("column", name) for name in names), dict.fromkeys(names, "number"), task.name)


def learn_response(
    table: Table, formula: Formula, task: str, *, set_aside: bool = False, binomial: bool = True
) -> tuple[Response, list[str]]:
    """The response that a formula names, and notes for the summary. Two counts in cbind() may be `binomial`."""
    expressions, notes = formula.responses, []
    if not all(any(expression.columns()) for expression in expressions):
        raise ParameterError("The left side of the formula must name a column: y ~ x1 + x2.")
    kinds = {name: table.kind(name) for name in sorted(formula.response_columns)}
    first, name = expressions[0], next(expressions[0].columns())
    if "date" in kinds.values():
        raise DataError(f"The target {name!r} is a date. Predict a duration instead, such as the days until then.")
    if binomial and task in ("auto", "regression") and _are_trials(table, formula, kinds):
        return Response((first,), kinds, "regression", failures=expressions[1]), [
            f"cbind() of two counts was read as R reads it: {first} successes and {expressions[1]} failures. The "
            "prediction is the chance of a success."
            + f" For two separate targets, write {first} + {expressions[1]} ~."
            * (expressions[1].form == "column")
        ]
    if binomial and formula.is_cbind and len(expressions) == 2:
        notes.append("cbind() was read as two targets. For successes and failures, both must be whole numbers from 0.")
    is_nominal = task == "classification" or (_is_factor(first) and first.text != "ordered")  # where 99 may be a class
    amounts = [
        table.column(name) if kind == "number" and set_aside and not is_nominal else np.zeros(0)
        for name, kind in kinds.items()
    ]
    codes = {
        name: own
        for name, values in zip(kinds, amounts, strict=True)
        if (own := gap_codes(values[np.isfinite(values)]))
    }
    is_label = _is_factor(first) or (first.form == "column" and kinds[name] in ("text", "boolean"))
    if len(expressions) > 1 or not is_label or task == "regression":
        if words := [name for name, kind in kinds.items() if kind == "text"]:
            if len(expressions) > 1:
                raise DataError(f"Several targets must be numbers or yes/no, but {words[0]!r} is text. Fit it alone.")
            if not any(word[:1].isdigit() or word[1:2].isdigit() for word in level_names(table.column(name))):
                raise DataError(
                    f"The target {name!r} holds classes, but the model or the task needs numbers. Choose another."
                )
            kinds[name] = "number"  # reading it then names the first cell that is none
        targets = Response(expressions, kinds, "regression", gap_codes=codes).read(table)
        distinct = np.unique(targets[~np.isnan(targets)])
        two_valued = len(distinct) == 2 and (len(expressions) == 1 or set(distinct) == {0, 1})
        if task == "regression" or (task == "auto" and not two_valued):
            if (
                task == "auto"
                and 2 < len(distinct) <= 12
                and len(targets) > 2 * len(distinct)
                and not (distinct % 1).any()
            ):
                notes.append(
                    f"The target has only {len(distinct)} different whole numbers, and was treated as numeric "
                    f"(regression). {Advice.TASK}"
                )
            for expression in expressions:
                with np.errstate(all="ignore"):
                    expression.invert(np.ones(1))
            return Response(expressions, kinds, "regression", gap_codes=codes), notes
        if len(expressions) > 1:
            return Response(expressions, kinds, "classification", gap_codes=codes), notes
    classes, spellings = _classes(table, first, kinds, codes)
    is_ordered = _levels(table, first, kinds, codes).ordered or (_is_factor(first) and first.text == "ordered")
    in_words = kinds[name] == "text" and len(classes) > 2 and not _levels(table, first, kinds, codes).ordered
    if task == "auto":
        task = "ordinal" if is_ordered and len(classes) > 2 else "classification"
    if task == "ordinal" and in_words:
        raise ParameterError(f"The order of {listing(spellings)} is not known. Give it: --order '{name}=low,mid,high'.")
    return Response(expressions, kinds, task, classes, spellings, codes), notes


def _are_trials(table: Table, formula: Formula, kinds: dict[str, str]) -> bool:
    """Two columns of 0 and 1 are two labels, unless each is the other's opposite. cbind(s, n - s) can mean no other."""
    pair = formula.responses
    if not (formula.is_cbind and len(pair) == 2 and pair[0].form == "column" and "text" not in kinds.values()):
        return False
    if pair[0].text in pair[1].columns():
        return True
    both = np.array([read_variable(table, each, kinds, False) for each in pair])
    both = both[:, ~np.isnan(both).any(axis=0)]
    return bool(
        both.size and both.min() >= 0 and not (both % 1).any() and (both.max() > 1 or (both.sum(axis=0) == 1).all())
    )


def _is_factor(expression: Expression) -> bool:
    return expression.form == "call" and expression.text in FACTORS


def _levels(table: Table, expression: Expression, kinds: dict[str, str], codes: GapCodes) -> pd.Categorical:
    if _is_factor(expression) or expression.form == "column":
        return read_variable(table, expression, kinds, True, codes)
    return numbers_as_levels(read_variable(table, expression, kinds, False, codes))


def _classes(
    table: Table, expression: Expression, kinds: dict[str, str], gaps: GapCodes
) -> tuple[Array, tuple[str, ...]]:
    """The labels in the type that `read_table` gives them, and as the data spells them."""
    levels, name = _levels(table, expression, kinds, gaps).remove_unused_categories(), next(expression.columns())
    if len(levels.categories) < 2:
        have = f"only one class, {listing(level_names(levels))}" if len(levels.categories) else "no values"
        raise DataError(f"The target {name!r} has {have}. A classifier needs rows of two or more classes.")
    if len(levels.categories) == (levels.codes >= 0).sum() > 20:
        raise DataError(f"The target {name!r} differs in every row, like an identifier. Name another column.")
    if not (_is_factor(expression) or expression.form == "column"):
        return np.asarray(levels.categories), tuple(level_names(levels))
    codes, firsts = np.unique(levels.codes, return_index=True)
    rows: Indices = firsts[codes >= 0]
    typed: Any = levels if kinds[name] == "text" else public_column(table, name)
    plain = [label if isinstance(label, int | float | str) else str(label) for label in typed[rows].tolist()]
    labels = np.array(plain, object if any(isinstance(label, str) for label in plain) else None)
    if labels.dtype.kind == "f" and not (labels % 1).any():
        labels = labels.astype(np.int64)
    words = labels.tolist() if labels.dtype == object else table.column(name, "text")[rows]
    return labels, tuple(tidy(spelled(word)) for word in words)

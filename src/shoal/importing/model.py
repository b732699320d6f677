"""An imported network as a model of a table, which can be scored, explained, searched and reported on."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError, count, listing, suggest
from shoal.common.registry import purpose_of
from shoal.tables.encoded import UNKNOWN_ORIGIN, plain_encoding
from shoal.tables.encoding.codings import LevelCoding, NumberCoding
from shoal.tables.encoding.encoder import Encoding, Oddities, Variable, read_variable
from shoal.tables.encoding.response import Response, plain_response
from shoal.tables.model import TableModel
from shoal.tables.reading.cells import blank_rows
from shoal.tables.reading.habits import Habits
from shoal.tables.reading.levels import match_levels
from shoal.tables.reading.spelling import MISSING, folded, spelled
from shoal.tables.reading.table import Table, open_table, table_batches
from shoal.tables.scope import Scope
from shoal.tasks.scores import Scores

Names = str | Sequence[str] | None
Ranges = dict[str, tuple[float, float, bool]]
_COMPARISON = re.compile(r'(?:I?\()?([\w.]+) ?([=!]=) ?"([^"]*)"\)?')


@dataclass(eq=False, repr=False)
class ImportedModel(TableModel):
    """A network that another program trained. It has no held-out score and no intervals, and fills no gaps.

    One whose inputs have no names calls them x1, x2 and so on, and takes a table's columns in order.
    """

    source: str = ""  # what it was, and in which file
    in_order: bool = False

    def named(self, input_names: Names = None, target: Names = None) -> "ImportedModel":
        """A copy with these names for its input columns, in their order, or for its target."""
        encoding, response, scope = self.encoding, self.response, self.scope
        if input_names is not None:
            new = _pairs(list(encoding.kinds), input_names, "input")
            variables = tuple(replace(v, expression=v.expression.renamed(new.__getitem__)) for v in encoding.variables)
            encoding = replace(encoding, kinds=_rekeyed(encoding.kinds, new), variables=variables)
            scope = Scope(ranges=_rekeyed(scope.ranges, new))
        if target is not None:
            response = _renamed(response, self._target_names(target))
        if both := encoding.kinds.keys() & response.kinds.keys():
            raise ParameterError(f"{both.pop()!r} names both an input and the target. Give target another name.")
        parts: dict[str, Any] = {"encoding": encoding, "response": response, "scope": scope, "fitted": self.model_}
        in_order = self.in_order and input_names is None
        return replace(self, habits=_habits(encoding, response), in_order=in_order, **parts)

    def _target_names(self, target: Names) -> dict[str, str]:
        """A column is not the same as a formula of it."""
        pairs = _pairs(self.response.names, target, "target")
        for old, new in pairs.items():
            if (test := _COMPARISON.fullmatch(old)) and test[1] == new:
                pairs[old] = old
            elif new != old and formula_note(old) in self.notes and new in re.findall(r"[\w.]+", old):
                raise ParameterError(f"{new!r} is not what the network predicts. {formula_note(old)}")
        return pairs

    def named_after(self, data: Any, target: Names = None, keep: Sequence[str] = (), **options: Any) -> "ImportedModel":
        """A copy with this table's names. `keep` are columns that are no inputs."""
        table = (
            data
            if isinstance(data, Table)
            else next(table_batches(data, self.read_options(options), self.habits, 1000))
        )
        targets = self._targets_in(table) if target is None else [table.find(name) for name in _listed(target)]
        return self.named(self._inputs_in(table, [*targets, *keep]), targets)

    def _targets_in(self, table: Table) -> list[str]:
        """For a network without names, a column called y is the target only if it comes last: it may be an input."""
        own = [_as_read_by_r(table, name) for name in self.response.names]
        if self.in_order and all(re.fullmatch(r"y\d*", name) and table.has(name) for name in own):
            is_last = (
                list(map(table.find, own)) == table.names[max(len(table.names) - len(own), len(self.encoding.kinds)) :]
            )
            return own if is_last or all(map(table.has, self.encoding.kinds)) else [f"{name} target" for name in own]
        return own

    def _inputs_in(self, table: Table, others: Sequence[str]) -> list[str]:
        own = list(self.encoding.kinds)
        if all(map(table.has, own)) or not self.in_order:
            return [_as_read_by_r(table, name) for name in own]
        taken = {table.find(name) for name in others if table.has(name)}
        names = [name for name in table.names if name not in taken]
        names = names[1:] if len(names) > len(own) and names[0] == "column 1" else names  # the rows' names
        if len(names) != len(own):
            raise DataError(
                f"This network has no names for its {count(len(own), 'input')}, and takes them in order, but the "
                f"table has {count(len(names), 'column')}{' beside ' + listing(taken) if taken else ''}. Import it "
                "with input_names and target (--inputs, --target), or set the other columns aside: with --keep in "
                "predict, or with --target in evaluate, explain and report."
            )
        return names

    def open(self, data: Any, **options: Any) -> Table:
        """The table, with each input also under the name that the network has for it."""
        table = super().open(data, **options)
        inputs = self._inputs_in(table, self._targets_in(table))
        pairs = zip(self.encoding.kinds, inputs, strict=True)
        other = {own: table.raw(name) for own, name in pairs if own != name}
        if other := other | _comparisons(table, self.response.names):
            cells = table.cells(np.ones(len(table), bool))
            columns = dict(zip(cells.names, cells.columns, strict=True)) | other
            cells = replace(cells, names=list(columns), columns=list(columns.values()))
            table = Table(cells, table.options, table.habits, later=True)
        self.check_cells(table, blank_rows([table.raw(name) for name in table.names]))  # a target's gap drops these
        return table

    def inputs_of(self, table: Table, oddities: Oddities) -> Array:
        self.check_cells(table)
        return super().inputs_of(table, oddities)

    def rows_with_target(self, table: Table, *roles: Any, **named: Any) -> Any:
        if missing := [name for name in self.response.names if not table.has(name)]:
            note = formula_note(missing[0])
            remedy = note if note in self.notes else "Name the one that holds the target (--target)."
            raise DataError(f"The table has no column {missing[0]!r}. {remedy}")
        return super().rows_with_target(table, *roles, **named)

    def check_cells(self, table: Table, spared: Any = False) -> None:
        """The other program gave no answer for these rows, and the file does not say what a usual value is."""
        for variable in self.encoding.variables:
            levels = variable.coding.levels if isinstance(variable.coding, LevelCoding) else None
            values = read_variable(table, variable.expression, self.encoding.kinds, levels is not None)
            places = -np.isnan(values).astype(int) if levels is None else match_levels(values, levels)
            if (unknown := (places < 0) & ~np.asarray(spared)).any():
                place = table.place(next(variable.expression.columns()), row := int(unknown.argmax()))
                if levels and places[row] == -2:
                    word = spelled(values[row])
                    raise DataError(f"The network knows no level {word!r} ({place}). {suggest(word, levels)}")
                raise DataError(
                    f"{variable} has no value in {place}, and an imported network does not impute missing values. "
                    "Fill the cell, or delete the row."
                )

    def evaluate(
        self, data: Any, sample_weight: Any = None, *, counts: Any = None, target: Names = None, **options: Any
    ) -> Scores:
        """Scores on a table that holds the target too. `target` names its column, if the model calls it otherwise."""
        table = open_table(data, self.read_options(options), self.habits)
        table.drop_empty_rows()
        table.drop_total()
        return TableModel.evaluate(self.named_after(table, target), table, sample_weight, counts=counts)

    def describe_task(self) -> str:
        classes = self.response.classes
        kinds = "" if classes is None else f" ({count(len(classes), 'class')})"
        columns = count(len(self.encoding.kinds), "column") + " in order" * self.in_order
        return f"{self.model_.task.title} of {self.response}{kinds} on {columns}, imported from {self.source}."


def formula_note(label: str) -> str:
    """For a target that is a formula which leads back to no column."""
    return (
        f"It predicts {label}, as R does, and the file does not say how to undo that. To score it, add a column of "
        "those values, made with the training rows' constants, and give its name as the target (--target)."
    )


def is_formula(label: str) -> bool:
    return bool(re.search(r"[-+*/^(<>=]", label)) and not _COMPARISON.fullmatch(label)


def _comparisons(table: Table, targets: list[str]) -> dict[str, Any]:
    """The cells of each target such as sex == "m" that the table lacks, if it has the column."""
    found = {}
    for name in targets:
        test = _COMPARISON.fullmatch(name)
        if test and not table.has(name) and table.has(column := _as_read_by_r(table, test[1])):
            places = match_levels(table.column(table.find(column), "text"), (test[3],))
            truths = (places == 0) == (test[2] == "==")
            found[name] = pd.Series(np.where(places == -1, np.nan, truths))
    return found


def _listed(names: Any) -> list[str]:
    return [str(name) for name in (names if isinstance(names, list | tuple) or np.ndim(names) else [names])]


def _pairs(old: list[str], given: Names, what: str) -> dict[str, str]:
    if len(new := _listed(given)) != len(old) or len(set(new)) != len(old):
        raise ParameterError(
            f"The network has {count(len(old), what)}. Give each a name of its own, not {listing(new)}."
        )
    return dict(zip(old, new, strict=True))


def _rekeyed(by_name: Mapping[str, Any], new: Mapping[str, str]) -> dict[str, Any]:
    return {new.get(name, name): value for name, value in by_name.items()}


def _renamed(response: Response, new: Mapping[str, str]) -> Response:
    expressions = tuple(each.renamed(lambda name: new.get(name, name)) for each in response.expressions)
    return replace(response, expressions=expressions, kinds=_rekeyed(response.kinds, new))


def _habits(encoding: Encoding, response: Response) -> Habits:
    """Each level is meant as it is spelt, even "None", or "a" beside "A"."""
    habits, words = Habits(names=[*encoding.kinds, *response.kinds]), {response.names[0]: response.spellings}
    words |= {
        next(v.expression.columns()): v.coding.levels for v in encoding.variables if isinstance(v.coding, LevelCoding)
    }
    for name, levels in words.items():
        if meant := sorted(MISSING.intersection(levels) - {""}):
            habits.not_missing_in[name] = meant
        if cased := sorted(key for key, times in Counter(map(folded, levels)).items() if times > 1):
            habits.cased_in[name] = cased
    return habits


def _as_read_by_r(table: Table, name: str) -> str:
    """R's read.csv turns `dry mass` into dry.mass, and 2nd into X2nd."""
    if table.has(name):
        return name
    found = [own for own in table.names if re.sub(r"[^\w.]", ".", re.sub(r"^(?=[^\w.]|[\d_])", "X", own)) == name]
    return found[0] if len(found) == 1 else name


def imported_model(
    estimator: Any,
    source: str,
    *,
    encoding: Encoding | None = None,
    response: Response | None = None,
    ranges: Array | None = None,
    notes: Sequence[str] = (),
) -> ImportedModel:
    """Without an `encoding` each input is a column. `ranges` has a row for each column: its least and largest value."""
    in_order = encoding is None and not estimator.known_names
    encoding = encoding or plain_encoding(estimator, [f"x{j + 1}" for j in range(estimator.n_features_in_)])
    if response is None:
        response = plain_response(task := estimator.model_.task)
        if task.exclusive and task.classes.dtype.kind in "iuf":
            response = replace(response, kinds={"y": "number"})
    response = _renamed(response, {name: f"{name} target" for name in encoding.kinds})
    pairs = zip(encoding.kinds, () if ranges is None else ranges.tolist(), strict=False)
    known: Ranges = {name: (low, high, False) for name, (low, high) in pairs if np.isfinite(high - low)}

    def ranged(variable: Variable) -> Variable:
        name = variable.expression.text
        if variable.expression.form != "column" or name not in known or isinstance(variable.coding, LevelCoding):
            return variable
        low, high, _ = known[name]
        return replace(variable, coding=NumberCoding((low + high) / 2, 0, low, high, "kept"))

    encoding = replace(encoding, variables=tuple(map(ranged, encoding.variables)))
    table = encoding, 0, list(notes), _habits(encoding, response), UNKNOWN_ORIGIN
    return ImportedModel(*table, response, estimator.plain(), estimator.model_, Scope(ranges=known), source, in_order)


def for_table(model: Any, data: Any, target: Names = None, keep: Sequence[str] = (), **options: Any) -> Any:
    """An imported network, also a bare one, with the names that this table has. Other models are left as they are."""
    if purpose_of(model) == "target" and not isinstance(model, TableModel) and model.is_pretrained:
        model = imported_model(model, "given weights")
    if isinstance(model, ImportedModel):
        if data is None or (isinstance(data, str | Path) and str(data) == "-"):  # which can be read only once
            return model.named(target=target)
        return model.named_after(data, target, keep, **options)
    if target is not None:
        raise ParameterError("target is for an imported network, which may not know its own. Leave it out.")
    return model

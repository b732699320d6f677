"""Predictions for a file of any length, a batch of rows at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from shoal.common import registry
from shoal.common.arrays import Array
from shoal.common.errors import DataError, ModelFileError, ParameterError
from shoal.runtime.workers import start_workers
from shoal.tables.encoded import UNKNOWN_ORIGIN, EncodedModel, plain_encoding
from shoal.tables.encoding.encoder import Oddities, warn_about
from shoal.tables.encoding.response import plain_response
from shoal.tables.mapped import TableMap
from shoal.tables.model import TableModel
from shoal.tables.reading.habits import Habits
from shoal.tables.reading.kept import kept_column
from shoal.tables.reading.reader import read_options
from shoal.tables.reading.table import table_batches

_BATCH_ROWS, _PART_ROWS = 30_000, 4096


def for_tables(
    model: Any, data: Any, options: dict[str, Any], *, target: bool, keep: Sequence[str] | None = None
) -> Any:
    """A loaded model as one that takes a table, and has a `target` or not. A bare estimator takes plain numbers."""
    if (purpose := registry.purpose_of(model)) == "signals":
        raise ModelFileError("This is a dynamic model. Use `shoal simulate` or `shoal forecast`.")
    if (purpose == "map") == target:
        raise ModelFileError(
            f"This model has {'no' if target else 'a'} target. Use `shoal {'transform' if target else 'predict'}`."
        )
    if isinstance(model, EncodedModel):
        return model
    if purpose == "other":
        raise ModelFileError(f"A {type(model).__name__} does not predict a table's rows. Use it from Python.")
    named = bool(model.known_names)
    if not named and str(data) == "-":
        raise ModelFileError("This model knows no column names, and needs the table as a file.")
    names = []
    if not named:
        table = next(table_batches(data, read_options(options), None, 1000))
        kept = set(map(table.find, keep or ())) if len(table.names) > model.n_features_in_ else set()
        names = [name for name in table.names if name not in kept]
    encoding = plain_encoding(model, names)
    vars(model).pop("feature_names_in_", None)  # the encoding now matches them
    if not target:
        return TableMap(encoding, 0, [], Habits(), UNKNOWN_ORIGIN, model)
    return TableModel(
        encoding, 0, [], Habits(), UNKNOWN_ORIGIN, plain_response(model.model_.task), model.plain(), model.model_
    )


def prediction_batches(
    model: TableModel | TableMap,
    data: Any,
    options: dict[str, Any],
    level: float | None,
    keep: Sequence[str],
    typed: bool = False,
    of: str = "observation",
    quantiles: Sequence[float] = (),
) -> Iterator[Any]:
    """Arrow tables with a row for each input row. Kept columns keep their type, or with `typed` are numbers."""
    oddities: Oddities = Counter()
    n_rows = 0
    with start_workers(None) as workers:
        for table in table_batches(data, model.read_options(options), model.habits, _BATCH_ROWS):
            inputs = model.inputs_of(table, oddities)
            if not len(inputs):
                continue
            parts = [slice(first, first + _PART_ROWS) for first in range(0, len(inputs), _PART_ROWS)]
            situation = model.scope.situation(table, inputs) if level is not None or quantiles else None
            answers = pa.concat_tables(
                workers.map(partial(_answers, model, inputs, level, of, quantiles, situation), parts)
            )
            workers.pass_on_interrupt()
            kept = {table.find(name): kept_column(table, name, for_sheet=typed) for name in keep}
            if clash := kept.keys() & set(answers.column_names):
                raise ParameterError(f"The output has its own column {clash.pop()!r}. Do not keep that one.")
            n_rows += len(inputs)
            yield pa.table(kept | dict(zip(answers.column_names, answers.columns, strict=True)))
    if not n_rows:
        raise DataError("The table has no rows to predict.")
    warn_about(oddities)


def _answers(
    model: TableModel | TableMap, inputs: Array, level: Any, of: str, quantiles: Any, situation: Any, rows: slice
) -> Any:
    inputs = inputs[rows]
    if isinstance(model, TableMap):
        return pa.Table.from_pandas(model.answers(inputs), preserve_index=False).replace_schema_metadata()
    extras: dict[str, Array] = {}
    if level is not None:
        extras["lower"], extras["upper"] = model.interval(inputs, level, situation.part(rows), of).transpose(2, 0, 1)
    if quantiles:
        values = model.quantiles(inputs, quantiles, situation.part(rows), of).transpose(2, 0, 1)
        extras |= {f"quantile_{each:g}": own for each, own in zip(quantiles, values, strict=True)}
    novelty = {"novelty": model.model_.novelty(inputs)} if model.model_.novelty else {}
    return pa.table(model.answer_columns(model.answers(inputs), extras) | novelty)

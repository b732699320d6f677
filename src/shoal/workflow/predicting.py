"""Predictions for a file of any length, a batch of rows at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from sklearn.base import is_classifier, is_regressor

from shoal.common import registry
from shoal.common.arrays import Array
from shoal.common.errors import DataError, ModelFileError, ParameterError
from shoal.runtime.workers import start_workers
from shoal.tables.encoded import UNKNOWN_ORIGIN, EncodedModel, plain_encoding
from shoal.tables.encoding.encoder import Oddities, warn_about
from shoal.tables.encoding.response import plain_response
from shoal.tables.mapped import TableMap
from shoal.tables.model import TableModel, answers_of
from shoal.tables.reading.kept import kept_column
from shoal.tables.reading.reader import read_options
from shoal.tables.reading.table import Habits, table_batches

_BATCH_ROWS, _PART_ROWS = 30_000, 4096


def for_tables(
    model: Any, data: Any, options: dict[str, Any], *, target: bool, keep: Sequence[str] | None = None
) -> Any:
    """A loaded model as one that takes a table, and has a `target` or not. A bare estimator takes plain numbers."""
    estimator = getattr(model, "estimator", model)
    if hasattr(estimator, "simulate"):
        raise ModelFileError("This is a dynamic model. Use `shoal simulate` or `shoal forecast`.")
    if registry.is_map(estimator) == target:
        raise ModelFileError(
            f"This model has {'no' if target else 'a'} target. Use `shoal {'transform' if target else 'predict'}`."
        )
    if isinstance(model, EncodedModel):
        return model
    if target and not (is_classifier(model) or is_regressor(model)):
        raise ModelFileError(f"A {type(model).__name__} does not predict a table's rows. Use it from Python.")
    named = hasattr(model, "feature_names_in_")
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
        return TableMap(model, encoding, 0, [], Habits(), UNKNOWN_ORIGIN)
    return TableModel(model, encoding, 0, [], Habits(), UNKNOWN_ORIGIN, plain_response(model), None)


def prediction_batches(
    model: TableModel | TableMap,
    data: Any,
    options: dict[str, Any],
    level: float | None,
    keep: Sequence[str],
    typed: bool = False,
) -> Iterator[Any]:
    """Arrow tables with a row for each input row. Kept columns are as they came, or with `typed` as numbers."""
    oddities: Oddities = Counter()
    n_rows = 0
    with start_workers(None) as workers:
        for table in table_batches(data, model.read_options(options), model.habits, _BATCH_ROWS):
            inputs = model.encoding.transform(table, oddities)
            if not len(inputs):
                continue
            parts = [inputs[first : first + _PART_ROWS] for first in range(0, len(inputs), _PART_ROWS)]
            answers = pa.concat_tables(workers.map(lambda part: _answers(model, part, level), parts))
            workers.pass_on_interrupt()
            kept = {table.find(name): kept_column(table, name, for_sheet=typed) for name in keep}
            if clash := kept.keys() & set(answers.column_names):
                raise ParameterError(f"The output has its own column {clash.pop()!r}. Do not keep that one.")
            n_rows += len(inputs)
            yield pa.table(kept | dict(zip(answers.column_names, answers.columns, strict=True)))
    if not n_rows:
        raise DataError("The table has no rows to predict.")
    warn_about(oddities)


def _answers(model: TableModel | TableMap, inputs: Array, level: float | None) -> Any:
    if isinstance(model, TableMap):
        return pa.Table.from_pandas(model.answers(inputs), preserve_index=False).replace_schema_metadata()
    response, estimator = model.response, model.estimator
    bounds = None if level is None else model.interval(inputs, level).reshape(len(inputs), -1, 2)
    shares = estimator.predict_proba(inputs) if hasattr(estimator, "predict_proba") else None
    columns: dict[str, Any] = {}
    if response.classes is not None:
        places = (answers_of(estimator, inputs) if shares is None else shares).argmax(axis=1)
        columns[f"predicted_{response.names[0]}"] = pa.array(response.spellings).take(places)
    else:
        values = response.in_own_units(estimator.predict(inputs)).reshape(len(inputs), -1)
        for k, name in enumerate(response.names):
            columns[f"predicted_{name}"] = values[:, k]
            if bounds is not None:
                columns[f"lower_{name}"], columns[f"upper_{name}"] = bounds[:, k].T
    if shares is not None:
        columns |= {f"probability_{label}": share for label, share in zip(model.score_labels, shares.T, strict=True)}
    return pa.table(columns)

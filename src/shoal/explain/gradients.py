"""Derivatives of a model's answers with respect to its inputs."""

from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.core.predictor import Predictor
from shoal.explain.subject import Subject


def derivatives(model: Any, data: Any = None, *, output: Any = None) -> pd.DataFrame:
    """Rows × numeric columns: the change of a prediction or probability per unit of each column (per day for dates).

    `output` names a target or class; by default the first target, or the last class.
    """
    subject = Subject.of(model, data)
    slopes = input_slopes(
        subject.predictor, subject.inputs, output_delta(subject, subject.inputs, subject.output(output))
    )
    return _by_column(subject, slopes)


def generalized_weights(model: Any, data: Any = None, *, output: Any = None) -> pd.DataFrame:
    """Derivatives of a class's log-odds (Intrator and Intrator); for a regression, of the prediction itself.

    In a logistic regression they are the coefficients, so their variation over rows shows nonlinearity.

    References
    ----------
    - Intrator and Intrator (2001). Interpreting neural-network results: a simulation study. Computational Statistics &
      Data Analysis 37.
    """
    subject = Subject.of(model, data)
    slopes = derivatives(subject, output=output)
    if not subject.task.probabilities:
        return slopes
    chance = subject.answers(subject.inputs)[:, subject.output(output)]
    return slopes.div(np.where((chance > 1e-300) & (chance < 1 - 1e-13), chance * (1 - chance), np.nan), axis=0)


def input_slopes(predictor: Predictor, inputs: Array, delta: Array) -> Array:
    """Rows × encoded inputs."""
    if (slopes := predictor.input_gradient(inputs, delta)) is None:
        raise ParameterError(
            f"A derivative needs a smooth network and loss. For this {predictor}, use permutation importance, "
            "partial_dependence or lek_profile."
        )
    return slopes


def output_delta(subject: Subject, inputs: Array, k: int, predictions: Array | None = None) -> Array:
    """The gradient of answer k with respect to the predictor's outputs, row by row."""
    predictions = subject.predictor.predict(inputs) if predictions is None else predictions
    delta = subject.task.answer_gradient(predictions, k)
    if not (subject.table_model and subject.model.response.is_transformed):
        return delta
    step = 1e-5 * (predictions.std(axis=0) + 1e-2 * np.abs(predictions).mean(axis=0)) + 1e-300
    return delta * (subject.in_own_units(predictions + step) - subject.in_own_units(predictions - step)) / (2 * step)


def _by_column(subject: Subject, slopes: Any) -> pd.DataFrame:
    """The chain rule through the formula. A column that is an input as it stands needs no arithmetic."""
    frame, columns = subject.frame, {}
    steady = subject.model.encoding.cycle_inputs if subject.table_model else []  # a date's slope is that of its trend
    for name in filter(subject.is_continuous, subject.columns):
        values, made = frame[name], [subject.input_names[j] for j in subject.columns[name]]
        if made in ([name], [name, f"{name} missing"]):
            columns[name] = np.where(values.isna(), np.nan, slopes[:, subject.columns[name][0]])
            continue
        is_date = values.dtype.kind == "M"
        step = np.full(len(frame), 0.01) if is_date else 1e-6 * (values.abs() + 1e-3 * (values.std(ddof=0) or 1))
        shift = pd.to_timedelta(step, "D") if is_date else step
        ahead, behind = (subject.encode(with_column(frame, name, values + sign * shift)) for sign in (1, -1))
        ahead[:, steady], behind[:, steady] = 0, 0
        columns[name] = ((ahead - behind) * slopes).sum(axis=1) / (2 * np.asarray(step))
    return pd.DataFrame(columns, index=frame.index)


def with_column(frame: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    changed = frame.copy(deep=False)
    changed[name] = values
    return changed

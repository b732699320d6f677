"""Derivatives of a model's answers with respect to its inputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.core.likelihoods import CumulativeLogit
from shoal.explain.subject import Subject
from shoal.feedforward.base import BaseMLP
from shoal.feedforward.mlp import MLP
from shoal.kan.network import SplineNetwork


def derivatives(model: Any, data: Any = None, *, output: Any = None) -> pd.DataFrame:
    """Rows × numeric columns: the change of a prediction or probability per unit of each column (per day for dates).

    `output` names a target or class; by default the first target, or the last class.
    """
    subject = Subject.of(model, data)
    k = subject.output(output)
    slopes = sum(share * each for share, each in zip(subject.shares, member_slopes(subject, k), strict=True))
    return _by_column(subject, slopes)


def generalized_weights(model: Any, data: Any = None, *, output: Any = None) -> pd.DataFrame:
    """Derivatives of a class's log-odds (Intrator and Intrator); for a regression, of the prediction itself.

    In a logistic regression they are the coefficients, so their variation over rows shows nonlinearity.
    """
    subject = Subject.of(model, data)
    slopes = derivatives(subject, output=output)
    if not subject.is_classifier:
        return slopes
    chance = subject.answers(subject.inputs)[:, subject.output(output)]
    return slopes.div(np.where((chance > 1e-300) & (chance < 1 - 1e-13), chance * (1 - chance), np.nan), axis=0)


def member_slopes(subject: Subject, k: int) -> Iterator[Array]:
    """For each member, rows × encoded inputs. Their mean by shares is the model's derivative of output k."""
    estimator, inputs = subject.smooth("A derivative"), subject.inputs
    committee, delta = estimator.committee_, output_delta(subject, estimator, inputs, k)
    for team in committee.teams:
        assert isinstance(team.network, MLP | SplineNetwork)
        scaled, stretch = team.scaling.apply(inputs), team.scaling.slope(inputs)
        for weights in team.weights:
            trace = team.network.forward(weights, scaled)
            yield stretch * team.network.input_gradient(
                weights, trace, committee.loss.raw_gradient(trace.outputs, delta)
            )


def output_delta(subject: Subject, estimator: BaseMLP, inputs: Array, k: int) -> Array:
    """The gradient of answer k with respect to the committee's predictions, row by row."""
    committee = estimator.committee_
    if not committee.loss.differentiable:
        raise ParameterError(f"The {committee.loss} loss has no derivatives. Use permutation importance or profiles.")
    predictions = committee.predict(inputs)
    place, ones = np.arange(predictions.shape[1]), np.ones_like(predictions)
    if not subject.is_classifier:
        values = estimator._answers(predictions)
        step = 1e-5 * committee.target_scaling.unit + 1e-300
        untransformed = not subject.table_model or not subject.model.response.is_transformed
        stretch = (
            ones
            if untransformed
            else (subject.in_own_units(values + step) - subject.in_own_units(values - step)) / (2 * step)
        )
        return stretch * committee.target_scaling.unit * (place == k)
    if isinstance(committee.loss, CumulativeLogit):
        return ones * (place == k) - (place == k - 1)
    if not subject.has_one_class_per_row:
        return ones * (place == k)
    if len(place) == 1:
        return ones * (2 * k - 1)
    total = predictions.sum(axis=1, keepdims=True)
    return ((place == k) - predictions[:, [k]] / total) / total


def _by_column(subject: Subject, slopes: Any) -> pd.DataFrame:
    """The chain rule through the formula. A column that is an input as it stands needs no arithmetic."""
    frame, columns = subject.frame, {}
    for name in filter(subject.is_continuous, subject.columns):
        values, made = frame[name], [subject.input_names[j] for j in subject.columns[name]]
        if made in ([name], [name, f"{name} missing"]):
            columns[name] = np.where(values.isna(), np.nan, slopes[:, subject.columns[name][0]])
            continue
        step = np.full(len(frame), 0.01) if values.dtype.kind == "M" else 1e-6 * (values.abs() + 1e-3 * values.std())
        shift = pd.to_timedelta(step, "D") if values.dtype.kind == "M" else step
        ahead, behind = (subject.encode(with_column(frame, name, values + sign * shift)) for sign in (1, -1))
        columns[name] = ((ahead - behind) * slopes).sum(axis=1) / (2 * np.asarray(step))
    return pd.DataFrame(columns, index=frame.index)


def with_column(frame: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    changed = frame.copy(deep=False)
    changed[name] = values
    return changed

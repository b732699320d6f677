"""Which columns matter."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.parameters import named, whole
from shoal.core.activations import Identity
from shoal.explain.gradients import member_slopes, with_column
from shoal.explain.subject import Subject, mean_and_spread
from shoal.feedforward.mlp import MLP
from shoal.runtime.blas import one_blas_thread


def importance(
    model: Any,
    data: Any = None,
    y: Any = None,
    *,
    method: str = "permutation",
    output: Any = None,
    sample_weight: Any = None,
    max_rows: int = 2000,
) -> pd.DataFrame:
    """Each original column's `importance`, largest first, and its `spread` (standard deviation) over members.

    Parameters
    ----------
    method
        "permutation": how much the RMSE or log loss rises when the column is shuffled. On training rows this
        also rewards overfitting, so give new rows where you have them.
        "sensitivity": the typical change of the prediction for a typical change of the column.
        "olden": the sum over paths of the product of weights, with its sign.
        "garson": shares of the first layer's absolute weights; for one hidden layer and one output.
    output
        A target or class. By default permutation and sensitivity cover all, and Olden takes the first target or
        the last class.
    max_rows
        More rows than this are sampled.
    """
    measure = named(
        "method", method, {"permutation": _permutation, "sensitivity": _sensitivity, "olden": _olden, "garson": _garson}
    )
    subject = Subject.of(model, data, y, sample_weight)
    if subject.rows is not None:
        subject = subject.sample(whole("max_rows", max_rows, least=2))
    with one_blas_thread():
        of_members, of_model = measure(subject, output)
    mean, spread = mean_and_spread(of_members, subject.shares)
    table = pd.DataFrame(
        {"importance": mean if of_model is None else of_model, "spread": spread},
        pd.Index(subject.columns, name="column"),
    )
    return table.sort_values("importance", key=abs if method == "olden" else None, ascending=False, kind="stable")


Measured = tuple[Array, Array | None]  # members × columns, and the whole model's values if not their mean


def _permutation(subject: Subject, output: Any) -> Measured:
    truth, frame, rng = subject.truth, subject.frame, np.random.default_rng(0)
    shares = subject.weights / subject.weights.sum()
    outputs = slice(None) if output is None else [subject.output(output)]
    spread = truth.std(axis=0)[outputs]
    units = np.where(spread > 0, spread, 1) if len(spread) > 1 else 1  # several targets count alike

    def costs(inputs: Array) -> Array:
        members = subject.member_answers(inputs)
        answers = np.concatenate([members, np.tensordot(subject.shares, members, 1)[None]])
        if not subject.is_classifier:
            return np.sqrt((((answers - truth)[..., outputs] / units) ** 2).mean(axis=2) @ shares)
        if subject.has_one_class_per_row and output is None:
            chance = (answers * truth).sum(axis=2, keepdims=True)
        else:
            chance = np.where(truth > 0.5, answers, 1 - answers)[..., outputs]
        losses = -np.log(np.maximum(chance, 1e-15)) if hasattr(subject.estimator, "predict_proba") else 1 - chance
        return losses.mean(axis=2) @ shares

    # Rows that count several are drawn as often as they count.
    alike, repeats = np.ptp(shares) == 0, min(max(2000 // len(frame), 1), 10)
    orders = [
        rng.permutation(len(frame)) if alike else rng.choice(len(frame), len(frame), p=shares) for _ in range(repeats)
    ]
    shuffled = [
        np.mean([costs(subject.encode(with_column(frame, name, frame[name].array[order]))) for order in orders], axis=0)
        for name in subject.columns
    ]
    rises = (np.array(shuffled) - costs(subject.inputs)).T
    return rises[:-1], rises[-1]


def _sensitivity(subject: Subject, output: Any) -> Measured:
    """√ mean(gᵀ Σ g), with g the derivatives by a column's inputs and Σ their covariance."""
    shares = subject.weights / subject.weights.sum()
    centred = subject.inputs - shares @ subject.inputs
    blocks = [(own, (centred[:, own].T * shares) @ centred[:, own]) for own in subject.columns.values()]

    def squares(slopes: Array) -> list[float]:
        return [
            float(shares @ ((slopes[:, own] @ covariance) * slopes[:, own]).sum(axis=1)) for own, covariance in blocks
        ]

    outputs = subject.telling_outputs if output is None else [subject.output(output)]
    totals = np.zeros((len(subject.shares) + 1, len(blocks)))
    for k in outputs:
        whole_model = np.zeros_like(centred)
        for member, slopes in enumerate(member_slopes(subject, k)):
            totals[member] += squares(slopes)
            whole_model += subject.shares[member] * slopes
        totals[-1] += squares(whole_model)
    sizes = np.sqrt(totals.clip(0) / len(outputs))
    return sizes[:-1], sizes[-1]


def _olden(subject: Subject, output: Any) -> Measured:
    """On the standardized inputs. A category takes the value of its strongest level."""
    rows, k = [], subject.output(output)
    for team in subject.mlp("Olden's method").committee_.teams:
        assert isinstance(team.network, MLP)
        linear = replace(team.network, activations=(Identity(),) * len(team.network.layers))
        delta = np.eye(linear.sizes[-1])[[min(k, linear.sizes[-1] - 1)]]
        if subject.has_one_class_per_row and linear.sizes[-1] < len(subject.outputs):
            # One output serves two classes, and an ordinal model's outputs fall as its level rises.
            delta = delta * (1 if k else -1) * (-1 if hasattr(subject.estimator, "levels") else 1)
        for weights in team.weights:
            paths = linear.input_gradient(weights, linear.forward(weights, np.zeros((1, linear.sizes[0]))), delta)[0]
            paths *= team.scaling.unit > 0
            rows.append([max(paths[own], key=abs, default=0) for own in subject.columns.values()])
    return np.array(rows), None


def _garson(subject: Subject, output: Any) -> Measured:
    """As Garson defined it, the output weights cancel."""
    rows = []
    for team in subject.mlp("Garson's method").committee_.teams:
        network = team.network
        assert isinstance(network, MLP)
        if len(network.sizes) != 3 or network.sizes[-1] != 1 or network.skips:
            raise ParameterError(
                f"Garson's method needs one hidden layer, one output and no skips, unlike {team.label}. "
                "Use method='permutation', 'sensitivity' or 'olden'."
            )
        for weights in team.weights:
            sizes = np.abs(network.layers[0].matrix(weights)[:, 1:]) * (team.scaling.unit > 0)
            parts = (sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0)
            rows.append([parts[own].sum() / max(parts.sum(), 1e-300) for own in subject.columns.values()])
    return np.array(rows), None

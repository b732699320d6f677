"""Which columns matter."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.parameters import named, whole
from shoal.core.activations import Identity
from shoal.explain.gradients import input_slopes, output_delta, with_column
from shoal.explain.subject import Subject, mean_and_spread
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

    References
    ----------
    - Breiman (2001). Random forests. Machine Learning 45.
    - Garson (1991). Interpreting neural-network connection weights. AI Expert 6.
    - Olden, Joy and Death (2004). An accurate comparison of methods for quantifying variable importance in artificial
      neural networks using simulated data. Ecological Modelling 178.
    """
    measure = named(
        "method", method, {"permutation": _permutation, "sensitivity": _sensitivity, "olden": _olden, "garson": _garson}
    )
    subject = Subject.of(model, data, y, sample_weight)
    if subject.rows is not None:
        subject = subject.sample(whole("max_rows", max_rows, least=2))
    with one_blas_thread():
        of_members, of_model = measure(subject, output)
    shares = subject.shares[: len(of_members)]
    mean, spread = mean_and_spread(of_members, shares / shares.sum())
    table = pd.DataFrame(
        {"importance": mean if of_model is None else of_model, "spread": spread},
        pd.Index(subject.columns, name="column"),
    )
    return table.sort_values("importance", key=abs if method == "olden" else None, ascending=False, kind="stable")


Measured = tuple[Array, Array | None]  # members × columns, and the whole model's values if not their mean


def _permutation(subject: Subject, output: Any) -> Measured:
    truth, frame, rng = subject.truth, subject.frame, np.random.default_rng(0)
    shares = subject.weights / subject.weights.sum()
    task, k = subject.task, None if output is None else subject.output(output)

    def costs(inputs: Array) -> Array:
        rows = task.row_costs(subject.member_answers(inputs), truth, k)
        means = (rows if subject.predictor.probabilistic else rows > 0) @ shares
        return means if task.probabilities else np.sqrt(means)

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
        whole_model, delta = np.zeros_like(centred), output_delta(subject, subject.inputs, k)
        for member, one in enumerate(subject.predictor.members):
            totals[member] += squares(slopes := input_slopes(one, subject.inputs, delta))
            whole_model += subject.shares[member] * slopes
        totals[-1] += squares(whole_model)
    sizes = np.sqrt(totals.clip(0) / len(outputs))
    return sizes[:-1], sizes[-1]


def _olden(subject: Subject, output: Any) -> Measured:
    """On the standardized inputs. A category takes the value of its strongest level."""
    rows, k = [], subject.output(output)
    for member, one in enumerate(subject.predictor.members):
        if member and not one.as_network():  # these come last
            break
        network, scaled, plain = subject.layers("Olden's method", member)
        linear = replace(network, activations=(Identity(),) * len(network.layers))
        delta = np.eye(linear.sizes[-1])[[min(k, linear.sizes[-1] - 1)]]
        if subject.task.exclusive and linear.sizes[-1] < len(subject.outputs):
            # One output serves two classes, and an ordinal model's outputs fall as its level rises.
            delta *= (1 if k else -1) * (-1 if (net := one.as_network()) and net.coding.has_cut_points else 1)
        weights = np.concatenate([matrix.T.ravel() for matrix in scaled])
        paths = linear.input_gradient(weights, linear.forward(weights, np.zeros((1, linear.sizes[0]))), delta)[0]
        # A constant column has no weights in the data's units.
        paths *= np.any(
            [plain[n][own].any(axis=1) for n, layer in enumerate(network.layers) for s, own in layer.sources if not s],
            axis=0,
        )
        paths = np.append(paths, 0)  # an offset has no weight
        rows.append([max(paths[own], key=abs, default=0) for own in subject.columns.values()])
    return np.array(rows), None


def _garson(subject: Subject, output: Any) -> Measured:
    """As Garson defined it, the output weights cancel."""
    rows = []
    for member, one in enumerate(subject.predictor.members):
        network, scaled, plain = subject.layers("Garson's method", member)
        if len(network.sizes) != 3 or network.sizes[-1] != 1 or network.skips:
            raise ParameterError(
                f"Garson's method needs one hidden layer, one output and no skips, unlike {one}. "
                "Use method='permutation', 'sensitivity' or 'olden'."
            )
        sizes = np.abs(scaled[0][1:].T) * plain[0][1:].any(axis=1)
        parts = np.append((sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0), 0)
        rows.append([parts[own].sum() / max(parts.sum(), 1e-300) for own in subject.columns.values()])
    return np.array(rows), None

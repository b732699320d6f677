"""The graphs of the estimators that map a row to an answer."""

from functools import reduce
from typing import Any

import numpy as np

from shoal.common.errors import ParameterError
from shoal.core import activations, likelihoods
from shoal.core.graph import Node, affine, join
from shoal.core.losses import Angular, Loss
from shoal.core.scaling import Scaling
from shoal.ensemble.committee import Committee, Team
from shoal.exporting.splines import spline_outputs
from shoal.feedforward.mlp import MLP
from shoal.feedforward.ordinal import MLPOrdinal
from shoal.feedforward.threshold import Adaline, Perceptron
from shoal.kan.network import SplineNetwork
from shoal.local.kernel_networks import GRNN, PNN
from shoal.local.rbf import RBFClassifier, RBFRegressor


def logistic(z: Any) -> Any:
    return 0.5 * np.tanh(0.5 * z) + 0.5


_ACTIVATIONS: dict[str, Any] = {
    "identity": lambda z: z,
    "tanh": np.tanh,
    "logistic": logistic,
    "clipped_logistic": lambda z: np.where(abs(z) > activations.ClippedLogistic.reach, z > 0, logistic(z)),
    "saturating_linear": lambda z: z.clip(-1, 1),
    "relu": lambda z: np.maximum(z, 0),
    "softplus": lambda z: np.log1p(np.exp(-abs(z))) + np.maximum(z, 0),
    "sine": np.sin,
    "cosine": np.cos,
    "exponential": np.exp,
    "gaussian": lambda z: np.exp(-(z * z)),
    "step": lambda z: z >= 0,
    "sign": lambda z: np.where(z >= 0, 1, -1),
}


def _activated(activation: activations.Activation, z: Node) -> Node:
    if isinstance(activation, activations.PerUnit):
        order = np.concatenate([units for _, units in activation.kinds])
        return join(_activated(kind, z[units]) for kind, units in activation.kinds)[np.argsort(order)]
    if getattr(activation, "name", None) not in _ACTIVATIONS:
        raise ParameterError(
            f"The activation {str(activation)!r} is your own code, and cannot be exported. Use one of Shoal's."
        )
    return _ACTIVATIONS[activation.name](z * getattr(activation, "gain", 1))


def scaled(scaling: Scaling, x: Any) -> Any:
    if warp := scaling.warp:
        places = np.arange(x.size)
        places[warp.columns] = x.size + np.arange(len(warp.columns))
        x = join([x, np.arcsinh((x[warp.columns] - warp.knee) / warp.width)])[places]
    return (x - scaling.centre) * scaling.gain


def _softmax(z: Any) -> Any:
    return _shares(np.exp(z - z.reduced("largest")))


def _shares(values: Any) -> Any:
    return values / values.reduced("sum")


def _linked(loss: Loss, z: Any) -> Any:
    """`loss.predict`."""
    match loss:
        case likelihoods.Poisson():
            return np.exp(np.minimum(z, 80))
        case likelihoods.BinaryCrossEntropy():
            return logistic(z)
        case likelihoods.SoftmaxCrossEntropy():
            return _softmax(z)
        case likelihoods.CumulativeLogit():
            chances = logistic(z)
            return reduce(np.maximum, (chances[np.minimum(np.arange(z.size), k)] for k in range(z.size)))
        case likelihoods.ZeroOne():
            return np.equal(z.reduced("argmax"), np.arange(z.size)) if loss.exclusive else z > 0
    return z


def _team(team: Team, x: Node) -> list[Node]:
    """Each member's raw outputs."""
    network, shared, outputs = team.network, [scaled(team.scaling, x)], []
    if isinstance(network, SplineNetwork):
        return [spline_outputs(network, weights, shared[0]) for weights in team.weights]
    assert isinstance(network, MLP)
    for weights in team.weights:
        signals = list(shared)
        for layer in network.layers[len(shared) - 1 :]:
            fed = join(signals[source] for source, _ in layer.sources)
            signals.append(_activated(layer.activation, affine(layer.matrix(weights), fed)))
        shared = signals[: 1 + network.fixed_layers]
        outputs.append(signals[-1])
    return outputs


def _committee(committee: Committee, x: Node) -> Any:
    members = [_linked(committee.loss, z) for team in committee.teams for z in _team(team, x)]

    def mean(parts: list[Any]) -> Any:
        return reduce(np.add, (part * share for part, share in zip(parts, committee.shares, strict=True)))

    def near(angle: Any, middle: Any) -> Any:
        return angle - 2 * np.pi * np.floor((angle - middle + np.pi) / (2 * np.pi))

    if not isinstance(committee.loss, Angular):
        return mean(members)
    middle = mean([near(member, members[0]) for member in members])
    return near(mean([near(member, middle) for member in members]), committee.loss.centre)


def _probabilities(model: Any, outputs: Any) -> Any:
    outputs = outputs.clip(0, 1)
    if isinstance(model, MLPOrdinal):
        return np.maximum(join([outputs, 1]) - join([0, outputs]), 0)
    if model.multilabel_:
        return outputs
    return join([1 - outputs, outputs]) if outputs.size == 1 else _shares(outputs + 1e-30)


def _radial(point: Node, centres: Any, factors: Any, logs: Any, heights: Any, basis: str) -> Any:
    units = np.column_stack([centres, *(np.broadcast_to(each, len(centres)) for each in (factors, logs)), heights])
    return Node("radial", heights.shape[1], (point,), (units, basis))


def _rbf(model: Any, x: Node) -> Any:
    network, point = model.radial_, scaled(model.scaling_, x)
    centres, log_widths, heights = network.parts(model.flat_weights_)
    basis = "normalized" if network.normalized else network.basis
    bumps = _radial(point, centres, np.exp(-2 * log_widths), 0.0, heights[:, network.n_terms :].T, basis)
    return bumps + affine(heights[:, : network.n_terms], point[: network.n_terms - 1])


def _kernel_means(model: Any, x: Node) -> Any:
    stored, logs = model.stored_, np.log(np.maximum(model.stored_weights(), 1e-300))
    return _radial(
        scaled(model.scaling_, x), model.scaling_.apply(stored.inputs), 1.0, logs, stored.targets, "normalized"
    )


def answer_of(model: Any, x: Node) -> tuple[Any, str] | None:
    """The graph of an estimator's numbers, and what they mean; or None if it cannot be exported."""
    if hasattr(model, "committee_"):
        outputs = _committee(model.committee_, x)
        if hasattr(model, "classes_"):
            return _probabilities(model, outputs), "probabilities"
        return model.committee_.target_scaling.invert(outputs), "predictions"
    match model:
        case Perceptron() | Adaline():
            return affine(model.state_["kept"], scaled(model.scaling_, x)), "scores"
        case RBFRegressor():
            return model.target_scaling_.invert(_rbf(model, x)), "predictions"
        case RBFClassifier():
            outputs = _rbf(model, x)
            return _shares(outputs) if model.sharpness_ is None else _softmax(
                outputs * model.sharpness_
            ), "probabilities"
        case GRNN():
            return _kernel_means(model, x), "predictions"
        case PNN():
            return _shares(_kernel_means(model, x).clip(1e-15, 1)), "probabilities"
    if model.purpose == "map" and (features := model.graph(x)) is not None:
        return features, "features"
    return None

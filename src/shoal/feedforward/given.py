"""A fitted MLP estimator from weights that were found elsewhere: by another program, or by construction."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shoal.common.errors import ParameterError, count
from shoal.core.loss_names import as_loss
from shoal.core.scaling import Scaling
from shoal.ensemble.committee import Committee, Team
from shoal.feedforward import architecture
from shoal.feedforward.classifier import MLPClassifier
from shoal.feedforward.regressor import MLPRegressor
from shoal.training.loop import StopReason


def from_layers(
    layers: Sequence[Any],
    activation: Any = "tanh",
    *,
    classes: Any = None,
    multilabel: bool = False,
    input_names: Sequence[str] | None = None,
    inputs: Scaling | None = None,
    targets: Scaling | None = None,
    **parameters: Any,
) -> Any:
    """An `MLPRegressor`, or with `classes` an `MLPClassifier`, that predicts at once. `fit` trains on from here.

    Parameters
    ----------
    layers
        As `weights_` has them: a (1 + fan-in, units) matrix per layer, biases in the first row.
    activation
        Of the hidden layers, as the estimators take it.
    inputs, targets
        The scalings that the weights expect, if they are not in the data's own units. Scaled targets need
        linear outputs.
    **parameters
        Others for the estimator, such as `skip`, `output_activation` or `loss`.
    """
    matrices = [np.array(layer, float) for layer in layers]
    if not matrices or any(matrix.ndim != 2 or len(matrix) < 2 or not np.isfinite(matrix).all() for matrix in matrices):
        raise ParameterError("Each layer needs a matrix of finite numbers: a row of biases, then a row for each input.")
    sizes = (len(matrices[0]) - 1, *(matrix.shape[1] for matrix in matrices))
    model: Any = (MLPRegressor if classes is None else MLPClassifier)(sizes[1:-1], activation=activation, **parameters)
    model.n_features_in_ = sizes[0]
    name_inputs(model, input_names)
    if classes is None:
        model.flat_target_, model.target_names_ = sizes[-1] == 1, [str(k) for k in range(sizes[-1])]
        loss = as_loss(model.loss)
    else:
        model.classes_, model.multilabel_ = np.asarray(classes), multilabel
        loss = model._loss()
        expected = model._targets(np.eye(len(classes)) if multilabel else model.classes_, len(classes)).shape[1]
        if sizes[-1] != expected:
            raise ParameterError(f"These {len(classes)} classes need {count(expected, 'output')}, not {sizes[-1]}.")
    network = architecture.build_network(sizes, activation, model._output_activation(sizes[-1]), model.skip)
    weights = architecture.flatten(network, matrices, "The weights")[None]
    team = Team(
        network, inputs or Scaling.identity(sizes[0]), weights, 1.0, str(network), "", (StopReason.GIVEN.value,)
    )
    model._adopt(Committee((team,), loss, targets or Scaling.identity(sizes[-1])))
    model.history_, model.n_iter_, model.stop_reason_ = {"loss": np.zeros(0)}, 0, StopReason.GIVEN.value
    model.start_weights = model.weights_
    return model


def name_inputs(model: Any, names: Sequence[str] | None) -> Any:
    if names is not None:
        names = [names] if isinstance(names, str) else names
        if len(names) != model.n_features_in_:
            raise ParameterError(f"The network has {count(model.n_features_in_, 'input')}, but {len(names)} are named.")
        model.feature_names_in_ = np.array([str(name) for name in names], object)
    return model

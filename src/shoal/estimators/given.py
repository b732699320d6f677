"""A fitted MLP estimator from weights that were found elsewhere: by another program, or by construction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shoal.common.errors import ParameterError, count
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.core.stopping import StopReason, TrainingLog
from shoal.ensemble.model import Model
from shoal.estimators.networks import MLPClassifier, MLPRegressor
from shoal.feedforward import architecture
from shoal.feedforward.predictor import LayeredNetworks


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
        task = model.task_for(np.zeros((1, sizes[-1]) if sizes[-1] > 1 else 1), np.ones(1))
    else:
        y = np.eye(len(classes)) if multilabel else np.arange(len(classes))
        task = replace(model.task_for(y, np.ones(len(y))), classes=np.asarray(classes))
    blank = np.zeros((1, sizes[-1]))
    coding = task.coding(Rows(blank, blank, np.ones(1)), targets or Scaling.identity(sizes[-1]))
    if sizes[-1] != coding.n_outputs:
        raise ParameterError(f"These {len(classes)} classes need {count(coding.n_outputs, 'output')}, not {sizes[-1]}.")
    network = architecture.build_network(sizes, activation, model.output_units(task, sizes[-1]), model.skip)
    weights, given = architecture.flatten(network, matrices, "The weights")[None], StopReason.GIVEN.value
    log = TrainingLog(given, {"loss": np.zeros(0)}, 0, "", (given,))
    predictor = LayeredNetworks(inputs or Scaling.identity(sizes[0]), network, weights, coding, str(network), log=log)
    model.model_ = Model(task, predictor, sizes[0])
    model.start_weights = model.weights_
    return model


def name_inputs(model: Any, names: Sequence[str] | None) -> Any:
    if names is not None:
        names = [names] if isinstance(names, str) else names
        if len(names) != model.n_features_in_:
            raise ParameterError(f"The network has {count(model.n_features_in_, 'input')}, but {len(names)} are named.")
        model.feature_names_in_ = np.array([str(name) for name in names], object)
    return model

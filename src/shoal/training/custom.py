"""Training a network of your own."""

from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import ParameterError
from shoal.common.parameters import check_names, seed_from
from shoal.core.checks import check_finite, checked_weights, column_of
from shoal.core.loss_names import as_loss
from shoal.core.network import Network
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.runtime.workers import start_workers
from shoal.training.config import NetworkConfig, checked_decay, fit_network
from shoal.training.loop import Run, Stopping
from shoal.training.trainers.choice import as_trainer


@documented()
def train_network(
    network: Network,
    X: Any,
    y: Any,
    *,
    start: Any = None,
    loss: Any = "squared",
    trainer: Any = "auto",
    weight_decay: float | str = 0.0,
    sample_weight: Any = None,
    offset: Any = None,
    random_state: Any = 0,
    **stopping: Any,
) -> Run:
    """Train any `Network` on unscaled data.

    Parameters
    ----------
    network : Network
        Your own function of a flat weight vector.
    X : array of shape (rows,) or (rows, inputs)
        The inputs.
    y : array of shape (rows,) or (rows, outputs)
        The targets.
    start : array or None
        The initial weights. By default the network's `init` gives them.
    loss : str or Loss
        As for `MLPRegressor`.
    trainer : str or Trainer
        The optimizer, as for `MLPRegressor`.
    weight_decay : float or "evidence"
        L2 regularization: a number adds weight_decay × Σw² to the summed loss.
    sample_weight : array or None
        How much each row matters.
    offset : array shaped like `y`, or None
        It is added to the network's raw outputs: for counts, the logarithm of the exposure.
    random_state
    **stopping : keywords
        max_iter, tol, gradient_tol, target_loss, max_time and callback, as the estimators take them.

    Returns
    -------
    Run
        It has `weights`, `history`, `n_iter` and `stop_reason`.
    """
    check_names("train_network", stopping, Stopping.__dataclass_fields__)
    inputs, targets = _matrix(X, "X", len(X)), _matrix(y, "y", len(X))
    offset = None if offset is None else _matrix(offset, "offset", len(X))
    if start is not None and (start := np.asarray(start, float)).shape != (network.n_weights,):
        raise ParameterError(
            f"start must be {network.n_weights} numbers, one for each weight, not shape {start.shape}."
        )
    scaling, decay = Scaling.identity(inputs.shape[1]), checked_decay(weight_decay)
    config = NetworkConfig(network, scaling, as_trainer(trainer), decay, Stopping(**stopping), start)
    rng = np.random.default_rng(seed_from(random_state))
    rows = Rows(inputs, targets, checked_weights(sample_weight, len(inputs)), offset)[rng.permutation(len(inputs))]
    with start_workers(1) as workers:
        return fit_network(config, as_loss(loss), rows, rng, workers).run


def _matrix(values: Any, what: str, n_rows: int) -> Array:
    check_finite(matrix := column_of(values, what, n_rows, dtype=np.float64, several=True).reshape(n_rows, -1), what)
    return matrix

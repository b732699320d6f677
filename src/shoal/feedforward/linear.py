"""The prior of a network without a hidden layer.

One decay for all standardized inputs is wrong in two cases. Collinear terms, such as x and x² in natural units, need
large weights that cancel, and the evidence would sooner call their effect noise. And among more inputs than rows,
often only a few matter. Both are judged by least squares, whatever the loss.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from shoal.common.arrays import Array
from shoal.core.likelihoods import BinaryCrossEntropy, SoftmaxCrossEntropy
from shoal.core.losses import Loss, Quantile, Squared
from shoal.core.rows import Rows
from shoal.training.config import NetworkConfig
from shoal.training.loop import Stopping
from shoal.training.ridge import RidgePath
from shoal.training.sparse import lasso
from shoal.training.trainers.levenberg import LevenbergMarquardt

_MOST_FLOPS, _MOST_SPARSE_OUTPUTS = 2e10, 12
_EVENTS_AN_INPUT = 5
_FEWEST_FOR_SPARSE, _MOST_PROGRAM_CELLS = 20, 200_000


def is_wide(rows: Rows) -> bool:
    return rows.inputs.shape[1] >= max(len(rows) / 4, _FEWEST_FOR_SPARSE)


def _may_separate(loss: Loss, rows: Rows) -> bool:
    """Whether a class has so few rows that a line may cut it off, which only a real ridge keeps from certainty."""
    if not isinstance(loss, BinaryCrossEntropy | SoftmaxCrossEntropy):
        return False
    sizes = np.append(rows.weights @ rows.targets, rows.weights @ (1 - rows.targets))
    return bool(sizes.min() < _EVENTS_AN_INPUT * rows.inputs.shape[1])


def with_linear_prior(config: NetworkConfig, loss: Loss, rows: Rows) -> NetworkConfig:
    """`rows` have coded targets. The config is returned as it is where the evidence can be left to itself."""
    network: Any = config.network
    n_inputs, n_units, every = network.sizes[0], network.sizes[1], len(rows)
    may_separate, rows = _may_separate(loss, rows), rows[: max(5000, 4 * n_inputs)]
    if len(rows) * n_inputs * min(len(rows), n_inputs) > _MOST_FLOPS or len(rows) < 3:
        return config
    targets = rows.targets if rows.targets.shape[1] == n_units else -rows.targets.mean(axis=1, keepdims=True)
    path = RidgePath.of(rows := Rows(config.scaling.apply(rows.inputs), targets, rows.weights))
    is_exact = type(loss) is Squared and network.output_biases.size and len(rows) == every
    if is_wide(rows):
        ridge, sparse = path.ridge, _sparse(rows, path) if n_units <= _MOST_SPARSE_OUTPUTS else None
        if not (sparse or is_exact):
            return config
    elif not may_separate and (ridge := _slight_ridge(path)):
        # Damping would hold back just those directions that the weak ridge is meant to free.
        is_cheap = every * n_units * network.n_weights**2 < _MOST_FLOPS / 10
        trainer = config.trainer or (LevenbergMarquardt(1e-15, exact=True) if is_cheap else None)
        sparse, config = None, replace(config, trainer=trainer)
    else:
        return config
    weights, decay = sparse or (path.coefficients(ridge), np.full((n_units, n_inputs), ridge))
    free, start, decays = (
        np.full(network.n_weights, blank) if given is None else given.copy()
        for given, blank in [(config.free, True), (config.start, np.nan), (None, 0.0)]
    )
    layer = network.layers[0]
    layer.matrix(free)[:, 1:] = np.isfinite(decay)
    layer.matrix(start)[:, 1:] = 0
    if is_exact:
        layer.matrix(start)[:] = weights
    layer.matrix(decays)[:, 1:] = np.nan_to_num(decay, posinf=0) * _curvature(loss, rows)
    return replace(config, weight_decay="kept", start_decay=decays, start=start, free=free)


def unshrunk(config: NetworkConfig, loss: Loss, rows: Rows) -> NetworkConfig:
    """All the way to maximum likelihood. A trace of decay keeps the weight of a level with only zeros finite."""
    stopping = replace(config.stopping, tol=1e-13) if config.stopping.tol == Stopping.tol else config.stopping
    size = float(np.average(loss.curvature(rows.targets * 0 + loss.constant(rows.targets, rows.weights), rows.targets)))
    decay = 0.0 if loss.scalable or config.weight_decay == 0 else 1e-8 * size
    config = replace(config, weight_decay=decay, stopping=stopping)
    if isinstance(loss, Quantile) and config.signs is None and rows.inputs.size <= _MOST_PROGRAM_CELLS:
        design = np.column_stack([np.ones(len(rows)), config.scaling.apply(rows.inputs)])
        start = [_quantile_line(design, target, rows.weights, loss.level) for target in rows.targets.T]
        return replace(config, start=np.concatenate(start), stopping=replace(stopping, tol=1e-6))
    return config


def _quantile_line(design: Array, target: Array, weights: Array, level: float) -> Array:
    """The multipliers of the dual linear program: maximize target · a, with designᵀ a = 0 and a in a box."""
    box = np.outer(weights, [level - 1, level])
    found = scipy.optimize.linprog(-target, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=box)
    return -found.eqlin.marginals if found.success else np.zeros(design.shape[1])


def _slight_ridge(path: RidgePath) -> float:
    """One that all but leaves least squares, if the weights are too large for the evidence to find; or else 0."""
    weakest = path.strengths.min(initial=np.inf)
    # On many rows the test sees even a harmless shrinkage, which the evidence may as well keep.
    if (weakest < 5 or path.ridge > 0.05 * weakest) and path.shrinks_too_much(path.ridge):
        return max(min(1e-4 * weakest, path.ridge / 100), 1e-18 * path.strengths.max())
    return path.ridge / 30 if path.ridge < 0.05 and weakest < 5 else 0


def _sparse(rows: Rows, path: RidgePath) -> tuple[Array, Array] | None:
    """The lasso's weights, and the decays under which they are the best ones, if it predicts better than a ridge."""
    found = [lasso(replace(rows, targets=column[:, None])) for column in rows.targets.T]
    if sum(each.error for each in found) >= (rows.weights @ path.left_out(path.ridge) ** 2).sum():
        return None
    slopes, penalties = np.array([each.slopes for each in found]), np.array([[each.penalty] for each in found])
    decay = np.divide(penalties, abs(slopes), out=np.full(slopes.shape, np.inf), where=slopes != 0)
    return np.column_stack([path.target_means - slopes @ path.means, slopes]), decay


def _curvature(loss: Loss, rows: Rows) -> float:
    """The loss's over that of squared error. A classifier's is taken at 0.3 of a constant's, as it gets surer."""
    if loss.degree is None:
        return float(rows.targets.var(axis=0).mean()) * 0.15
    return 1.0

"""Growing a network one unit at a time."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import ParameterError
from shoal.common.parameters import one_of, whole
from shoal.core.activations import Activation, PerUnit
from shoal.feedforward.mlp import MLP
from shoal.training.config import NetworkConfig, Trained
from shoal.training.sizing.search import CRITERIA, SizeSearch

_CANDIDATE_ROWS = 3000


@documented()
@dataclass(frozen=True)
class Grow:
    """How to grow a network, as an MLP's `grow`. Its `hidden=(n,)` gives the most units.

    Parameters
    ----------
    method : "units" or "cascade"
        "units" widens one layer and retrains all weights. "cascade" is cascade-correlation: each unit also sees all
        earlier ones, and only output weights are retrained.
    by : "evidence", "validation" or "auto"
        What chooses the size. "auto" is the evidence for "units" where it applies, and else validation.
    candidates : int
        How many units compete for each new place. The one most correlated with the error gets it.
    patience : int
        How many more units to try after the best size.

    References
    ----------
    - Fahlman and Lebiere (1990). The cascade-correlation learning architecture. Advances in Neural Information
      Processing Systems 2.
    """

    method: str = "units"
    by: str = "auto"
    candidates: int = 8
    patience: int = 3

    def __post_init__(self) -> None:
        one_of("growth method", self.method, ("units", "cascade"))
        one_of("by", self.by, CRITERIA)
        whole("candidates", self.candidates)
        whole("patience", self.patience)

    def run(self, config: NetworkConfig, search: SizeSearch) -> None:
        largest = config.network
        assert isinstance(largest, MLP)
        plain = config.free is None or (config.free.all() and (config.start is None or np.isnan(config.start).all()))
        if len(largest.sizes) != 3 or isinstance(largest.activations[0], PerUnit) or not plain:
            raise ParameterError(
                "grow needs one hidden layer with one activation, such as hidden=(20,) for up to 20 units, "
                "and no given, absent or frozen weights."
            )
        (n_inputs, most, n_outputs), (activation, output) = largest.sizes, largest.activations
        cascade, config = self.method == "cascade", replace(config, start=None, free=None)
        network = MLP((n_inputs, n_outputs), (output,)) if cascade else replace(largest, sizes=(n_inputs, 1, n_outputs))
        trained = search.train(replace(config, network=network))
        for _ in range(most - (not cascade)):
            if search.is_hopeless(self.patience * (1 + cascade)):
                return
            unit = self._best_candidate(trained, activation, search.rng)
            network, start = (_cascaded if cascade else _widened)(network, trained.weights, unit, activation)
            free = np.arange(len(start)) >= network.layers[-1].span.start if cascade else None
            trained = search.train(replace(config, network=network, start=start, free=free), brief=True)

    def _best_candidate(self, trained: Trained, activation: Activation, rng: np.random.Generator) -> Array:
        objective, rows = trained.objective, trained.objective.rows[:_CANDIDATE_ROWS]
        trace = objective.network.forward(trained.weights, rows.inputs)
        fed = trace.kept[-1 if self.method == "cascade" else 0].fed
        errors = objective.loss.evaluate(trace.outputs, rows.targets)[1] * rows.weights[:, None]
        errors -= errors.mean(axis=0)
        errors /= np.abs(errors).sum() + 1e-300

        def badness(flat: Array) -> tuple[float, Array]:
            """Minus the covariances' sizes. The slight decay keeps a unit from turning into a step."""
            net = flat.reshape(self.candidates, -1) @ fed
            activity = activation(net)
            covariances = activity @ errors
            slopes = (np.sign(covariances) @ errors.T * activation.slope(net, activity)) @ fed.T
            return decay * flat @ flat - np.abs(covariances).sum(), 2 * decay * flat - slopes.ravel()

        decay = 0.05 / len(rows) if self.method == "cascade" else 3e-3
        start = rng.standard_normal(self.candidates * len(fed)) * 2 / np.sqrt(len(fed))
        with np.errstate(all="ignore"):
            found = scipy.optimize.minimize(badness, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
            units = np.nan_to_num(found).reshape(self.candidates, -1)
            # The winner explains most of the error with what the outputs cannot already make of their inputs.
            known, activities = trace.kept[-1].fed.T, np.nan_to_num(activation(units @ fed)).T
            novel = activities - known @ np.linalg.lstsq(known, activities)[0]
            merit = ((errors.T @ novel) ** 2).sum(axis=0) / ((novel**2).sum(axis=0) + 1e-3 * len(rows))
        return units[merit.argmax()]


def _widened(network: MLP, weights: Array, unit: Array, activation: Activation) -> tuple[MLP, Array]:
    hidden, outputs = (layer.matrix(weights) for layer in network.layers)
    grown = replace(network, sizes=(network.sizes[0], len(hidden) + 1, network.sizes[2]))
    return grown, np.concatenate([hidden.ravel(), unit, np.insert(outputs, 1 + len(hidden), 0.01, axis=1).ravel()])


def _cascaded(network: MLP, weights: Array, unit: Array, activation: Activation) -> tuple[MLP, Array]:
    last, depth = network.layers[-1], len(network.sizes)
    skips = tuple((source, target) for target in range(2, depth + 1) for source in range(target - 1))
    activations = (*network.activations[:-1], activation, last.activation)
    grown = MLP((*network.sizes[:-1], 1, network.sizes[-1]), activations, skips)
    outputs = np.insert(last.matrix(weights), 1, 0, axis=1)
    return grown, np.concatenate([weights[: last.span.start], unit, outputs.ravel()])

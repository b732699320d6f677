"""Choosing among the sizes that a network passes through as it is grown or pruned."""

from dataclasses import dataclass, field, replace

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.core.losses import Loss
from shoal.core.rows import Rows
from shoal.core.stopping import StopReason
from shoal.runtime.workers import Workers
from shoal.training.config import NetworkConfig, Trained, fit_network, predict_one
from shoal.training.evidence import assess
from shoal.training.trainers.levenberg import LevenbergMarquardt

CRITERIA = ("auto", "evidence", "validation")


@dataclass(frozen=True, eq=False)
class _Stage:
    config: NetworkConfig
    n_weights: int
    cost: float  # minus the log evidence, or the mean validation loss
    row_losses: Array | None  # on the validation rows


@dataclass
class SizeSearch:
    """Trains and scores each size. Without `validation` rows, the evidence judges."""

    loss: Loss
    rows: Rows
    validation: Rows | None
    rng: np.random.Generator
    workers: Workers
    stages: list[_Stage] = field(default_factory=list)
    _out_of_time: bool = False

    def train(self, config: NetworkConfig, *, brief: bool = False) -> Trained:
        stopping = config.stopping
        if brief and isinstance(config.trainer_for(self.rows, self.loss), LevenbergMarquardt):
            stopping = replace(stopping, max_iter=min(stopping.max_iter or 40, 40), tol=max(stopping.tol, 1e-5))
        trained = fit_network(replace(config, stopping=stopping), self.loss, self.rows, self.rng, self.workers)
        self._out_of_time = trained.run.stop_reason in (StopReason.MAX_TIME, StopReason.CALLBACK)
        objective = trained.objective
        reached = replace(config, start=trained.weights, start_decay=trained.decay)
        if held := self.validation:
            predictions = predict_one(config, trained.weights, self.loss, held.inputs)
            losses = self.loss.on_predictions(predictions, held.targets)[0].sum(axis=1) * held.weights
            self.stages.append(_Stage(reached, objective.n_free, float(losses.sum() / held.weights.sum()), losses))
        elif (evidence := assess(objective, trained.run.best, trained.curvature).log_evidence) is not None:
            self.stages.append(_Stage(reached, objective.n_free, -evidence, None))
        else:
            raise ParameterError("The evidence needs a positive weight decay and a likelihood. Use by='validation'.")
        return trained

    def _acceptable(self) -> list[bool]:
        """Those not clearly worse than the best: by odds of 20 to 1, or by a standard error."""
        best = min(self.stages, key=lambda stage: np.nan_to_num(stage.cost, nan=np.inf))

        def is_close(stage: _Stage) -> bool:
            if stage.row_losses is None or best.row_losses is None:
                return stage.cost < best.cost + 3
            excess = stage.row_losses - best.row_losses
            return bool(excess.mean() <= min(excess.std() / np.sqrt(len(excess)), 0.05 * best.row_losses.mean()))

        return [stage is best or is_close(stage) for stage in self.stages]

    def _chosen(self) -> int:
        places = np.flatnonzero(self._acceptable())
        return int(min(places, key=lambda place: (self.stages[place].n_weights, self.stages[place].cost)))

    def is_hopeless(self, patience: int) -> bool:
        """Whether the last `patience` sizes have all failed to be chosen, and are not closing in."""
        if self.workers.interrupted.is_set() or self._out_of_time:
            return True
        costs, chosen = [stage.cost for stage in self.stages], self._chosen()
        shrinking = self.stages[-1].n_weights < self.stages[0].n_weights
        # A large network's score is noisy, so pruning goes on until the loss of accuracy is beyond doubt.
        plain = costs[-1] > (1.5 * costs[chosen] if self.validation else costs[chosen] + 0.05 * len(self.rows) + 10)
        return len(costs) - 1 - chosen >= patience and (plain or not shrinking)

    def result(self) -> tuple[NetworkConfig, Trained]:
        """The smallest acceptable size, trained to the end."""
        config = self.stages[self._chosen()].config
        return config, fit_network(config, self.loss, self.rows, self.rng, self.workers, validation=self.validation)

    def history(self) -> dict[str, Array]:
        costs = np.array([stage.cost for stage in self.stages])
        sizes = {"n_weights": np.array([stage.n_weights for stage in self.stages])}
        return sizes | ({"validation_loss": costs} if self.validation else {"log_evidence": -costs})

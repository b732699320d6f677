"""The multilayer perceptron for numeric targets."""

import warnings
from copy import copy
from typing import Any, ClassVar

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError, ShoalWarning
from shoal.common.parameters import flag, number
from shoal.core.activations import Activation, Identity, layer_activation
from shoal.core.likelihoods import SoftmaxCrossEntropy, ZeroOne
from shoal.core.loss_names import as_loss
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.core.streams import stream_scaling
from shoal.core.targets import NumericTargets
from shoal.ensemble.committee import Committee
from shoal.feedforward.base import BaseMLP
from shoal.feedforward.single import Outcome
from shoal.tasks.scores import Scores, regression_scores
from shoal.training import laplace
from shoal.validation.cases import Cases
from shoal.validation.intervals import Uncertainty, fit_uncertainty
from shoal.validation.problem import Problem, regression_problem

_CALIBRATION_ROWS = 10_000
_SPREAD_SHARE = 1 / 8  # an average over eight folds' members is that much surer than one of them
_LEVERAGE_ROWS = 2000  # each costs a product with the posterior's matrix


class MLPRegressor(NumericTargets, BaseMLP):
    """A multilayer perceptron, or by default a committee of them, for one or several numeric targets.

    Parameters
    ----------
    hidden : "auto" or tuple of int
        The units in each hidden layer; () is linear regression. "auto" builds a committee.
    activation : str, Activation or list
        One for all hidden layers, one per layer, or per layer a list with one per unit. "auto" is tanh.
    output_activation : str, Activation or list
        Targets are left unscaled unless this is "identity".
    skip : bool, "all" or list of (from, to)
        True joins the inputs to the outputs. Layers are numbered from 0, the inputs.
    loss : str or Loss
        "squared", "absolute", "huber", "power", "log_cosh", "cauchy", "angular", "poisson", or
        "binary_cross_entropy" for proportions.
    trainer : str or Trainer
        A name from docs/trainers.md, such as "lm", "lbfgs", "adam" or "rprop+". "auto" picks by estimated cost.
    weight_decay : float, "evidence", "relevance" or "auto"
        A number adds weight_decay × Σw² to the summed loss, on the scaled data. "evidence" sets it from the
        data, and "relevance" sets one per input. "auto" is the evidence wherever that is affordable.
    n_networks : int
        How many networks to average.
    restarts : int
        How many random starts each network is the best of.
    grow, prune : str, Grow or Prune, optional
        Find the size: grow="units" or "cascade" up to `hidden`, or prune="obs", "obd" or "magnitude" from it.
    max_iter : int, optional
        Steps, or epochs.
    tol : float, optional
        The relative gain per step that counts as convergence.
    gradient_tol, target_loss, max_time : float, optional
        Stop when the objective's largest partial derivative or the mean loss is this small, or after so many
        seconds.
    validation_fraction : float
        The share of rows set aside to stop on, after `patience` (20) steps without a new best.
    callback : function, optional
        Gets a `Step` after each step, and stops training by returning True. It is not saved.
    init : "random" or "nguyen_widrow"
    scale : bool
        Whether to standardize inputs and targets.
    start_weights, absent, frozen : flat array or list of matrices, optional
        Start values in the data's units (NaN for random), and masks of weights that are held at zero or at
        their start values. Shaped like `weights_`.
    warm_start : bool
        Whether a further `fit` continues from the fitted weights and scaling.
    n_jobs : int, optional
        Threads; by default one per core. The result does not depend on it.
    verbose : bool
        Whether to print progress to standard error.
    random_state : int, Generator or None

    Attributes
    ----------
    held_out_ : HeldOut or None
        Cross-validated scores beside a linear and a constant baseline.
    weights_, coefs_, intercepts_ : list of arrays
        A single network's weights, in the data's units.
    evidence_ : Evidence or None
        A single network's noise level, effective number of weights and log evidence.
    history_, n_iter_, stop_reason_
        The course of training; for a committee, that of its leading member.
    """

    output_activation: Any
    saved: ClassVar[dict[str, Any]] = {
        "uncertainty_": Uncertainty | None,
        "posterior_": laplace.Posterior | None,
        "intervals_held_out_": bool,
    }

    def __init__(
        self,
        hidden: Any = "auto",
        *,
        activation: Any = "auto",
        output_activation: Any = "identity",
        skip: Any = False,
        loss: Any = "squared",
        trainer: Any = "auto",
        weight_decay: float | str = "auto",
        n_networks: int = 1,
        restarts: int = 1,
        grow: Any = None,
        prune: Any = None,
        max_iter: int | None = None,
        tol: float | None = None,
        gradient_tol: float | None = None,
        target_loss: float | None = None,
        max_time: float | None = None,
        validation_fraction: float = 0.0,
        patience: int | None = None,
        callback: Any = None,
        scale: bool = True,
        init: str = "random",
        start_weights: Any = None,
        absent: Any = None,
        frozen: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predictions, and with `return_std` the standard deviation of a new observation about each."""
        if not return_std:
            inputs = self._inputs(X)
            return self._shaped(self.committee_.target_scaling.invert(self.committee_.predict(inputs)))
        return tuple(map(self._shaped, self._predict_with_std(X)))

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """Rows × (lower, upper), or rows × outputs × (lower, upper), that hold `level` of new observations."""
        level = number("level", level, high=1)
        predictions, std = self._predict_with_std(X)
        assert self.uncertainty_
        half = std * self.uncertainty_.multiplier(level)
        bounds = np.stack([predictions - half, predictions + half], axis=-1)
        return self._shaped(bounds.clip(*self.committee_.loss.support))

    def _predict_with_std(self, X: Any) -> tuple[Array, Array]:
        inputs = self._inputs(X)
        if not self.uncertainty_:
            raise ParameterError(
                "Intervals need all the measured targets at once, which a streamed, imported or distilled network has "
                "not seen. Ask the original model, or fit this one to the measured rows."
            )
        if not self.intervals_held_out_:
            warnings.warn(
                "This network is too large for leave-one-out estimates, so its intervals rest on training errors "
                "and may be too narrow. Set validation_fraction, or use shoal.fit or hidden='auto'.",
                ShoalWarning,
                stacklevel=3,
            )
        predictions, variance = self._predict_with_variance(inputs)
        scaling = self.committee_.target_scaling
        return scaling.invert(predictions), self.uncertainty_.std(inputs, predictions, variance) * scaling.unit

    def _predict_with_variance(self, inputs: Array) -> tuple[Array, Array]:
        predictions, variance = self.committee_.predict_with_spread(inputs)
        variance *= _SPREAD_SHARE
        if self.posterior_:
            team = self.committee_.teams[0]
            outputs, leverage = self.posterior_.leverage(team.network, team.weights[0], team.scaling.apply(inputs))
            variance += self.posterior_.variance(self.committee_.loss, outputs, leverage)
        return predictions, variance

    def _targets(self, y: Any, n_rows: int) -> Array:
        targets = super()._targets(y, n_rows)
        as_loss(self.loss).check_targets(targets)
        return targets

    def _problem(self, cases: Cases, *, stream: bool = False) -> Problem:
        loss, rows, previous = as_loss(self.loss), cases.rows, self._previous_committee()
        if isinstance(loss, SoftmaxCrossEntropy | ZeroOne):
            raise ParameterError(f"The {loss} loss is for classes. Use MLPClassifier.")
        scaling, n_outputs = None, rows.targets.shape[1]
        if previous and len(previous.target_scaling.unit) == n_outputs:
            scaling = previous.target_scaling
        elif not flag("scale", self.scale) or self._output_activation(n_outputs) != Identity():
            scaling = Scaling.identity(n_outputs)
        elif stream and loss.scalable:
            scaling = stream_scaling(rows.targets, rows.weights)
        return regression_problem(cases, loss, scaling)

    def _adopt(self, committee: Committee) -> None:
        super()._adopt(committee)
        self.posterior_: laplace.Posterior | None = None
        self.uncertainty_: Uncertainty | None = None
        self.intervals_held_out_ = False

    def _output_activation(self, n_outputs: int) -> Activation:
        return layer_activation(self.output_activation, n_outputs)

    def _answers(self, predictions: Array) -> Array:
        return self.committee_.target_scaling.invert(predictions)

    def _scores(self, answers: Array, targets: Array, weights: Array) -> Scores:
        return regression_scores(answers, targets, weights, self.committee_.loss)

    def score_labels(self) -> list[str]:
        return self.target_names_

    def _after_committee(self, rows: Rows, scored: Indices, held_out: Array) -> None:
        step = -(-len(scored) // _CALIBRATION_ROWS)
        self._calibrate_held_out(rows, rows[scored[::step]], held_out[::step])

    def _after_networks(self, outcome: Outcome) -> None:
        rows, validation, leader = outcome.rows, outcome.validation, outcome.trained[0]
        self.posterior_ = laplace.posterior_of(leader)
        complete = leader.objective.n_free <= laplace.MOST_WEIGHTS
        if validation is not None and not complete:
            sample = validation[:_CALIBRATION_ROWS]
            self._calibrate_held_out(rows, sample, self.committee_.predict(sample.inputs))
            return
        sample = rows[:_LEVERAGE_ROWS]
        predictions, spread = self.committee_.predict_with_spread(sample.inputs)
        inflation, variance = laplace.leave_one_out(self.posterior_, leader, leader.objective.rows[:_LEVERAGE_ROWS])
        residuals = self.committee_.loss.residual(predictions, sample.targets) * inflation
        self._calibrate(rows, sample, predictions, residuals, variance + _SPREAD_SHARE * spread)
        self.intervals_held_out_ = complete

    def use_held_out(self, inputs: Array, targets: Array, weights: Array, predictions: Array) -> None:
        """Take the intervals' width from cross-validated predictions, which a single network lacks itself."""
        scaling, step = self.committee_.target_scaling, -(-len(inputs) // _CALIBRATION_ROWS)
        rows = Rows(inputs, scaling.apply(targets), weights)
        self._calibrate_held_out(rows, rows[::step], scaling.apply(predictions[::step]))

    def held_out_coverage(
        self, inputs: Array, targets: Array, weights: Array, predictions: Array, fold: Indices
    ) -> float:
        """The share of held-out rows inside 95% intervals that were sized on the other half of the folds."""
        trial, inside = copy(self), np.zeros(targets.shape)
        scaling, half = self.committee_.target_scaling, fold >= np.unique(fold)[len(np.unique(fold)) // 2]
        for rows in half, ~half:
            trial.use_held_out(inputs[~rows], targets[~rows], weights[~rows], predictions[~rows])
            assert trial.uncertainty_
            variance = trial._held_out_variance(inputs[rows], scaled := scaling.apply(predictions[rows]))
            reach = trial.uncertainty_.std(inputs[rows], scaled, variance) * trial.uncertainty_.multiplier(0.95)
            inside[rows] = np.abs(self.committee_.loss.residual(scaled, scaling.apply(targets[rows]))) <= reach
        return float(np.average(inside.mean(axis=1), weights=weights))

    def _calibrate_held_out(self, rows: Rows, sample: Rows, held_out: Array) -> None:
        residuals = self.committee_.loss.residual(held_out, sample.targets)
        self._calibrate(rows, sample, held_out, residuals, self._held_out_variance(sample.inputs, held_out))
        self.intervals_held_out_ = True

    def _held_out_variance(self, inputs: Array, held_out: Array) -> Array:
        fitted, variance = self._predict_with_variance(inputs)
        if self.posterior_ is None:
            # Members agree more on rows they were trained on than they will on new ones. The gap between
            # held-out and fitted predictions shows by how much.
            gap = np.abs(self.committee_.loss.residual(held_out, fitted)).mean(axis=0)
            variance *= np.minimum(1 + (gap / (np.sqrt(variance).mean(axis=0) + 1e-100)) ** 2 * _SPREAD_SHARE, 4)
        return variance

    def _calibrate(self, rows: Rows, sample: Rows, predictions: Array, residuals: Array, variance: Array) -> None:
        # A model that is declared linear is trusted outside the data, as in a textbook.
        linear = self.posterior_ is not None and not self.committee_.teams[0].network.weight_groups("layer").any()
        self.uncertainty_ = fit_uncertainty(
            sample.inputs,
            predictions,
            np.nan_to_num(residuals),
            np.nan_to_num(variance),
            sample.weights,
            input_range=(rows.inputs.min(axis=0), rows.inputs.max(axis=0)),
            target_spread=rows.targets.std(axis=0) * (not linear),
        )

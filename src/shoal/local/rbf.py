"""The RBF estimators."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, ShoalWarning, count
from shoal.common.parameters import flag, number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.distances import k_means
from shoal.core.losses import Squared
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling
from shoal.core.targets import NumericTargets
from shoal.ensemble.committee import predict_one
from shoal.local.base import ClassTargets, LocalModel, given_widths, share_left_out
from shoal.local.centres import dynamic_decay_adjustment, orthogonal_least_squares
from shoal.local.radial import BASES, RadialNetwork
from shoal.local.ridge import SCORED_ROWS, Solution, solve
from shoal.runtime.workers import Workers, start_workers
from shoal.training import laplace
from shoal.training.config import NetworkConfig, fit_network
from shoal.training.loop import Stopping
from shoal.training.trainers.choice import as_trainer
from shoal.validation.intervals import Uncertainty, fit_uncertainty

MOST_CENTRES = 8000
_ALL_ROWS, _DEFAULT_CENTRES, _TUNED_CENTRES = 1000, 1200, 20
_SEARCH_ROWS = 20_000  # on which the width is chosen


class _RBF(LocalModel):
    saved: ClassVar[dict[str, Any]] = {
        "radial_": RadialNetwork,
        "flat_weights_": np.ndarray,
        "target_scaling_": Scaling,
        "ridge_": float,
        "history_": dict[str, np.ndarray] | None,
        "n_iter_": int,
        "stop_reason_": str | None,
    }
    centres: Any
    n_centres: int | None
    basis: str
    width: Any
    ridge: Any
    normalized: bool
    goal: float | None
    trainer: Any
    max_iter: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._all_or_nothing(), start_workers(1) as workers:
            cases, chosen = self._cases(X, y, sample_weight), isinstance(self.width, str)
            given = cases.rows
            self.scaling_ = (
                self._standard(given)
                if chosen and one_of("width", self.width, ["auto"])
                else given_widths(self.width, given)
            )
            self.target_scaling_ = self._target_scaling(given)
            rows = Rows(self.scaling_.apply(given.inputs), self.target_scaling_.apply(given.targets), given.weights)
            self.history_: dict[str, Array] | None = None
            self.stop_reason_: str | None = None
            self.n_iter_ = 1
            self._learn(given, rows, share_left_out(cases), workers)
        return self

    def _target_scaling(self, rows: Rows) -> Scaling:
        return Scaling.identity(rows.targets.shape[1])

    def _after(self, rows: Rows, held_out: Array) -> None:
        """Gets the leave-one-out outputs of the first rows, whose inputs are in the data's units."""

    def _learn(self, given: Rows, rows: Rows, left_out: Array, workers: Workers) -> None:
        rng = np.random.default_rng(seed_from(self.random_state))
        solver, radius = self._solver(rows, left_out, rng, workers), float(np.sqrt(rows.inputs.var(axis=0).sum())) or 1
        at_width = partial(solver, len(rows))

        def best_width() -> float:
            return _best_width(partial(solver, min(len(rows), _SEARCH_ROWS)), radius)

        if not isinstance(self.width, str):
            solution = at_width(1.0)
            self._warn_if_too_wide(solution, rows, best_width, radius)
        else:
            solution = at_width(radius if self.basis == "thin_plate" else best_width())
        self.radial_, self.flat_weights_, self.ridge_ = solution.network, solution.weights, solution.ridge
        residuals = solution.residuals if self.trainer is None else self._tune(rows, rng, workers)
        self._after(replace(rows, inputs=given.inputs), rows.targets[: len(residuals)] - residuals)

    def _solver(
        self, rows: Rows, left_out: Array, rng: np.random.Generator, workers: Workers
    ) -> Callable[[int, float], Solution]:
        """The result solves for so many of the first rows, at a width."""
        shape = rows.inputs.shape[1], 0, rows.targets.shape[1]
        network = RadialNetwork(*shape, one_of("basis", self.basis, BASES), flag("normalized", self.normalized))
        if self.normalized and self.basis != "gaussian":
            raise ParameterError("Only Gaussian bases can be normalized. Set basis='gaussian', or normalized=False.")
        method = one_of("centres", self.centres, ("auto", "all", "kmeans", "ols"))
        if method == "auto":
            few = len(rows) <= _ALL_ROWS and self.n_centres is None and self.trainer is None
            method = "ols" if self.goal is not None else "all" if few else "kmeans"
        if (self.goal is not None and method != "ols") or (self.n_centres is not None and method == "all"):
            raise ParameterError("goal goes with centres='ols', and n_centres with 'kmeans' or 'ols'.")
        usual = (
            min(_DEFAULT_CENTRES if self.trainer is None else _TUNED_CENTRES, len(rows) // 3 + 1)
            if method == "kmeans"
            else 500
        )
        most = len(rows) if method == "all" else usual if self.n_centres is None else whole("n_centres", self.n_centres)
        if min(most, len(rows)) > MOST_CENTRES:
            raise ParameterError(
                f"{most:,} centres are past the limit of {MOST_CENTRES:,}. Use centres='kmeans' with fewer."
            )
        ridge = (
            None
            if isinstance(self.ridge, str) and one_of("ridge", self.ridge, ["auto"])
            else number("ridge", self.ridge, closed=True)
        )
        goal = self.goal
        if goal is not None:
            goal, ridge = (
                number("goal", goal, closed=True) / float((self.target_scaling_.unit**2).max() or 1),
                ridge or 0.0,
            )
        sample = rows[: max(20 * most, 10_000)]
        fixed = k_means(sample.inputs, sample.weights, most, rng, steps=3)[0] if method == "kmeans" else rows.inputs

        @cache
        def solver(n_rows: int, width: float) -> Solution:
            centres = orthogonal_least_squares(network, width, rows, most, goal) if method == "ols" else fixed
            own = rows if n_rows == len(rows) else rows[:n_rows]
            return solve(replace(network, n_centres=len(centres)), centres, width, own, left_out, ridge, workers)

        return solver

    def _warn_if_too_wide(self, solution: Solution, rows: Rows, better: Callable[[], float], radius: float) -> None:
        if self.basis == "thin_plate" or not solution.lost:
            return
        outputs = solution.network.forward(solution.weights, rows.inputs[:1000]).outputs
        inexact = self.ridge == 0 and self.centres == "all" and np.abs(outputs - rows.targets[:1000]).max() > 1e-3
        if (radius < 0.05 or inexact) and (factor := better()) < 1:
            suggestion = np.array2string(np.squeeze(np.asarray(self.width) * factor), precision=3, separator=", ")
            message = f"The width is so large that the bases are nearly alike. Try width={suggestion}, or width='auto'."
            warnings.warn(message, ShoalWarning, stacklevel=4)

    def _tune(self, rows: Rows, rng: np.random.Generator, workers: Workers) -> Array:
        """Train centres, widths and output weights together. Returns approximate leave-one-out residuals."""
        scaling, stopping = Scaling.identity(self.radial_.n_inputs), Stopping(self.max_iter, 1e-5)
        config = NetworkConfig(
            self.radial_,
            scaling,
            as_trainer(self.trainer),
            stopping=stopping,
            start=self.flat_weights_,
            loss_unit=Squared().unit(self.target_scaling_),
        )
        trained, sample = fit_network(config, Squared(), rows, rng, workers), rows[:SCORED_ROWS]
        self.flat_weights_, self.history_ = trained.weights, trained.run.history
        self.n_iter_, self.stop_reason_ = trained.run.n_iter, trained.run.stop_reason.value
        inflation = laplace.leave_one_out(laplace.posterior_of(trained), trained, sample)[0]
        return (sample.targets - self.radial_.forward(trained.weights, sample.inputs).outputs) * inflation

    def _outputs(self, inputs: Array) -> Array:
        return predict_one(self.radial_, self.scaling_, self.flat_weights_, Squared(), inputs)

    @property
    def centres_(self) -> Array:
        """Centres × inputs, in the data's units."""
        return self.scaling_.invert(self.radial_.parts(self.flat_weights_)[0])

    @property
    def widths_(self) -> Array:
        """Centres × inputs, in the data's units."""
        return np.outer(np.exp(self.radial_.parts(self.flat_weights_)[1]), self.scaling_.unit)

    def describe(self) -> str:
        kind = "normalized " * self.radial_.normalized + self.radial_.basis.replace("_", " ")
        tuned = f" Centres and widths were then trained for {count(self.n_iter_, 'step')}." if self.history_ else ""
        return paragraph(
            f"An RBF network of {count(self.radial_.n_centres, kind + ' unit')}, with ridge {self.ridge_:.2g}.{tuned}"
        )


def _best_width(at_width: Callable[[float], Solution], start: float) -> float:
    """Walk downhill in steps of two, then try the bottom of the parabola through the last three."""
    errors: dict[float, float] = {}

    def error(step: float) -> float:
        return errors.setdefault(step, float(np.log(at_width(start * 2.0**step).error + 1e-300)))

    step = 0.0
    direction = -1 if error(-1) < error(0) else 1
    while -12 < step < 4 and error(step + direction) < error(step) - 2e-3:
        step += direction
    low, middle, high = (error(step + side) for side in (-1, 0, 1))
    if min(low, high) > middle + 0.005 and abs(shift := 0.5 * (low - high) / (low + high - 2 * middle)) > 0.15:
        error(step + shift)
    return start * 2.0 ** min(errors, key=errors.__getitem__)


class RBFRegressor(NumericTargets, _RBF):
    """A radial basis function network for one or several numeric targets.

    Parameters
    ----------
    centres : "auto", "all", "kmeans" or "ols"
        Every row, cluster means, or rows picked by orthogonal least squares (MATLAB's newrb). "auto" is "all" up to
        1,000 rows, and "kmeans" beyond. With ridge=0, "all" interpolates exactly.
    n_centres : int, optional
    goal : float, optional
        The mean squared error, in the data's units, at which "ols" stops adding centres.
    basis : "gaussian", "multiquadric" or "thin_plate"
    width : "auto", float or array
        By leave-one-out error on the standardized inputs, or given in the data's units.
    ridge : "auto" or float
    normalized : bool
        Whether the Gaussians are divided by their sum.
    trainer : str or Trainer, optional
        If given, it goes on to train centres, widths and output weights together, for `max_iter` steps.
    """

    saved: ClassVar[dict[str, Any]] = {"uncertainty_": Uncertainty}

    def __init__(
        self,
        centres: str = "auto",
        *,
        n_centres: int | None = None,
        goal: float | None = None,
        basis: str = "gaussian",
        width: Any = "auto",
        ridge: Any = "auto",
        normalized: bool = False,
        trainer: Any = None,
        max_iter: int | None = None,
        scale: bool = True,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def _target_scaling(self, rows: Rows) -> Scaling:
        return standard_scaling(rows.targets, rows.weights, tame=False)

    def _after(self, rows: Rows, held_out: Array) -> None:
        sample, limits = rows[: len(held_out)], (rows.inputs.min(axis=0), rows.inputs.max(axis=0))
        self.uncertainty_ = fit_uncertainty(
            *(sample.inputs, held_out, held_out - sample.targets, 0 * held_out, sample.weights),
            input_range=limits,
            target_spread=rows.targets.std(axis=0),
        )

    def use_held_out(self, inputs: Array, targets: Array, weights: Array, predictions: Array) -> None:
        """Take the intervals' width from cross-validation, whose folds respect groups and logs."""
        self._after(Rows(inputs, self.target_scaling_.apply(targets), weights), self.target_scaling_.apply(predictions))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predictions, and with `return_std` the standard deviation of a new observation about each."""
        outputs = self._outputs(inputs := self._inputs(X))
        predictions = self._shaped(self.target_scaling_.invert(outputs))
        if not return_std:
            return predictions
        return predictions, self._shaped(
            self.uncertainty_.std(inputs, outputs, 0 * outputs) * self.target_scaling_.unit
        )

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """Rows × (lower, upper), or rows × outputs × (lower, upper), from the leave-one-out errors."""
        predictions, std = self.predict(X, return_std=True)
        half = std * self.uncertainty_.multiplier(number("level", level, high=1))
        return np.stack([predictions - half, predictions + half], axis=-1)


class RBFClassifier(ClassTargets, _RBF):
    """A radial basis function network for classes. Parameters are those of `RBFRegressor`, and:

    Outputs are fitted to 0/1 targets by least squares, and become probabilities by a softmax whose sharpness is
    fitted to their leave-one-out values.

    Parameters
    ----------
    centres
        May also be "dda": dynamic decay adjustment, which gives each unit a class and its own width.
    thresholds : (float, float)
        For "dda": no unit answers another class's row above the first, and one answers each row above the second.
    """

    saved: ClassVar[dict[str, Any]] = {"sharpness_": float | None}
    thresholds: Any

    def __init__(
        self,
        centres: str = "auto",
        *,
        n_centres: int | None = None,
        goal: float | None = None,
        thresholds: Any = (0.2, 0.4),
        basis: str = "gaussian",
        width: Any = "auto",
        ridge: Any = "auto",
        normalized: bool = False,
        trainer: Any = None,
        max_iter: int | None = None,
        scale: bool = True,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def _learn(self, given: Rows, rows: Rows, left_out: Array, workers: Workers) -> None:
        if not (isinstance(self.centres, str) and self.centres == "dda"):
            super()._learn(given, rows, left_out, workers)
            return
        if np.shape(self.thresholds) != (2,) or self.basis != "gaussian" or self.trainer is not None:
            raise ParameterError("centres='dda' takes two thresholds, Gaussian bases and no trainer.")
        lower = number("The first threshold", self.thresholds[0], high=1)
        places, widths, covered = dynamic_decay_adjustment(
            rows, (lower, number("The second threshold", self.thresholds[1], lower, 1, closed=True))
        )
        self.radial_ = RadialNetwork(rows.inputs.shape[1], len(places), rows.targets.shape[1], normalized=True)
        heights = np.pad(rows.targets[places].T * covered, ((0, 0), (1, 0)))
        self.flat_weights_ = np.concatenate([rows.inputs[places].ravel(), np.log(widths), heights.ravel()])
        self.ridge_ = 0.0
        self.sharpness_: float | None = None

    def _after(self, rows: Rows, held_out: Array) -> None:
        sample = rows[: len(held_out)]
        doubt = 1 / (sample.weights.sum() + 2)  # no few rows prove certainty
        truth = (1 - doubt) * sample.targets + doubt / held_out.shape[1]

        def loss(level: float) -> float:
            return -float(sample.weights @ (truth * log_softmax(np.exp(level) * held_out, axis=1)).sum(axis=1))

        self.sharpness_ = float(np.exp(minimize_scalar(loss, bounds=(-2, 4), method="bounded").x))

    def predict_proba(self, X: Any) -> Array:
        outputs = self._outputs(self._inputs(X))
        if self.sharpness_ is not None:
            return softmax(self.sharpness_ * outputs, axis=1)
        outputs += 1e-15 * outputs.sum(axis=1, keepdims=True) + 1e-300
        return outputs / outputs.sum(axis=1, keepdims=True)

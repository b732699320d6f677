"""Single layers of threshold units: Rosenblatt's perceptron and Widrow and Hoff's Adaline."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import finite_array, flag, number, one_of, seed_from
from shoal.common.text import paragraph
from shoal.core.estimator import Estimator, checked_weights
from shoal.core.labels import coded_classes, known_codes, stream_classes
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.core.streams import open_ended, recent_losses, warm_up
from shoal.training.epochs import LearnsByEpochs, n_epochs
from shoal.training.loop import STOP_WORDS, StopReason

Epoch = Callable[[Indices], StopReason | None]  # learns the rows in this order, and says whether to stop


class _ThresholdLayer(ClassifierMixin, LearnsByEpochs, Estimator, ABC):
    """Two classes share one unit, which fires for the second. More have one each, and the largest wins."""

    saved: ClassVar[dict[str, Any]] = {
        "classes_": np.ndarray,
        "scaling_": Scaling,
        "state_": dict[str, np.ndarray],
        "warm_up_": Rows | None,
    }
    state_: dict[str, Array]
    max_iter: int | None
    shuffle: bool
    scale: bool
    start_weights: Any
    random_state: Any

    @abstractmethod
    def _epoch(self, rows: Rows, losses: list[float], *, stream: bool) -> Epoch:
        """Training on scaled rows. Each epoch appends its loss, and leaves what predicts in state_["kept"]."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._all_or_nothing():
            inputs = self._training_inputs(X)
            weights = checked_weights(sample_weight, len(inputs))
            self.classes_, codes = coded_classes(y, weights, several=False)
            rows = self._start(_used(Rows(inputs, codes, weights)))
            rng, shuffle = np.random.default_rng(seed_from(self.random_state)), flag("shuffle", self.shuffle)
            losses: list[float] = []
            epoch, order, reason = self._epoch(rows, losses, stream=False), np.arange(len(rows)), None
            most = n_epochs(self.max_iter, len(rows), 5_000_000, 200)
            try:
                while not reason and len(losses) < most:
                    reason = epoch(rng.permutation(len(rows)) if shuffle else order)
            except KeyboardInterrupt:
                reason = StopReason.INTERRUPTED
            self.warm_up_: Rows | None = None
            self._record(losses, reason or StopReason.MAX_ITER)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over the rows in their order. The first call needs `classes`, unless `y` has them all."""
        with self._all_or_nothing():
            first = not self.__sklearn_is_fitted__()
            inputs = self._training_inputs(X) if first else self._inputs(X)
            self.classes_ = stream_classes(y, classes, None if first else self.classes_)
            rows = _used(
                Rows(inputs, known_codes(y, self.classes_, len(inputs)), checked_weights(sample_weight, len(inputs)))
            )
            losses = recent_losses(self)
            if first or self.warm_up_:
                rows, self.warm_up_ = warm_up(None if first else self.warm_up_, rows)
                rows = self._start(rows)
            else:
                self.state_ = {name: value.copy() for name, value in self.state_.items()}
                rows = self._scaled(rows)
            reason = self._epoch(rows, losses, stream=True)(np.arange(len(rows)))
            self._record(losses, reason or StopReason.MAX_ITER)
        return self

    def _start(self, rows: Rows) -> Rows:
        n_inputs, n_units = rows.inputs.shape[1], len(self.classes_) if len(self.classes_) > 2 else 1
        self.scaling_ = _moments(rows) if flag("scale", self.scale) else Scaling.identity(n_inputs)
        weights = np.zeros((n_units, 1 + n_inputs))
        if self.start_weights is not None:
            weights = finite_array(
                "start_weights", self.start_weights, weights.T.shape, ", with the biases first"
            ).T.copy()
            weights[:, 0] += weights[:, 1:] @ self.scaling_.centre
            weights[:, 1:] *= self.scaling_.unit
        self.state_ = {"weights": weights, "kept": weights.copy(), "dated": 0 * weights, "counts": np.zeros(2, int)}
        return self._scaled(rows)

    def _scaled(self, rows: Rows) -> Rows:
        inputs = self.scaling_.apply(rows.inputs) if self.scale else rows.inputs
        return replace(rows, inputs=np.require(inputs, requirements=["C", "W"]))

    def decision_function(self, X: Any) -> Array:
        inputs = self._inputs(X)
        net = _nets(self.state_["kept"], self.scaling_.apply(inputs))
        return net[:, 0] if net.shape[1] == 1 else net

    def predict(self, X: Any) -> Array:
        net = self.decision_function(X)
        return self.classes_[(net > 0).astype(int) if net.ndim == 1 else net.argmax(axis=1)]

    @property
    def coef_(self) -> Array:
        """Units × inputs, in the data's units."""
        check_is_fitted(self)
        return self.state_["kept"][:, 1:] * self.scaling_.gain

    @property
    def intercept_(self) -> Array:
        return -(self.coef_ @ self.scaling_.centre) + self.state_["kept"][:, 0]

    @property
    def weights_(self) -> list[Array]:
        """As for an MLP: one (1 + inputs, units) matrix, biases first."""
        return [np.vstack([self.intercept_, self.coef_.T])]

    def describe(self) -> str:
        return paragraph(
            f"{type(self).__name__} stopped after {count(self.n_iter_, 'epoch')}: {STOP_WORDS[self.stop_reason_]}."
        )


class Perceptron(_ThresholdLayer):
    """Rosenblatt's rule: a misclassified row is added to its class's weights and taken from its rival's.

    Parameters
    ----------
    rule : "averaged", "pocket" or "rosenblatt"
        Which weights predict if the data was not separated: their average over training, those that ended an
        epoch with the fewest errors, or the last. Weights that separate the data are always kept.
    rate : float
    max_iter : int, optional
        Epochs. By default 200, or for a long table as many as present 5 million rows.
    start_weights : array of shape (1 + inputs, units), optional
        In the data's units, biases first. By default zero.

    Attributes
    ----------
    separated_ : bool
        Whether an epoch passed without a mistake.
    n_updates_ : int
    """

    rule: str
    rate: float

    def __init__(
        self,
        rule: str = "averaged",
        *,
        rate: float = 1.0,
        max_iter: int | None = None,
        shuffle: bool = True,
        scale: bool = True,
        start_weights: Any = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    @classmethod
    def threshold_unit(cls, weights: Any, threshold: float) -> "Perceptron":
        """A McCulloch-Pitts unit, ready to predict: 1 where the weighted sum reaches `threshold`, else 0."""
        start = np.append(-np.nextafter(threshold, -np.inf), weights)
        return cls(max_iter=0, scale=False, start_weights=start).fit(np.zeros((2, len(start) - 1)), [0, 1])

    @property
    def separated_(self) -> bool:
        return self.stop_reason_ == StopReason.SEPARATED

    @property
    def n_updates_(self) -> int:
        return int(self.state_["counts"][1])

    def _epoch(self, rows: Rows, losses: list[float], *, stream: bool) -> Epoch:
        from shoal.feedforward.threshold_kernel import perceptron_sweep

        rule, rates = (
            one_of("rule", self.rule, ("averaged", "pocket", "rosenblatt")),
            number("rate", self.rate) * rows.weights,
        )
        weights, kept, dated, counts = (self.state_[name] for name in ("weights", "kept", "dated", "counts"))
        if stream and rule == "pocket":
            raise ParameterError("The pocket needs all rows to count errors on. Use fit, or rule='averaged'.")
        fewest = np.inf

        def epoch(order: Indices) -> StopReason | None:
            nonlocal fewest
            mistakes = perceptron_sweep(weights, dated, counts[0], rows.inputs, rows.targets, rates, order)
            counts[:] += len(order), mistakes
            losses.append(mistakes / len(order))
            if not (mistakes or stream) or rule == "rosenblatt":
                kept[:] = weights
            elif rule == "averaged":
                kept[:] = weights - dated / counts[0]
            else:
                net = _nets(weights, rows.inputs)
                errors = rows.weights @ ((net[:, 0] > 0 if len(weights) == 1 else net.argmax(axis=1)) != rows.targets)
                if errors < fewest:
                    fewest, kept[:] = errors, weights
            return None if mistakes or stream else StopReason.SEPARATED

        return epoch

    def describe(self) -> str:
        if self.separated_:
            return paragraph(f"The perceptron separated the classes after {count(self.n_updates_, 'update')}.")
        return paragraph(
            f"The perceptron did not separate the classes in {count(self.n_iter_, 'epoch')}. Perhaps no plane does: "
            "shoal.is_separable tells, and a hidden layer does not need one."
        )


class Adaline(_ThresholdLayer):
    """The LMS rule: descent on the squared error between ±1 targets and the sum before the threshold.

    Parameters
    ----------
    rate : float, optional
        By default a tenth of one over a row's mean squared length, which is stable. It is then lowered for
        any row so long that it would overshoot, and halved in `fit` whenever an epoch gains nothing.
    max_iter : int, optional
        Epochs. By default 200, or for a long table as many as present 5 million rows.
    tol : float
        The relative gain per epoch that counts as none.
    start_weights : array of shape (1 + inputs, units), optional
        In the data's units, biases first. By default zero.
    """

    rate: float | None
    tol: float

    def __init__(
        self,
        rate: float | None = None,
        *,
        max_iter: int | None = None,
        tol: float = 1e-4,
        shuffle: bool = True,
        scale: bool = True,
        start_weights: Any = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def _epoch(self, rows: Rows, losses: list[float], *, stream: bool) -> Epoch:
        from shoal.feedforward.threshold_kernel import adaline_sweep

        weights, kept, tol = self.state_["weights"], self.state_["kept"], number("tol", self.tol, closed=True)
        shares, stalls = rows.weights / rows.weights.sum(), 0
        rates = shares * len(rows)
        if self.rate is None:
            lengths = 1 + np.einsum("ij,ij->i", rows.inputs, rows.inputs)
            rates = np.minimum(rates * self.state_.setdefault("rate", np.array(0.1 / (shares @ lengths))), 1 / lengths)
        else:
            rates *= number("rate", self.rate)
        with np.errstate(over="ignore"):
            limit = 1e4 * (len(weights) + float((_nets(weights, rows.inputs[:100]) ** 2).sum(axis=1).mean()))

        def epoch(order: Indices) -> StopReason | None:
            nonlocal stalls
            best = min(losses, default=np.inf)
            losses.append(adaline_sweep(weights, rows.inputs, rows.targets, rates, shares, order))
            if not losses[-1] < limit:
                weights[:] = kept
                return StopReason.DIVERGED
            kept[:] = weights
            if not stream and tol and losses[-1] > (1 - tol) * best:
                stalls += 1
                rates[:] *= 0.5 if self.rate is None else 1
            return StopReason.CONVERGED if stalls >= 8 else None

        return epoch


def _nets(weights: Array, inputs: Array) -> Array:
    return inputs @ weights[:, 1:].T + weights[:, 0]


def _used(rows: Rows) -> Rows:
    return rows if rows.weights.all() else rows[rows.weights > 0]


def _moments(rows: Rows) -> Scaling:
    """Plain means and standard deviations, since these rules cost less than any more careful scaling."""
    shares, shifted = rows.weights / rows.weights.sum(), rows.inputs - rows.inputs[0]
    mean = shares @ shifted
    shifted -= mean
    return open_ended(Scaling(rows.inputs[0] + mean, np.sqrt(shares @ np.square(shifted, out=shifted))))

"""Principal components learned by Hebbian rules, from a table or a stream."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.docstrings import documented
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import flag, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.runtime.workers import start_workers
from shoal.selforganizing.components import Components, signs
from shoal.training.epochs import n_epochs

RULES = {  # in the order of the kernel's codes
    "hebb": "the normalized Hebb rule",
    "oja": "Oja's rule",
    "subspace": "Oja's subspace rule",
    "sanger": "Sanger's rule",
    "apex": "APEX",
    "foldiak": "Földiák's network",
}
_STEPS, _FIRST_PACE = 200_000, 0.02


@documented()
@dataclass(eq=False, repr=False)
class HebbianPCA(Components):
    """Principal component analysis (PCA) by Hebbian learning: linear units turn toward the axes of greatest variance.

    Parameters
    ----------
    n_components : int or None
        How many components to find. By default 2, or 1 for a single column.
    rule : "sanger", "oja", "hebb", "apex", "subspace" or "foldiak"
        The first four find the axes in order; "sanger" is the generalized Hebbian algorithm. The last two find only the
        space that the axes span.
    rate : "auto" or float
        The learning rate. "auto" divides each unit's by the running variance of its output. A number is the textbook's
        constant.
    memory_rows
    scale : bool
        Whether `fit` standardizes the columns, as well as centring them. `shoal.fit_map` does by default.
    max_iter : int or None
        Epochs. By default as many as present 200,000 rows, up to 2,000 epochs.
    random_state

    Attributes
    ----------
    components_ : array of shape (n_components, inputs)
        What the units compute, made orthonormal in order; with `scale`, then divided by each column's `unit_`.
    explained_variance_ : array of shape (n_components,)
        Each component's variance: exact after `fit`, and a running estimate in a stream.
    explained_variance_ratio_ : array of shape (n_components,)
        The same as a share of `total_variance_`.
    total_variance_ : float
        The sum of the columns' variances, after any scaling.
    weights_ : array of shape (n_components, inputs)
        The weights from the inputs, as the rule left them.
    lateral_ : array of shape (n_components, n_components)
        The weights among the units. The outputs solve `y = weights_ @ x - lateral_ @ y`.
    moments_ : array of shape (n_components, n_components)
        The running means of the outputs' products, from which the rule goes on.
    unit_ : array of shape (inputs,)
        Each column's standard deviation with `scale`, and else 1.
    mean_, mixing_, loadings_, n_rows_seen_, history_, n_iter_, stop_reason_, n_features_in_, feature_names_in_

    References
    ----------
    - Oja (1982). Simplified neuron model as a principal component analyzer. Journal of Mathematical Biology 15.
    - Sanger (1989). Optimal unsupervised learning in a single-layer linear feedforward neural network. Neural Networks
      2.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 1)) * [3, 4] + rng.normal(0, 0.1, (500, 2))
    >>> model = shoal.HebbianPCA(1, max_iter=20).fit(X)
    >>> model.components_.round(1)
    array([[0.6, 0.8]])
    """

    saved: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(("weights_", "lateral_", "moments_", "explained_variance_", "unit_"), np.ndarray),
        "total_variance_": float,
    }
    table_defaults: ClassVar[dict[str, Any]] = {"scale": True}  # a table's columns differ in their units
    n_components: int | None = None
    _: KW_ONLY
    rule: str = "sanger"
    rate: Any = "auto"
    memory_rows: float = 500
    scale: bool = False
    max_iter: int | None = None
    random_state: Any = 0

    @property
    def mixing_(self) -> Array:
        return (self.components_ * self.unit_**2).T

    @property
    def loadings_(self) -> Array:
        return (self.components_ * self.unit_).T

    @property
    def explained_variance_ratio_(self) -> Array:
        return self.explained_variance_ / (self.total_variance_ or 1)

    def check_state(self) -> None:
        super().check_state()
        square = (len(self.components_),) * 2
        shapes = self.weights_.shape, self.lateral_.shape, self.moments_.shape, self.unit_.shape
        if shapes != (self.components_.shape, square, square, self.mean_.shape):
            raise ValueError("the weights do not fit the components")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the components, from the rows in a new order each epoch. `y` is ignored."""
        with self._all_or_nothing(), start_workers(1) as workers:
            inputs = np.ascontiguousarray(self._training_inputs(X))
            rng = np.random.default_rng(seed_from(self.random_state))
            self._start(np.ones(len(inputs)) @ inputs / len(inputs), rng)
            if flag("scale", self.scale):
                self.unit_ = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0, ddof=len(inputs) > 1), 1)
            epochs = n_epochs(self.max_iter, len(inputs), _STEPS, 2000)
            self._run_epochs(self._epochs(inputs, epochs, rng), epochs, workers)
            self._read_components()
            self.components_ = self.components_ * signs(self.loadings_.T)
            variances = np.zeros(len(self.components_) + 1)
            for part in np.array_split(inputs, inputs.size // 2**15 + 1):
                centred = part - self.mean_
                variances[:-1] += np.einsum("ij,ij->i", *[self.components_ @ centred.T] * 2)
                variances[-1] += (np.square(centred, out=centred) @ self.unit_**-2.0).sum()
            variances /= max(len(inputs) - 1, 1)
            self.explained_variance_: Array = variances[:-1]
            self.total_variance_ = float(variances[-1])
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One pass over the rows in their order. The centre follows the stream too."""
        with self._all_or_nothing():
            first = not self.__sklearn_is_fitted__()
            inputs = np.ascontiguousarray(self._training_inputs(X) if first else self._inputs(X))
            if first and flag("scale", self.scale):
                raise ParameterError("scale=True needs all rows at once. Scale a stream's columns yourself.")
            if first:
                self._start(inputs[0].copy(), np.random.default_rng(seed_from(self.random_state)))
            self._given_rate()
            # 4/t averages the noise away and still outruns a poor start.
            paces = np.maximum(4 / (self.n_rows_seen_ + 8 + np.arange(len(inputs))), 1 / self.memory_rows)
            self._record_batch(self._sweep(inputs / self.unit_, np.arange(len(inputs)), paces, centring=True))
            self._read_components()
            self.explained_variance_ = self.moments_.diagonal().copy()
        return self

    def _start(self, mean: Array, rng: np.random.Generator) -> None:
        size = min(2, len(mean)) if self.n_components is None else whole("n_components", self.n_components)
        if size > len(mean):
            raise ParameterError(
                f"n_components={size} is more than the {count(len(mean), 'column')} of X. Ask for fewer."
            )
        self.components_ = self.weights_ = np.linalg.qr(rng.standard_normal((len(mean), size)))[0].T.copy()
        self.mean_, self.lateral_, self.moments_ = mean, np.zeros((size, size)), np.zeros((size, size))
        self.total_variance_, self.n_rows_seen_, self.unit_ = 0.0, 0, np.ones(len(mean))
        self.__dict__.pop("history_", None)

    def _epochs(self, inputs: Array, epochs: int, rng: np.random.Generator) -> Iterator[float]:
        from shoal.runtime.compiled_rows import reshuffle

        steps, inputs = max(epochs * len(inputs), 1), inputs / self.unit_ if self.scale else inputs
        fall, order = np.log(min(2 / steps / _FIRST_PACE, 1)) / steps, np.arange(len(inputs))
        falling = _FIRST_PACE * np.exp(fall * order)
        for done in range(0, epochs * len(inputs), len(inputs)):
            paces = falling * np.exp(fall * done)
            bold = 2 / (np.arange(done, 100)[: len(inputs)] + 4)
            paces[: len(bold)] = np.maximum(paces[: len(bold)], bold)
            yield self._sweep(inputs, reshuffle(order, rng), paces, centring=False)

    def _sweep(self, inputs: Array, order: Indices, paces: Array, *, centring: bool) -> float:
        from shoal.selforganizing.hebbian_kernel import sweep

        rule = list(RULES).index(one_of("rule", self.rule, RULES))
        parts = self.weights_, self.lateral_, self.moments_, self.mean_ / self.unit_, [self.total_variance_]
        weights, lateral, moments, mean, total = state = tuple(np.array(part, float, order="C") for part in parts)
        inputs = np.require(inputs, requirements="W")
        room = *np.empty((2, len(mean))), *np.empty((2, len(weights))), np.empty_like(moments), np.empty_like(weights)
        error = sweep(inputs, order, paces, self._given_rate(), rule, state, self.n_rows_seen_, centring, room)
        self._check_stable(np.append(weights, lateral), 1e12)
        self.weights_, self.lateral_, self.moments_, self.mean_ = weights, lateral, moments, mean * self.unit_
        self.total_variance_, self.n_rows_seen_ = float(total[0]), self.n_rows_seen_ + len(order)
        return max(error, 0) / len(order)

    def _read_components(self) -> None:
        axes, lengths = np.linalg.qr(np.linalg.lstsq(np.eye(len(self.lateral_)) + self.lateral_, self.weights_)[0].T)
        self.components_ = axes.T * np.where(lengths.diagonal() < 0, -1, 1)[:, None] / self.unit_

    def describe(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.explained_variance_ratio_[:10])
        return paragraph(
            f"{count(len(self.components_), 'principal component')} by {RULES[self.rule]}, from "
            f"{count(self.n_rows_seen_, 'row')} presented. They explain {self.explained_variance_ratio_.sum():.1%} of "
            f"the {'standardized ' if self.scale else ''}columns' variance ({shares})."
        )

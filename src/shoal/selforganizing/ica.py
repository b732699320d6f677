"""Independent component analysis: recovering sources from their linear mixtures."""

import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError, ShoalWarning, count
from shoal.common.parameters import number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.stopping import StopReason
from shoal.runtime.workers import Workers, start_workers
from shoal.selforganizing import separation
from shoal.selforganizing.components import Components, signs
from shoal.training.epochs import n_epochs

_RULES = {"auto": "", "fixed_point": "the fixed-point rule", "infomax": "extended Infomax", "easi": "EASI"}
_STEPS, _MOST_SOURCES = 30_000, 2000


@documented()
@dataclass(eq=False, repr=False)
class ICA(Components):
    """Independent component analysis, for blind source separation: it recovers sources from their linear mixtures.

    The sources must be independent and not Gaussian, whether spiky (super-Gaussian) or flat (sub-Gaussian).

    Parameters
    ----------
    n_components : int or None
        How many sources to find. By default the rank of the data. Fewer keeps the leading principal components.
    rule : "auto", "fixed_point", "infomax" or "easi"
        "auto" is the fixed point (FastICA) in `fit`, and extended Infomax with the natural gradient in `partial_fit`.
    rate : "auto" or float
        The learning rate of Infomax and EASI. "auto" falls with the rows seen, and takes smaller steps for extreme
        rows.
    memory_rows
    max_iter : int or None
        Fixed-point steps, by default 500; or epochs, by default as many as present 30,000 rows for each source and
        300,000 in all, up to 2,000 epochs.
    tol : float
        The fixed point has converged when 1 − cos of every component's next turn is expected to be under this.
    n_jobs, random_state

    Attributes
    ----------
    components_ : array of shape (n_components, inputs)
        The matrix that takes centred rows to sources. After `fit`, the sources have variance 1, and come in order of
        the variance that they add to the inputs.
    mixing_, loadings_, mean_
    whitening_ : array of shape (n_components, inputs)
        It takes centred rows to uncorrelated ones of variance 1.
    colouring_ : array of shape (inputs, n_components)
        It undoes the whitening.
    unmixing_ : array of shape (n_components, n_components)
        It takes whitened rows to sources.
    moments_ : array of shape (3, n_components)
        The means by which each source is judged to be super-Gaussian or sub-Gaussian.
    rank_ : int
        How many columns are linearly independent.
    rule_ : str
        The rule that was used.
    warm_up_ : array or None
        The first rows of a stream, until there are enough to start from.
    n_rows_seen_, history_, n_iter_, stop_reason_, n_features_in_, feature_names_in_

    References
    ----------
    - Hyvärinen (1999). Fast and robust fixed-point algorithms for independent component analysis. IEEE Transactions on
      Neural Networks 10.
    - Lee, Girolami and Sejnowski (1999). Independent component analysis using an extended infomax algorithm for mixed
      subgaussian and supergaussian sources. Neural Computation 11.
    - Cardoso and Laheld (1996). Equivariant adaptive source separation. IEEE Transactions on Signal Processing 44.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> t = np.linspace(0, 100, 2000)
    >>> sources = np.column_stack([np.sign(np.sin(3 * t)), np.sin(t)])
    >>> model = shoal.ICA()
    >>> found = model.fit_transform(sources @ [[2.0, 1.0], [1.0, 1.0]])
    >>> abs(np.corrcoef(found.T, sources.T)[:2, 2:]).max(axis=0).round(1)  # each source has a match
    array([1., 1.])
    """

    saved: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(("whitening_", "colouring_", "unmixing_", "moments_"), np.ndarray),
        "rank_": int,
        "rule_": str,
        "warm_up_": np.ndarray | None,
    }
    n_components: int | None = None
    _: KW_ONLY
    rule: str = "auto"
    rate: Any = "auto"
    memory_rows: float = 2000
    max_iter: int | None = None
    tol: float = 1e-6
    n_jobs: int | None = None
    random_state: Any = 0

    @property
    def mixing_(self) -> Array:
        return self.colouring_ @ np.linalg.pinv(self.unmixing_)

    def check_state(self) -> None:
        super().check_state()
        size = len(self.components_)
        shapes = self.whitening_.shape, self.colouring_.T.shape, self.unmixing_.shape, self.moments_.shape
        if shapes != (self.components_.shape, self.components_.shape, (size, size), (3, size)):
            raise ValueError("the weights do not fit the components")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn to unmix the sources from rows × channels. `y` is ignored."""
        with self._all_or_nothing(), start_workers(self.n_jobs) as workers:
            inputs, rng = self._training_inputs(X), np.random.default_rng(seed_from(self.random_state))
            self.rule_ = "fixed_point" if one_of("rule", self.rule, _RULES) == "auto" else self.rule
            dtype = np.float32 if inputs.size > 2**16 and self.rule_ == "fixed_point" else np.float64
            white = self._start(inputs, workers, rng, dtype)
            self._check_rank(len(inputs))
            if self.rule_ == "fixed_point":
                most = 500 if self.max_iter is None else whole("max_iter", self.max_iter, least=0)
                tol = number("tol", self.tol, closed=True)
                self._run_epochs(separation.fixed_point(white, self.unmixing_, tol, workers), most, workers)
                if self.stop_reason_ == StopReason.MAX_ITER and self.max_iter is None:
                    warnings.warn(
                        "ICA did not settle: some sources are too near Gaussian to tell apart. The others are usable. "
                        "Ask for fewer components, or give more rows.",
                        ShoalWarning,
                        stacklevel=2,
                    )
            else:
                most = n_epochs(self.max_iter, len(white), _STEPS * max(white.shape[1], 10), 2000)
                self._run_epochs(self._epochs(white, most, rng), most, workers)
            self.unmixing_: Array = self.unmixing_ / np.linalg.norm(self.unmixing_, axis=1, keepdims=True)
            order = np.argsort(-np.linalg.norm(mixing := self.mixing_, axis=0), kind="stable")
            self.moments_ = _moments(white, self.unmixing_[order])
            self.unmixing_ = (self.unmixing_ * signs(mixing.T))[order]
            self.components_ = self.unmixing_ @ self.whitening_
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One pass over the rows in their order.

        The rank and the start come from a warm-up of 500 rows, or 20 for each column if that is more. Until it is over,
        the model keeps those rows and only whitens.
        """
        with self._all_or_nothing(), start_workers(1) as workers:
            first = not self.__sklearn_is_fitted__()
            inputs = self._training_inputs(X) if first else self._inputs(X)
            if one_of("rule", self.rule, _RULES) == "fixed_point":
                raise ParameterError(
                    "The fixed point needs all rows at once. For a stream, use rule='infomax' or 'easi'."
                )
            self.rule_, loss = "infomax" if self.rule == "auto" else self.rule, 0.0
            kept = None if first else self.warm_up_
            if first or kept is not None:
                joined, wanted = inputs if kept is None else np.vstack([kept, inputs]), max(500, 20 * inputs.shape[1])
                rng = np.random.default_rng(seed_from(self.random_state))
                white = self._start(joined[:wanted], workers, rng, np.float64)
                inputs = joined[wanted:]
                if len(joined) < wanted:
                    self.warm_up_: Array | None = joined.copy()
                else:
                    self._check_rank(wanted)
                    for _ in zip(range(30), separation.fixed_point(white, self.unmixing_, 1e-5, workers), strict=False):
                        pass
                    self.moments_ = _moments(white, self.unmixing_)
            if len(inputs):
                loss = self._follow(inputs)
            self.components_ = self.unmixing_ @ self.whitening_
            self._record_batch(loss)
        return self

    def _follow(self, inputs: Array) -> float:
        """The centre is a running mean, so that a drifting offset is not taken for a source."""
        from scipy.signal import lfilter

        self._given_rate()
        keep = 1 - 1 / self.memory_rows
        means = lfilter([1 - keep], [1, -keep], inputs, axis=0, zi=keep * self.mean_[None])[0]
        seen = self.n_rows_seen_ + np.arange(len(inputs))
        rates = np.maximum(_first_rate(len(self.unmixing_)) / (1 + seen / 5000), 1 / self.memory_rows)
        self.mean_, self.n_rows_seen_ = means[-1], self.n_rows_seen_ + len(inputs)
        return self._sweep((inputs - means) @ self.whitening_.T, np.arange(len(inputs)), rates)

    def _start(self, inputs: Array, workers: Workers, rng: np.random.Generator, dtype: type) -> Array:
        """Returns the whitened rows."""
        size = None if self.n_components is None else whole("n_components", self.n_components)
        if (size or min(inputs.shape)) > _MOST_SOURCES:
            raise ParameterError(f"The limit is {_MOST_SOURCES:,} sources. Set n_components to fewer.")
        self.mean_, self.whitening_, self.colouring_, self.rank_ = separation.whitening(inputs, size, workers)
        white = separation.whitened(inputs, self.mean_, self.whitening_, self.colouring_, workers, dtype)
        workers.pass_on_interrupt()
        size = len(self.whitening_)
        self.unmixing_, self.moments_ = np.linalg.qr(rng.standard_normal((size, size)))[0].copy(), np.ones((3, size))
        self.n_rows_seen_ = len(inputs)
        self.warm_up_ = None
        return white

    def _check_rank(self, n_rows: int) -> None:
        if not self.rank_:
            raise DataError(
                f"X does not vary in {count(n_rows, 'row')} (n_samples={n_rows}), so it has no sources. Give rows "
                "that differ."
            )
        if (self.n_components or 0) > self.rank_:
            raise DataError(
                f"X has rank {self.rank_}: some channels are constant or sums of others, or the rows are too few. "
                f"Set n_components to {self.rank_} or less, or leave it out."
            )

    def _epochs(self, white: Array, epochs: int, rng: np.random.Generator) -> Iterator[float]:
        steps, first = max(epochs * len(white), 1), _first_rate(white.shape[1])
        for epoch in range(epochs):
            done = np.arange(epoch * len(white), (epoch + 1) * len(white)) / steps
            yield self._sweep(white, rng.permutation(len(white)), first * min(5 / steps / first, 1) ** done**2)

    def _sweep(self, white: Array, order: Indices, rates: Array) -> float:
        """Returns 1 − cos of the largest turn."""
        from shoal.selforganizing.ica_kernel import sweep

        given, old = self._given_rate(), self.unmixing_
        new, self.moments_ = (np.array(part, float, order="C") for part in (old, self.moments_))
        rates = np.full(len(order), given) if given else rates
        sweep(white, order, rates, self.rule_ == "easi", not given, new, self.moments_)
        self._check_stable(new, 1e100)
        self.unmixing_ = new
        return float(1 - ((old * new).sum(axis=1) / np.linalg.norm(old, axis=1) / np.linalg.norm(new, axis=1)).min())

    def describe(self) -> str:
        spiky = int((self.moments_[0] * self.moments_[1] > self.moments_[2]).sum())
        rank = f" The {self.n_features_in_} columns have rank {self.rank_}." if self.rank_ < self.n_features_in_ else ""
        return paragraph(
            f"{count(len(self.components_), 'independent component')} by {_RULES[self.rule_]}: {spiky} super-Gaussian "
            f"and {len(self.components_) - spiky} sub-Gaussian.{rank} {self._describe_stop()}"
        )


def _first_rate(size: int) -> float:
    return 0.02 / (size + 4)


def _moments(white: Array, unmixing: Array) -> Array:
    sources = unmixing.astype(white.dtype) @ white[:: len(white) // 5000 + 1].T
    bent = np.tanh(sources)
    means = np.array(
        [np.einsum("ij,ij->i", *pair) for pair in [(bent, bent), (sources, sources), (sources, bent)]], float
    )
    means /= sources.shape[1]
    return np.array([1 - means[0], *means[1:]])

"""Adaptive linear filters."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.signal import convolve
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError, count
from shoal.common.parameters import at_most, number, one_of
from shoal.core.estimator import Estimator
from shoal.dynamic.recordings import as_signal

_RULES = ("lms", "nlms", "rls")  # in the order of the kernel's codes
_MOST_RLS_WEIGHTS = 5000


@documented()
@dataclass(eq=False, repr=False)
class AdaptiveFilter(Estimator):
    """An adaptive linear (FIR) filter that follows a desired signal, as for noise or echo cancellation.

    `adapt` takes one sample or a block, with the same result.

    Parameters
    ----------
    taps : int
        How many present and past samples of each channel it weighs. With 1, the rows are plain regressors.
    rule : "nlms", "lms" or "rls"
        Normalized least mean squares, Widrow and Hoff's plain least mean squares, or recursive least squares.
    rate : float or None
        The learning rate (step size μ). By default 0.5 for NLMS. LMS has no rate that suits every signal: it takes 0.1
        over the power of the first block, summed over the taps.
    forgetting : float
        The forgetting factor: RLS multiplies the weight of all earlier samples by this at each step.
    epsilon : float or None
        Added to the power in NLMS; one over the first variance in RLS. By default a thousandth of the power of the
        first block that is not silent.

    Attributes
    ----------
    weights_ : array of shape (taps, channels), or (taps,) for one channel
        The impulse response, with the newest sample's weight first.
    state_ : dict of arrays
        All that the filter needs to go on, such as its latest samples.
    n_features_in_

    References
    ----------
    - Widrow and Hoff (1960). Adaptive switching circuits. IRE WESCON Convention Record.
    - Nagumo and Noda (1967). A learning method for system identification. IEEE Transactions on Automatic Control 12.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> u = np.random.default_rng(0).normal(size=500)
    >>> echo = np.convolve(u, [0.5, -0.3, 0.1])[:500]
    >>> canceller = shoal.AdaptiveFilter(taps=3)
    >>> cleaned = echo - canceller.adapt(u, echo)
    >>> canceller.weights_.round(2)
    array([ 0.5, -0.3,  0.1])
    """

    saved: ClassVar[dict[str, Any]] = {"state_": dict[str, np.ndarray]}
    taps: int = 16
    rule: str = "nlms"
    _: KW_ONLY
    rate: float | None = None
    forgetting: float = 0.999
    epsilon: float | None = None

    def adapt(self, u: Any, desired: Any) -> Any:
        """Learn from these samples, and return each one's output from before it was learned."""
        from shoal.dynamic.filter_kernel import adapt

        rule = _RULES.index(one_of("rule", self.rule, _RULES))
        taps = at_most("taps", self.taps, 1_000_000)
        single = np.ndim(desired) == 0
        forgetting = number("forgetting (or 1 for none)", self.forgetting, high=1 + 1e-15)
        inputs = as_signal(np.reshape(u, (1, -1)) if single else u, "u", getattr(self, "n_features_in_", None))
        wanted = np.require(as_signal(np.atleast_1d(desired), "desired", 1)[:, 0], requirements=["C", "W"])
        if len(inputs) != len(wanted):
            raise DataError(
                f"u has {count(len(inputs), 'sample')} and desired has {len(wanted):,}. They must be equally long."
            )
        size, is_rls = taps * inputs.shape[1], self.rule == "rls"
        if is_rls and size > _MOST_RLS_WEIGHTS:
            raise ParameterError(f"RLS takes up to {_MOST_RLS_WEIGHTS:,} weights, not {size:,}. Use rule='nlms'.")
        blank = {"weights": np.zeros(size), "recent": np.zeros((taps - 1, inputs.shape[1])), "power": np.zeros(())}
        state = {name: value.copy() for name, value in getattr(self, "state_", blank).items()}
        if len(state["weights"]) != size or len(state["recent"]) != taps - 1:
            raise ParameterError("taps has changed since the filter began. Call fit, which starts afresh.")
        if silent_so_far := not state["power"]:
            state["power"] = np.array(size * np.mean(inputs[inputs != 0] ** 2) if inputs.any() else 0.0)
        power = float(state["power"]) or 1.0
        epsilon = 1e-3 * power if self.epsilon is None else number("epsilon", self.epsilon)
        rate = (0.5 if rule else 0.1 / power) if self.rate is None else number("rate", self.rate)
        if silent_so_far or state["inverse"].shape != (size * is_rls,) * 2:
            state["inverse"] = np.eye(size * is_rls) / epsilon
        signal, outputs = np.ascontiguousarray(np.vstack([state["recent"], inputs])), np.empty(len(wanted))
        learned = adapt(
            state["weights"],
            state["inverse"],
            signal.ravel(),
            inputs.shape[1],
            wanted,
            outputs,
            rule,
            rate,
            epsilon,
            forgetting,
        )
        wild = np.abs(outputs[:learned]) > 1e6 * max(
            np.abs(wanted).max(initial=0), scale := float(state.get("scale", 0)), 1e-100
        )
        if learned < len(wanted) or wild.any():
            step = int(wild.argmax()) if wild.any() else learned
            raise DataError(
                f"The filter diverged at sample {step} (counting from 0), so this block was not learned. Lower the "
                "rate, or use rule='nlms'."
            )
        state.update(recent=signal[len(inputs) :].copy(), scale=np.array(np.abs(wanted).max(initial=scale)))
        self.state_, self.n_features_in_ = state, inputs.shape[1]
        return outputs[0] if single else outputs

    def partial_fit(self, u: Any, desired: Any) -> Self:
        """As `adapt`, but it returns the filter."""
        self.adapt(u, desired)
        return self

    def fit(self, u: Any, desired: Any) -> Self:
        """Start afresh, and adapt once over the signal."""
        with self._all_or_nothing():
            for name in "state_", "n_features_in_":
                self.__dict__.pop(name, None)
            return self.partial_fit(u, desired)

    def predict(self, u: Any) -> Array:
        """Filter a signal from rest, without adapting."""
        check_is_fitted(self)
        inputs, responses = as_signal(u, "u", self.n_features_in_), self.weights_.reshape(-1, self.n_features_in_)
        pairs = zip(inputs.T, responses.T, strict=True)
        return np.sum([convolve(channel, response)[: len(inputs)] for channel, response in pairs], axis=0)

    @property
    def weights_(self) -> Array:
        check_is_fitted(self)
        newest_first = self.state_["weights"].reshape(-1, self.n_features_in_)[::-1].copy()
        return newest_first[:, 0] if self.n_features_in_ == 1 else newest_first

"""The Boltzmann machine as an estimator."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError, ShoalWarning, count
from shoal.common.parameters import at_most, flag, number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.stopping import STOP_WORDS, StopReason, TrainingLog
from shoal.energy.machine import Machine
from shoal.energy.machine_training import first_machine, natural_rate, train_exactly, train_in_batches
from shoal.energy.patterns import PatternModel
from shoal.runtime.blas import one_blas_thread
from shoal.runtime.workers import Workers
from shoal.training.epochs import LearnsByEpochs, log_of, run_epochs
from shoal.training.loop import run_steps

TRAINERS = {"exact": "the exact gradient", "pcd": "persistent contrastive divergence", "mean_field": "mean field"}
MOST_UNITS = 20_000
_ONCE_BITS, _OFTEN_BITS = 20, 12  # an exact sum may list this many units if it is taken once, or per row or step
# Pairs of units may show nothing of a pattern, such as parity. So a tiny machine, whose likelihood is cheap to know,
# also tries bolder starts and rates: (spread of the weights, factor on the default rate).
_TINY_UNITS, _STARTS = 8, ((1, 1), (1, 6), (5, 1), (5, 3))
_CHAINS = 16  # for each row that no exact sum serves


@documented()
@dataclass(eq=False, repr=False)
class BoltzmannMachine(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LearnsByEpochs, PatternModel):
    """A Boltzmann machine, by default a restricted one (RBM): a generative model of two-valued rows or images.

    It is a probability distribution that can be sampled, scored and completed. Shades between the lowest and the
    highest value are learned as the chances of being on.

    Parameters
    ----------
    hidden : (n,), () or "auto"
        The number of hidden units. "auto" is as many as the visible ones, up to 256, if restricted, and else half as
        many, up to 8.
    restricted : bool
        Whether only visible and hidden units are joined, rather than all pairs.
    trainer : "auto", "exact", "pcd" or "mean_field"
        How the gradient of the likelihood is found: by summing over all states, by persistent contrastive divergence,
        or by the mean-field approximation. "auto" is "exact" for a small machine, and else "pcd".
    weight_decay : float
        L2 regularization: it adds weight_decay × Σw² to the negative log likelihood, summed over rows.
    max_iter : int or None
        Exact steps, by default 300; or epochs, by default enough for 2,000 batches and at least 10.
    tol : float
        For "exact": the relative gain per step that counts as convergence.
    rate : float or None
        The learning rate of "pcd" and "mean_field". By default it follows how strongly the visible units vary together,
        and a machine of up to 8 units keeps the best of several starts and rates.
    batch_size : int
        The rows in each minibatch of those two.
    random_state

    Attributes
    ----------
    weights_ : array of shape (visible, hidden), or (units, units) if not restricted
        The weights, between units that are 0 or 1. The visible units come first.
    biases_ : array of shape (units,)
        The visible units' biases, then the hidden ones'.
    means_ : array of shape (units,)
        Each unit's mean activity on the training rows, from which annealing starts.
    trainer_ : str
        The trainer that was used.
    history_ : dict of arrays
        The learning curve: "loss" has a value for each step or epoch.
    n_iter_, stop_reason_, coding_, n_features_in_, feature_names_in_

    References
    ----------
    - Ackley, Hinton and Sejnowski (1985). A learning algorithm for Boltzmann machines. Cognitive Science 9.
    - Peterson and Anderson (1987). A mean field theory learning algorithm for neural networks. Complex Systems 1.
    - Tieleman (2008). Training restricted Boltzmann machines using approximations to the likelihood gradient.
      International Conference on Machine Learning.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> machine = shoal.BoltzmannMachine(hidden=(2,)).fit([[1, 1, 0, 0]] * 70 + [[0, 0, 1, 1]] * 30)
    >>> np.exp(machine.score_samples([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]])).round(1)
    array([0.7, 0.3, 0. ])
    >>> machine.complete([0, np.nan, 1, np.nan])
    array([0, 0, 1, 1])
    """

    saved: ClassVar[dict[str, Any]] = {
        "weights_": np.ndarray,
        "biases_": np.ndarray,
        "means_": np.ndarray,
        "trainer_": str,
    }
    hidden: Any = "auto"
    _: KW_ONLY
    restricted: bool = True
    trainer: str = "auto"
    weight_decay: float = 0.1
    max_iter: int | None = None
    tol: float = 1e-8
    rate: float | None = None
    batch_size: int = 64
    random_state: Any = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the distribution of the rows or images. `y` is ignored."""
        with self._all_or_nothing(), one_blas_thread():
            given, rng = self._training_rows(X), np.random.default_rng(seed_from(self.random_state))
            rows = self.coding_.shares(given)
            _check_common_scale(given, rows)
            machine = first_machine(rows, self._n_hidden(), self.restricted, rng)
            self.trainer_, self.weights_, self.biases_ = self._trainer(machine, rows), machine.weights, machine.biases
            self._train(machine, rows, rng)
            some = rows[:: len(rows) // 2000 + 1]
            self.means_ = self._machine.with_hidden(some).mean(axis=0).clip(0.001, 0.999)
        return self

    def _n_hidden(self) -> int:
        size, restricted, hidden = self.n_features_in_, flag("restricted", self.restricted), self.hidden
        if isinstance(hidden, str):
            one_of("hidden", hidden, ["auto"])
            hidden = min(size, 256) if restricted else min(size // 2, 8)
        layers = list(hidden) if isinstance(hidden, tuple | list) else [hidden]
        if len(layers) > 1:
            raise ParameterError(
                f"A Boltzmann machine has one set of hidden units, such as hidden=(16,), not {hidden!r}."
            )
        n_hidden = whole("hidden", layers[0], least=0) if layers else 0
        if restricted and not n_hidden:
            raise ParameterError("A restricted machine has no weights without hidden units. Set restricted=False.")
        if size + n_hidden > MOST_UNITS:
            raise ParameterError(
                f"That makes {size + n_hidden:,} units, visible and hidden. The limit is {MOST_UNITS:,}."
            )
        return n_hidden

    def _trainer(self, machine: Machine, rows: Array) -> str:
        if one_of("trainer", self.trainer, ["auto", *TRAINERS]) == "auto":
            few_rows = rows.size < 200_000 or (self.coding_.binary and rows.shape[1] <= _OFTEN_BITS)
            return "exact" if machine.exact_bits <= _OFTEN_BITS and few_rows else "pcd"
        if self.trainer == "exact" and machine.exact_bits > _ONCE_BITS:
            raise ParameterError(
                f"The exact gradient would sum over the states of {machine.exact_bits:,} units, and the limit is "
                f"{_ONCE_BITS}. Use trainer='pcd'."
            )
        return self.trainer

    def _train(self, machine: Machine, rows: Array, rng: np.random.Generator) -> None:
        decay = number("weight_decay", self.weight_decay, high=1e12, closed=True)
        tol = number("tol", self.tol, closed=True)
        max_iter = None if self.max_iter is None else whole("max_iter", self.max_iter)
        batch_size = at_most("batch_size", self.batch_size, 100_000)
        rate = natural_rate(rows, self.restricted, rng) if self.rate is None else number("rate", self.rate, high=100)
        losses: list[float] = []

        def listen(latest: Machine, loss: float) -> None:
            self.weights_, self.biases_ = latest.weights, latest.biases
            losses.append(loss)

        if self.trainer_ == "exact":
            reason = run_steps(train_exactly(machine, rows, decay, max_iter or 300, tol, rng, listen), 1, Workers())
            self._record(log_of(losses, reason))
            return
        most, runs = max_iter or max(2000 // -(-len(rows) // batch_size), 10), list[tuple[Machine, TrainingLog]]()
        is_tiny = machine.n_visible < len(machine.biases) <= _TINY_UNITS
        for spread, boost in _STARTS if is_tiny else _STARTS[:1]:
            if runs:
                machine = first_machine(rows, self._n_features_out, self.restricted, rng, spread)
            own_rate = rate * boost if self.rate is None else rate
            epochs = train_in_batches(machine, rows, self.trainer_ == "pcd", decay, most, own_rate, batch_size, rng)
            runs.append((machine, log := run_epochs(epochs, most, Workers())))
            if log.stop_reason == StopReason.INTERRUPTED:
                break
        best, kept = max(runs, key=lambda run: run[0].mean_log_likelihood(rows)) if is_tiny else runs[0]
        self.weights_, self.biases_ = best.weights, best.biases
        self._record(replace(kept, stop_reason=log.stop_reason))

    @property
    def _machine(self) -> Machine:
        return Machine(self.weights_, self.biases_, self.n_features_in_)

    @property
    def _n_features_out(self) -> int:
        return len(self.biases_) - self.n_features_in_

    def transform(self, X: Any) -> Array:
        """Each hidden unit's chance of being on. In a general machine, by mean field."""
        rows = self._rows(X, gaps=False)
        return self._machine.with_hidden(self.coding_.shares(rows))[:, self.n_features_in_ :]

    def sample(self, n_samples: int = 1, *, steps: int = 500, random_state: Any = 0) -> Array:
        """Independent patterns: exact draws from a small machine, and else each from `steps` annealed Gibbs sweeps."""
        check_is_fitted(self)
        machine, rng, steps = self._machine, np.random.default_rng(seed_from(random_state)), whole("steps", steps)
        n_samples = at_most("n_samples", n_samples, 10**9 // len(self.biases_))
        if machine.exact_bits <= _ONCE_BITS:
            states = machine.exact_samples(n_samples, rng)
        else:
            unknown = np.full((n_samples, machine.n_visible), np.nan)
            states = machine.anneal(unknown, steps // 2 + 1, rng, self.means_)[0]
            for _ in range(steps // 2):
                machine.gibbs(states, rng)
        return self.coding_.patterns(states[:, : machine.n_visible])

    def complete(self, X: Any) -> Array:
        """The patterns with each NaN replaced by its likelier value, given the known entries."""
        rows, which = self._cues(X)
        likelier = self.coding_.patterns(self._chances(rows) > 0.5)
        return (
            likelier if self.coding_.binary else np.where(np.isnan(rows := self.coding_.shaped(rows)), likelier, rows)
        )[which]

    def complete_proba(self, X: Any) -> Array:
        """Each entry's chance of being on, given those that are not NaN."""
        rows, which = self._cues(X)
        return self.coding_.shaped(self._chances(rows))[which]

    def _chances(self, given: Array) -> Array:
        machine, rows = self._machine, self.coding_.shares(given).round()
        gaps, n_hidden = np.isnan(rows).sum(axis=1), self._n_features_out
        bits = np.minimum(gaps, n_hidden) if machine.restricted else gaps + n_hidden
        for k in np.flatnonzero((gaps > 0) & (bits <= _OFTEN_BITS)):
            rows[k, np.isnan(rows[k])] = machine.given(rows[k]).exact_moments()[1][: gaps[k]]
        rng = np.random.default_rng(seed_from(self.random_state))
        for part in _batches(np.flatnonzero((gaps > 0) & (bits > _OFTEN_BITS))):
            chains = rows[part].repeat(_CHAINS, axis=0)
            rows[part] = machine.mean_states(chains, 50, rng, self.means_).reshape(len(part), _CHAINS, -1).mean(axis=1)
        return rows

    def log_partition(self, *, chains: int = 100, steps: int = 1000) -> tuple[float, float]:
        """The log of the normalizing sum, and its standard error: exact, or by annealed importance sampling."""
        check_is_fitted(self)
        machine = self._machine
        chains = at_most("chains", chains, 100_000, least=2)
        steps = at_most("steps", steps, 10**8)
        if machine.exact_bits <= _ONCE_BITS:
            return float(logsumexp(machine.exact_logs())), 0.0
        rng = np.random.default_rng(seed_from(self.random_state))
        logs = machine.anneal(np.full((chains, machine.n_visible), np.nan), steps, rng, self.means_)[1]
        return float(logsumexp(logs) - np.log(chains)), float(softmax(logs).std(ddof=1) * chains**0.5)

    def score_samples(self, X: Any, *, chains: int = 100, steps: int = 1000) -> Array:
        """Each pattern's log probability, with shades rounded. The settings are those of `log_partition`."""
        given = self._rows(X, gaps=False)
        machine, rows = self._machine, self.coding_.shares(given).round()
        total, error = self.log_partition(chains=chains, steps=steps)
        if error > 0.5:
            message = f"A few chains dominate the estimate, so it may be too high. Try steps={10 * steps}."
            warnings.warn(message, ShoalWarning, stacklevel=2)
        if machine.clamped_bits <= _OFTEN_BITS or machine.exact_bits <= _ONCE_BITS:
            return machine.clamped(rows, np.zeros(len(rows)))[0] - total
        rng, logs = np.random.default_rng(seed_from(self.random_state)), np.empty(len(rows))
        for part in _batches(np.arange(len(rows))):
            weights = machine.anneal(rows[part].repeat(_CHAINS, axis=0), steps // 5 + 1, rng, self.means_)[1]
            logs[part] = logsumexp(weights.reshape(-1, _CHAINS), axis=1) - np.log(_CHAINS)
        return logs - total

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability."""
        return float(self.score_samples(X).mean())

    def check_state(self) -> None:
        size, split = len(self.biases_), self.n_features_in_
        if self.weights_.shape not in ((split, size - split), (size, size)) or size < split:
            raise ValueError("the weights do not fit the units")
        if not self.biases_.shape == self.means_.shape == (size,) or not (np.abs(self.means_ - 0.5) < 0.5).all():
            raise ValueError("the biases or means do not fit the units")
        if not all(each.dtype == np.float64 and np.isfinite(each).all() for each in (self.weights_, self.biases_)):
            raise ValueError("the weights are not finite numbers")
        super().check_state()

    def _try_out(self, rows: Array) -> None:
        self.transform(rows)
        self.describe()

    def describe(self) -> str:
        return paragraph(
            f"A {'restricted' if self._machine.restricted else 'general'} Boltzmann machine of {self.n_features_in_:,} "
            f"visible and {count(self._n_features_out, 'hidden unit')}, trained by {TRAINERS[self.trainer_]} for "
            f"{count(self.n_iter_, 'step' if self.trainer_ == 'exact' else 'epoch')}, until "
            f"{STOP_WORDS[self.stop_reason_]}."
        )


def _batches(places: Array) -> list[Array]:
    return [places[first : first + 64] for first in range(0, len(places), 64)]


def _check_common_scale(given: Array, shares: Array) -> None:
    """All columns share one off and one on, so a table of measurements would be mostly rounded away."""
    spans = np.ptp(shares, axis=0)
    if (given != shares).any() and (narrow := (spans > 0) & (spans < 0.2)).sum() > (spans > 0).sum() / 2:
        column = given[:, narrow.argmax()]
        raise DataError(
            f"Off is {given.min():g} and on is {given.max():g} for all columns, but most span little of that: column "
            f"{narrow.argmax()} runs from {column.min():g} to {column.max():g}. Code each column from 0 to 1."
        )

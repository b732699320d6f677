"""Hopfield's network as a memory."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import orth
from scipy.special import entr
from sklearn.utils import Tags

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError, ShoalWarning, count
from shoal.common.parameters import at_most, number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.energy.patterns import PatternModel, closest, largest_gain

MOST_UNITS = 20_000
_TIE = 1e-10  # a field this small is rounding, and leaves its unit as it is


def _hebb(patterns: Array) -> Array:
    return patterns.T @ patterns / patterns.shape[1]


def _storkey(patterns: Array) -> Array:
    """Δw_ij = (ξi ξj − ξi h_ji − h_ij ξj) / N, where h_ij is unit i's field from all units but i and j."""
    size = patterns.shape[1]
    weights = np.zeros((size, size))
    for pattern in patterns:
        pair = np.stack([pattern, (pattern / 2 - weights @ pattern) / size])
        weights *= 1 + 2 / size
        weights += pair.T @ pair[::-1]
        np.fill_diagonal(weights, 0)
        if np.abs(pair[1]).max() > 1e6:
            raise DataError(
                f"There are too many patterns for {count(size, 'unit')}: Storkey's weights blow up. Store fewer."
            )
    return weights


def _projection(patterns: Array) -> Array:
    basis = orth(patterns.T)
    return basis @ basis.T


RULES = {"projection": _projection, "hebb": _hebb, "storkey": _storkey}
_CAPACITIES = {"projection": 0.5, "hebb": 0.14, "storkey": 0.4}  # random patterns per unit
DYNAMICS = "asynchronous", "synchronous", "continuous"


@dataclass(frozen=True, eq=False)
class Recall:
    """Where cues led. For several cues, each field has a first axis that runs over them."""

    purpose = "recall"
    pattern: Array = field(repr=False)  # in the stored patterns' shape and coding
    outcome: Any  # "stored", "spurious", "cycle", or "unsettled" after max_iter steps
    address: Any  # the place of the stored pattern that was reached, or else −1
    steps: Any  # until the last change
    energy: Array = field(repr=False)  # of the cue, and after each step
    path: Array = field(repr=False)  # the same states, from −1 to 1 with 0 for unknown
    replay: tuple[Array, int] | None = field(default=None, repr=False)  # weights and seed, if units went one at a time

    def energy_by_flip(self, cue: int = 0) -> Array:
        """The energy of one cue, and after each change of a single unit. It needs asynchronous dynamics."""
        if not self.replay:
            raise ParameterError("Units flip one at a time only with dynamics='asynchronous'. Read energy instead.")
        (weights, seed), n_steps = self.replay, self.energy.shape[-1]
        paths = self.path.reshape(-1, n_steps, len(weights))
        states = paths[[at_most("cue", cue, len(paths) - 1, least=0)], 0].astype(float)
        seen, fields = states[0].copy(), states[0] @ weights
        energies = [-0.5 * seen @ fields]

        def follow(order: Indices, now: Array) -> None:
            for unit in order[now[0, order] != seen[order]]:
                change, seen[unit] = now[0, unit] - seen[unit], now[0, unit]
                energies.append(energies[-1] - change * fields[unit])
                fields[:] += change * weights[unit]

        for _ in islice(_asynchronous(weights, states, np.random.default_rng(seed), follow), n_steps - 1):
            pass
        return np.array(energies)


@documented()
@dataclass(eq=False, repr=False)
class Hopfield(PatternModel):
    """Hopfield's associative memory: stored patterns are minima of an energy, which a damaged cue runs down.

    Parameters
    ----------
    rule : "projection", "hebb" or "storkey"
        The learning rule. With N units they hold about 0.5 N, 0.14 N and 0.4 N random patterns. Only the projection
        (pseudo-inverse) rule copes with patterns that resemble each other, as images do.
    dynamics : "asynchronous", "synchronous" or "continuous"
        Units update one at a time in random order, all at once, or by du/dt = −u + W tanh(gain × u).
    gain : float
        The steepness of the continuous units.
    max_iter : int
        The most sweeps over all units in a recall, or units of time.
    random_state

    Attributes
    ----------
    weights_ : array of shape (units, units)
        Symmetric, with a zero diagonal. Patterns meet it as ±1.
    patterns_ : array
        The stored patterns, in the shape and the two values that were given.
    stable_ : array of bool
        For each pattern, whether it is a fixed point.
    coding_, n_features_in_, feature_names_in_

    References
    ----------
    - Hopfield (1982). Neural networks and physical systems with emergent collective computational abilities.
      Proceedings of the National Academy of Sciences 79.
    - Personnaz, Guyon and Dreyfus (1985). Information storage and retrieval in spin-glass like neural networks. Journal
      de Physique Lettres 46.
    - Storkey (1997). Increasing the capacity of a Hopfield network without sacrificing functionality. International
      Conference on Artificial Neural Networks.

    Examples
    --------
    >>> import shoal
    >>> memory = shoal.Hopfield().fit([[1, 1, 1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 1, 0, 1, 0]])
    >>> found = memory.recall([0, 1, 1, 1, 0, 0, 0, 0])  # the first entry is flipped
    >>> found.pattern, found.outcome
    (array([1, 1, 1, 1, 0, 0, 0, 0]), 'stored')
    """

    saved: ClassVar[dict[str, Any]] = {"weights_": np.ndarray, "patterns_": np.ndarray, "stable_": np.ndarray}
    rule: str = "projection"
    _: KW_ONLY
    dynamics: str = "asynchronous"
    gain: float = 10.0
    max_iter: int = 200
    random_state: Any = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store patterns: rows or images of ±1, 0 and 1, or any other two values."""
        with self._all_or_nothing():
            learn, _ = RULES[one_of("rule", self.rule, RULES)], self._settings()
            rows = self._training_rows(X)
            if rows.shape[1] > MOST_UNITS:
                raise DataError(
                    f"A pattern has {rows.shape[1]:,} entries, and the limit is {MOST_UNITS:,}. "
                    "Use AssociativeMemory, which has none."
                )
            signs = np.where(self.coding_.shares(rows) > 0.5, 1.0, -1.0)
            self.weights_, self.patterns_ = learn(signs), self.coding_.patterns(signs)
            np.fill_diagonal(self.weights_, 0)
            self.stable_ = (signs * (signs @ self.weights_) > -_TIE).all(axis=1)
        if not self.coding_.binary:
            low, high = self.coding_.levels.astype(float)
            message = f"The patterns have more than two values. Those above {(low + high) / 2:g} were stored as on."
            warnings.warn(f"{message} To keep the shades, use AssociativeMemory.", ShoalWarning, stacklevel=2)
        if problem := self._overload():
            warnings.warn(problem, ShoalWarning, stacklevel=2)
        return self

    def _settings(self) -> tuple[str, float, int, int]:
        dynamics, gain = one_of("dynamics", self.dynamics, DYNAMICS), number("gain", self.gain, 1e-3, 1e3)
        return dynamics, gain, whole("max_iter", self.max_iter), seed_from(self.random_state)

    def _stored(self) -> Array:
        return self.coding_.signs(self.patterns_.reshape(-1, self.n_features_in_).astype(float))

    def _overload(self) -> str:
        size, n_patterns = self.n_features_in_, len(np.unique(self._stored(), axis=0))
        capacity, lost = max(int(_CAPACITIES[self.rule] * size), 1), (~self.stable_).sum()
        remedy = "Store fewer, or use " + ("AssociativeMemory." if self.rule == "projection" else "rule='projection'.")
        unstable = f"{lost:,} of the {len(self.stable_):,} stored patterns would not be recalled even from themselves. "
        if n_patterns > capacity:
            return (
                f"Too many patterns: {n_patterns:,}, where the {self.rule} rule can recall about {capacity:,} with "
                f"{count(size, 'unit')}. {unstable if lost else ''}{remedy}"
            )
        return f"The patterns are too many or too alike: {unstable}{remedy}" if lost else ""

    def predict(self, X: Any) -> Array:
        """The pattern that each cue settles in. NaN marks an entry as unknown."""
        rows = self._rows(X)
        states = self.coding_.signs(rows)
        for _ in self._run(states, seed_from(self.random_state)):
            pass
        return self.coding_.patterns(states)[0 if self._is_one(X) else slice(None)]

    def recall(self, cues: Any) -> Recall:
        """As `predict`, for one cue or several, with what was reached and the way there."""
        rows, which = self._cues(cues)
        states = self.coding_.signs(rows)
        kind = np.float32 if self.dynamics == "continuous" else np.int8
        path, energies = [states.astype(kind)], [self._energy(states)]
        steps, outcome = np.zeros(len(states), int), np.full(len(states), "spurious", "U9")
        unfinished: Indices = np.arange(0)
        for moved, cycling in self._run(states, seed := seed_from(self.random_state)):
            path.append(states.astype(kind))
            energies.append(energies[-1].copy())
            energies[-1][moved] = self._energy(states[moved])
            steps[moved] += 1
            outcome[moved[cycling]], unfinished = "cycle", moved[~cycling]
        outcome[unfinished] = "unsettled"
        signs, stored = np.where(states > 0, 1.0, -1.0), self._stored()
        address = closest(signs, stored)
        found = (outcome == "spurious") & (stored[address] == signs).all(axis=1)
        outcome[found], address[~found], end = "stored", -1, steps.max() + 1
        way = np.stack(energies[:end], axis=1), self.coding_.shaped(np.stack(path[:end], axis=1))
        fields = [each[which] for each in (self.coding_.patterns(states), outcome, address, steps, *way)]
        fields.append((self.weights_, seed) if self.dynamics == "asynchronous" else None)
        return Recall(*(each.item() if isinstance(each, np.generic) else each for each in fields))

    def energy(self, X: Any) -> Array:
        """−½ sᵀWs for each pattern, as ±1."""
        rows, which = self._cues(X)
        signs = self.coding_.signs(rows)
        return -0.5 * (signs @ self.weights_ * signs).sum(axis=1)[which]

    def _energy(self, states: Array) -> Array:
        energy = -0.5 * (states @ self.weights_ * states).sum(axis=1)
        if self.dynamics == "continuous":  # Hopfield's term for the leak: the integral of artanh, over the gain
            energy += (np.log(2) - entr((1 + states) / 2) - entr((1 - states) / 2)).sum(axis=1) / self.gain
        return energy

    def _run(self, states: Array, seed: int) -> Iterator[tuple[Indices, Mask]]:
        """Moves `states` in place. After each step, yields the rows that moved and which of them are in a cycle."""
        dynamics, gain, max_iter, _ = self._settings()
        if dynamics == "continuous":
            steps = _continuous(self.weights_, states, gain)
        elif dynamics == "synchronous":
            steps = _synchronous(self.weights_, states)
        else:
            steps = _asynchronous(self.weights_, states, np.random.default_rng(seed))
        return islice(steps, max_iter)

    def check_state(self) -> None:
        if self.weights_.shape != (self.n_features_in_,) * 2 or len(self._stored()) != len(self.stable_):
            raise ValueError("the weights do not fit the patterns")
        if self.weights_.dtype != np.float64 or not np.isfinite(self.weights_).all():
            raise ValueError("the weights are not finite numbers")
        super().check_state()

    def _try_out(self, rows: Array) -> None:
        self._settings()
        self.energy(rows)

    def describe(self) -> str:
        return paragraph(
            f"A Hopfield network of {count(self.n_features_in_, 'unit')} with {self.dynamics} dynamics. It holds "
            f"{count(len(self.stable_), 'pattern')} by the {self.rule} rule. {self._overload() or 'All are stable.'}"
        )


def _asynchronous(
    weights: Array, states: Array, rng: np.random.Generator, follow: Callable[[Indices, Array], None] = lambda *_: None
) -> Iterator[tuple[Indices, Mask]]:
    """`follow` hears the order of each pass over the units, and the states after it."""
    from shoal.energy.unit_kernel import update_in_turn

    rows, fields, unknown = np.arange(len(states)), states @ weights, states == 0
    if unknown.any():  # these go first, so that the known units are judged on a whole pattern
        held = np.where(unknown, _TIE, np.copysign(np.inf, -states))
        first = rng.spawn(1)[0].permutation(len(weights))
        update_in_turn(weights, states, fields, held, first, -1.0)
        follow(first, states)
    filled = unknown.any(axis=1)
    while len(rows):
        own = states[rows]
        update_in_turn(weights, own, fields, -_TIE * own, order := rng.permutation(len(weights)), -1.0)
        follow(order, own)
        moved = (own != states[rows]).any(axis=1) | filled[rows]
        states[rows], filled[:] = own, False
        rows, fields = rows[moved], fields[moved]
        yield rows, np.zeros(len(rows), bool)


def _synchronous(weights: Array, states: Array) -> Iterator[tuple[Indices, Mask]]:
    """Update all units at once. With symmetric weights, a cycle always has two states."""
    rows, earlier = np.arange(len(states)), states.copy()
    while len(rows):
        old = states[rows]
        new = np.where(old @ weights > np.where(old > 0, -_TIE, _TIE), 1.0, -1.0)
        moved, back = (new != old).any(axis=1), (new == earlier[rows]).all(axis=1)
        states[rows], earlier[rows] = new, old
        yield rows[moved], back[moved]
        rows = rows[moved & ~back]


def _continuous(weights: Array, states: Array, gain: float) -> Iterator[tuple[Indices, Mask]]:
    """Euler's steps, short enough for the energy to fall: under 2 / (1 + gain × ‖W‖)."""
    n_steps = int(min(5 + gain * largest_gain(weights.dot, len(weights)), 1000))
    rows, potentials = np.arange(len(states)), states * max(1, 8 / gain)
    while len(rows):
        own = potentials[rows]
        for _ in range(n_steps):
            own += (change := np.tanh(gain * own) @ weights - own) / n_steps
        potentials[rows], states[rows] = own, np.tanh(gain * own)
        rows = rows[gain * np.abs(change).max(axis=1) > 1e-3]
        yield rows, np.zeros(len(rows), bool)

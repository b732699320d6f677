"""The mathematics of a Boltzmann machine: p(s) ∝ exp(½ sᵀWs + bᵀs), over units of 0 and 1, the visible ones first."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from shoal.common.arrays import Array, Mask

_BLOCK_BITS = 12


def logistic(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x)  # NumPy's tanh is several times faster than SciPy's expit


def softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def binary_rows(codes: Array, width: int) -> Array:
    return (codes[:, None] >> np.arange(width) & 1).astype(float)


@dataclass(frozen=True, eq=False)
class Machine:
    """`weights` is visible × hidden if the machine is restricted, and else symmetric over all units."""

    weights: Array
    biases: Array
    n_visible: int

    @property
    def restricted(self) -> bool:
        return len(self.weights) + self.weights.shape[1] == len(self.biases)

    @cached_property
    def sides(self) -> tuple[slice, slice]:
        """The units that the rows and the columns of `weights` stand for."""
        return slice(len(self.weights)), slice(self.n_visible if self.restricted else 0, None)

    def inputs(self, states: Array) -> Array:
        """What each unit receives from the others."""
        if not self.restricted:
            return states @ self.weights
        visible, hidden = self.sides
        return np.hstack([states[:, hidden] @ self.weights.T, states[:, visible] @ self.weights])

    def harmony(self, states: Array) -> Array:
        """½ sᵀWs."""
        left, right = self.sides
        return np.einsum("ij,ij->i", states[:, left] @ self.weights, states[:, right]) / (1 if self.restricted else 2)

    def products(self, states: Array, shares: Array) -> Array:
        """The weighted sum of s sᵀ, shaped as `weights`."""
        left, right = self.sides
        return (states[:, left] * shares[:, None]).T @ states[:, right]

    def given(self, row: Array) -> "Machine":
        """The machine over the visible units that are NaN in `row`, and the hidden ones."""
        rest = np.isnan(state := np.append(row, np.full(len(self.biases) - len(row), np.nan)))
        biases = (self.biases + self.inputs(np.nan_to_num(state)[None])[0])[rest]
        left, right = self.sides
        return Machine(self.weights[rest[left]][:, rest[right]], biases, int(np.isnan(row).sum()))

    def gibbs(self, states: Array, rng: np.random.Generator, held: Mask | None = None, strength: float = 1.0) -> None:
        """Draw each unit that is not `held` anew, in place, with the weights multiplied by `strength`."""
        if self.restricted:
            visible, hidden = self.sides
            for layer, source, weights in (hidden, visible, self.weights), (visible, hidden, self.weights.T):
                chances = logistic(strength * (states[:, source] @ weights) + self.biases[layer])
                drawn = rng.random(chances.shape) < chances
                np.copyto(states[:, layer], drawn, where=True if held is None else ~held[:, layer])
            return
        from shoal.energy.unit_kernel import update_in_turn

        uniforms = rng.random(states.shape) + 2.0**-60
        thresholds = (np.log(uniforms / (1 - uniforms)) - self.biases) / strength
        if held is not None:
            thresholds[held] = np.where(states[held] > 0.5, -np.inf, np.inf)
        update_in_turn(self.weights, states, self.inputs(states), thresholds, np.arange(len(self.biases)), 0.0)

    def anneal(self, rows: Array, n_steps: int, rng: np.random.Generator, means: Array) -> tuple[Array, Array]:
        """Neal's annealed importance sampling of the units that are NaN in `rows`, and the hidden ones.

        It starts from independent units with these `means`. Returns the states and their log weights, whose
        exponentials have the partition function over those units as their mean.
        """
        states = np.hstack([rows, np.full((len(rows), len(self.biases) - self.n_visible), np.nan)])
        held, start = ~np.isnan(states), np.log(means / (1 - means))
        states = np.where(held, states, rng.random(states.shape) < means)
        logs = np.where(held, states * start, softplus(start)).sum(axis=1)
        for strength in (step / n_steps for step in range(1, n_steps + 1)):
            logs += (self.harmony(states) + states @ (self.biases - start)) / n_steps
            between = Machine(self.weights, start + strength * (self.biases - start), self.n_visible)
            between.gibbs(states, rng, held if held.any() else None, strength)
        return states, logs

    def mean_states(self, rows: Array, n_steps: int, rng: np.random.Generator, means: Array) -> Array:
        """`rows` with each NaN replaced by its chance of being on, along a chain that is first annealed."""
        states, gaps = self.anneal(rows, n_steps, rng, means)[0], np.isnan(rows)
        held, total = np.pad(~gaps, [(0, 0), (0, len(self.biases) - self.n_visible)]), np.zeros(rows.shape)
        for _ in range(n_steps):
            self.gibbs(states, rng, held)
            total += logistic((self.inputs(states) + self.biases)[:, : self.n_visible])
        return np.where(gaps, total / n_steps, rows)

    @cached_property
    def _listed(self) -> slice:
        """The units whose states an exact sum must list. Given those, the others are independent."""
        visible, hidden = self.sides
        return hidden if self.restricted and self.weights.shape[1] < self.n_visible else visible

    @property
    def exact_bits(self) -> int:
        """An exact sum has 2 to this power terms."""
        return len(self.biases[self._listed])

    def _terms(self, codes: Array) -> tuple[Array, Array]:
        """For numbered states of the listed units: log probabilities up to a constant, and all units' means."""
        listed = binary_rows(codes, self.exact_bits)
        logs = listed @ self.biases[self._listed]
        if not self.restricted:
            return logs + self.harmony(listed), listed
        visible, hidden = self.sides
        if self._listed == visible:
            fields = listed @ self.weights + self.biases[hidden]
            return logs + softplus(fields).sum(axis=1), np.hstack([listed, logistic(fields)])
        fields = listed @ self.weights.T + self.biases[visible]
        return logs + softplus(fields).sum(axis=1), np.hstack([logistic(fields), listed])

    def _blocks(self) -> Iterator[tuple[Array, Array]]:
        size = 2 ** min(self.exact_bits, _BLOCK_BITS)
        return (self._terms(np.arange(first, first + size)) for first in range(0, 2**self.exact_bits, size))

    def exact_logs(self) -> Array:
        return np.concatenate([logs for logs, _ in self._blocks()])

    def exact_moments(self) -> tuple[float, Array, Array]:
        """The log partition function, the units' means, and the means of their products."""
        parts = [
            (logsumexp(logs), (shares := softmax(logs)) @ means, self.products(means, shares))
            for logs, means in self._blocks()
        ]
        logs, means, products = map(np.array, zip(*parts, strict=True))
        return logsumexp(logs), softmax(logs) @ means, np.tensordot(softmax(logs), products, 1)

    def exact_samples(self, n_samples: int, rng: np.random.Generator) -> Array:
        means = self._terms(rng.choice(2**self.exact_bits, n_samples, p=softmax(self.exact_logs())))[1]
        return (rng.random(means.shape) < means).astype(float)

    @property
    def clamped_bits(self) -> int:
        """As `exact_bits`, with all visible units given."""
        return 0 if self.restricted else len(self.biases) - self.n_visible

    def clamped(self, rows: Array, shares: Array) -> tuple[Array, Array, Array]:
        """Exactly: each row's log probability up to the partition function, and moments as weighted sums."""
        split, logs = self.n_visible, rows @ self.biases[: self.n_visible]
        if self.restricted:
            fields = rows @ self.weights + self.biases[split:]
            states = np.hstack([rows, logistic(fields)])
            return logs + softplus(fields).sum(axis=1), shares @ states, self.products(states, shares)
        own, hidden = Machine(self.weights[split:, split:], self.biases[split:], 0)._terms(
            np.arange(2**self.clamped_bits)
        )
        logs += Machine(self.weights[:split, :split], self.biases[:split], split).harmony(rows)
        states, popularity = np.hstack([rows, np.empty((len(rows), self.clamped_bits))]), np.zeros(len(own))
        for first in range(0, len(rows), step := 2**18 // len(own) + 1):
            part = slice(first, first + step)
            joint = rows[part] @ self.weights[:split, split:] @ hidden.T + own
            total = logsumexp(joint, axis=1)
            posterior = np.exp(joint - total[:, None])
            logs[part] += total
            states[part, split:], popularity = posterior @ hidden, popularity + shares[part] @ posterior
        products = self.products(states, shares)
        products[split:, split:] = (hidden.T * popularity) @ hidden
        return logs, shares @ states, products

    def mean_log_likelihood(self, rows: Array) -> float:
        """Exactly."""
        return float(self.clamped(rows, np.zeros(len(rows)))[0].mean() - logsumexp(self.exact_logs()))

    def mean_field(self, means: Array, free: Mask, n_steps: int) -> Array:
        """The `free` units start undecided, and take damped steps towards m = σ(Wm + b)."""
        means, damping = np.where(free, 0.5, means), 0.7 * free
        for _ in range(n_steps):
            means += damping * (logistic(self.inputs(means) + self.biases) - means)
        return means

    def with_hidden(self, rows: Array) -> Array:
        """Rows with the hidden units' means beside them: exact if restricted, and else by mean field."""
        split = self.n_visible
        across = self.weights if self.restricted else self.weights[:split, split:]
        fields = rows @ across + self.biases[split:]
        hidden = logistic(fields)
        for _ in range(10 if self.clamped_bits > 1 else 0):
            hidden += 0.5 * (logistic(fields + hidden @ self.weights[split:, split:]) - hidden)
        return np.hstack([rows, hidden])

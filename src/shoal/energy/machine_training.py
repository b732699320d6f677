"""Raising a Boltzmann machine's likelihood. Its gradient is the data's moments less the machine's own."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize

from shoal.common.arrays import Array, Mask
from shoal.core.stopping import StopReason
from shoal.energy.machine import Machine, logistic
from shoal.energy.patterns import largest_gain

Listener = Callable[[Machine, float], None]  # hears of the machine and its loss after each step


def first_machine(
    rows: Array, n_hidden: int, restricted: bool, rng: np.random.Generator, spread: float = 1.0
) -> Machine:
    """Nearly independent units with the data's frequencies."""
    n_visible = rows.shape[1]
    means = np.append((rows.sum(axis=0) + 0.5) / (len(rows) + 1), np.full(n_hidden, 0.5))
    weights = rng.normal(0, 0.8 * spread / max(n_visible, 8) ** 0.5, (n_visible, n_hidden))
    if not restricted:
        weights = np.pad(weights, [(0, n_hidden), (n_visible, 0)])
        weights = weights + weights.T
    machine = Machine(weights, np.log(means / (1 - means)), n_visible)
    machine.biases[:] -= machine.inputs(means[None])[0]
    return machine


def natural_rate(rows: Array, restricted: bool, rng: np.random.Generator) -> float:
    """Lower where many units vary together, since the likelihood then curves more sharply."""
    some = rows[rng.permutation(len(rows))[:1000]]
    some = some - some.mean(axis=0)
    variance = largest_gain(lambda probe: some @ probe @ some / len(some), rows.shape[1])
    return min(2 / (1 + variance), 1) / (1 if restricted else 2)


def train_exactly(
    start: Machine, rows: Array, decay: float, max_iter: int, tol: float, rng: np.random.Generator, listen: Listener
) -> Iterator[StopReason]:
    """L-BFGS on the mean negative log likelihood. SciPy takes all its steps in one turn of the training loop.

    Hidden units with small weights cannot find what no pair of units shows, such as parity. So bolder starts are
    tried too, and the best after a few steps goes on.
    """
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    shares, decay = counts / len(rows), decay / len(rows)
    free = np.ones(start.weights.shape, bool) if start.restricted else ~np.tri(len(start.weights), dtype=bool)
    n_weights = free.sum()

    def unpacked(vector: Array) -> Machine:
        weights = np.zeros(free.shape)
        weights[free] = vector[:n_weights]
        return Machine(weights if start.restricted else weights + weights.T, vector[n_weights:].copy(), start.n_visible)

    def objective(vector: Array) -> tuple[float, Array]:
        machine, weights = unpacked(vector), vector[:n_weights]
        logs, data_means, data_products = machine.clamped(distinct, shares)
        log_partition, means, products = machine.exact_moments()
        gradient = np.append((products - data_products)[free] + 2 * decay * weights, means - data_means)
        return float(log_partition - shares @ logs + decay * weights @ weights), gradient

    def report(intermediate_result: Any) -> None:  # SciPy goes by this name
        listen(unpacked(intermediate_result.x), intermediate_result.fun)

    def descend(vector: Array, n_steps: int, callback: Any = None) -> Any:
        options = {"maxiter": n_steps, "ftol": tol, "gtol": 1e-7}
        return minimize(objective, vector, jac=True, method="L-BFGS-B", callback=callback, options=options)

    n_hidden = len(start.biases) - start.n_visible
    bolder = [first_machine(rows, n_hidden, start.restricted, rng, spread) for spread in (3, 5, 5, 7) if n_hidden]
    vectors = [np.append(machine.weights[free], machine.biases) for machine in (start, *bolder)]
    best = min(vectors, key=lambda vector: descend(vector, min(max_iter, 30)).fun) if bolder else vectors[0]
    yield StopReason.MAX_ITER if descend(best, max_iter, report).status == 1 else StopReason.CONVERGED


def train_in_batches(
    machine: Machine,
    rows: Array,
    persistent: bool,
    decay: float,
    epochs: int,
    rate: float,
    batch_size: int,
    rng: np.random.Generator,
) -> Iterator[float]:
    """Changes `machine` in place, at a rate that falls to zero in the second half. Yields each epoch's loss.

    The machine's moments come from `persistent` Gibbs chains, or from mean fields that fill in part of each row.
    Products are taken about the units' means (Montavon and Müller's centring), which allows a much higher rate.
    The loss is the RMS gap between the two sets of moments.
    """
    weights, biases, (left, right) = machine.weights, machine.biases, machine.sides
    n_batches = -(-len(rows) // batch_size)
    chains = machine.with_hidden(rows[rng.integers(len(rows), size=batch_size)])
    chains = (rng.random(chains.shape) < chains).astype(float)
    centre = chains.mean(axis=0)
    for epoch in range(epochs):
        gap = np.zeros_like(weights)
        for number, batch in enumerate(np.array_split(rng.permutation(len(rows)), n_batches)):
            data = machine.with_hidden(rows[batch])
            if not persistent:
                dreams = machine.mean_field(data, _released(data.shape, machine.n_visible, rng), 8)
            elif machine.restricted:  # the hidden means serve as statistics, and then for the next draw
                dreams = machine.with_hidden(chains[:, left])
                drawn = rng.random((batch_size, weights.shape[1])) < dreams[:, right]
                chances = logistic(drawn @ weights.T + biases[left])
                chains[:, left] = rng.random(chances.shape) < chances
            else:
                machine.gibbs(dreams := chains, rng)
            centre += 0.1 * (data.mean(axis=0) - centre)
            both = np.vstack([data, dreams]) - centre
            shares = np.repeat([1 / len(data), -1 / len(dreams)], [len(data), len(dreams)])
            gradient = machine.products(both, shares)
            if not machine.restricted:
                gradient = (gradient + gradient.T) / 2
                np.fill_diagonal(gradient, 0)
            gap += gradient
            now = rate * min(2 * (1 - (epoch + number / n_batches) / epochs), 1)
            step = now * gradient - min(2 * now * decay / len(rows), 1) * weights
            weights += step
            biases += now * (shares @ both) - Machine(step, biases, machine.n_visible).inputs(centre[None])[0]
        yield float(np.sqrt(np.mean(gap**2))) / n_batches


def _released(shape: tuple[int, ...], n_visible: int, rng: np.random.Generator) -> Mask:
    """A third of each row's visible units, and all hidden ones. As in Peterson and Anderson's rule, the others stay
    clamped: with none, mean fields settle between the modes."""
    free, chosen = np.ones(shape, bool), np.arange(n_visible) < max(n_visible // 3, 1)
    free[:, :n_visible] = rng.permuted(np.tile(chosen, (shape[0], 1)), axis=1)
    return free

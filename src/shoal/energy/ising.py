"""The Ising problem, and the two that are the same problem in other words: QUBO and Max-Cut."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import at_most, number, one_of, seed_from
from shoal.energy.checks import MOST_SPINS, numbers, square_matrix, symmetric, without_diagonal
from shoal.runtime.workers import start_workers

METHODS = "boltzmann", "mean_field", "hopfield"
_MOST_STATES = 500_000_000  # replicas × spins


@dataclass(frozen=True, eq=False)
class Solution:
    """Where each replica came to rest."""

    purpose = "solution"
    states: Array = field(repr=False)  # a row per replica
    energies: Array = field(repr=False)
    best: Array  # the state of lowest energy
    energy: float  # and that energy
    sweeps: Indices = field(repr=False)  # the sweeps after which `trace` was noted
    trace: Array = field(repr=False)  # a row of energies per replica
    temperatures: tuple[float, float] = field(repr=False)  # the first and the last


@dataclass(frozen=True, eq=False)
class Cut(Solution):
    """A state gives each node's side as ±1. The energy is the total weight less twice the cut."""

    cuts: Array = field(repr=False)
    cut: float  # of `best`


@documented()
def solve_ising(
    J: Any,
    h: Any = None,
    method: str = "boltzmann",
    sweeps: int = 1000,
    replicas: int = 64,
    n_jobs: int | None = None,
    *,
    temperatures: tuple[float, float] | None = None,
    random_state: Any = 0,
) -> Solution:
    """Minimize the Ising energy −½ sᵀJs − hᵀs over spins s of ±1, by simulated annealing.

    Parameters
    ----------
    J : symmetric matrix, dense or sparse
        The couplings.
    h : array or None
        The field on each spin.
    method : "boltzmann", "mean_field" or "hopfield"
        Annealing of random spins, annealing of their means, or plain descent.
    sweeps : int
        Passes over all spins. More give better answers.
    replicas : int
        Independent runs. They go in blocks of 32, so fewer save no time.
    n_jobs
    temperatures : (first, last) or None
        The ends of the cooling schedule, in units of energy. By default they are measured on the problem.
    random_state

    Returns
    -------
    Solution
        The `best` state and its `energy`, and each replica's as `states` and `energies`.

    References
    ----------
    - Kirkpatrick, Gelatt and Vecchi (1983). Optimization by simulated annealing. Science 220.

    Examples
    --------
    >>> import shoal
    >>> found = shoal.solve_ising([[0, -1], [-1, 0]], h=[0.5, 0], sweeps=20)
    >>> found.best.tolist(), found.energy
    ([1, -1], -1.5)
    """
    J = square_matrix(J, "J", MOST_SPINS)
    fields = np.zeros(J.shape[0]) if h is None else numbers(h, "h")
    if fields.shape != J.shape[:1]:
        raise DataError(f"h has shape {fields.shape}, but J has {J.shape[0]:,} rows. Give one number for each.")
    couplings = symmetric(J, "J", "If each pair is given once, use J + J.T.")
    settings = method, sweeps, replicas, n_jobs, temperatures, random_state
    return _solve(couplings, fields, -J.diagonal().sum() / 2, *settings)


@documented(solve_ising)
def solve_qubo(
    Q: Any,
    method: str = "boltzmann",
    sweeps: int = 1000,
    replicas: int = 64,
    n_jobs: int | None = None,
    *,
    temperatures: tuple[float, float] | None = None,
    random_state: Any = 0,
) -> Solution:
    """Quadratic unconstrained binary optimization: minimize xᵀQx over x of 0 and 1.

    Parameters
    ----------
    Q : square matrix, dense or sparse
        It may be triangular.
    method, sweeps, replicas, n_jobs, temperatures, random_state

    Returns
    -------
    Solution
        The `best` x and its value, `energy`, and each replica's as `states` and `energies`.
    """
    Q = square_matrix(Q, "Q", MOST_SPINS)
    both = Q + Q.T  # put x = (1 + s) / 2
    settings = method, sweeps, replicas, n_jobs, temperatures, random_state
    spins = _solve(without_diagonal(both) / -4, both.sum(axis=1) / -4, 0.0, *settings)
    states = (spins.states + 1) // 2
    energies = _quadratic_forms(Q, states)  # afresh, since the constant that the spins lack may dwarf the rest
    best, trace = energies.argmin(), spins.trace + (energies - spins.energies)[:, None]
    return Solution(states, energies, states[best], float(energies[best]), spins.sweeps, trace, spins.temperatures)


@documented(solve_ising)
def solve_maxcut(
    weights: Any,
    method: str = "boltzmann",
    sweeps: int = 1000,
    replicas: int = 64,
    n_jobs: int | None = None,
    *,
    temperatures: tuple[float, float] | None = None,
    random_state: Any = 0,
) -> Cut:
    """Split a graph's nodes in two, so that the edges between the sides weigh as much as possible.

    Parameters
    ----------
    weights : symmetric matrix, dense or sparse
        The adjacency matrix.
    method, sweeps, replicas, n_jobs, temperatures, random_state

    Returns
    -------
    Cut
        `best` gives each node's side as ±1, and `cut` the weight between the sides.
    """
    weights = square_matrix(weights, "weights", MOST_SPINS)
    weights = symmetric(weights, "weights", "If each edge is given once, use weights + weights.T.")
    settings = method, sweeps, replicas, n_jobs, temperatures, random_state
    spins = _solve(-weights, np.zeros(weights.shape[0]), 0.0, *settings)
    cuts = (weights.sum() / 2 - spins.energies) / 2
    return Cut(**vars(spins), cuts=cuts, cut=float(cuts.max()))


def _solve(
    J: Any, h: Array, offset: float, method: str, sweeps: int, replicas: int, n_jobs: Any, given: Any, random_state: Any
) -> Solution:
    one_of("method", method, METHODS)
    sweeps, seed = at_most("sweeps", sweeps, 10**9), seed_from(random_state)
    replicas = at_most("replicas", replicas, min(_MOST_STATES // len(h), 10**6))
    span = None if given is None else _span(given, method)
    from shoal.energy import annealing
    from shoal.energy.spin_kernel import LANES

    problem = annealing.Couplings.of(J, h)
    with start_workers(n_jobs) as workers:
        if method == "hopfield":
            span, run = (0.0, 0.0), partial(annealing.descend, problem, sweeps, workers)
        else:
            span = span or annealing.natural_temperatures(problem, method, workers)
            run = partial(annealing.anneal, problem, method, span, sweeps, workers)
        blocks = workers.map(run, [np.random.default_rng([seed, first]) for first in range(0, replicas, LANES)])
    states = np.vstack([block.states for block in blocks], dtype=np.int32)[:replicas]
    energies = offset - _quadratic_forms(J, states) / 2 - np.einsum("ri,i->r", states, h)
    marks = max((block.marks for block in blocks), key=len)
    changes = np.hstack([np.pad(block.changes, [(0, len(marks) - len(block.changes)), (0, 0)]) for block in blocks])
    trace = energies[:, None] - changes[::-1, :replicas].cumsum(axis=0)[::-1].T
    return Solution(states, energies, states[energies.argmin()], float(energies.min()), marks, trace, span)


def _span(temperatures: Any, method: str) -> tuple[float, float]:
    if method == "hopfield":
        raise ParameterError("Hopfield descent has no temperature. Leave temperatures out, or choose another method.")
    try:
        first, last = temperatures
    except (TypeError, ValueError):
        raise ParameterError(f"temperatures must be a pair, the first and the last, not {temperatures!r}.") from None
    return number("The first of temperatures", first), number("The last of temperatures", last)


def _quadratic_forms(matrix: Any, states: Array) -> Array:
    parts = np.split(states, range(32, len(states), 32))
    return np.concatenate([np.einsum("ri,ir->r", part, matrix @ part.T) for part in parts])

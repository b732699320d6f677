"""Bringing blocks of replicas of an Ising problem to rest: the temperatures, and the way down."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.energy.spin_kernel import DESCENT, GROUP, LANES, MEAN_FIELD, METROPOLIS, sweep
from shoal.runtime.workers import Workers

_TRACE_POINTS = 50
_WORK_PER_CALL = 10**7  # couplings visited before Ctrl-C is looked for
_FINAL_SWEEPS = 1000


class Block(NamedTuple):
    states: Array  # LANES × spins
    marks: Indices  # the sweeps after which energy was noted
    changes: Array  # of energy, from each mark to the next, for each lane


@dataclass(frozen=True)
class Couplings:
    """J and h, and the same as the kernel reads them: in units of their largest number."""

    J: Any
    h: Array
    starts: Indices
    neighbours: Indices
    values: Array
    biases: Array
    unit: float

    @classmethod
    def of(cls, J: Any, h: Array) -> "Couplings":
        unit = float(max(np.abs(J.data).max(initial=0), np.abs(h).max())) or 1.0
        degrees = np.diff(J.indptr)
        starts = np.concatenate([[0], np.cumsum(-(-degrees // GROUP))])
        places = np.arange(J.nnz) + np.repeat(GROUP * starts[:-1] - J.indptr[:-1], degrees)
        neighbours, values = np.zeros((starts[-1], GROUP), np.uint32), np.zeros((starts[-1], GROUP))
        neighbours.ravel()[places], values.ravel()[places] = J.indices, J.data / unit
        return cls(J, h, starts.astype(np.uint64), neighbours, values, h / unit, unit)

    def single(self) -> "Couplings":
        return replace(self, values=self.values.astype(np.float32), biases=self.biases.astype(np.float32))

    def sweep(self, spins: Array, temperatures: Array, rule: int, streams: Array) -> Array:
        """Update `spins` in place. Returns each replica's change of energy."""
        problem = self.starts, self.neighbours, self.values, self.biases
        return self.unit * sweep(*problem, spins, temperatures, rule, streams)

    def descend(self, spins: Array, most: int, workers: Workers) -> list[Array]:
        """Hopfield's rule until no spin moves. Returns each sweep's changes of energy."""
        changes, unused = [], np.zeros((4, LANES), np.uint32)
        for _ in range(most):
            workers.pass_on_interrupt()
            changes.append(self.sweep(spins, np.ones(1), DESCENT, unused))
            if not changes[-1].any():
                break
        return changes


def random_start(n_spins: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A block of spins, and the state of its random generators."""
    spins = 2.0 * rng.integers(2, size=(n_spins, LANES), dtype=np.int8) - 1
    return spins, rng.integers(1, 2**32, (4, LANES), dtype=np.uint32)


def _aligned(spins: Array, dtype: Any) -> Array:
    """A copy whose rows start on cache lines, so that no vector load straddles two."""
    room = np.empty(spins.size + 64, dtype)
    copy = room[-room.ctypes.data % 64 // room.itemsize :][: spins.size].reshape(spins.shape)
    copy[:] = spins
    return copy


def natural_temperatures(problem: Couplings, method: str, workers: Workers) -> tuple[float, float]:
    """Hot enough to loosen the firmly held spins of a local minimum, and cold enough to freeze the loosely held.

    The couplings' sizes would mislead where large ones cancel, as the penalties for constraints do.
    """
    spins = random_start(len(problem.h), np.random.default_rng(0))[0]
    problem.descend(spins, 10, workers)
    holds = np.abs(problem.J @ spins[:, :8] + problem.h[:, None]) / problem.unit
    holds = holds[holds > 1e-12]
    loose, firm = np.quantile(holds, [0.05, 0.9]) if len(holds) else (1.0, 1.0)
    hot = 0.33 if method == "boltzmann" else 1.0  # mean fields take sides at a higher temperature than spins
    return hot * float(firm) * problem.unit, 0.15 * float(loose) * problem.unit


def schedule(hot: float, cold: float, done: Array) -> Array:
    """Linear over a tenfold range, which serves couplings of one size best. Over many decades it nears geometric."""
    bend = 0.9 / max(np.log10(hot / cold) / 1.5, 1)
    return hot * (cold / hot) ** (np.log1p(-bend * done) / np.log1p(-bend))


def descend(problem: Couplings, sweeps: int, workers: Workers, rng: np.random.Generator) -> Block:
    spins = random_start(len(problem.h), rng)[0]
    changes = problem.descend(spins, sweeps, workers)
    return Block(spins.T.astype(np.int8), np.arange(len(changes) + 1), np.array(changes))


def anneal(
    problem: Couplings, method: str, span: tuple[float, float], sweeps: int, workers: Workers, rng: np.random.Generator
) -> Block:
    """Cools from span[0] to span[1], and then descends to a local minimum in double precision."""
    hot, cold = (min(max(each / problem.unit, 1e-30), 1e30) for each in span)
    rough = problem.single() if cold > 1e-4 else problem
    marks = np.unique(np.linspace(0, sweeps, _TRACE_POINTS + 1).astype(int))
    stride = _WORK_PER_CALL // (problem.J.nnz + 10 * len(problem.h)) + 1
    spins, streams = random_start(len(problem.h), rng)
    spins, changes = _aligned(spins, rough.values.dtype), np.zeros((len(marks) - 1, LANES))
    for k, (first, end) in enumerate(pairwise(marks)):
        for start in range(first, end, stride):
            workers.pass_on_interrupt()
            temperatures = schedule(hot, cold, np.arange(start, min(start + stride, end)) / max(sweeps - 1, 1))
            changes[k] += rough.sweep(spins, temperatures, METROPOLIS if method == "boltzmann" else MEAN_FIELD, streams)
        if workers.progress:
            workers.progress("Annealing", int(end), sweeps)
    spins = _aligned(spins, np.float64)
    changes[-1] += np.sum(problem.descend(spins, _FINAL_SWEEPS, workers), axis=0)
    return Block(spins.T.astype(np.int8), marks, changes)

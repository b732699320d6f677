"""A 3 × 3 template that turns given images into given others."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.optimize import linprog

from shoal.common.arrays import Array
from shoal.energy.cells import Boundary, Template

_ROUNDS, _ROWS_PER_ROUND, _MOST_CELLS = 8, 300, 500_000


def candidates(images: Array, targets: Array, boundary: Boundary, rng: np.random.Generator) -> Iterator[Template]:
    """The simplest first. Each makes the targets a steady state, but only a run shows whether it is reached.

    With a self-feedback of 1, a cell moves towards the sign of what else it receives. So the targets are steady if
    that sum has their sign, which is a linear condition on the template.
    """
    cells = np.unravel_index(rng.choice(images.size, min(images.size, _MOST_CELLS), replace=False), images.shape)

    def around(stack: Array) -> Array:
        padded = np.array([boundary.padded(image, 1) for image in stack])
        return sliding_window_view(padded, (3, 3), axis=(1, 2))[cells].reshape(-1, 9)

    inputs, wanted = np.column_stack([around(images), np.ones(len(cells[0]))]), targets[cells]
    if (np.abs(targets) != 1).any():  # shades: without feedback, the output is the drive, clipped
        free = np.abs(wanted) < 1
        free |= free.sum() < 30
        weights = np.linalg.lstsq(inputs[free], wanted[free])[0]
        yield Template(np.zeros((1, 1)), weights[:9].reshape(3, 3), float(weights[9]), 0.0)
        return
    weights = _separating(inputs * wanted[:, None], 0, rng)
    yield Template(np.ones((1, 1)), weights[:9].reshape(3, 3), float(weights[9]), 0.0)
    # Neighbours that only excite each other always settle, and can carry a wave across the image.
    neighbours = np.delete(around(targets), 4, axis=1)
    for used in [range(8), [1, 3, 4, 6], *([k] for k in range(8))]:
        weights = _separating(np.hstack([neighbours[:, used], inputs]) * wanted[:, None], len(used), rng)
        feedback = np.zeros(8)
        feedback[used] = weights[: len(used)]
        if feedback.any():
            A, B = np.insert(feedback, 4, 1).reshape(3, 3), weights[-10:-1].reshape(3, 3)
            yield from (Template(A, B, float(weights[-1]), initial) for initial in (1.0, -1.0))


def _separating(rows: Array, n_positive: int, rng: np.random.Generator) -> Array:
    """Small weights with rows · weights ≥ 1, or as nearly as can be. The first `n_positive` are not negative.

    A linear programme, on a few rows to which those that it fails are added in turn.
    """
    size, chosen, failing = rows.shape[1], np.zeros(len(rows), bool), np.arange(len(rows))
    weights = np.zeros(size)
    for _ in range(_ROUNDS):
        chosen[rng.permutation(failing)[:_ROWS_PER_ROUND]] = True
        own, counts = np.unique(rows[chosen], axis=0, return_counts=True)
        conditions = sparse.hstack([-own, own[:, n_positive:], -sparse.eye_array(len(own))])
        costs = np.append(np.full(2 * size - n_positive, 1e-3), counts)
        result = linprog(
            costs, conditions, -np.ones(len(own)), bounds=[(0, 1e3)] * len(costs), options={"maxiter": 100_000}
        )
        if not result.success:
            break
        weights = (result.x[:size] - np.pad(result.x[size : 2 * size - n_positive], (n_positive, 0))).round(9)
        if not len(failing := np.flatnonzero((rows @ weights < 0.99) & ~chosen)):
            break
    return weights

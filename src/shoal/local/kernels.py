"""The row-by-row loops of CMAC and LVQ."""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import kernel

LVQ1, LVQ21, GLVQ = range(3)


@kernel
def _activate(
    point: Array, offsets: Array, cells: int, size: int, hashed: bool, smooth: bool, places: Indices, shares: Array
) -> None:
    """Each tiling's active cell for a point in the unit cube, and its share of the answer."""
    total = 0.0
    for tiling in range(len(offsets)):
        key, height = np.uint64(tiling), 1.0
        for i in range(len(point)):
            position = point[i] * cells + offsets[tiling, i]
            cell = np.uint64(position)
            key = key * np.uint64(1000003 if hashed else cells + 1) + cell
            if smooth:  # the quadratic B-spline over the cell
                edge = 3 * min(position - cell, 1 - (position - cell))
                height *= 0.5 * edge * edge if edge < 1 else 0.75 - (1.5 - edge) ** 2
        if hashed:
            key = (key ^ (key >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
            key = ((key >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32)
        # The root keeps the product's peak from narrowing as inputs are added.
        places[tiling], shares[tiling] = key, height ** (1 / len(point)) + 1e-12 if smooth else 1.0
        total += shares[tiling]
    shares /= total


@kernel
def cmac_cells(
    points: Array, offsets: Array, cells: int, size: int, hashed: bool, smooth: bool
) -> tuple[Indices, Array]:
    places, shares = np.empty((len(points), len(offsets)), np.int64), np.empty((len(points), len(offsets)))
    for row in range(len(points)):
        _activate(points[row], offsets, cells, size, hashed, smooth, places[row], shares[row])
    return places, shares


@kernel
def cmac_learn(table: Array, places: Indices, shares: Array, targets: Array, rates: Array) -> float:
    """Normalized LMS: a rate of 1 removes the row's whole error. Returns the summed squared error before that."""
    total = 0.0
    for row in range(len(places)):
        length = 0.0
        for tiling in range(places.shape[1]):
            length += shares[row, tiling] ** 2
        for k in range(targets.shape[1]):
            error = targets[row, k]
            for tiling in range(places.shape[1]):
                error -= shares[row, tiling] * table[places[row, tiling], k]
            total += error * error
            step = rates[row] * error / length
            for tiling in range(places.shape[1]):
                table[places[row, tiling], k] += step * shares[row, tiling]
    return total


@kernel
def lvq_sweep(
    prototypes: Array,
    owners: Indices,
    inputs: Array,
    codes: Indices,
    rates: Array,
    order: Indices,
    rule: int,
    window: float,
) -> int:
    """Returns the number of rows that were misclassified when their turn came."""
    mistakes, narrowest = 0, ((1 - window) / (1 + window)) ** 2
    for row in order:
        friend, foe, near, far, third = 0, 0, np.inf, np.inf, np.inf
        for unit in range(len(prototypes)):
            square = 0.0
            for i in range(inputs.shape[1]):
                square += (inputs[row, i] - prototypes[unit, i]) ** 2
            if owners[unit] == codes[row]:
                if square < near:
                    friend, near, square = unit, square, near
            elif square < far:
                foe, far, square = unit, square, far
            third = min(third, square)
        mistakes += far < near
        if rule == LVQ1:
            pull, push = 1.0 * (near <= far), 1.0 * (near > far)
        elif rule == LVQ21:  # the two nearest differ in class, and the row lies in the window between them
            pull = push = 1.0 * (max(near, far) <= third and min(near, far) > narrowest * max(near, far))
        else:  # descent on a sigmoid of (near − far) / (near + far)
            both = near + far + 1e-300
            slope = 2 * (1 - np.tanh(3 * (near - far) / both) ** 2)
            pull, push = slope * far / both, slope * near / both
        for i in range(inputs.shape[1]):
            prototypes[friend, i] += min(rates[row] * pull, 1) * (inputs[row, i] - prototypes[friend, i])
            prototypes[foe, i] -= min(rates[row] * push, 0.5) * (inputs[row, i] - prototypes[foe, i])
    return mistakes

"""One layer of piecewise polynomials, row by row.

`starts` is nodes × pieces: where each piece's offset is measured from, padded with infinity. Piece 0 lies below
the grid and shares its start with piece 1. Tables of coefficients are nodes × pieces × columns × powers.
"""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.kan.grids import MOST_DEGREE
from shoal.runtime.compiled import kernel

_POWERS = MOST_DEGREE + 1  # lower degrees are padded with zeros: a fixed length lets Horner's rule unroll


@kernel
def evaluate(values: Array, starts: Array, table: Array, sums: Array, pieces: Indices, offsets: Array) -> None:
    """Add the edges to `sums` (units × rows), and record each value's piece and its offset in it."""
    n_nodes, n_pieces, n_units, _ = table.shape
    for node in range(n_nodes):
        x, piece, offset = values[node], pieces[node], offsets[node]
        for row in range(len(x)):
            piece[row] = 0
        for place in range(1, n_pieces):  # counting has no branches, and beats bisection on grids this small
            start = starts[node, place]
            for row in range(len(x)):
                piece[row] += x[row] > start
        for row in range(len(x)):
            offset[row] = x[row] - starts[node, piece[row]]
        for unit in range(n_units):
            for row in range(len(x)):
                total, k = 0.0, np.uint32(piece[row])
                for power in range(_POWERS):
                    total = total * offset[row] + table[node, k, unit, power]
                sums[unit, row] += total


@kernel
def pass_back(pieces: Indices, offsets: Array, table: Array, delta: Array, earlier: Array) -> None:
    """Add to `earlier` (nodes × rows) the slope of each edge times its unit's `delta`."""
    n_nodes, _, n_units, _ = table.shape
    for node in range(n_nodes):
        for unit in range(n_units):
            for row in range(delta.shape[1]):
                slope, k = 0.0, np.uint32(pieces[node, row])
                for power in range(_POWERS - 1):
                    slope = slope * offsets[node, row] + (_POWERS - 1 - power) * table[node, k, unit, power]
                earlier[node, row] += slope * delta[unit, row]


@kernel
def add_moments(pieces: Indices, offsets: Array, delta: Array, moments: Array) -> None:
    """The gradient with respect to the table."""
    n_nodes, _, n_units, _ = moments.shape
    for node in range(n_nodes):
        for unit in range(n_units):
            for row in range(delta.shape[1]):
                term, k = delta[unit, row], np.uint32(pieces[node, row])
                for power in range(_POWERS):
                    moments[node, k, unit, np.uint32(_POWERS - 1 - power)] += term
                    term *= offsets[node, row]


@kernel
def fill_jacobian(pieces: Indices, offsets: Array, modes: Array, counts: Indices, delta: Array, out: Array) -> None:
    """`out` is weights × rows: for each node, each of its modes times each unit's `delta`."""
    (n_units, n_rows), place = delta.shape, 0
    heights = np.empty(n_rows)
    for node in range(len(counts)):
        for mode in range(counts[node]):
            for row in range(n_rows):
                total, k = 0.0, np.uint32(pieces[node, row])
                for power in range(_POWERS):
                    total = total * offsets[node, row] + modes[node, k, mode, power]
                heights[row] = total
            for unit in range(n_units):
                line = out[place]
                for row in range(n_rows):
                    line[row] = heights[row] * delta[unit, row]
                place += 1

"""The graph of a Kolmogorov-Arnold network: for each node, a row of a table of polynomials, and Horner's rule."""

from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.core.graph import Node, constant, row
from shoal.kan.network import SplineNetwork


def spline_outputs(network: SplineNetwork, weights: Array, signal: Node) -> Any:
    for layer in network.polynomials(weights):
        total: Any = constant(layer.biases)
        for j, (breaks, coefficients) in enumerate(layer.edges):
            (n_units, n_pieces, n_powers), value = coefficients.shape, signal[j]
            table = np.column_stack(
                [np.append(breaks[0], breaks), coefficients.transpose(1, 2, 0).reshape(n_pieces, -1)]
            )
            piece = row(table, (value > breaks).reduced("sum"))
            offset, heights = value - piece[0], piece[1 : 1 + n_units]
            for power in range(1, n_powers):
                heights = heights * offset + piece[1 + power * n_units : 1 + (power + 1) * n_units]
            total = total + heights
        signal = total
    return signal

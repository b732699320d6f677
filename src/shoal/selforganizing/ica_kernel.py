"""The neural rules for independent components, row by row."""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import kernel
from shoal.runtime.compiled_math import tanh


@kernel
def sweep(
    rows: Array, order: Indices, rates: Array, easi: bool, guarded: bool, unmixing: Array, moments: Array
) -> None:
    """B ← B + rate (I − y yᵀ − g yᵀ) B, with y = B x. EASI adds y gᵀ inside the bracket.

    g is ± tanh y, with the sign of each source's kind. That is read from `moments`: the running means of
    tanh′ y, y² and y tanh y. If `guarded`, a row with a large y takes a smaller step.
    """
    size = len(unmixing)
    y, g, along_y, along_g = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for n in range(len(order)):
        x, rate = rows[order[n]], rates[n]
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += unmixing[i, j] * x[j]
            y[i] = total
        square, pace = 0.0, min(rate, 0.002)
        for i in range(size):
            bent = tanh(y[i])
            moments[0, i] += pace * (1 - bent * bent - moments[0, i])
            moments[1, i] += pace * (min(y[i] * y[i], 100.0) - moments[1, i])
            moments[2, i] += pace * (min(y[i] * bent, 10.0) - moments[2, i])
            g[i] = bent if moments[0, i] * moments[1, i] > moments[2, i] else -bent
            square += y[i] * y[i]
            along_y[i] = along_g[i] = 0
        rate /= 1 + guarded * 2 * rate * square
        for i in range(size):
            for j in range(size):
                along_y[j] += y[i] * unmixing[i, j]
                along_g[j] += g[i] * unmixing[i, j]
        for i in range(size):
            first, second = y[i] + g[i], y[i] * easi
            for j in range(size):
                unmixing[i, j] += rate * (unmixing[i, j] - first * along_y[j] + second * along_g[j])

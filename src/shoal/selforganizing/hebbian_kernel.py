"""Hebbian rules for principal components, row by row."""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import kernel

_HEBB, _OJA, _SUBSPACE, _SANGER, _APEX, _FOLDIAK = range(6)  # places in hebbian.RULES


@kernel
def _solve(matrix: Array, ridge: float, values: Array, work: Array) -> None:
    """values ← (matrix + ridge I)⁻¹ values, by elimination. The matrix needs no pivoting."""
    size = len(values)
    for i in range(size):
        for j in range(size):
            work[i, j] = matrix[i, j] + ridge * (i == j)
    for i in range(size):
        for below in range(i + 1, size):
            factor = work[below, i] / work[i, i]
            for j in range(i, size if factor else i):
                work[below, j] -= factor * work[i, j]
            values[below] -= factor * values[i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            values[i] -= work[i, j] * values[j]
        values[i] /= work[i, i]


@kernel
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@kernel
def _add(target: Array, factor: float, vector: Array) -> None:
    for j in range(len(target)):
        target[j] += factor * vector[j]


@kernel
def _orthogonalize(weights: Array, lateral: Array, filters: Array, by_lateral: bool) -> None:
    """Take from each unit's filter its overlap with the earlier ones: in its weights, or by its lateral weights."""
    for i in range(len(weights)):
        for j in range(weights.shape[1]):
            filters[i, j] = weights[i, j]
        for earlier in range(i):
            overlap = _dot(filters[i], filters[earlier]) / (_dot(filters[earlier], filters[earlier]) + 1e-300)
            _add(filters[i], -overlap, filters[earlier])
            if by_lateral:
                lateral[i, earlier] = overlap
            else:
                _add(weights[i], -overlap, filters[earlier])


@kernel
def sweep(
    rows: Array,
    order: Indices,
    paces: Array,
    rate: float,
    rule: int,
    state: tuple[Array, ...],
    seen: int,
    centring: bool,
) -> float:
    """Returns the summed squared reconstruction error.

    `paces` are the steps of the running moments. A `rate` of 0 gives each unit its pace over its output's mean
    square, which makes learning independent of the data's scale.
    """
    weights, lateral, moments, mean, total = state
    n_units, n_inputs = weights.shape
    x, left = np.empty(n_inputs), np.empty(n_inputs)
    y, gains, work, error = np.empty(n_units), np.empty(n_units), np.empty((n_units, n_units)), 0.0
    filters = np.empty((n_units, n_inputs))
    for n in range(len(order)):
        pace = paces[n]
        if not rate and rule in (_SUBSPACE, _SANGER, _APEX) and (seen + n) % 4 == 0:
            # At its own high rate, a unit of small variance is thrown off by any overlap with one of large.
            _orthogonalize(weights, lateral, filters, rule == _APEX)
            for i in range(n_units * (rule == _SUBSPACE)):  # any error in length leaks large variance into `left`
                _add(weights[i], 1 / np.sqrt(_dot(weights[i], weights[i]) + 1e-300) - 1, weights[i])
        for j in range(n_inputs):
            left[j] = x[j] = rows[order[n], j] - mean[j]
        if centring:
            _add(mean, pace, x)
        total[0] += pace * (_dot(x, x) - total[0])
        floor = 1e-14 * total[0] + 1e-300
        for i in range(n_units):
            y[i] = _dot(weights[i], left)
            if rule == _OJA:  # each unit sees only what the earlier ones leave unexplained
                _add(left, -y[i], weights[i])
        if rule >= _APEX:
            _solve(lateral, 1.0, y, work)  # where y = W x − L y settles
        for i in range(n_units):
            for j in range(n_units):
                moments[i, j] += pace * (y[i] * y[j] - moments[i, j])
            gains[i] = rate * y[i] if rate else pace * y[i] / (moments[i, i] + floor)
        if rule == _OJA:
            for j in range(n_inputs):
                left[j] = x[j]
        elif rule == _SUBSPACE:
            if not rate:  # the units share every axis, so the whole matrix of moments divides the rate
                for i in range(n_units):
                    gains[i] = pace * y[i]
                _solve(moments, floor, gains, work)
            for i in range(n_units):
                _add(left, -y[i], weights[i])
        for i in range(n_units):
            unit = weights[i]
            if rule == _SUBSPACE:
                _add(unit, gains[i], left)
            elif rule >= _APEX:
                for j in range(i if rule == _APEX else n_units):
                    lateral[i, j] += gains[i] * (y[j] - y[i] * lateral[i, j]) * (i != j)
                for j in range(n_inputs):
                    unit[j] += gains[i] * (x[j] - y[i] * unit[j])
            elif rule == _HEBB:
                _add(unit, gains[i], x)
                for earlier in range(i):
                    _add(unit, -_dot(unit, weights[earlier]), weights[earlier])
                _add(unit, 1 / np.sqrt(_dot(unit, unit) + 1e-300) - 1, unit)
            else:
                _add(left, -y[i], unit)
                _add(unit, gains[i], left)
                square = 1.0 if rate else _dot(unit, unit)
                if square > 1.5:  # the bold first steps overshoot
                    _add(unit, 1 / np.sqrt(square) - 1, unit)
        error += _dot(x, x) - _dot(y, y)
    return error

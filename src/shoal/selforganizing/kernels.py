"""Competition, row by row. `units` is columns × units, so that inner loops run along the units."""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import kernel

_EUCLIDEAN, _MANHATTAN = 0, 1  # places in space.METRICS
BY_DISTANCE, BY_INHIBITION, BY_RANK = range(3)


@kernel
def _mismatch(point: Array, units: Array, metric: int, out: Array, spare: Array) -> None:
    """For each unit, a number of at least 0 that grows with its distance from the point's known columns."""
    n_columns, n_units = units.shape
    for k in range(n_units):
        out[k] = 0
    if metric == _EUCLIDEAN:
        j = 0
        while j < n_columns:
            if j + 4 <= n_columns and not np.isnan(point[j] + point[j + 1] + point[j + 2] + point[j + 3]):
                a, b, c, d = point[j], point[j + 1], point[j + 2], point[j + 3]  # four at once spare `out` its traffic
                wa, wb, wc, wd = units[j], units[j + 1], units[j + 2], units[j + 3]
                for k in range(n_units):
                    out[k] += (a - wa[k]) ** 2 + (b - wb[k]) ** 2 + (c - wc[k]) ** 2 + (d - wd[k]) ** 2
                j += 4
                continue
            a, wa = point[j], units[j]
            for k in range(0 if np.isnan(a) else n_units):
                out[k] += (a - wa[k]) ** 2
            j += 1
    elif metric == _MANHATTAN:
        for j in range(n_columns):
            a, wa = point[j], units[j]
            for k in range(0 if np.isnan(a) else n_units):
                out[k] += abs(a - wa[k])
    else:
        for k in range(n_units):
            spare[k] = 1e-30
        for j in range(n_columns):
            a, wa = point[j], units[j]
            for k in range(0 if np.isnan(a) else n_units):
                out[k] += a * wa[k]
                spare[k] += wa[k] * wa[k]
        for k in range(n_units):
            out[k] = abs(1 - out[k] / np.sqrt(spare[k]))


@kernel
def _lowest(bits: Indices) -> int:
    """The place of the least of some floats ≥ 0, given as their bits: those sort alike, and only they vectorize."""
    least = bits[0]
    for k in range(len(bits)):
        least = min(least, bits[k])
    place = np.int32(len(bits) - 1)
    for k in range(len(bits)):
        place = min(place, np.int32(k) if bits[k] == least else np.int32(len(bits) - 1))
    return int(place)


@kernel
def _pull(units: Array, point: Array, strengths: Array, rate: float, first: int) -> None:
    """Move the units from `first` on toward the point."""
    for j in range(len(point)):
        target, row = point[j], units[j, first : first + len(strengths)]
        for k in range(0 if np.isnan(target) else len(strengths)):
            row[k] += rate * strengths[k] * (target - row[k])


@kernel
def _pull_and_compare(
    units: Array, point: Array, strengths: Array, rate: float, first: int, following: Array, scores: Array
) -> None:
    """`_pull`, and the Euclidean `_mismatch` of the following point, in one pass over the units."""
    out, shares, size = scores[0], scores[1], units.shape[1]
    for k in range(size):
        out[k] = shares[k] = 0
    for k in range(len(strengths)):
        shares[np.uint64(first + k)] = rate * strengths[k]
    for j in range(0, len(point) - 1, 2):
        a, b, next_a, next_b, wa, wb = point[j], point[j + 1], following[j], following[j + 1], units[j], units[j + 1]
        for k in range(size):
            u, v = wa[k] + shares[k] * (a - wa[k]), wb[k] + shares[k] * (b - wb[k])
            wa[k], wb[k] = u, v
            out[k] += (next_a - u) ** 2 + (next_b - v) ** 2
    a, next_a, wa = point[-1], following[-1], units[-1]
    for k in range(size * (len(point) % 2)):
        wa[k] += shares[k] * (a - wa[k])
        out[k] += (next_a - wa[k]) ** 2


def bits_of(values: Array) -> Indices:
    return values.view(f"i{values.itemsize}")


def two_nearest(points: Array, units: Array, metric: int, found: Indices) -> None:
    scores = np.empty((2, units.shape[1]), units.dtype)
    _two_nearest(points, units, metric, found, scores, bits_of(scores[0]))


@kernel
def _two_nearest(points: Array, units: Array, metric: int, found: Indices, scores: Array, bits: Indices) -> None:
    for n in range(len(points)):
        _mismatch(points[n], units, metric, scores[0], scores[1])
        found[n, 0] = _lowest(bits)
        scores[0, found[n, 0]] = np.inf
        found[n, 1] = _lowest(bits)


@kernel
def map_sweep(
    points: Array, rates: Array, units: Array, metric: int, influence: Array, reach: int, scores: Array, bits: Indices
) -> None:
    """Kohonen's online rule. `influence` is a Lattice's table, and is zero beyond `reach` rows from the winner."""
    columns = influence.shape[1]
    rows = units.shape[1] // columns
    fused = metric == _EUCLIDEAN and not np.isnan(points.sum())
    for n in range(len(points)):
        if not (fused and n):
            _mismatch(points[n], units, metric, scores[0], scores[1])
        row, column = divmod(_lowest(bits), columns)
        first, last = max(row - reach, 0) * columns, min(row + reach + 1, rows) * columns
        shift = (rows - 1 - row) * columns
        strengths = influence[row % len(influence), column, shift + first : shift + last]
        if fused and n + 1 < len(points):
            _pull_and_compare(units, points[n], strengths, rates[n], first, points[n + 1], scores)
        else:
            _pull(units, points[n], strengths, rates[n], first)


@kernel
def settle(activities: Array) -> None:
    """Lateral inhibition (MAXNET): each unit loses the others' activity over the number active, until one is left."""
    for _ in range(200):
        total, active = 0.0, 0
        for activity in activities:
            total += activity
            active += activity > 0
        if active < 2:
            return
        for k in range(len(activities)):
            activities[k] = max(activities[k] - (total - activities[k]) / active, 0.0) * (active / total)


@kernel
def competitive_sweep(
    points: Array, rates: Array, units: Array, metric: int, rule: int, shares: Array, conscience: float, reach: float
) -> None:
    """`shares` are the units' running shares of wins, times their number. `reach` is the gas's range in ranks."""
    n_units = units.shape[1]
    scores, strengths = np.empty((2, n_units)), np.ones(n_units)
    costs, bits, forgetting = scores[0], scores[0].view(np.int64), 0.05 / n_units
    for rank in range(n_units):
        strengths[rank] = np.exp(-rank / reach)
    for n in range(len(points)):
        _mismatch(points[n], units, metric, costs, scores[1])
        if rule == BY_RANK:
            for rank in range(min(n_units, 1 + int(8 * reach))):
                unit = _lowest(bits)
                _pull(units, points[n], strengths[rank : rank + 1], rates[n], unit)
                costs[unit] = np.inf
            continue
        for k in range(n_units):
            costs[k] *= 1 + conscience * (shares[k] - 1)
            shares[k] *= 1 - forgetting
        if rule == BY_INHIBITION:
            for k in range(n_units):
                costs[k] = 1 / (1 + costs[k])
            settle(costs)
            for k in range(n_units):
                costs[k] = 1 / (1 + costs[k])
        unit = _lowest(bits)
        shares[unit] += forgetting * n_units
        _pull(units, points[n], strengths[:1], rates[n], unit)

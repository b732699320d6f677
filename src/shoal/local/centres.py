"""Choosing an RBF network's centres from the rows."""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.core.distances import squared_distances
from shoal.core.rows import Rows
from shoal.local.radial import RadialNetwork

_CANDIDATES, _ROWS = 1500, 6000


def orthogonal_least_squares(network: RadialNetwork, width: float, rows: Rows, most: int, goal: float | None) -> Array:
    """Chen, Cowan and Grant's forward selection: each new centre is the row that removes the most error.

    It ends at the mean squared error `goal`, or without one at the size that generalized cross-validation favours.
    """
    rows, candidates = rows[:_ROWS], rows.inputs[:_CANDIDATES]
    root = np.sqrt(rows.weights / rows.weights.sum() / rows.targets.shape[1])[:, None]
    basis = np.linalg.qr(root * network.terms(rows.inputs))[0]
    features = root * network.activities(squared_distances(rows.inputs, candidates) / width**2)
    rest = root * rows.targets
    features, rest = features - basis @ (basis.T @ features), rest - basis @ (basis.T @ rest)
    lengths, moments = (features**2).sum(axis=0), features.T @ rest
    floor, most = 1e-13 * lengths + 1e-300, min(most, len(candidates))
    chosen: list[int] = []
    errors, directions, scores = [float((rest**2).sum())], np.empty((most, len(rows))), [np.inf]
    while len(chosen) < most and not (chosen and errors[-1] <= (goal or 0)) and len(scores) - np.argmin(scores) < 30:
        best = int(np.where(lengths > floor, (moments**2).sum(axis=1) / np.maximum(lengths, floor), -1).argmax())
        if chosen and lengths[best] <= floor[best]:
            break
        new, earlier = features[:, best], directions[: len(chosen)]
        for _ in range(2):
            new = new - (earlier @ new) @ earlier
        directions[len(chosen)] = new = new / (np.linalg.norm(new) or 1)
        overlaps, explained = new @ features, new @ rest
        lengths, moments = lengths - overlaps**2, moments - np.outer(overlaps, explained)
        lengths[best] = 0
        chosen.append(best)
        errors.append(max(errors[-1] - float(explained @ explained), 0))
        # A centre is picked from many, so it costs more than one degree of freedom.
        scores.append(
            -len(chosen) if goal is not None else errors[-1] / max(1 - 2 * len(chosen) / len(rows), 1e-9) ** 2
        )
    return candidates[chosen[: max(int(np.argmin(scores)), 1)]]


def dynamic_decay_adjustment(
    rows: Rows, thresholds: tuple[float, float], epochs: int = 10
) -> tuple[Indices, Array, Array]:
    """Berthold and Diamond's method. Returns the rows that are centres, their widths, and the weight each covers.

    In the end every row excites a unit of its class to at least the upper threshold, and none of another class
    beyond the lower.
    """
    covers, conflicts = -2 * np.log(thresholds[1]), -2 * np.log(thresholds[0])  # as (distance / width)²
    inputs, codes = rows.inputs, rows.targets.argmax(axis=1)
    centres, variances, size = np.empty(len(rows), int), np.empty(len(rows)), 0
    places = np.empty_like(inputs)
    for _ in range(epochs):
        before, covered = size, np.zeros(len(rows))
        for row, (point, code) in enumerate(zip(inputs, codes, strict=True)):
            squares, own = ((places[:size] - point) ** 2).sum(axis=1), codes[centres[:size]] == code
            reach = np.where(own, squares / variances[:size], np.inf)
            if size and reach.min() <= covers:
                covered[reach.argmin()] += rows.weights[row]
            else:
                # Its width is final at once, which saves the epochs in which the other rows would shrink it.
                rivals = ((inputs[codes != code] - point) ** 2).sum(axis=1)
                variances[size] = rivals[rivals > 0].min(initial=1e6) / conflicts
                centres[size], places[size], covered[size] = row, point, rows.weights[row]
                size += 1
        if size == before:
            break
    return centres[:size], np.sqrt(variances[:size]), covered[:size]

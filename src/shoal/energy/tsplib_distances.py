"""TSPLIB's rules for whole-number distances, under which alone its optimal lengths hold."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shoal.common.arrays import Array


def _norms(points: Array, order: float) -> Array:
    return np.linalg.norm(points[:, None] - points, order, axis=2)


def _rounded(points: Array, order: float) -> Array:
    return np.floor(_norms(points, order) + 0.5)


def _geographical(points: Array) -> Array:
    """Kilometres between places given as degrees.minutes, with the library's own π and radius."""
    degrees = np.trunc(points)
    latitude, longitude = (3.141592 * (degrees + 5 * (points - degrees) / 3) / 180).T
    across = np.cos(longitude[:, None] - longitude)
    along, summed = np.cos(latitude[:, None] - latitude), np.cos(latitude[:, None] + latitude)
    return np.floor(6378.388 * np.arccos((((1 + across) * along - (1 - across) * summed) / 2).clip(-1, 1)) + 1)


RULES: dict[str, Callable[[Array], Array]] = {
    **{
        f"{name}_{width}D": partial(_rounded, order=order)
        for name, order in [("EUC", 2), ("MAN", 1), ("MAX", np.inf)]
        for width in (2, 3)
    },
    "CEIL_2D": lambda points: np.ceil(_norms(points, 2)),
    "ATT": lambda points: np.ceil(np.sqrt(((points[:, None] - points) ** 2).sum(axis=2) / 10)),
    "GEO": _geographical,
}

# The rows and columns that listed distances fill. One triangle by columns is the other by rows.
LAYOUTS: dict[str, Callable[[int], Any]] = {
    "FULL_MATRIX": lambda size: np.divmod(np.arange(size * size), size),
    **dict.fromkeys(["UPPER_ROW", "LOWER_COL"], partial(np.triu_indices, k=1)),
    **dict.fromkeys(["LOWER_ROW", "UPPER_COL"], partial(np.tril_indices, k=-1)),
    **dict.fromkeys(["UPPER_DIAG_ROW", "LOWER_DIAG_COL"], np.triu_indices),
    **dict.fromkeys(["LOWER_DIAG_ROW", "UPPER_DIAG_COL"], np.tril_indices),
}

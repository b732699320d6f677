"""The extended Kalman filter: the weights are the state, and each row is a measurement."""

from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.docstrings import documented
from shoal.common.parameters import flag, number
from shoal.core.objective import Objective, Point
from shoal.training.trainers.trainer import OnlineTrainer, State, check_matrix_fits


@documented()
@dataclass(frozen=True)
class Kalman(OnlineTrainer):
    """The extended Kalman filter, row by row. On a linear model, one pass from zero weights gives ridge regression.

    Parameters
    ----------
    forgetting : float
        The forgetting factor: each row multiplies the weight of all earlier ones by this. 0.999 remembers about 1,000
        rows.
    decoupled : bool
        Whether to keep covariances only among each unit's own weights.
    variance : float
        Each weight's variance at the start, where `weight_decay` is not a positive number. Otherwise it is 1 / (2 ×
        weight_decay).

    References
    ----------
    - Singhal and Wu (1989). Training multilayer perceptrons with the extended Kalman algorithm. Advances in Neural
      Information Processing Systems 1.
    """

    patience = 3
    forgetting: float = 1.0
    decoupled: bool = False
    variance: float = 1.0

    def __post_init__(self) -> None:
        if self.forgetting != 1:
            number("forgetting (or 1 for none)", self.forgetting, high=1)
        flag("decoupled", self.decoupled)
        number("variance", self.variance)

    @property
    def title(self) -> str:
        return f"The {'decoupled ' if self.decoupled else ''}extended Kalman filter"

    def default_max_iter(self, objective: Objective) -> int:
        return min(max(15_000 // len(objective.rows), 2), 200)

    def check(self, objective: Objective) -> None:
        super().check(objective)
        places = self._places(objective)
        remedy = "trainer='adam'" if self.decoupled else "trainer='kalman_decoupled'"
        check_matrix_fits(places.size * places.shape[1], objective.n_free, self.title, remedy)

    def _places(self, objective: Objective) -> Indices:
        """Groups × the places of their weights, padded with the place after the last."""
        labels = objective.network.weight_groups("unit")[objective.free] * self.decoupled
        _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        places = np.full((len(sizes), sizes.max(initial=0)), objective.n_free)
        places[np.arange(places.shape[1]) < sizes[:, None]] = np.argsort(group, kind="stable")
        return places

    def start_epoch(self, state: State, max_iter: int) -> None:
        if state:  # the same rows come again, and what was learned from them rests on older weights
            state["covariance"] *= min(10, float(state["most"] / np.einsum("gii->", state["covariance"])))

    def sweep(self, objective: Objective, weights: Array, state: State, order: Array | None = None) -> Point:
        places = self._places(objective)
        if not state:
            variances = np.where(objective.decay > 0, 0.5 / np.maximum(objective.decay, 1e-300), self.variance)
            start = np.append(variances, 0)
            state.update(covariance=start[places][:, :, None] * np.eye(places.shape[1]), most=np.array(start.sum()))
        covariance, padded, total = state["covariance"], np.append(weights, 0), 0.0
        for loss, columns in objective.one_by_one(padded[:-1], order, roots=True):
            total, slopes = total + loss, np.vstack([columns, np.zeros(columns.shape[1])])
            # Without news in some direction, forgetting alone would let its variance grow without bound.
            if self.forgetting < 1 and np.einsum("gii->", covariance) < 10 * state["most"]:
                covariance /= self.forgetting
            images = covariance @ (slopes := slopes[places])
            products = np.einsum("gia,gib->ab", slopes[..., 1:], images)
            if not np.isfinite(products).all():
                return Point(padded[:-1], np.inf)
            strengths, axes = (
                np.linalg.eigh(products[:, 1:]) if len(products) > 1 else (products[0, 1:], np.ones((1, 1)))
            )
            whitening = axes / np.sqrt(1 + np.maximum(strengths, 0))
            gains = images[..., 1:] @ whitening
            padded[places] -= images[..., 0] - gains @ (products[:, 0] @ whitening)
            for k in range(gains.shape[2]):  # outer products of a vector with itself stay exactly symmetric
                covariance -= gains[:, :, k, None] * gains[:, None, :, k]
        return Point(padded[:-1], total)

"""Pruning: remove what matters least, retrain, and keep the size that the evidence or validation favours."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.docstrings import documented
from shoal.common.parameters import one_of
from shoal.core.curvature import Cholesky
from shoal.runtime.lapack import invert_lower
from shoal.training.config import NetworkConfig, Trained
from shoal.training.sizing.search import CRITERIA, SizeSearch
from shoal.training.trainers.levenberg import check_curvature_fits


@documented()
@dataclass(frozen=True)
class Prune:
    """How to prune a network, as an MLP's or a KAN's `prune`.

    Parameters
    ----------
    method : "obs", "obd" or "magnitude"
        Optimal Brain Surgeon uses the whole Gauss-Newton matrix and adjusts the weights that remain; Optimal Brain
        Damage uses its diagonal; "magnitude" removes the smallest weights.
    remove : "weights", "units" or "inputs"
        What goes at a time. "inputs" is feature selection.
    by : "evidence", "validation" or "auto"
        What chooses the size. "auto" is the evidence, unless it does not apply or validation rows are given.

    References
    ----------
    - LeCun, Denker and Solla (1990). Optimal brain damage. Advances in Neural Information Processing Systems 2.
    - Hassibi and Stork (1993). Second order derivatives for network pruning: optimal brain surgeon. Advances in Neural
      Information Processing Systems 5.
    """

    method: str = "obs"
    remove: str = "weights"
    by: str = "auto"

    def __post_init__(self) -> None:
        one_of("pruning method", self.method, ("obs", "obd", "magnitude"))
        one_of("remove", self.remove, ("weights", "units", "inputs"))
        one_of("by", self.by, CRITERIA)

    def run(self, config: NetworkConfig, search: SizeSearch) -> None:
        network, trained = config.network, search.train(config)
        if self.method == "obs":
            check_curvature_fits(trained.objective, "Optimal Brain Surgeon", "prune='magnitude'")
        free = np.ones(network.n_weights, bool) if config.free is None else config.free
        while not search.is_hopeless(patience=3):
            groups = [group[free[group]] for group in network.removable(self.remove) if free[group].any()]
            if not groups:
                return
            share = 0.2 if len(groups) > 60 else 0.07
            weights, removed = self._cut(trained, free, groups, max(int(share * len(groups)), 1))
            weights, idle = network.without_idle_units(weights)
            free = free & ~removed & ~idle
            trained = search.train(replace(config, start=weights, free=free, start_decay=trained.decay), brief=True)

    def _cut(self, trained: Trained, free: Mask, groups: list[Indices], how_many: int) -> tuple[Array, Mask]:
        """The weights after removing the least salient groups one by one, and a mask of those removed."""
        weights, place = trained.run.best.weights.copy(), np.cumsum(free) - 1
        groups, removed = [place[group] for group in groups], np.zeros(len(weights), bool)
        if self.method == "obs":
            inverse, is_grouped = _inverse_hessian(trained), max(map(len, groups)) > 1
            for _ in range(how_many):
                # The objective rises by ½ w_gᵀ ([H⁻¹]_gg)⁻¹ w_g when the other weights make up for group g.
                if self.remove == "weights" and not is_grouped:
                    rises = (weights**2 / np.maximum(inverse.diagonal(), 1e-300))[np.concatenate(groups)]
                else:
                    rises = np.array(
                        [weights[g] @ np.linalg.lstsq(inverse[np.ix_(g, g)], weights[g])[0] for g in groups]
                    )
                group = groups.pop(int(rises.argmin()))
                response = np.linalg.lstsq(inverse[np.ix_(group, group)], inverse[group])[0].T
                weights -= response @ weights[group]
                inverse -= response @ inverse[group]
                removed[group] = True
        else:
            bends = trained.curvature.diagonal() + 2 * trained.objective.decay if self.method == "obd" else 1
            saliency = bends * weights**2
            for chosen in np.argsort([saliency[group].sum() for group in groups])[:how_many]:
                removed[groups[chosen]] = True
        mask = np.zeros_like(free)
        mask[free] = removed
        return trained.objective.expand(weights * ~removed), mask


def _inverse_hessian(trained: Trained) -> Array:
    curvature = trained.curvature
    for floor in (10 * curvature.resolution() + 1e-8) * 30.0 ** np.arange(8):
        if factor := Cholesky.of(curvature.lower().astype(float), np.maximum(2 * trained.objective.decay, floor)):
            root = invert_lower(factor.lower)
            return root.T @ root
    return np.eye(trained.objective.n_free)  # the curvature is not finite, so magnitudes decide

"""Competitive learning: units that share out the data among themselves, without a grid."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.cluster import kmeans_plusplus

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import finite_array, flag, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.rows import Rows
from shoal.large.blocks import ArrayBlocks
from shoal.runtime.workers import start_workers
from shoal.selforganizing.lattice import MOST_UNITS
from shoal.selforganizing.quantizer import SAMPLE_ROWS, Quantizer, presentation, schedule, tiles, unlabelled
from shoal.selforganizing.space import METRICS
from shoal.training.epochs import n_epochs

_RULES = {  # in the order of the kernel's codes
    "distance": "competing by distance",
    "inhibition": "competing by lateral inhibition",
    "neural_gas": "trained as a neural gas",
}
_LEAST_STEPS, _STEPS_PER_UNIT, _STAGES = 20_000, 1000, 50


@documented()
@dataclass(eq=False, repr=False)
class CompetitiveNetwork(ClusterMixin, Quantizer):
    """Clustering by competitive learning (winner-take-all): for each row the winning unit moves toward it.

    The units become cluster centres, much as in online k-means. NaN marks a missing value.

    Parameters
    ----------
    n_units : int
        The number of units, and so of clusters.
    rule : "distance", "inhibition" or "neural_gas"
        The nearest unit wins; or the one whose direction excites it most, found by lateral inhibition; or every unit
        moves, by its rank in distance.
    conscience : bool
        Whether a unit's distances are multiplied by its recent share of wins, so that none stays dead. It fades out by
        mid-training. The gas needs none.
    rate : float, (first, last) or None
        The learning rate. By default it falls geometrically from 0.2 to 0.002.
    max_iter : int or None
        Epochs. By default as many as present 1,000 rows for each unit and 20,000 in all, up to 1,000 epochs.
    init : "k-means++", "random" or array of shape (n_units, inputs)
        Where the units start: at rows that lie far apart, at any rows, or as given.
    scale, n_jobs, verbose, random_state

    Attributes
    ----------
    weights_ : array of shape (n_units, inputs)
        The cluster centres, in the data's units.
    labels_ : array of shape (rows,)
        Each training row's unit, or −1 for an empty row. It is not saved.
    hits_ : array of shape (n_units,)
        The number of training rows that each unit won, or their weight.
    quantization_error_, classes_, unit_classes_, votes_, scaling_, space_, history_, n_iter_, stop_reason_
    n_features_in_, feature_names_in_

    References
    ----------
    - Rumelhart and Zipser (1985). Feature discovery by competitive learning. Cognitive Science 9.
    - DeSieno (1988). Adding a conscience to competitive learning. IEEE International Conference on Neural Networks.
    - Martinetz, Berkovich and Schulten (1993). "Neural-gas" network for vector quantization and its application to
      time-series prediction. IEEE Transactions on Neural Networks 4.

    Examples
    --------
    >>> import shoal
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(200, centers=[[2, 2], [6, 8]], cluster_std=0.5, random_state=0)
    >>> model = shoal.CompetitiveNetwork(2, max_iter=10).fit(X)
    >>> sorted(model.weights_.round().tolist())
    [[2.0, 2.0], [6.0, 8.0]]
    >>> model.hits_
    array([100., 100.])
    """

    n_units: int = 8
    _: KW_ONLY
    rule: str = "distance"
    conscience: bool = True
    rate: Any = None
    max_iter: int | None = None
    init: Any = "k-means++"
    scale: bool = True
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the cluster centres. `y` is ignored."""
        with self._all_or_nothing(), start_workers(self.n_jobs, self.verbose) as workers:
            if (size := whole("n_units", self.n_units)) > MOST_UNITS:
                raise ParameterError(f"n_units={size:,} is past the limit of {MOST_UNITS:,}. Use fewer.")
            given, seed = unlabelled(self._training_inputs(X), sample_weight), seed_from(self.random_state)
            metric = "cosine" if one_of("rule", self.rule, _RULES) == "inhibition" else "euclidean"
            cases, sample = self._learn_space(ArrayBlocks(given), metric, seed, workers)
            units, rows = self._start(sample, seed), cases if len(given) <= SAMPLE_ROWS else given
            epochs = n_epochs(self.max_iter, len(rows), max(_STEPS_PER_UNIT * size, _LEAST_STEPS), 1000)
            self._run_epochs(self._epochs(rows, units, epochs, np.random.default_rng(seed)), epochs, workers)
            self.weights_ = self.space_.scaling.invert(units)
            parts = [self.space_.winners(self.space_.points(tile.inputs), self.units) for tile in tiles(given)]
            found, distances = map(np.concatenate, zip(*parts, strict=True))
            weights = given.weights * ~np.isnan(distances)
            self.labels_ = np.where(np.isnan(distances), -1, found[:, 0])
            self.hits_ = np.bincount(found[:, 0], weights, size)
            self.quantization_error_ = float(np.average(np.nan_to_num(distances), weights=weights))
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, sample_weight=sample_weight).labels_

    def _start(self, sample: Rows, seed: int) -> Array:
        if not isinstance(self.init, str):
            given = finite_array(
                "init, if not 'k-means++' or 'random',", self.init, (self.n_units, self.n_features_in_)
            )
            return self.space_.scaling.apply(given).clip(-1e15, 1e15)
        points = np.nan_to_num(sample.inputs)
        if one_of("init", self.init, ("k-means++", "random")) == "random" or not self.n_units < min(len(points), 500):
            return points[np.resize(np.random.default_rng(seed).permutation(len(points)), self.n_units)]
        return kmeans_plusplus(points, self.n_units, sample_weight=sample.weights, random_state=seed % 2**31)[0]

    def _epochs(self, rows: Rows, units: Array, epochs: int, rng: np.random.Generator) -> Iterator[float]:
        from shoal.selforganizing.kernels import competitive_sweep

        codes = METRICS.index(self.space_.metric), list(_RULES).index(self.rule)
        first, last = schedule("rate", self.rate, (0.2, 0.002), 1 + 1e-12)
        conscience = flag("conscience", self.conscience)
        moving, shares, watched = units.T.copy(), np.ones(len(units)), self.space_.points(rows.inputs[:500])
        stages = min(max(-(-_STAGES // max(epochs, 1)), rows.inputs.size // 2**20), len(rows))
        for epoch in range(epochs):
            for stage, order in enumerate(np.array_split(presentation(rows.weights, rng), stages)):
                done = (epoch + stage / stages) / epochs
                points = self.space_.points(rows.inputs[order])
                rates = np.full(len(order), first * (last / first) ** done)
                reach = len(units) / 4 * (0.04 / len(units)) ** done
                competitive_sweep(
                    points, rates, moving, *codes, shares, conscience * np.clip(2 - 4 * done, 0, 1), reach
                )
                units[:] = moving.T
            yield float(np.nan_to_num(self.space_.winners(watched, units)[1]).mean())

    def describe(self) -> str:
        return paragraph(f"{count(len(self.weights_), 'unit')}, {_RULES[self.rule]}. {self._describe_fit()}")

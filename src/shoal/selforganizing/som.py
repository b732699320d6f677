"""Kohonen's self-organizing map."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array, Indices
from shoal.common.docstrings import documented
from shoal.common.errors import ParameterError
from shoal.common.parameters import finite_array, flag, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.distances import k_means, nearest, squared_distances
from shoal.core.rows import Rows
from shoal.large.blocks import ArrayBlocks, Blocks
from shoal.large.sampling import is_outside_memory, like, open_blocks
from shoal.runtime.workers import Workers, start_workers
from shoal.selforganizing.lattice import Lattice
from shoal.selforganizing.map_training import MapTraining, principal_axes, spread_on_plane
from shoal.selforganizing.quantizer import SAMPLE_ROWS, Quantizer, schedule, unlabelled
from shoal.selforganizing.space import METRICS
from shoal.training.epochs import n_epochs

_MOST_AUTO_UNITS, _MOST_AUTO_CLUSTERS = 1600, 10
_STEPS_PER_UNIT = 500  # Kohonen's rule of thumb for the online map


@documented()
@dataclass(eq=False, repr=False)
class SOM(TransformerMixin, Quantizer):
    """Kohonen's self-organizing map: a grid of units that spreads over the data, so that like rows land together.

    NaN marks a missing value.

    Parameters
    ----------
    shape : (rows, columns) or "auto"
        The size of the grid. "auto" is about 5 √rows units, up to 1,600, with sides that follow the first two principal
        axes.
    trainer : "batch" or "online"
        Whether units move once an epoch, to the weighted means of their neighbourhoods' rows, or after each row.
    grid : "rectangular" or "hexagonal"
        The lattice (topology).
    toroidal : bool
        Whether opposite edges are joined.
    neighbourhood : "gaussian" or "bubble"
        Whether a row's pull fades with the distance from the winner on the grid, or is even within the radius.
    metric : "euclidean", "manhattan" or "cosine"
        The distance that picks the winner (best matching unit). Units move to means in every case: of unit-length rows,
        for the cosine.
    radius : float, (first, last) or None
        The Gaussian's σ or the bubble's reach, in grid steps. It falls geometrically, by default from a quarter or half
        of the longer side to 0.65, or to 1 for a bubble. A smaller last radius fits the rows more closely, and a larger
        one keeps the map smoother. At 0 only the winner moves.
    rate : float, (first, last) or None
        The online trainer's learning rate. By default it falls from 0.3 to 0.005.
    max_iter : int or None
        Epochs. By default 20 in batch, and online as many as give each unit 500 rows, up to 1,000 epochs.
    init : "pca", "random" or array shaped like `weights_`
        Where the units start: spread over the first two principal axes, at random rows, or as given.
    shuffle : bool
        Whether the online trainer takes each epoch's rows in a new order.
    scale, n_jobs, verbose, random_state

    Attributes
    ----------
    weights_ : array of shape (rows, columns, inputs)
        The codebook vectors, in the data's units. Unit number k is at row k // columns and column k % columns.
    hits_ : array of shape (rows, columns)
        The number of training rows that each unit won, or their weight.
    quantization_error_
    topographic_error_ : float
        The share of training rows whose two nearest units do not touch on the grid.
    lattice_ : Lattice
        The grid, with its `shape`.
    classes_, unit_classes_, votes_, scaling_, space_, history_, n_iter_, stop_reason_
    n_features_in_, feature_names_in_

    References
    ----------
    - Kohonen (1982). Self-organized formation of topologically correct feature maps. Biological Cybernetics 43.

    Examples
    --------
    A chain of five units lines up along the data, in order:

    >>> import numpy as np
    >>> import shoal
    >>> X = np.linspace(0, 10, 200)[:, None]
    >>> model = shoal.SOM(shape=(1, 5), radius=(2, 0)).fit(X)
    >>> np.sort(model.weights_.ravel()).round()
    array([1., 3., 5., 7., 9.])
    >>> print(model.topographic_error_)
    0.0
    """

    saved: ClassVar[dict[str, Any]] = {"lattice_": Lattice, "topographic_error_": float}
    has_grid = True
    shape: Any = "auto"
    _: KW_ONLY
    trainer: str = "batch"
    grid: str = "rectangular"
    toroidal: bool = False
    neighbourhood: str = "gaussian"
    metric: str = "euclidean"
    radius: Any = None
    rate: Any = None
    max_iter: int | None = None
    init: Any = "pca"
    shuffle: bool = True
    scale: bool = True
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Spread the units over the rows. `y` is ignored; `label` gives the units classes afterwards."""
        return self._fit_rows(X, sample_weight, lambda _: None)

    def stages(self, X: Any, epochs: Iterable[int]) -> dict[int, Array]:
        """The `weights_` after each of these `epochs` of a fit to X, where 0 is the start. This map is unchanged."""
        wanted, found, numbers = {whole("Each of epochs", each, least=0) for each in epochs}, {}, count()
        twin = clone(self)

        def keep(units: Array) -> None:
            if (epoch := next(numbers)) in wanted:
                found[epoch] = twin.space_.scaling.invert(units.copy()).reshape(*twin.lattice_.shape, -1)

        if late := wanted.difference(range(twin._fit_rows(X, None, keep).n_iter_ + 1)):
            raise ParameterError(f"There is no epoch {min(late)}: training takes {twin.n_iter_}. Raise max_iter.")
        return found

    def _fit_rows(self, X: Any, sample_weight: Any, watch: Callable[[Array], None]) -> Self:
        with self._all_or_nothing(), start_workers(self.n_jobs, self.verbose) as workers:
            if is_outside_memory(X):
                blocks = open_blocks(X, None, sample_weight, workers, gaps=True)
                self._training_inputs(like(X, np.zeros((1, X.shape[1]))))
            else:
                blocks = ArrayBlocks(unlabelled(self._training_inputs(X), sample_weight))
            self._fit(blocks, workers, watch)
        return self

    def _fit(self, blocks: Blocks, workers: Workers, watch: Callable[[Array], None]) -> None:
        seed = seed_from(self.random_state)
        online = one_of("trainer", self.trainer, ("batch", "online")) == "online"
        bubble = one_of("neighbourhood", self.neighbourhood, ("gaussian", "bubble")) == "bubble"
        cases, sample = self._learn_space(blocks, one_of("metric", self.metric, METRICS), seed, workers)
        if blocks.n_rows <= SAMPLE_ROWS and flag("shuffle", self.shuffle):  # so that a weight of 2 equals two copies
            blocks = ArrayBlocks(cases)
        mean, axes = principal_axes(sample)
        plane = mean, axes[:2]
        lattice = self.lattice_ = Lattice(
            *self._shape(blocks.n_rows, np.linalg.norm(plane[1], axis=1)),
            one_of("grid", self.grid, ("rectangular", "hexagonal")) == "hexagonal",
            flag("toroidal", self.toroidal),
        )
        units = self._start(sample, plane, seed)
        large = blocks.n_rows * units.size > 1e7
        training = MapTraining(lattice, self.space_, bubble, np.float32 if large else np.float64, seed, workers)
        unfolded = isinstance(self.init, str) and self.init == "pca"
        widest = max(lattice.shape) / (4 if unfolded and not bubble else 2)
        radii = schedule("radius", self.radius, (widest, 1.0 if bubble else 0.65), zero=0.1)
        epochs = n_epochs(
            self.max_iter, blocks.n_rows, _STEPS_PER_UNIT * lattice.size, *(1000, 1) if online else (20, 20)
        )
        if online:
            if not isinstance(blocks, ArrayBlocks):
                raise ParameterError(
                    "The online map takes one row after another, which a cluster cannot share. Use trainer='batch'."
                )
            rates = schedule("rate", self.rate, (0.3, 0.005), high=1 + 1e-12)
            steps = training.online(blocks.rows, units, epochs, radii, rates, flag("shuffle", self.shuffle))
        else:
            steps = training.batch(
                blocks, units, _falling(*radii, epochs), sample, axes if isinstance(self.init, str) else None
            )
        self._run_epochs(_watched(steps, units, watch), epochs, workers)
        self.weights_ = self.space_.scaling.invert(units).reshape(*lattice.shape, -1)
        tally = training.tally(blocks, units, k=2)
        self.hits_ = tally.hits.reshape(lattice.shape)
        self.quantization_error_, self.topographic_error_ = tally.mean(tally.distance), tally.mean(tally.torn)

    def _shape(self, n_rows: int, spreads: Array) -> tuple[int, int]:
        if isinstance(self.shape, str) and self.shape == "auto":
            size = min(5 * n_rows**0.5, n_rows, _MOST_AUTO_UNITS)
            rows = max(round((size / min((spreads[0] + 1e-9) / (spreads[1] + 1e-9), 2)) ** 0.5), 1)
            return rows, max(round(size / rows), 1)
        if not isinstance(self.shape, tuple | list | np.ndarray) or np.shape(self.shape) != (2,):
            raise ParameterError(f"shape must be 'auto' or (rows, columns), such as (20, 20), not {self.shape!r}.")
        return whole("Each side in shape", self.shape[0]), whole("Each side in shape", self.shape[1])

    def _start(self, sample: Rows, plane: tuple[Array, Array], seed: int) -> Array:
        size, n_inputs = self.lattice_.size, self.n_features_in_
        if isinstance(self.init, str):
            if one_of("init", self.init, ("pca", "random")) == "pca":
                return spread_on_plane(self.lattice_, *plane)
            drawn = sample.inputs[np.resize(np.random.default_rng(seed).permutation(len(sample)), size)]
            return np.where(np.isnan(drawn), plane[0], drawn)
        given = finite_array("init, if not 'pca' or 'random',", self.init, (*self.lattice_.shape, n_inputs))
        return self.space_.scaling.apply(given.reshape(size, -1)).clip(-1e15, 1e15)

    def check_state(self) -> None:
        super().check_state()
        if self.hits_.shape != self.lattice_.shape:
            raise ValueError("the units do not fit the grid")

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Indices:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def transform(self, X: Any) -> Array:
        """Rows × (row, column): where on the map each one lands."""
        return np.column_stack(np.divmod(self.predict(X), self.lattice_.columns)).astype(float)

    def unit_columns(self) -> dict[str, Indices]:
        rows, columns = np.divmod(np.arange(self.lattice_.size), self.lattice_.columns)
        return super().unit_columns() | {"map_row": rows, "map_column": columns}

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(["map_row", "map_column"], object)

    def topographic_error(self, X: Any) -> float:
        """The share of rows whose two nearest units do not touch on the grid."""
        found = self._winners(X, 2)[0]
        return float(1 - self.lattice_.are_neighbours(*found.T).mean())

    def u_matrix(self) -> Array:
        """Each unit's mean distance from its neighbours. High values are the borders between clusters."""
        check_is_fitted(self)
        (first, second), units = self.lattice_.edges(), self.units
        parts = np.array_split(np.arange(len(first)), len(first) * units.shape[1] // 2**20 + 1)
        gaps = np.concatenate([self.space_.distances(units[first[part]], units[second[part]]) for part in parts])
        means = np.bincount(first, gaps, len(units)) / np.maximum(np.bincount(first, minlength=len(units)), 1)
        return means.reshape(self.lattice_.shape)

    def clusters(self, n_clusters: int | None = None) -> Indices:
        """Each unit's cluster, shaped like `hits_` and numbered from the largest.

        It is k-means on the units, weighted by their hits. By default the silhouette picks 2 to 10 clusters.
        """
        check_is_fitted(self)
        won = self.hits_.ravel() > 0
        units, hits, rng = self.units, self.hits_.ravel()[won], np.random.default_rng(0)
        tried = range(2, _MOST_AUTO_CLUSTERS + 1) if n_clusters is None else [whole("n_clusters", n_clusters)]
        live, best = units[won], (-np.inf, units[:1])
        for size in tried:
            starts = [k_means(live, hits, size, rng, steps=15)[0] for _ in range(5)]
            squares = [np.sort(squared_distances(live, centres), axis=1) for centres in starts]
            tightest = int(np.argmin([hits @ each[:, 0] for each in squares]))
            # The rows scatter about their units; without that, one cluster per unit would look perfect.
            near = np.sqrt(squares[tightest][:, :2] + (self.usual_distance / self.space_.length) ** 2)
            if (silhouette := float(hits @ (1 - near[:, 0] / near[:, -1]))) > best[0]:
                best = silhouette, starts[tightest]
        cluster = nearest(units, best[1])[:, 0]
        ranks = np.argsort(np.argsort(-np.bincount(cluster, self.hits_.ravel()), kind="stable"))
        return ranks[cluster].reshape(self.hits_.shape)

    def describe(self) -> str:
        return paragraph(
            f"A {self.lattice_}. For {self.topographic_error_:.1%} of the rows the two nearest units do not "
            f"touch (the topographic error). {self._describe_fit()}"
        )


def _watched(losses: Iterator[float], units: Array, watch: Callable[[Array], None]) -> Iterator[float]:
    watch(units)
    for loss in losses:
        watch(units)
        yield loss


def _falling(first: float, last: float, epochs: int) -> Array:
    """The last radius is held for the last tenth of the epochs, in which the map settles."""
    n_falling = epochs - epochs // 10
    return last * (first / last) ** (np.maximum(n_falling - 1 - np.arange(epochs), 0) / max(n_falling - 1, 1))

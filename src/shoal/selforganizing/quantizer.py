"""What maps and competitive networks share: units in the data's space, and each row's nearest one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, count
from shoal.common.parameters import flag, number
from shoal.core.checks import checked_weights
from shoal.core.graph import Node
from shoal.core.labels import coded_classes
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.large.blocks import ArrayBlocks, Blocks
from shoal.runtime.workers import Workers, start_workers
from shoal.selforganizing.base import MapModel
from shoal.selforganizing.space import METRICS, Space
from shoal.training.epochs import LearnsByEpochs
from shoal.validation.cases import distinct_rows

SAMPLE_ROWS = 5000  # from which the scaling and the start are taken
_GAP = 3e150  # stands for NaN while rows are sorted; data this large is refused


def tiles(rows: Rows) -> Iterator[Rows]:
    return rows.tiles(min(max(2**18 // rows.inputs.shape[1], 256), 8192))


def unlabelled(inputs: Array, sample_weight: Any = None) -> Rows:
    return Rows(inputs, inputs[:, :0], checked_weights(sample_weight, len(inputs)))


def distinct(rows: Rows) -> Rows:
    """Copies merged, in an order that depends on the values alone. Rows that are all gaps are left out."""
    inputs, kept = rows.inputs.astype(np.float64, copy=False), rows.weights > 0
    if has_gaps := np.isnan(inputs.min()):
        inputs, kept = np.nan_to_num(inputs, nan=_GAP), kept & ~np.isnan(inputs).all(axis=1)
    if not kept.any():
        raise DataError("Every row of X is empty. Give at least some values.")
    inputs = inputs if kept.all() else inputs[kept]
    first, copy_of = distinct_rows(inputs)
    shuffle = np.random.default_rng(0).permutation(len(first))
    inputs = inputs.take(first[shuffle], axis=0)
    inputs = np.where(inputs == _GAP, np.nan, inputs) if has_gaps else inputs
    return Rows(inputs, inputs[:, :0], np.bincount(copy_of, rows.weights[kept])[shuffle])


def schedule(
    name: str, given: Any, default: tuple[float, float], high: float = np.inf, zero: float = 0.0
) -> tuple[float, float]:
    """The first and the last value, from None, one number for both, or a pair in which None is the default.

    A geometric fall cannot reach 0, so that is allowed only with a `zero` to stand for it.
    """
    pair = given if isinstance(given, tuple | list) else (given, given)
    if len(pair) != 2:
        raise ParameterError(f"{name} must be a number or a pair (first, last), not {given!r}.")
    first, last = (
        own if value is None else number(name, value, high=high, closed=zero > 0) or zero
        for value, own in zip(pair, default, strict=True)
    )
    return max(first, last) if pair[0] is None else first, last


def presentation(weights: Array, rng: np.random.Generator | None) -> Indices:
    """One epoch's rows: each once, or as often as its weight says, on average. Shuffled, given `rng`."""
    order = np.arange(len(weights))
    if weights.min() < weights.max():
        total = np.cumsum(weights)
        order = np.searchsorted(total, (order + (rng.uniform(0.01, 0.99) if rng else 0.5)) * (total[-1] / len(order)))
    return rng.permutation(order) if rng else order


class Quantizer(LearnsByEpochs, MapModel):
    """Units that share out the rows among themselves.

    Attributes
    ----------
    quantization_error_ : float
        The mean distance from a training row to its nearest unit, on the scaled columns.
    classes_ : array
        Only after `label`: the labels, sorted.
    unit_classes_ : array
        Only after `label`: each unit's commonest class, shaped like `hits_`.
    votes_ : array of shape (units, classes)
        Only after `label`: each class's share of each unit's rows.
    scaling_ : Scaling
        The `centre` and `unit` by which each column is standardized.
    space_ : Space
        That scaling with the metric: how distances are measured.
    """

    saved: ClassVar[dict[str, Any]] = {
        "space_": Space,
        "weights_": np.ndarray,
        "hits_": np.ndarray,
        "quantization_error_": float,
        "classes_": np.ndarray | None,
        "votes_": np.ndarray | None,
    }
    answer = "unit"
    takes_gaps = True
    _precisions: ClassVar[list[type]] = [np.float64, np.float32]
    space_: Space
    weights_: Array
    hits_: Array
    quantization_error_: float
    scale: bool
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def check_state(self) -> None:
        if self.weights_.shape != (*self.hits_.shape, self.n_features_in_) or self.space_.metric not in METRICS:
            raise ValueError("the units do not fit the inputs")
        if self.is_labelled and self.votes_.shape != (self.hits_.size, len(self.classes_)):
            raise ValueError("the labels do not fit the units")
        self.space_.points(self.weights_.reshape(self.hits_.size, -1)[:1])

    def _learn_space(self, blocks: Blocks, metric: str, seed: int, workers: Workers) -> tuple[Rows, Rows]:
        """Learn the scaling from a sample of the rows. Returns its distinct rows, as they are and scaled."""
        for name in ("classes_", "votes_"):
            self.__dict__.pop(name, None)
        if isinstance(blocks, ArrayBlocks) and blocks.n_rows <= SAMPLE_ROWS:
            sample = distinct(blocks.rows)
        else:
            sample = distinct(blocks.sample(SAMPLE_ROWS, seed, workers))
        if blocks.n_rows <= SAMPLE_ROWS and len(empty := np.flatnonzero(np.isnan(sample.inputs).all(axis=0))):
            names = getattr(self, "feature_names_in_", range(self.n_features_in_))
            raise DataError(f"Column {names[empty[0]]!r} of X is empty. Drop it.")
        self.space_ = Space.of(sample, metric, scale=flag("scale", self.scale))
        points = replace(sample, inputs=self.space_.points(sample.inputs))
        if not np.isnan(points.inputs.min()):
            return sample, points
        if not len(placed := np.flatnonzero(~np.isnan(points.inputs).all(axis=1))):
            raise DataError("Every row of X is zero, and has no direction. Use the Euclidean distance.")
        return sample, points[placed]

    @property
    def units(self) -> Array:
        """Units × inputs, scaled as the distances are measured."""
        return self.scaling_.apply(self.profiles())

    def typical_input(self) -> Array:
        return self.scaling_.typical_row()

    @property
    def scaling_(self) -> Scaling:
        return self.space_.scaling

    @property
    def is_labelled(self) -> bool:
        return "votes_" in vars(self)

    def profiles(self) -> Array:
        return self.weights_.reshape(-1, self.n_features_in_)

    def unit_columns(self) -> dict[str, Indices]:
        """The whole numbers that identify each unit, by the names of their columns in an answer."""
        return {"unit": np.arange(self.hits_.size)}

    def placeable(self, inputs: Array) -> Indices:
        """The rows that have a nearest unit."""
        lost = np.isnan(inputs) | ((inputs == 0) & (self.space_.metric == "cosine"))
        return np.flatnonzero(~lost.all(axis=1))

    def graph(self, x: Node) -> Node:
        found = Node("nearest", 2, (self.scaling_.graph(x),), (self.units, self.space_.metric))
        return found * [1, self.space_.length / self.usual_distance]

    def _winners(self, X: Any, k: int = 1) -> tuple[Indices, Array]:
        rows, space, units = unlabelled(self._inputs(X)), self.space_, self.units
        if len(rows) <= 256:
            parts = _block_winners(space, units, k, rows, 0)
        else:
            with start_workers(self.n_jobs) as workers:
                parts = ArrayBlocks(rows).sum(partial(_block_winners, space, units, k), workers)
            workers.pass_on_interrupt()
        found, distances = map(np.concatenate, zip(*parts, strict=True))
        if (lost := np.isnan(distances)).any():
            what = "is empty or zero" if space.metric == "cosine" else "is empty"
            raise DataError(f"Row {lost.argmax()} of X (counting from 0) {what}, so no unit is nearest. Drop it.")
        return found, distances

    def predict(self, X: Any) -> Indices:
        """The number of each row's nearest unit."""
        return self._winners(X)[0][:, 0]

    def quantize(self, X: Any) -> Array:
        """The weights of each row's nearest unit, which also estimate the row's gaps."""
        winners = self.predict(X)
        return self.profiles()[winners]

    def quantization_error(self, X: Any) -> float:
        """The mean distance from rows to their nearest units: between scaled rows, unless scale=False."""
        return float(self._winners(X)[1].mean())

    def score(self, X: Any, y: Any = None) -> float:
        return -self.quantization_error(X)

    def outlier_score(self, X: Any) -> Array:
        """Each row's distance from its nearest unit, in multiples of the training rows' mean distance."""
        return self.locate(X)[1]

    def locate(self, X: Any) -> tuple[Indices, Array]:
        """`predict` and `outlier_score` at once."""
        found, distances = self._winners(X)
        return found[:, 0], distances / self.usual_distance

    @property
    def usual_distance(self) -> float:
        """The training rows' mean distance from their units, kept above zero so that it can be divided by."""
        return max(self.quantization_error_, 1e-6 * self.space_.length)

    def label(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Give each unit the classes of the rows it wins, for `classify`. The units do not move."""
        winners, units = self.predict(X), self.units
        weights = checked_weights(sample_weight, len(winners))
        self.classes_, codes = coded_classes(y, weights, several=False)
        cells = np.bincount(winners * len(self.classes_) + codes, weights, len(units) * len(self.classes_))
        votes = cells.reshape(len(units), -1)
        won = np.flatnonzero(votes.any(axis=1))  # a unit that wins no row takes after the nearest that does
        nearest = won[self.space_.winners(units, units[won])[0][:, 0]]
        nearest[won] = won
        self.votes_: Array = votes[nearest] / votes[nearest].sum(axis=1, keepdims=True)
        return self

    @property
    def unit_classes_(self) -> Array:
        """Each unit's commonest class, shaped like `hits_`."""
        if not self.is_labelled:
            raise AttributeError("The units have no classes yet. Call label(X, y) first.")
        return self.classes_[self.votes_.argmax(axis=1)].reshape(self.hits_.shape)

    def classify(self, X: Any) -> Array:
        """The commonest class of each row's nearest unit."""
        check_is_fitted(self)
        if not self.is_labelled:
            raise ParameterError("The units have no classes yet. Call label(X, y) first.")
        return self.unit_classes_.ravel()[self.predict(X)]

    def _describe_fit(self) -> str:
        unit = " on scaled columns" if self.scale else ""
        return (
            f"{count((self.hits_ == 0).sum(), 'unit')} won no row. The mean {self.space_.metric} distance to the "
            f"nearest unit is {self.quantization_error_:.4g}{unit}. {self._describe_stop()}"
        )


def _block_winners(space: Space, units: Array, k: int, rows: Rows, _: int) -> list[tuple[Indices, Array]]:
    return [space.winners(space.points(tile.inputs), units, k) for tile in tiles(rows)]

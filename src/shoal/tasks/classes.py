"""Classes: one for each row, in an order or not, or several yes-or-no labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, listing
from shoal.core.activations import Activation, Identity, Logistic
from shoal.core.graph import normalized
from shoal.core.labels import class_factors, coded_classes, known_codes
from shoal.core.likelihoods import BinaryCrossEntropy, CumulativeLogit, SoftmaxCrossEntropy, ZeroOne
from shoal.core.loss_names import as_loss
from shoal.core.losses import Loss
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.tasks.coding import BinaryCoding, CumulativeCoding, TargetCoding
from shoal.tasks.scores import Scores, class_scores
from shoal.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Labels(Task):
    """A 0/1 column for each label."""

    classes: Array
    name, title, probabilities = "classification", "Classification", True

    @classmethod
    def of(cls, y: Any, weights: Array, *, loss: Any = None) -> "Labels":
        return cls(_checked_loss(loss, n_exclusive=0), coded_classes(y, weights)[0])

    @property
    def labels(self) -> list[str]:
        return [str(label) for label in self.classes]

    def truth(self, y: Any, n_rows: int) -> Array:
        labels, columns = coded_classes(y, np.ones(n_rows))
        if columns.shape != (n_rows, len(self.classes)):
            raise DataError(f"y must have a 0/1 column for each of {len(self.classes)} labels, not {len(labels)}.")
        return columns.astype(float)

    def decide(self, answers: Array) -> Array:
        return (answers > 0.5).astype(int)

    def scores(self, answers: Array, truth: Array, weights: Array) -> Scores:
        return class_scores(answers, truth, weights, exclusive=self.exclusive)

    def row_costs(self, answers: Array, truth: Array, output: int | None = None) -> Array:
        costs = -np.log(np.maximum(np.where(truth > 0.5, answers, 1 - answers), 1e-15))
        if output is not None:
            return costs[..., output]
        return (costs * truth).sum(axis=-1) if self.exclusive else costs.mean(axis=-1)

    @property
    def output_activation(self) -> Activation:
        return Identity() if self.loss.degree is None else Logistic()

    def for_baselines(self) -> Task:
        usual = _checked_loss(None, len(self.classes) if self.exclusive else 0)
        return self if self.loss.differentiable else replace(self, loss=usual)


@dataclass(frozen=True, eq=False)
class Classes(Labels):
    class_weights: Array | None = None
    exclusive = True

    @classmethod
    def of(cls, y: Any, weights: Array, *, loss: Any = None, class_weight: Any = None, several: bool = False) -> Labels:
        """With `several`, 0/1 columns pose the task `Labels`."""
        classes, codes = coded_classes(y, weights, several=several)
        if codes.ndim == 2:
            if class_weight is not None:
                raise ParameterError("class_weight needs one label per row. Use sample_weight instead.")
            return Labels.of(y, weights, loss=loss)
        factors = None if class_weight is None else class_factors(class_weight, classes, np.bincount(codes, weights))
        return cls(_checked_loss(loss, len(classes)), classes, factors)

    def truth(self, y: Any, n_rows: int) -> Array:
        return np.eye(len(self.classes)).take(known_codes(y, self.classes, n_rows), axis=0)

    def decide(self, answers: Array) -> Array:
        return self.classes[answers.argmax(axis=1)]

    def coding(self, rows: Rows, scaling: Scaling | None = None) -> TargetCoding:
        if len(self.classes) == 2 and not isinstance(self.loss, SoftmaxCrossEntropy):
            return BinaryCoding(self.loss, Scaling.identity(1))
        return super().coding(rows)

    def strata(self, truth: Array) -> Indices:
        return (truth @ np.arange(len(self.classes))).astype(int)

    def weighted(self, truth: Array, weights: Array) -> Array:
        return weights if self.class_weights is None else weights * (truth @ self.class_weights)

    def finished(self, predictions: Array) -> Array:
        """Logistic outputs under a loss on errors do not sum to 1."""
        shares = predictions + 1e-300
        return shares / shares.sum(axis=-1, keepdims=True)

    def finished_graph(self, predictions: Any) -> Any:
        return predictions if self.loss.degree is None else normalized(predictions + 1e-30)

    def answer_gradient(self, predictions: Array, output: int) -> Array:
        total = predictions.sum(axis=1, keepdims=True)
        return (super().answer_gradient(predictions, output) - predictions[:, [output]] / total) / total

    def allowing_for_unseen(self, answers: Array, training: Rows) -> Array:
        """Half a row keeps a class possible."""
        unseen = ~training.targets.any(axis=0)
        return self.finished(np.where(unseen, 0.5 / (len(training) + 1), answers)) if unseen.any() else answers

    def remarks(self, answers: Array, truth: Array, weights: Array) -> list[str]:
        if self.class_weights is None:
            return []
        said, seen = (np.average(each, axis=0, weights=weights) for each in (answers, truth))
        k = int((said - seen).argmax())
        return [
            "Every score, accuracy included, counts the rows by their class weights, as training did. The "
            f"probabilities are shifted to match: they average {said[k]:.0%} for a class that has {seen[k]:.1%} of "
            "the rows, so they are not frequencies."
        ]


class OrderedClasses(Classes):
    name, title = "ordinal", "Ordinal model"

    @classmethod
    def of(cls, y: Any, weights: Array, *, levels: Any = None, **_: Any) -> "OrderedClasses":
        """Numbers and ordered categoricals have their own order. Words need `levels`, lowest first."""
        classes, codes = coded_classes(y, weights)
        dtype: Any = getattr(y, "dtype", None)
        levels = dtype.categories if levels is None and getattr(dtype, "ordered", False) else levels
        if codes.ndim == 2:
            raise ParameterError("An ordinal model takes one target. Fit one model for each column of y.")
        if levels is None and isinstance(classes[0], str) and len(classes) > 2:
            raise ParameterError(f"The order of {listing(classes)} is not known. List them, lowest first, in levels.")
        if levels is not None:
            if np.ndim(levels) != 1:
                raise ParameterError(f"levels must list the labels, lowest first, not {levels!r}.")
            rank = {str(level): place for place, level in enumerate(levels)}
            if unlisted := [label for label in classes.tolist() if str(label) not in rank]:
                raise ParameterError(f"levels lacks {listing(unlisted)}. List every label in y, lowest first.")
            classes = classes[np.argsort([rank[str(label)] for label in classes.tolist()])]
        return cls(CumulativeLogit(), classes)

    def coding(self, rows: Rows, scaling: Scaling | None = None) -> TargetCoding:
        return CumulativeCoding(self.loss, Scaling.identity(len(self.classes) - 1))


def _checked_loss(given: Any, n_exclusive: int) -> Loss:
    if given is None:
        return SoftmaxCrossEntropy() if n_exclusive > 2 else BinaryCrossEntropy()
    loss = as_loss(given)
    if not (loss.scalable or loss.degree is None) or (not n_exclusive and isinstance(loss, SoftmaxCrossEntropy)):
        raise ParameterError(f"The {loss} loss does not suit these classes. Use loss='auto'.")
    return ZeroOne(n_exclusive > 2) if isinstance(loss, ZeroOne) else loss

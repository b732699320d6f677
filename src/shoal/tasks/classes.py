"""Classes: one for each row, in an order or not, or several yes-or-no labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal.common.advice import Advice
from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, listing
from shoal.core.activations import Activation, Identity, Logistic
from shoal.core.deviances import Binomial, Multinomial
from shoal.core.graph import normalized
from shoal.core.labels import class_factors, coded_classes, known_codes
from shoal.core.likelihoods import BinaryCrossEntropy, CumulativeLogit, SoftmaxCrossEntropy, ZeroOne
from shoal.core.loss_names import as_loss
from shoal.core.losses import Loss
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.tasks.coding import BinaryCoding, CumulativeCoding, TargetCoding
from shoal.tasks.decisions import Decision
from shoal.tasks.scores import Scores, class_scores
from shoal.tasks.task import Task

_RARE = 0.4  # of an equal share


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
        return class_scores(answers, truth, weights, None)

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
    decision: Decision | None = None  # None takes the likeliest class
    rare: int | None = None  # the place of the rarest class, if it is rare
    exclusive = True

    @classmethod
    def of(
        cls,
        y: Any,
        weights: Array,
        *,
        loss: Any = None,
        class_weight: Any = None,
        several: bool = False,
        threshold: Any = None,
        costs: Any = None,
    ) -> Labels:
        """With `several`, 0/1 columns pose the task `Labels`."""
        classes, codes = coded_classes(y, weights, several=several)
        if codes.ndim == 2:
            if class_weight is not None:
                raise ParameterError("class_weight needs one label per row. Use sample_weight instead.")
            if threshold is not None or costs is not None:
                raise ParameterError("threshold and costs need one class per row. Fit each label alone.")
            return Labels.of(y, weights, loss=loss)
        factors = None if class_weight is None else class_factors(class_weight, classes, np.bincount(codes, weights))
        totals = np.bincount(codes, weights)
        rare = int(totals.argmin()) if totals.min() < _RARE * totals.mean() else None
        decision = Decision.of(threshold, costs, classes, factors, rare)
        return cls(_checked_loss(loss, len(classes)), classes, factors, decision, rare)

    def truth(self, y: Any, n_rows: int) -> Array:
        return np.eye(len(self.classes)).take(known_codes(y, self.classes, n_rows), axis=0)

    def decide(self, answers: Array) -> Array:
        return self.classes[self.choose(answers)]

    def choose(self, answers: Array) -> Indices:
        return self.decision.choose(answers) if self.decision else answers.argmax(axis=1)

    def choice_graph(self, answers: Any) -> Any:
        return self.decision.graph(answers) if self.decision else answers.reduced("argmax")

    @property
    def focus(self) -> int | None:
        """The class that is looked for among the others, if there is one."""
        has_own = self.decision and (self.decision.costs is None or self.rare is None)
        return self.decision.positive if self.decision and has_own else self.rare

    @property
    def needs_held_out(self) -> bool:
        return bool(self.decision and self.decision.needs_held_out)

    def tuned(self, answers: Array, truth: Array, weights: Array) -> "Classes":
        """Goals and costs count the rows as they are, whatever the class weights."""
        return replace(self, decision=self.decision.tuned(answers, truth, weights)) if self.decision else self

    def scores(self, answers: Array, truth: Array, weights: Array) -> Scores:
        return self._scores(answers, truth, weights, self.choose(answers))

    def held_out_scores(self, answers: Array, truth: Array, weights: Array, fold: Indices) -> Scores:
        if not (self.decision and self.decision.goal):
            return self.scores(answers, truth, weights)
        chosen, plain = np.empty(len(fold), int), self._unweighted(truth, weights)
        for own in fold == np.unique(fold)[:, None]:
            chosen[own] = self.tuned(answers[~own], truth[~own], plain[~own]).choose(answers[own])
        return self._scores(answers, truth, weights, chosen)

    def _unweighted(self, truth: Array, weights: Array) -> Array:
        return weights / np.maximum(self.weighted(truth, np.ones(len(weights))), 1e-300)

    def _scores(self, answers: Array, truth: Array, weights: Array, chosen: Indices) -> Scores:
        scores, plain = class_scores(answers, truth, weights, chosen, self.focus), self._unweighted(truth, weights)
        if self.class_weights is not None and self.focus is not None:  # or a rare class would look precise
            unweighted = class_scores(answers, truth, plain, chosen, self.focus)
            scores |= {key: unweighted[key] for key in ("precision", "average_precision")}
        if self.decision and self.decision.costs is not None:
            scores["cost"] = float(np.average(self.decision.row_costs(chosen, truth), weights=plain))
        return scores

    def describe(self, labels: Sequence[str], units: Callable[[Array], Array] = np.asarray) -> str:
        words = [self.decision.describe(labels)] if self.decision else []
        if self.focus is not None:
            words.append(f"Average precision is scored for {labels[self.focus]!r}.")
        if self.rare is not None and not self.decision:
            words.append(f"That class is rare (class imbalance), so it is seldom the one predicted. {Advice.THRESHOLD}")
        return " ".join(words)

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
            "All scores except precision and cost use the class weights, as training did. The weights also shift the "
            f"probabilities: they average {said[k]:.0%} for a class that has {seen[k]:.1%} of the rows, so they are "
            "not calibrated."
        ]


class OrderedClasses(Classes):
    name, title = "ordinal", "Ordinal model"

    @classmethod
    def of(
        cls, y: Any, weights: Array, *, levels: Any = None, threshold: Any = None, costs: Any = None, **_: Any
    ) -> "OrderedClasses":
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
        return cls(CumulativeLogit(), classes, decision=Decision.of(threshold, costs, classes, None))

    def coding(self, rows: Rows, scaling: Scaling | None = None) -> TargetCoding:
        return CumulativeCoding(self.loss, Scaling.identity(len(self.classes) - 1))


def _checked_loss(given: Any, n_exclusive: int) -> Loss:
    if given is None:
        return SoftmaxCrossEntropy() if n_exclusive > 2 else BinaryCrossEntropy()
    loss = as_loss(given)
    if isinstance(loss, Binomial | Multinomial):
        loss = BinaryCrossEntropy() if loss.link == "logit" else SoftmaxCrossEntropy()
    if loss.own_score or not (loss.scalable or loss.degree is None) or (not n_exclusive and loss.link == "softmax"):
        raise ParameterError(f"The {loss} loss does not suit these classes. Use loss='auto'.")
    return ZeroOne(n_exclusive > 2) if isinstance(loss, ZeroOne) else loss

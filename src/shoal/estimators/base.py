"""The front that makes a learner a scikit-learn estimator. All that a fit leaves is one plain `Model`."""

from dataclasses import is_dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.parameters import seed_from
from shoal.common.text import Text, paragraph
from shoal.core.checks import check_same_order, checked_counts, checked_groups, checked_weights, column_of
from shoal.core.estimator import Estimator
from shoal.core.labels import stream_classes
from shoal.core.rows import Rows
from shoal.ensemble.fitting import fit_model, with_blocks
from shoal.ensemble.model import Model, StoredEstimator, checked_levels
from shoal.feedforward.monotone import places_for
from shoal.large import sampling
from shoal.runtime.workers import start_workers
from shoal.tasks.limits import Wording, counted_from_0
from shoal.tasks.task import Task
from shoal.validation.held_out import HeldOut
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem
from shoal.validation.summary import describe_held_out


class Supervised(Estimator, Learner):
    """Derive from a learner too, which has the constructor.

    Parameters
    ----------
    bounds : (lowest, highest), False, dict of those by target, or None
        The range that predictions and intervals keep to, with None for an open end. By default Shoal looks for one in
        the targets, such as that they are never negative. False lifts it.
    threshold : float, str, {class: either} or None
        The decision threshold: the probability from which the positive class is predicted, or a goal to choose it by on
        held-out rows: "f1", "balanced", "recall>=0.9" or "precision>=0.8". By default the likeliest class is predicted.
    costs : matrix, dict or None
        The misclassification cost of each actual class (row) being predicted as each class (column), or {class: the
        cost of missing it}. Predictions then keep the expected cost low.

    Attributes
    ----------
    classes_ : array
        The labels, sorted. Of two, the second is the positive class.
    threshold_ : float or None
        The decision threshold, if `threshold` or `costs` set one.
    target_names_ : list of str
        The names of the columns of `y` if it was a frame, and else their numbers.
    held_out_ : HeldOut or None
        Cross-validated scores, as the dicts `model`, `linear` and `constant`; the last two are baselines. It is None
        unless the fit held rows out, as an ensemble or `shoal.fit` does.
    model_ : Model
        All that was learned, as plain data.
    """

    purpose = "target"
    model_: Model

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, counts: Any = None) -> Self:
        """Fit to a numeric array or frame. For categories and missing values, use `shoal.fit`.

        Parameters
        ----------
        X : array of shape (rows, inputs)
            The inputs (features).
        y : array of shape (rows,) or (rows, outputs)
            The targets or class labels.
        sample_weight : array of shape (rows,) or None
            How much each row matters. A row is one case whatever its weight.
        groups : array of shape (rows,) or None
            Rows with the same label are held out together.
        counts : array of shape (rows,) or None
            How many cases each row stands for, as in a frequency table.
        """
        return self._fit(X, y, sample_weight, groups, counts, None)

    def _fit(self, X: Any, y: Any, weights: Any, groups: Any, counts: Any, validation_set: Any) -> Self:
        with self._all_or_nothing(), start_workers(self.n_jobs, self.verbose) as workers:
            previous, blocks = vars(self).get("model_"), None
            if self.is_pretrained or (previous and self.warm_start):
                check_same_order(self.known_names, getattr(X, "columns", ()))
            if counts is not None:
                counts = checked_counts(counts, len(counts))
                weights = checked_weights(weights, len(counts)) * counts
            if y is not None and self._samples(X):
                inputs = X if sampling.is_outside_memory(X) else self._training_inputs(X)
                blocks = sampling.open_blocks(inputs, y, weights, workers)
                size = sampling.sample_size(X.shape[1], None if self.chooses_on_a_sample else 20_000)
                X, y, weights, places = sampling.sample_of(blocks, X, y, size, workers, classes=self.task.probabilities)
                groups, counts = (
                    None if each is None else column_of(each, name, blocks.n_rows)[places]
                    for name, each in [("groups", groups), ("counts", counts)]
                )
            inputs = self._training_inputs(X)
            task = self.task_for(y, weights := checked_weights(weights, len(inputs)))
            if previous:
                self._check_continues(previous, task.labels)
            rows = Rows(inputs, task.truth(y, len(inputs)), weights)
            task = task.within(self.target_bounds, rows.targets[weights > 0], _wording(task, weights))
            problem = Problem(
                task,
                rows,
                counts,
                checked_groups(groups, len(rows)),
                previous=previous and previous.predictor,
                finds_replicates=True,
                seed=(seed_from(self.random_state),),
            )
            if validation_set is not None:
                if not isinstance(validation_set, tuple | list) or len(validation_set) != 2:
                    raise ParameterError("validation_set must be a pair (X, y).")
                new = self._validated(validation_set[0], reset=False)
                problem = replace(
                    problem, validation=Rows(new, task.truth(validation_set[1], len(new)), np.ones(len(new)))
                )
            problem = with_blocks(problem, self, blocks, workers) if blocks else problem
            self.model_ = fit_model(self._by_place(), problem, workers, validate=False)[0]
        return self

    def _by_place(self) -> Learner:
        order = self.settings().get("monotone")
        return self.plain() if order is None else self.plain(monotone=places_for(order, self.known_names))

    def _samples(self, X: Any) -> bool:
        is_long = self.chooses_on_a_sample and getattr(X, "shape", [0])[0] > sampling.MANY_ROWS
        return self.trains_on_blocks and (sampling.is_outside_memory(X) or is_long)

    def _check_continues(self, previous: Model, labels: list[str]) -> None:
        if self.warm_start and previous.task.probabilities and labels != previous.task.labels:
            raise ParameterError("warm_start needs the same classes in y as before. Set warm_start=False.")

    def _learn_batch(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        with self._all_or_nothing():
            previous = vars(self).get("model_")
            inputs = self._inputs(X) if previous else self._training_inputs(X)
            weights = checked_weights(sample_weight, len(inputs))
            if previous:
                if (task := previous.task).exclusive:
                    stream_classes(y, classes, task.classes)
            elif self.task.exclusive and np.shape(y)[1:] in [(), (1,)]:
                labels = stream_classes(y, classes, None)
                task = self.task_for(sampling.like(y, labels), np.ones(len(labels)))
            else:
                task = self.task_for(y, weights)
            rows = Rows(inputs, task.truth(y, len(inputs)), weights)
            if task.needs_held_out or task.has_offset:
                raise ParameterError("partial_fit can neither choose a threshold nor follow an offset. Use fit.")
            if self.settings().get("bounds") is not None:
                task = task.within(self.target_bounds or False, rows.targets)
            task = task.allowing(rows.targets)
            predictor = self.update(previous and previous.predictor, task, rows if weights.all() else rows[weights > 0])
            self.model_ = Model(task, predictor, inputs.shape[1])
        predictor.log.warn(stacklevel=3)
        return self

    def plain(self, **changes: Any) -> Learner:
        kind: Any = next(each for each in type(self).__mro__ if is_dataclass(each) and not issubclass(each, Estimator))
        return kind(**self.settings()).plain(**changes)

    settings = Learner.settings

    def stored(self) -> StoredEstimator:
        check_is_fitted(self)
        return StoredEstimator(self.plain(), self.model_, vars(self).get("feature_names_in_"))

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in self.__dict__

    @property
    def _fitted(self) -> Any:
        """The predictor."""
        check_is_fitted(self)
        return self.model_.predictor

    def predict(self, X: Any) -> Any:
        """Each row's prediction, in the target's own units, or its class."""
        inputs = self._inputs(X)
        return self.model_.predict(inputs)

    def novelty(self, X: Any) -> Array:
        """For each row, from 0 to 1: the share of training rows that are more usual. A committee has it."""
        inputs = self._inputs(X)
        return self.model_.novelty_of(inputs)

    @property
    def held_out_(self) -> HeldOut | None:
        return self.model_.held_out

    @property
    def history_(self) -> dict[str, Array] | None:
        return self._fitted.log.history or None

    @property
    def n_iter_(self) -> int:
        return self._fitted.log.n_iter

    @property
    def stop_reason_(self) -> str | None:
        return self._fitted.log.stop_reason

    def check_state(self) -> None:
        self.model_.check_state()

    def describe(self) -> str:
        return self.model_.describe()

    def summary(self) -> Text:
        """The held-out score beside its baselines, what was built, and why training stopped."""
        check_is_fitted(self)
        task = self.model_.task
        names = task.labels if task.probabilities or task.labels != ["0"] else ["y"]
        held_out = describe_held_out(self.held_out_, task.labels, exclusive=task.exclusive)
        return Text("\n\n".join(filter(None, [held_out, paragraph(task.describe(names)), self.describe()])))


def _wording(task: Task, weights: Array) -> Wording:
    """For the rows that have a weight."""
    return Wording(task.labels, lambda row, k: counted_from_0(np.flatnonzero(weights)[row], k))


class Regressor(RegressorMixin, Supervised):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @property
    def target_names_(self) -> list[str]:
        return self.model_.task.labels


class IntervalRegressor(Regressor):
    """One whose learner estimates its own errors on new rows."""

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predictions, and with `return_std` the standard deviation of a new observation about each."""
        inputs = self._inputs(X)
        if not return_std:
            return self.model_.predict(inputs)
        return tuple(map(self.model_.task.decide, self.model_.answers_with_std(inputs)))

    def predict_interval(self, X: Any, level: float = 0.95, of: str = "observation") -> Array:
        """Rows × (lower, upper), or rows × outputs × (lower, upper), that hold `level` of new observations.

        With of="mean" they leave out the noise, and say how well the mean response is known.
        """
        inputs = self._inputs(X)
        return self.model_.task.decide(self.model_.interval(inputs, level, of=of))

    def predict_quantiles(self, X: Any, levels: Any = (0.1, 0.5, 0.9)) -> Array:
        """Rows × levels, or rows × outputs × levels, of a new observation. They never cross."""
        inputs = self._inputs(X)
        return self.model_.task.decide(self.model_.quantiles(inputs, checked_levels(levels)))


class Classifier(ClassifierMixin, Supervised):
    @property
    def classes_(self) -> Array:
        task: Any = self.model_.task
        return task.classes


class ProbabilisticClassifier(Classifier):
    @property
    def threshold_(self) -> float | None:
        """The probability from which the positive class is predicted, if `threshold` or `costs` set one."""
        decision = getattr(self.model_.task, "decision", None)
        return decision and decision.threshold

    def predict_proba(self, X: Any) -> Array:
        """Rows × classes, in the order of `classes_`. Rows sum to 1, unless each may have several labels."""
        inputs = self._inputs(X)
        return self.model_.answers(inputs)


def _streams(learner: Learner) -> bool:
    try:
        learner.check_streams()
    except ParameterError as error:
        raise AttributeError(str(error)) from None
    return True


class StreamRegressor(Regressor):
    @available_if(_streams)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows too, in their order."""
        return self._learn_batch(X, y, sample_weight)


class StreamClassifier(Classifier):
    @available_if(_streams)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows too, in their order. The first call needs `classes`, unless `y` has them all."""
        if isinstance(self.task_options().get("class_weight"), str):
            raise ParameterError("class_weight='balanced' needs all rows at once. For partial_fit, give a dict.")
        return self._learn_batch(X, y, sample_weight, classes)
